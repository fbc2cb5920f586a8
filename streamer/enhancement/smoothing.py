"""Smoothing over time."""

import math
from typing import Generic

from streamer.models.tone import Values

ALL_THE_WAY = 50.0  # time constants


class Smoother(Generic[Values]):
    """A low-pass filter of two stages, so that even a step starts without a jerk."""

    def __init__(self, value: Values) -> None:
        self._halfway = self.value = value

    def follow(self, target: Values, progress: float) -> Values:
        """Move on by `progress` time constants. This is exact, so the frame rate does not matter."""
        progress = min(progress, ALL_THE_WAY)
        decay, gap = math.exp(-progress), self._halfway - target
        self._halfway = target + gap * decay
        self.value = target + (self.value - target + gap * progress) * decay
        return self.value


def smoothstep(value: float, zero_at: float, one_at: float) -> float:
    share = min(max((value - zero_at) / (one_at - zero_at), 0), 1)
    return share * share * (3 - 2 * share)
