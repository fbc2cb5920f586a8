"""What a frame looks like at a glance: its thumbnail, its black bars, and its need for light."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamer.enhancement.kernels.measures import black_margin, mean, quantile
from streamer.enhancement.kernels.sampling import INDEX, SAMPLES, average_samples
from streamer.media.frame import Frame

THUMBNAIL_PIXELS = 72 * 48
BAR_LEVEL = 1.5 / 255
WIDEST_BAR = 0.36  # upright phone video in a wide frame


def thumbnail_shape(rows: int, columns: int) -> tuple[int, int]:
    aspect = min(max(columns / rows, 1 / 8), 8)
    height = math.sqrt(THUMBNAIL_PIXELS / aspect)
    return 4 * round(height / 4), 4 * round(height * aspect / 4)


def shrink(frame: Frame, plane: int, into: np.ndarray) -> None:
    """Fill a float32 array with one plane, made small: luma from 0 to 1, chroma around 0."""
    codes, colour = frame.planes[plane], frame.colour
    rows, columns = _spread(into.shape[0], codes.shape[0]), _spread(into.shape[1], codes.shape[1])
    average_samples(codes, rows, columns, colour.zeros[plane], colour.spans[plane], into)


@lru_cache
def _spread(pixels: int, length: int) -> np.ndarray:
    count = pixels * SAMPLES
    return ((2 * np.arange(count) + 1) * length // (2 * count)).astype(INDEX)


class Bars(NamedTuple):
    """Letterbox and pillarbox bars, which come in equal pairs: each one's share of the frame."""

    height: float = 0.0
    width: float = 0.0

    def inside(self, shape: Sequence[int]) -> tuple[slice, slice]:
        rows, columns = int(self.height * shape[-2] + 1e-6), int(self.width * shape[-1] + 1e-6)
        return slice(rows, shape[-2] - rows), slice(columns, shape[-1] - columns)


def find_bars(luma: np.ndarray) -> Bars:
    return Bars(_bar_share(luma), _bar_share(luma.T))


def _bar_share(lines: np.ndarray) -> float:
    bar, lit_beyond = black_margin(lines, BAR_LEVEL)
    # A bar ends in a straight edge, unlike the darkness around a lit subject.
    return min(bar / len(lines), WIDEST_BAR) if lit_beyond > 0.6 else 0.0


def dimness(luma: np.ndarray) -> float:
    """1 for a dark thumbnail, falling smoothly to 0 for a well-lit one."""
    # Highlights tell a well-lit scene of dark things from a dim scene with the same average.
    return smoothstep(0.7 * mean(luma) + 0.3 * quantile(luma, 0.9), 0.41, 0.25)


def backlight(luma: np.ndarray) -> float:
    """1 for a dark figure before a window, or dark land under a bright sky, falling smoothly to 0."""
    glare = quantile(luma, 0.85)
    window, sky = smoothstep(glare, 0.72, 0.86), smoothstep(glare, 0.4, 0.65)
    if not sky:  # and so no window, which is brighter
        return 0.0
    height, width = luma.shape
    middle = luma[height // 4 : height - height // 8, width // 3 : width - width // 3].copy()
    shadows = np.count_nonzero((luma > 0.02) & (luma < 0.22)) / luma.size
    return max(window * smoothstep(quantile(middle, 0.6), 0.27, 0.17), sky * smoothstep(shadows, 0.4, 0.56))


def spotlight(luma: np.ndarray) -> float:
    """1 for a lit subject in black surroundings, such as a face before a screen, falling smoothly to 0."""
    subject = quantile(luma, 0.92)
    # Among black things, a subject that is itself barely lit needs all the gain there is.
    is_lit = smoothstep(subject, 0.09, 0.17)
    return is_lit * smoothstep(quantile(luma, 0.5) / max(subject, BAR_LEVEL), 0.18, 0.08)


def smoothstep(value: float, zero_at: float, one_at: float) -> float:
    share = (float(value) - zero_at) / (one_at - zero_at)
    return 0.0 if share <= 0 else 1.0 if share >= 1 else share * share * (3 - 2 * share)
