"""What a frame looks like at a glance: its thumbnail, its black bars, and its need for light."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamer.frame import Frame

THUMBNAIL_PIXELS = 72 * 48
SAMPLES = 4  # along each side of a thumbnail pixel, so that a glance costs the same at any size
BAR_LEVEL = 1.5 / 255
WIDEST_BAR = 0.36  # upright phone video in a wide frame


def thumbnail_shape(rows: int, columns: int) -> tuple[int, int]:
    aspect = min(max(columns / rows, 1 / 8), 8)
    height = math.sqrt(THUMBNAIL_PIXELS / aspect)
    return 4 * round(height / 4), 4 * round(height * aspect / 4)


def shrink(frame: Frame, plane: int) -> np.ndarray:
    """One plane at thumbnail size, as floats: luma from 0 to 1, chroma around 0."""
    height, width = thumbnail_shape(frame.height, frame.width)
    samples = frame.planes[plane]
    rows = samples[_spread(height * SAMPLES, samples.shape[0])]
    rows = rows.take(_spread(width * SAMPLES, samples.shape[1]), axis=1).astype(np.float32)
    ones = np.ones(SAMPLES, np.float32)
    sums = rows.reshape(height, SAMPLES, -1).sum(axis=1).reshape(-1, SAMPLES) @ ones
    return (sums.reshape(height, width) / SAMPLES**2 - frame.colour.zeros[plane]) / frame.colour.spans[plane]


@lru_cache
def _spread(count: int, length: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * length // (2 * count)


class Bars(NamedTuple):
    """Letterbox and pillarbox bars, which come in equal pairs: each one's share of the frame."""

    height: float = 0
    width: float = 0

    def inside(self, shape: Sequence[int]) -> tuple[slice, slice]:
        rows, columns = int(self.height * shape[-2] + 1e-6), int(self.width * shape[-1] + 1e-6)
        return slice(rows, shape[-2] - rows), slice(columns, shape[-1] - columns)


def find_bars(luma: np.ndarray) -> Bars:
    def share(lit: np.ndarray) -> float:
        """`lit` is how much of each line is not black."""
        lit = np.maximum(lit, lit[::-1])
        bar = int((lit > 0).argmax())
        # A bar ends in a straight edge, unlike the darkness around a lit subject.
        return min(bar / len(lit), WIDEST_BAR) if lit[bar + 1] > 0.6 else 0

    is_lit = luma > BAR_LEVEL
    return Bars(share(is_lit.mean(axis=1)), share(is_lit.mean(axis=0)))


def dimness(luma: np.ndarray) -> float:
    """1 for a dark thumbnail, falling smoothly to 0 for a well-lit one."""
    # Highlights tell a well-lit scene of dark things from a dim scene with the same average.
    return smoothstep(0.7 * luma.mean() + 0.3 * quantile(luma, 0.9), 0.41, 0.25)


def backlight(luma: np.ndarray) -> float:
    """1 for a dark figure before a window, or dark land under a bright sky, falling smoothly to 0."""
    height, width = luma.shape
    middle = luma[height // 4 : height - height // 8, width // 3 : width - width // 3]
    glare, shadows = quantile(luma, 0.85), np.mean((luma > 0.02) & (luma < 0.22))
    figure = smoothstep(glare, 0.72, 0.86) * smoothstep(quantile(middle, 0.6), 0.27, 0.17)
    return max(figure, smoothstep(glare, 0.4, 0.65) * smoothstep(float(shadows), 0.4, 0.56))


def spotlight(luma: np.ndarray) -> float:
    """1 for a lit subject in black surroundings, such as a face before a screen, falling smoothly to 0."""
    return smoothstep(quantile(luma, 0.5) / max(quantile(luma, 0.92), BAR_LEVEL), 0.18, 0.08)


def quantile(values: np.ndarray, share: float) -> float:
    """Several times quicker than NumPy's on so few values, and this runs on every frame."""
    return float(np.sort(values, axis=None)[int(share * values.size)])


def smoothstep(value: float, zero_at: float, one_at: float) -> float:
    share = min(max((float(value) - zero_at) / (one_at - zero_at), 0.0), 1.0)
    return share * share * (3 - 2 * share)
