"""Relates a live source's timestamps, which drift, jump and lie, to the time that really passes."""

from fractions import Fraction

TICK = Fraction(1, 60_000)  # MPEG-4 takes none finer than 1/65535
SLACK = 0.4  # seconds that a frame may be late and keep the spacing that its source gave it
JUMP = 3.0  # a timestamp this far from the expected one is of a new clock
DRIFT = 0.001  # the most by which an honest clock runs slow
MOST_BACKLOG = 0.5


def in_ticks(seconds: float) -> Fraction:
    return round(seconds / TICK) * TICK


class LiveClock:
    """Places each frame at most `slack` before its arrival, and never after."""

    def __init__(self, slack: float = SLACK) -> None:
        self._slack = slack
        self.offset: float | None = None  # from the source's clock to ours
        self._last_arrival = 0.0

    def earliness(self, stamp: float, now: float) -> float:
        """How long until a frame is due, for sources that deliver several seconds at once."""
        early = 0.0 if self.offset is None else stamp + self.offset - now
        return early if 0 < early < JUMP else 0.0

    def place(self, stamp: float, arrival: float) -> float:
        lateness = JUMP if self.offset is None else arrival - stamp - self.offset
        # Without this creep, a slow clock would use up the slack in an hour.
        creep, self._last_arrival = DRIFT * (arrival - self._last_arrival), arrival
        time = arrival - (0.0 if lateness >= JUMP else min(max(lateness - creep, 0.0), self._slack))
        self.offset = time - stamp
        return time


class SoundClock:
    """Keeps sound in step with the picture, unless the camera runs the two on unrelated clocks."""

    def __init__(self, picture_clock: LiveClock) -> None:
        self._picture_clock, self._own_clock = picture_clock, LiveClock(JUMP)  # bundles come late
        self._next_stamp: float | None = None

    def place(self, stamp: float | None, seconds: float, arrival: float) -> float | None:
        """Of the AAC frames in one RTP packet only the first has a stamp. None is for sound before any."""
        stamp = self._next_stamp if stamp is None else stamp
        if stamp is None:
            return None
        self._next_stamp = stamp + seconds
        time = stamp + (self._picture_clock.offset or 0.0)
        return time if abs(time - arrival) <= JUMP else self._own_clock.place(stamp, arrival)


class Backlog:
    """Estimates the seconds of video that pile up unread while decoding is slower than the source."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last_stamp: float | None = None
        self._is_skipping = False

    def spend(self, seconds: float) -> None:
        self._seconds += seconds

    def admits(self, stamp: float | None, is_keyframe: bool) -> bool:
        """Whether to decode a packet. Once one is skipped, only a keyframe can follow."""
        step = JUMP if stamp is None or self._last_stamp is None else abs(stamp - self._last_stamp)
        self._seconds, self._last_stamp = max(self._seconds - step, 0.0), stamp
        if self._seconds > MOST_BACKLOG:
            self._is_skipping = True
        elif is_keyframe and self._seconds < MOST_BACKLOG / 5:
            self._is_skipping = False
        return not self._is_skipping
