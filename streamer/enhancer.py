"""Arrays in, arrays out, for programs that get their frames elsewhere."""

from fractions import Fraction
from typing import Any

import numpy as np

from streamer.enhancement.engine import Engine
from streamer.errors import UsageError
from streamer.media.processor import process_picture
from streamer.settings import PictureSettings

USUAL_INTERVAL = Fraction(1, 30)


class Enhancer:
    """Enhances the frames of one video, given in order. It takes the command's picture settings.

    >>> enhancer = Enhancer(strength=0.8)
    >>> lit = enhancer(rgb, time=0.04)
    """

    _time: Fraction
    _given_time: float | Fraction | None

    def __init__(self, **settings: Any) -> None:
        self._engine = Engine(PictureSettings.load(**settings))
        self.reset()

    def __call__(self, rgb: np.ndarray, time: float | Fraction | None = None) -> np.ndarray:
        """Return a new array like `rgb`, which is uint8 or uint16 and of shape (H, W, 3).

        `time` is in seconds. Without it, or if it stands still, frames are taken to come 30 a second.
        """
        rgb = np.asarray(rgb)
        if rgb.dtype not in (np.uint8, np.uint16) or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise UsageError(f"expected uint8 or uint16 RGB of shape (H, W, 3), not {rgb.dtype} {rgb.shape}")
        is_timed = time is not None and time != self._given_time  # some cameras always report 0
        self._time = Fraction(float(time or 0)) if is_timed else self._time + USUAL_INTERVAL
        self._given_time = time
        lit = process_picture(self._feed, rgb, self._time)
        return rgb.copy() if lit is rgb else lit

    def reset(self) -> None:
        """Forget the frames so far, before another video or an unrelated picture."""
        self._feed = self._engine.open_feed(is_alone=True)
        self._time, self._given_time = Fraction(0), None
