"""The one frame type that sources make, enhancement changes and sinks take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

import numpy as np

from streamer.errors import UsageError

# Codes of ITU-T H.273, which FFmpeg uses too.
BT709, UNSPECIFIED, BT601, BT2020 = 1, 2, 6, 9
RED_AND_BLUE_WEIGHTS = {BT709: (0.2126, 0.0722), 7: (0.212, 0.087), BT2020: (0.2627, 0.0593)}

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Colour:
    """How a frame's integers stand for colours."""

    matrix: int = BT601
    full_range: bool = False
    bits: int = 8  # 8 in uint8 planes; 9 to 16 in the low bits of uint16 planes
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @property
    def zeros(self) -> tuple[int, int, int]:
        """The code of black, in each plane."""
        middle = 1 << self.bits - 1
        return 0 if self.full_range else middle // 8, middle, middle

    @property
    def spans(self) -> tuple[int, int, int]:
        """How many codes take Y from 0 to 1, and Cb and Cr from -0.5 to 0.5."""
        if self.full_range:
            return ((1 << self.bits) - 1,) * 3
        return 219 << self.bits - 8, 224 << self.bits - 8, 224 << self.bits - 8

    @property
    def from_rgb(self) -> np.ndarray:
        """The 3x3 matrix that takes a column of R, G and B to Y, Cb and Cr."""
        red, blue = self._red_and_blue
        luma = np.array([red, 1 - red - blue, blue])
        cb, cr = ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)
        return np.array([luma, cb, cr], np.float32)

    @property
    def to_rgb(self) -> np.ndarray:
        return np.linalg.inv(self.from_rgb)

    @property
    def chroma_weights(self) -> tuple[float, float, float, float]:
        """The entries of `to_rgb` that vary: Cr's part in red, Cb's and Cr's in green, and Cb's in blue."""
        red, blue = self._red_and_blue
        in_red, in_blue, green = 2 - 2 * red, 2 - 2 * blue, 1 - red - blue
        return in_red, -blue * in_blue / green, -red * in_red / green, in_blue

    @property
    def _red_and_blue(self) -> tuple[float, float]:
        return RED_AND_BLUE_WEIGHTS.get(self.matrix, (0.299, 0.114))


@dataclass(frozen=True, eq=False)
class Frame:
    """Y, Cb and Cr planes of gamma-coded, standard-range video, and when to show them.

    Chroma has luma's size or half of it, rounded up, along each axis. Rows may be padded. Nobody
    writes to a frame's planes: they may be a decoder's reference picture, or shared between sinks.
    """

    planes: Planes
    colour: Colour
    time: Fraction = Fraction(0)  # seconds
    duration: Fraction | None = None
    source_bits: int = 8  # the precision really there, which conversion to `colour.bits` does not add to
    pixel_aspect: Fraction = Fraction(1)  # the width of a pixel over its height

    @property
    def height(self) -> int:
        return int(self.planes[0].shape[0])

    @property
    def width(self) -> int:
        return int(self.planes[0].shape[1])

    @property
    def chroma_steps(self) -> tuple[int, int]:
        """Luma rows and columns to one of chroma: (2, 2) is 4:2:0."""
        return steps_between(self.planes[0].shape, self.planes[1].shape)

    @property
    def arrays(self) -> Sequence[np.ndarray]:
        """What holds the pixels."""
        return self.planes

    def with_arrays(self, arrays: Sequence[np.ndarray]) -> Self:
        luma, cb, cr = arrays
        return replace(self, planes=(luma, cb, cr))

    def values_at(self, rows: np.ndarray, columns: np.ndarray, planes: int = 3) -> np.ndarray:
        """Y from 0 to 1, and Cb and Cr around 0, where luma's `rows` and `columns` cross."""
        values = np.empty((planes, len(rows), len(columns)), np.float32)
        for index, plane in enumerate(self.planes[:planes]):
            if index == 1:
                rows, columns = rows // self.chroma_steps[0], columns // self.chroma_steps[1]
            codes = plane[rows].take(columns, axis=1)
            values[index] = (codes - np.float32(self.colour.zeros[index])) / self.colour.spans[index]
        return values


@dataclass(frozen=True, eq=False)
class RgbFrame(Frame):
    """Packed RGB or BGR, for enhancement alone, which converts as it goes. The planes are its channels."""

    pixels: np.ndarray = field(kw_only=True)  # uint8 or uint16, of shape (H, W, 3)
    is_bgr: bool = False

    @classmethod
    def of(cls, pixels: np.ndarray, time: Fraction = Fraction(0), is_bgr: bool = False) -> Self:
        pixels, bits = np.ascontiguousarray(pixels), 8 * pixels.itemsize
        planes, colour = (pixels[..., 0], pixels[..., 1], pixels[..., 2]), Colour(full_range=True, bits=bits)
        return cls(planes, colour, time, source_bits=bits, pixels=pixels, is_bgr=is_bgr)

    @property
    def to_ycbcr(self) -> np.ndarray:
        """The 3x3 matrix that takes a column of a pixel's codes to Y, Cb and Cr."""
        return self.colour.from_rgb[:, :: -1 if self.is_bgr else 1] / self.colour.spans[0]

    @property
    def arrays(self) -> Sequence[np.ndarray]:
        return (self.pixels,)

    def with_arrays(self, arrays: Sequence[np.ndarray]) -> Self:
        return self.of(arrays[0], self.time, self.is_bgr)

    def values_at(self, rows: np.ndarray, columns: np.ndarray, planes: int = 3) -> np.ndarray:
        codes = self.pixels.reshape(-1, 3).take((rows[:, None] * self.width + columns).ravel(), axis=0)
        return (self.to_ycbcr[:planes] @ codes.T.astype(np.float32)).reshape(planes, len(rows), -1)


def check_channels(order: object) -> None:
    if order not in ("rgb", "bgr"):
        raise UsageError(f"channels should be 'rgb' or 'bgr', not {order!r}")


def steps_between(luma: Sequence[int], chroma: Sequence[int]) -> tuple[int, int]:
    """`Frame.chroma_steps`, from the shapes of the planes."""
    return 1 if chroma[0] == luma[0] else 2, 1 if chroma[1] == luma[1] else 2


_BAND = 64  # rows converted at once, so that a large photo never exists whole in floating point


def to_rgb(frame: Frame, dtype: type[np.uint8 | np.uint16] = np.uint8) -> np.ndarray:
    """An array of shape (H, W, 3) from a 4:4:4 frame."""
    white = np.iinfo(dtype).max
    matrix = frame.colour.to_rgb * white / np.array(frame.colour.spans, np.float32)
    zeros = np.array(frame.colour.zeros, np.float32)
    rgb = np.empty((frame.height, frame.width, 3), dtype)
    for top in range(0, frame.height, _BAND):
        yuv = np.stack([plane[top : top + _BAND] for plane in frame.planes], axis=-1) - zeros
        rgb[top : top + _BAND] = (yuv @ matrix.T).round().clip(0, white)
    return rgb
