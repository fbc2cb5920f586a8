"""Reads a video file: its frames, and the packets of its sound and subtitles, on one clock."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.format import Flags

from streamer.media.formats import HEARTBEAT, MAX_VIDEO_PIXELS, check_size
from streamer.media.frame import Frame
from streamer.sources.decoding import Decoder
from streamer.sources.frames import Decoded, FrameMaker
from streamer.sources.probe import open_container, probe
from streamer.sources.timeline import NUDGE, Splicer, shift
from streamer.system.cores import threads_for_light_codec

if TYPE_CHECKING:
    from av.container.core import Chapter

PRIMING = Fraction(1, 20)  # sound before time zero, which its decoder needs to start cleanly
RUN_UP = 1  # seconds decoded ahead of a cut, for streams that recover gradually after a keyframe
MOST_HELD_PACKETS = 600
LONGEST_BLANK = Fraction(1, 10)  # a cut that would open with no picture for longer gets the frame before it
INTERLEAVING = 10  # how many seconds apart the tracks of a file may be stored
MISSING_SECONDS = 1  # how much shorter than it claims an intact file may be


class VideoFile:
    """The part of a file that begins `start` seconds in. Times count from there."""

    def __init__(
        self,
        path: Path,
        start: Fraction = Fraction(0),
        duration: Fraction | None = None,
        gpu: str | None = None,
    ) -> None:
        found = probe(path)
        self.path, self.format, self.omissions, self.duration = path, found.format, found.omissions, duration
        self.damage: str | None = None  # known once `read` has ended
        self._container = open_container(path, gpu)
        streams = self._container.streams
        self.stream = next(stream for stream in streams.video if stream.index == found.video_index)
        self.tracks = [streams[index] for index in found.track_indices]
        self.metadata = self._container.metadata
        self._is_cut = start > 0
        self._zero = found.origin + start
        self._stated_end = found.stated_end
        ends = [duration, None if found.likely_end is None else found.likely_end - self._zero]
        self.expected_seconds = min((float(end) for end in ends if end is not None), default=None)

    def close(self) -> None:
        self._container.close()

    @property
    def chapters(self) -> list["Chapter"]:
        kept: list[Chapter] = []
        for chapter in self._container.chapters():
            start, end = (chapter[key] * (chapter["time_base"] or 0) - self._zero for key in ("start", "end"))
            if (end > 0 or start >= 0) and not self._is_past(start):
                first, last = (
                    round(max(start, Fraction(0)) / NUDGE),
                    round(min(end, self.duration or end) / NUDGE),
                )
                kept.append({**chapter, "id": len(kept) + 1, "start": first, "end": last, "time_base": NUDGE})
        return kept

    def read(self, frames_from: Fraction = Fraction(0)) -> Generator[Frame | av.Packet | object, None, None]:
        """Everything in the part, except the frames before `frames_from`."""
        maker = FrameMaker()
        before: Decoded | None = None  # the last picture ahead of the part
        for item in self._decoded(frames_from):
            if not isinstance(item, Decoded):
                yield item
            elif item.time < frames_from:
                before = None if frames_from else item
                yield HEARTBEAT
            else:
                if before and (item.time > LONGEST_BLANK or self._is_past(item.time)):
                    yield from maker.push(self._trimmed(before, until=item.time))
                before = None
                if not self._is_past(item.time):
                    check_size(self.path, item.picture.width, item.picture.height, MAX_VIDEO_PIXELS)
                    yield from maker.push(self._trimmed(item, until=item.time + item.duration))
        if before and before.time + before.duration > NUDGE:
            yield from maker.push(self._trimmed(before, until=before.time + before.duration))
        yield from maker.flush()

    def _is_past(self, time: Fraction) -> bool:
        return self.duration is not None and time >= self.duration

    def _trimmed(self, decoded: Decoded, until: Fraction) -> Decoded:
        time = max(decoded.time, Fraction(0))
        return replace(decoded, time=time, duration=min(until, self.duration or until) - time)

    def _decoded(self, frames_from: Fraction) -> Iterator[Decoded | av.Packet | object]:
        """Skips by reading without decoding: seeking misses in streams without an index or a steady clock."""
        decoder = Decoder(self.stream, threads_for_light_codec())
        held: list[av.Packet | None] = []
        time, has_begun, harmless_faults = None, False, 0

        def pictures() -> Iterator[Decoded]:
            nonlocal time, has_begun, harmless_faults
            for packet in held:
                for decoded in decoder.decode(packet):
                    time = decoded.time - self._zero
                    if not has_begun:  # a start in mid-GOP upsets a decoder, and is no damage
                        has_begun, harmless_faults = time >= frames_from, decoder.faults
                    yield replace(decoded, time=time)
            held.clear()

        for packet in self._packets():
            if packet.stream is not self.stream:
                yield packet if self._moved_into_part(packet) else HEARTBEAT
            elif time is None or not self._is_past(time):
                is_early = packet.pts is not None and (
                    packet.pts * packet.time_base - self._zero < frames_from - RUN_UP
                )
                if is_early and packet.is_keyframe:
                    held.clear()
                    yield HEARTBEAT
                held.append(packet)
                if not is_early or len(held) > MOST_HELD_PACKETS:
                    yield from pictures()
            elif self._is_past((packet.dts or 0) * packet.time_base - self._zero - INTERLEAVING):
                break
        held.append(None)
        yield from pictures()
        if decoder.faults > harmless_faults:
            self.damage = self.damage or "some frames are damaged"

    def _packets(self) -> Iterator[av.Packet]:
        splicer = Splicer(closes_gaps=Flags.ts_discont in Flags(self._container.format.flags))
        wanted = {stream.index for stream in (self.stream, *self.tracks)}
        reached = Fraction(0)
        try:
            for packet in self._container.demux():
                if packet.pts is not None:
                    reached = max(reached, (packet.pts + (packet.duration or 0)) * packet.time_base)
                if packet.size and packet.stream.index in wanted:
                    if packet.is_corrupt:
                        self.damage = "some data is missing"
                    splicer.mend(packet)
                    yield packet
        except av.FFmpegError as error:
            if isinstance(error, OSError | MemoryError):  # the fault is not the file's, so a retry may work
                raise
            self.damage = "its end cannot be read"
        if self._stated_end is not None and self._stated_end - reached > MISSING_SECONDS:
            self.damage = f"it ends {float(self._stated_end - reached):.1f} s early"

    def _moved_into_part(self, packet: av.Packet) -> bool:
        """Put a packet of sound or subtitles on the part's clock, and tell whether it belongs there."""
        shift(packet, -self._zero)
        if packet.pts is None:
            return True
        start, end = packet.pts * packet.time_base, (packet.pts + (packet.duration or 0)) * packet.time_base
        lead = PRIMING if packet.stream.type == "audio" and not self._is_cut else 0
        return (start >= 0 or end > -lead) and not self._is_past(start)
