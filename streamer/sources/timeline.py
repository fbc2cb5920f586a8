"""Makes one steady clock out of a file's timestamps, which may be missing, repeated or reset."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import av

NUDGE = Fraction(1, 1000)  # the least that every container can tell apart
LONGEST_STEP_BACK = 0.5  # seconds
LONGEST_GAP = 10
LOOK_AHEAD = 400  # packets, within which every track has met a jump


@dataclass
class _TrackClock:
    """In seconds on the file's clock, since the track's last jump."""

    offset: Fraction  # to the steady clock
    decoded: float  # when its last packet is
    end: float  # of what it has shown
    step: float | None = None  # between its last two packets

    def advance(self, decoded: float, start: float, end: float) -> None:
        step = decoded - self.decoded
        end = end if end > start else start + min(step, self.step or step)  # a packet may have no duration
        self.step, self.decoded, self.end = step, decoded, max(self.end, end)


class Splicer:
    """Closes jumps in a clock, as where recordings were joined, by the same amount on every track."""

    def __init__(self, packets: Iterable[av.Packet], closes_gaps: bool) -> None:
        self._packets, self._ahead = iter(packets), deque[av.Packet]()
        self._closes_gaps = closes_gaps  # elsewhere than in broadcast formats, a long pause is meant
        self._offset = Fraction(0)  # since the latest jump
        self._clocks: dict[int, _TrackClock] = {}

    def __iter__(self) -> Iterator[av.Packet]:
        while (packet := self._ahead.popleft() if self._ahead else next(self._packets, None)) is not None:
            if times := _times(packet):
                self._follow(packet, *times)
            clock = self._clocks.get(packet.stream_index)
            shift(packet, clock.offset if clock else self._offset)
            yield packet

    def _follow(self, packet: av.Packet, decoded: float, start: float, end: float) -> None:
        clock = self._clocks.get(packet.stream_index)
        if clock and not self._is_jump(clock, decoded):
            clock.advance(decoded, start, end)
            return
        # The first track to meet a jump measures it, and the others follow so that they stay in step.
        if clock and (
            clock.offset == self._offset or self._is_jump(clock, decoded + float(self._offset - clock.offset))
        ):
            self._offset = self._measured(packet)
        self._clocks[packet.stream_index] = _TrackClock(self._offset, decoded, end)

    def _is_jump(self, clock: _TrackClock, decoded: float) -> bool:
        if decoded < clock.decoded - LONGEST_STEP_BACK:
            return True
        if not self._closes_gaps or decoded < clock.end + LONGEST_GAP:
            return False
        # A time-lapse has only long steps. And while another track goes on, a gap is a pause in this one.
        is_unusual = clock.step is not None and decoded - clock.decoded > LONGEST_GAP * clock.step
        others = [each for each in self._clocks.values() if each.offset == clock.offset]
        is_followed = clock.offset != self._offset
        return is_followed or (is_unusual and all(decoded > each.end + LONGEST_GAP for each in others))

    def _measured(self, first: av.Packet) -> Fraction:
        """The least offset that puts each track's next part after its last."""
        self._ahead.extend(islice(self._packets, max(LOOK_AHEAD - len(self._ahead), 0)))
        before = {index: replace(clock) for index, clock in self._clocks.items()}
        after: dict[int, tuple[float, float]] = {}  # each track's start, and how far it has been followed
        jump = (_times(first) or (0,))[0]
        for packet in (first, *self._ahead):
            index, times = packet.stream_index, _times(packet)
            if not times or index not in before:
                continue
            (decoded, start, end), clock = times, before[index]
            if index in after:
                if 0 <= decoded - after[index][1] < LONGEST_GAP:
                    after[index] = min(after[index][0], start), decoded
            elif packet is not first and -LONGEST_STEP_BACK < decoded - clock.decoded < LONGEST_GAP:
                clock.advance(decoded, start, end)
            elif abs(decoded - jump) < LONGEST_GAP:
                after[index] = start, decoded
        return max(
            before[index].offset + Fraction(round((before[index].end - start) * 90_000), 90_000)
            for index, (start, _) in after.items()
        )


def _times(packet: av.Packet) -> tuple[float, float, float] | None:
    """When it is decoded, and shown from and until. None if it says nothing of its track's clock."""
    dts, pts = packet.dts, packet.pts
    if dts is None or packet.is_discard or packet.stream.type == "subtitle":
        return None
    tick = float(packet.time_base)
    start = (dts if pts is None else pts) * tick
    return dts * tick, start, start + (packet.duration or 0) * tick


def shift(packet: av.Packet, seconds: Fraction) -> None:
    if seconds:
        ticks = round(seconds / packet.time_base)
        packet.pts, packet.dts = (
            None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts)
        )


class FrameClock:
    """Gives each picture a time later than the one before, and a duration."""

    def __init__(self, time_base: Fraction, rate: Fraction) -> None:
        self._time_base, self._rate = time_base, rate
        self._last: tuple[Fraction, Fraction] | None = None
        self.worst_error = Fraction(0)  # the furthest that a picture was put from its own time

    def place(self, picture: av.VideoFrame, time: Fraction | None) -> tuple[Fraction, Fraction]:
        if time is None:
            time = self._last[0] + self._last[1] if self._last else Fraction(0)
        if self._last and time <= self._last[0]:
            self.worst_error = max(self.worst_error, self._last[0] - time)
            time = self._last[0] + NUDGE
        self._last = time, picture.duration * self._time_base if picture.duration > 0 else 1 / self._rate
        return self._last
