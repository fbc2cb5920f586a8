"""What sources tell sinks, besides the frames, and the limits they share."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

import numpy as np

from streamer.errors import StreamerError
from streamer.media.frame import BT601, BT709, Colour, Frame

PQ, HLG = 16, 18  # the transfer codes of HDR, in ITU-T H.273
TONE_MAPPING = "HDR (the picture is tone-mapped to standard range)"  # as an omission

SOUND_RATE = 48_000
SOUND_LAYOUTS = {1: "mono", 2: "stereo"}

MAX_VIDEO_PIXELS = 40_000_000  # 8K is 35 million
MAX_PICTURE_PIXELS = 120_000_000

PICTURE_FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".avif": "AVIF",
    ".heic": "HEIF",
    ".heif": "HEIF",
    ".hif": "HEIF",
}
# Known, so that they are not taken for videos. All but the last are cameras' raw files.
UNREADABLE_PICTURE_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".jxl"}

# What a source yields while it skips, so that the pipeline can stop it. Sinks ignore it.
HEARTBEAT = object()


def is_hdr(colour: Colour) -> bool:
    return colour.transfer in (PQ, HLG)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_FORMATS


def is_any_picture(path: Path) -> bool:
    """Whether it can be read or not."""
    return is_picture(path) or path.suffix.lower() in UNREADABLE_PICTURE_SUFFIXES


def check_size(name: object, width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise StreamerError(f"{name} is {width}x{height}, over the limit of {limit // 10**6} megapixels")


def assumed_matrix(width: int, height: int) -> int:
    """The matrix that players take untagged video to have."""
    return BT709 if width >= 1280 or height > 576 else BT601


@dataclass(frozen=True)
class Orientation:
    """The steps, in this order, from a stored picture to the displayed one."""

    transposes: bool = False
    flips_rows: bool = False  # upside down
    flips_columns: bool = False  # left to right

    @classmethod
    def from_matrix(cls, matrix: list[int]) -> Self:
        """From an FFmpeg display matrix, to the nearest quarter turn."""
        a, b, _, c, d = matrix[:5]
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    @property
    def matrix(self) -> list[int]:
        across, down = (-(1 << 16) if flips else 1 << 16 for flips in (self.flips_columns, self.flips_rows))
        a, b, c, d = (0, down, across, 0) if self.transposes else (across, 0, 0, down)
        return [a, b, 0, c, d, 0, 0, 0, 1 << 30]

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.swapaxes(0, 1) if self.transposes else pixels
        return np.ascontiguousarray(
            pixels[:: -1 if self.flips_rows else 1, :: -1 if self.flips_columns else 1]
        )


UPRIGHT = Orientation()


@dataclass(frozen=True)
class VideoFormat:
    """A video as it begins. Later frames may differ, and a sink fits them to this."""

    width: int
    height: int
    colour: Colour
    rate: Fraction  # nominal: frames carry their own times
    time_base: Fraction
    pixel_aspect: Fraction = Fraction(1)
    orientation: Orientation = UPRIGHT
    is_matrix_assumed: bool = False
    # What an encoder that can keep them is asked for.
    source_bits: int = 8
    chroma_steps: tuple[int, int] = (2, 2)
    hdr_metadata: str = ""  # the mastering display and light levels, as x265 takes them

    @classmethod
    def of_picture(cls, width: int, height: int) -> Self:
        return cls(width, height, Colour(full_range=True), Fraction(1), Fraction(1))


@dataclass
class SoundFlaws:
    """What may keep a track of sound from being copied."""

    changes_format: bool = False
    has_gaps: bool = False


@dataclass(frozen=True)
class LiveFormat:
    """A live feed as it began. Its outputs keep to this, whatever it comes back as, but for gaining sound."""

    video: VideoFormat
    sound_channels: int  # 0, 1 or 2


@dataclass(frozen=True, eq=False)
class LiveFrame(Frame):
    """Its time is on the clock of `time.monotonic`, as that of `Sound` is."""

    arrival: float = 0.0
    original: Frame | None = None  # what it was enhanced from


@dataclass(frozen=True, eq=False)
class Sound:
    """A moment of a live feed's sound. It is decoded, since a feed may come back in another codec."""

    samples: np.ndarray  # float32 of shape (channels, count), at SOUND_RATE
    time: Fraction


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright still picture, in uint8 or uint16."""

    rgb: np.ndarray
    alpha: np.ndarray | None = None
    is_grey: bool = False
    icc_profile: bytes | None = None
    exif: bytes = b""
    dpi: tuple[float, float] | None = None
    damage: str | None = None
    xmp: bytes = b""
    omissions: tuple[str, ...] = ()  # what its file had besides
