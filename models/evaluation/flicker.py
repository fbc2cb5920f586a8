"""Flicker: how much the brightness of a video's regions jerks from frame to frame."""

from collections import deque

import numpy as np
from PIL import Image

REGIONS = (8, 8)


class Flicker:
    """Takes each frame's luma in order. A steady picture and an even fade both score 0."""

    def __init__(self) -> None:
        self._levels: deque[np.ndarray] = deque(maxlen=3)

    def __call__(self, luma: np.ndarray) -> float | None:
        """How far the frame before lies from halfway between its neighbours, in the mean of all regions."""
        self._levels.append(np.asarray(Image.fromarray(luma).resize(REGIONS, Image.Resampling.BOX)))
        if len(self._levels) < 3:
            return None
        before, middle, after = self._levels
        return float(np.abs(middle - (before + after) / 2).mean())
