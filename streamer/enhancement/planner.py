"""Deciding, frame by frame, whether and how to enhance.

Decisions follow the picture and its media time alone, so a file gives the same result on every
run. They are made on the host from a few samples, so a GPU never has to stop and answer a question.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streamer.enhancement.kernels.measures import compare, mean, quantile
from streamer.enhancement.noise import Denoising, measure_noise, plan_denoising
from streamer.enhancement.scene import (
    Bars,
    backlight,
    dimness,
    find_bars,
    shrink,
    smoothstep,
    spotlight,
    thumbnail_shape,
)
from streamer.media.frame import Frame

# Changes are means over the thumbnail of differences in log brightness.
MOST_CHANGE = 0.8  # of any one pixel, so that a lamp cannot outweigh the room
CUT = 0.33
NOTICEABLE = 0.04
HOLDING = 0.06  # the pace of adapting while the scene as a whole is unchanged
HURRY = 0.18  # a change of exposure at which adapting goes twice as fast
ALL_THE_WAY = 50.0  # time constants
SOONEST_REFRESH, LATEST_REFRESH = 0.5, 1.0  # seconds
NEGLIGIBLE = 0.004  # an amount that changes no pixel by more than a code
BACKLIGHT_GAIN = 2.5
CHROMA_ERROR = 1.2 / 255
# Below this mean luma, the measured noise counts for more and more, as it will get more gain.
MERELY_DIM, LEAST_WEIGHT, MOST_WEIGHT = 0.13, 0.8, 1.2


class Follower:
    """Follows a target through two smoothing stages, so that even a step starts without a jerk."""

    def __init__(self, value: float) -> None:
        self._halfway = self._value = value

    def follow(self, target: float, progress: float) -> float:
        """Move on by `progress` time constants. This is exact, so the frame rate does not matter."""
        decay, gap = math.exp(-progress), self._halfway - target
        self._halfway = target + gap * decay
        self._value = target + (self._value - target + gap * progress) * decay
        return self._value


@dataclass(frozen=True)
class Plan:
    """How to enhance one frame."""

    is_fresh: bool  # forget the past: a first frame, a cut, or the end of a well-lit stretch
    thumbnail: np.ndarray | None  # (3, H, W) YCbCr, if the network is due
    bars: Bars
    fill: float  # a gain for the shadows of a backlit picture, ahead of the network
    progress: float  # for the grid's `Trail`
    amount: float  # of the enhancement to apply
    dither: float  # see `noise.Noise`
    spotlight: float  # see `scene.spotlight`
    denoising: list[Denoising] | None

    @property
    def faint_chroma(self) -> float:
        """Colour this weak gets half its gain: in crushed footage it is mostly a rounding error."""
        return (1 - self.dither) * CHROMA_ERROR


class Planner:
    """The host's memory of one feed."""

    def __init__(self, *, strength: float, smoothing: float, denoise: float, every_frame: bool) -> None:
        # These two may be changed between frames, from any thread.
        self.strength = strength
        self.patience = 1.0  # how many times longer than usual the network rests; for overloaded live feeds
        self._smoothing, self._denoise = smoothing, denoise
        self._every_frame = every_frame
        self._format: object = None
        self._time = Fraction(0)
        self._look = np.zeros(0)
        self._was_enhancing = False

    def plan(self, frame: Frame) -> Plan | None:
        """None means that the frame should pass untouched."""
        thumbnail = np.empty((3, *thumbnail_shape(frame.height, frame.width)), np.float32)
        luma = thumbnail[0]
        shrink(frame, 0, into=luma)
        look = np.log(np.maximum(luma, 0) + 0.01)
        bars = find_bars(luma)
        picture = np.ascontiguousarray(luma[bars.inside(luma.shape)])
        backlit = backlight(picture)
        need = max(dimness(picture), backlit)
        elapsed = _seconds(self._time, frame.time)
        frame_format = (frame.colour, [plane.shape for plane in frame.planes])

        is_cut = frame_format != self._format or elapsed < 0 or _change(look, self._look).mean_size > CUT
        self._format, self._time, self._look = frame_format, frame.time, look
        if is_cut:
            self._adapted_look, self._need, elapsed = look, Follower(need), 0.0
        progress = self._progress(elapsed)
        self._adapted_look = look + (self._adapted_look - look) * math.exp(-progress)
        amount = float(self.strength) * self._need.follow(need, progress)

        is_fresh = is_cut or not self._was_enhancing
        self._was_enhancing = amount > NEGLIGIBLE
        if not self._was_enhancing:
            return None

        is_refresh_due = is_fresh or self._is_refresh_due()
        if is_refresh_due:
            self._refreshed_time, self._refreshed_look = frame.time, look
            self._noise = measure_noise(frame, bars)
        is_network_due = is_refresh_due or (self._every_frame and self.patience == 1)
        if is_network_due:
            shrink(frame, 1, into=thumbnail[1])
            shrink(frame, 2, into=thumbnail[2])
        if is_fresh:
            self._deviations = [Follower(each) for each in self._noise.deviations]
        weight = LEAST_WEIGHT + (MOST_WEIGHT - LEAST_WEIGHT) * smoothstep(mean(picture), MERELY_DIM, 0)
        deviations = [
            weight * follower.follow(target, progress)
            for follower, target in zip(self._deviations, self._noise.deviations, strict=True)
        ]

        # Noise matters as far as it is amplified, and its removal must fade out with the lift.
        cleaning = self._denoise * math.sqrt(amount)
        denoising = plan_denoising(deviations, frame, cleaning, elapsed) if cleaning else None
        return Plan(
            is_fresh,
            thumbnail if is_network_due else None,
            bars,
            BACKLIGHT_GAIN**backlit,
            progress,
            amount,
            self._noise.dither,
            spotlight(picture),
            denoising,
        )

    def _progress(self, elapsed: float) -> float:
        """How far to adapt in `elapsed` seconds: further when the whole scene's light changes."""
        if not self._smoothing:
            return ALL_THE_WAY
        change = _change(self._look, self._adapted_look)
        # While three quarters of the picture stay as they were, it is only a lamp or a passer-by.
        urgency = HOLDING + (1 - HOLDING) * smoothstep(quantile(change.sizes, 0.75), 0.04, 0.12)
        urgency += abs(change.mean / HURRY) ** 3
        return min(2 * urgency * elapsed / self._smoothing, ALL_THE_WAY)

    def _is_refresh_due(self) -> bool:
        """Whether to measure the noise again, and to ask the network if it has been resting."""
        waited = _seconds(self._refreshed_time, self._time) / self.patience
        change = _change(self._look, self._refreshed_look)
        return (
            waited >= LATEST_REFRESH
            or (waited >= SOONEST_REFRESH and change.mean_size > NOTICEABLE)
            or abs(change.mean) > 2 * NOTICEABLE * self.patience
        )


def _seconds(start: Fraction, end: Fraction) -> float:
    """`float(end - start)`, but quicker. Subtracting floats would put a refresh a frame late at times."""
    (a, b), (c, d) = end.as_integer_ratio(), start.as_integer_ratio()
    return float((a * d - c * b) / (b * d))


class _Change(NamedTuple):
    mean: float
    mean_size: float
    sizes: np.ndarray  # of each pixel's


def _change(look: np.ndarray, earlier: np.ndarray) -> _Change:
    sizes = np.empty_like(look)
    shift, mean_size = compare(look, earlier, MOST_CHANGE, sizes)
    return _Change(shift, mean_size, sizes)
