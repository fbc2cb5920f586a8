"""A tone: 71 numbers that relight a frame of any size. `relighting` says how."""

import math
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Any, Generic, TypeVar

import numpy as np

NODES = (6, 9)  # rows and columns of the local gain: too coarse to draw a halo
DEGREE = 8  # of the curve, a Bernstein polynomial: it rises if its control points do
# Shares of the way from a pixel to white: where its lift starts to give way, and the most that it gets.
KNEE, CEILING = 0.7, 0.92
CODE = 1 / 255
NEARLY_BLACK = CODE / 2  # keeps ratios to black finite

Values = TypeVar("Values", bound=Any)  # an array or a tensor


@dataclass(frozen=True)
class Tone(Generic[Values]):
    """Zeros change nothing, and any average of tones is a tone. Tensors have a batch's axis first."""

    black: Values  # luma
    black_tint: Values  # the chroma of black
    cast: Values  # the chroma of grey, over its luma
    coring: Values  # chroma this faint gets half its gain, as it is mostly a codec's rounding
    gain: Values  # the log of the gain at each node
    curve: Values  # how far each control point after black is above the diagonal. It may pass white
    saturation: Values  # less one, in the result's shadows, middle tones and highlights

    @classmethod
    def unpacked(cls, values: Values) -> "Tone[Values]":
        """The fields are views of `values`."""
        return cls(*split(values, SIZES))

    @property
    def parts(self) -> list[Values]:
        return [getattr(self, field.name) for field in fields(self)]


SIZES = (1, 2, 2, 1, math.prod(NODES), DEGREE, 3)
TONE_SIZE = sum(SIZES)


def split(values: Values, sizes: tuple[int, ...]) -> list[Values]:
    return [values[..., end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def lift(values: Values, gain: Values | float) -> Values:
    """A curve that starts with slope `gain` and rolls off, so that black and white stay put."""
    return values * gain / (1 + (gain - 1) * values)


def _bernstein(index: int) -> np.ndarray:
    powers = np.array([math.comb(DEGREE, index)])
    for factor in [(0.5, 1)] * index + [(0.5, -1)] * (DEGREE - index):
        powers = np.convolve(powers, factor)
    return powers


# A curve is `tone.curve @ BENDS + DIAGONAL`, in rising powers of `x - 0.5`. Powers of x itself would lose
# too much in float32.
BENDS = np.array([_bernstein(index) for index in range(1, DEGREE + 1)], np.float32)
DIAGONAL = np.array([0.5, 1] + [0] * (DEGREE - 1), np.float32)
