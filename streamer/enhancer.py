"""Arrays in, arrays out, for programs that get their frames elsewhere."""

import copy
import sys
from fractions import Fraction
from typing import Any, Literal, Self, TypeVar

import numpy as np

from streamer.enhancement.engine import Engine
from streamer.errors import UsageError
from streamer.media.frame import Colour, Frame, RgbFrame, check_channels
from streamer.media.processor import process_frames
from streamer.settings import Controls, PictureSettings, Settings

USUAL_INTERVAL = Fraction(1, 30)
DEEP_WHITE = 65535

Pixels = TypeVar("Pixels", bound=Any)  # an array or a tensor
Seconds = float | Fraction | None


class Enhancer:
    """Enhances the frames of one video, given in order. It takes the command's picture settings.

    >>> enhancer = Enhancer(strength=0.8, channels="bgr")
    >>> lit = enhancer(bgr, time=0.04)
    >>> enhancer.exposure = 0.5  # the controls may change between frames
    """

    _time: Fraction
    _given_time: Seconds

    def __init__(self, *, channels: Literal["rgb", "bgr"] = "rgb", **settings: Any) -> None:
        check_channels(channels)
        picture = PictureSettings.load(**settings)
        self._engine, self._controls, self._is_bgr = Engine(picture), picture.controls, channels == "bgr"
        self.reset()

    def __call__(self, rgb: Pixels, time: Seconds = None) -> Pixels:
        """Return a new one like `rgb`, which is either of these:

        - a uint8 or uint16 array of shape (H, W, 3), or of (H, W) or (H, W, 1) for grey;
        - a float tensor from 0 to 1, of shape (3, H, W), or of (N, 3, H, W) for successive frames.

        `time` is in seconds. Without it, or if it stands still, frames are taken to come 30 a second.
        """
        torch = sys.modules.get("torch")  # a caller with a tensor has imported it
        enhance = self._tensor if torch and torch.is_tensor(rgb) else self._array
        return enhance(rgb, time)

    def reset(self) -> None:
        """Forget the frames so far, before another video or an unrelated picture."""
        self._feed = self._engine.open_feed(is_alone=True)
        self._time, self._given_time = Fraction(0), None

    def stream(self) -> Self:
        """An enhancer for another camera, or another thread. It shares the networks, and nothing else."""
        other = copy.copy(self)
        other.reset()
        return other

    def __getattr__(self, name: str) -> Any:
        return (
            getattr(self._controls, name)
            if name in Controls.model_fields
            else object.__getattribute__(self, name)
        )

    def __setattr__(self, name: str, value: object) -> None:
        if name in Controls.model_fields:
            self._controls = self._controls.changed(**{name: value})
        elif name in (*Settings.model_fields, "channels"):
            raise UsageError(
                f"{name} cannot change on an Enhancer, as {', '.join(Controls.model_fields)} can"
            )
        else:
            super().__setattr__(name, value)

    def _array(self, given: Any, time: Seconds) -> Any:
        pixels = np.asarray(given)
        is_known = pixels.ndim > 1 and pixels.shape[2:] in ((), (1,), (3,)) and pixels.size
        if not is_known or pixels.dtype not in (np.uint8, np.uint16):
            raise UsageError(
                f"expected uint8 or uint16 of shape (H, W, 3) or (H, W), not {pixels.dtype} {pixels.shape}"
            )
        is_timed = time is not None and time != self._given_time  # some cameras always report 0
        self._time = Fraction(float(time or 0)) if is_timed else self._time + USUAL_INTERVAL
        self._given_time, self._feed.controls = time, self._controls
        is_grey = pixels.shape[2:] != (3,)
        frame = _grey(pixels, self._time) if is_grey else RgbFrame.of(pixels, self._time, self._is_bgr)
        (lit,) = process_frames(self._feed, [frame])
        return pixels.copy() if lit is frame else lit.arrays[0].reshape(pixels.shape)

    def _tensor(self, given: Any, time: Seconds) -> Any:
        import torch

        if not (
            given.is_floating_point() and given.ndim in (3, 4) and given.shape[-3] == 3 and given.numel()
        ):
            raise UsageError(f"expected floats of shape (N, 3, H, W), not {given.dtype} {tuple(given.shape)}")
        frames = given.detach().reshape(-1, *given.shape[-3:]).movedim(1, -1)
        if not -0.5 < float(frames.min()) <= float(frames.max()) < 1.5:  # resizing may overshoot a little
            raise UsageError(
                f"expected values from 0 to 1, not {float(frames.min()):g} to {float(frames.max()):g}"
            )
        lit = torch.empty(frames.shape, dtype=given.dtype, device=given.device)
        for index, frame in enumerate(frames):
            codes = (frame.float().clamp(0, 1) * DEEP_WHITE).round_().to(torch.uint16).cpu().numpy()
            lit[index] = torch.from_numpy(self._array(codes, time)).to(given.device).float() / DEEP_WHITE
        return lit.movedim(-1, 1).reshape(given.shape).contiguous()


def _grey(pixels: np.ndarray, time: Fraction) -> Frame:
    colour, (height, width) = Colour(full_range=True, bits=8 * pixels.itemsize), pixels.shape[:2]
    chroma = np.full((-(-height // 2), -(-width // 2)), colour.zeros[1], pixels.dtype)
    return Frame((pixels.reshape(height, width), chroma, chroma), colour, time)
