"""The one frame type that sources make, enhancement changes and sinks take."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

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


def steps_between(luma: Sequence[int], chroma: Sequence[int]) -> tuple[int, int]:
    """`Frame.chroma_steps`, from the shapes of the planes."""
    return 1 if chroma[0] == luma[0] else 2, 1 if chroma[1] == luma[1] else 2


RGB_COLOUR = Colour(full_range=True, bits=16)
_BAND = 64  # rows converted at once, so that a large photo never exists whole in floating point


def from_rgb(rgb: np.ndarray, time: Fraction = Fraction(0)) -> Frame:
    """A frame from a uint8 or uint16 array of shape (H, W, 3). `to_rgb` gives uint8 back exactly."""
    limits = np.iinfo(rgb.dtype)
    matrix = RGB_COLOUR.from_rgb * np.float32(65535 / limits.max)
    zeros = np.array(RGB_COLOUR.zeros, np.float32)[:, None]
    planes = np.empty((3, *rgb.shape[:2]), np.uint16)
    for top in range(0, len(rgb), _BAND):
        yuv = matrix @ rgb[top : top + _BAND].reshape(-1, 3).T.astype(np.float32) + zeros
        planes[:, top : top + _BAND] = yuv.round().clip(0, 65535).reshape(3, -1, rgb.shape[1])
    return Frame((planes[0], planes[1], planes[2]), RGB_COLOUR, time, source_bits=limits.bits)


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
