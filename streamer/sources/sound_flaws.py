"""Looks through a file's sound, without decoding, for what would not survive being copied."""

from collections.abc import Collection
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Discard

from streamer.media.formats import SoundFlaws
from streamer.sources.demuxing import Demuxer, family, is_broadcast, open_container, skip_ahead
from streamer.sources.edit_lists import is_edited

MOST_DRIFT = 0.045  # seconds: about where viewers begin to notice


def find_flaws(path: Path, indices: Collection[int], since: Fraction, until: float) -> dict[int, SoundFlaws]:
    """Of the sound among the streams `indices`, between two times on the file's clock."""
    with open_container(path) as container:
        tracks = {each.index: _Track(each) for each in container.streams.audio if each.index in indices}
        skip_ahead(container, since)
        if not is_broadcast(container):  # where the picture has a say in how jumps are closed
            for stream in container.streams:
                stream.discard = Discard.default if stream.index in tracks else Discard.all
        for packet in Demuxer(container, indices):
            if packet.stream_index in tracks and tracks[packet.stream_index].follow(packet) > until:
                break
        if family(container) == "mov":  # unless it is edited, a copy plays just as it does
            for index, track in tracks.items():
                track.flaws.has_gaps = track.flaws.has_gaps and is_edited(container.streams[index])
    return {index: track.flaws for index, track in tracks.items()}


class _Track:
    def __init__(self, stream: av.AudioStream) -> None:
        self.flaws = SoundFlaws()
        context, self._tick = stream.codec_context, float(stream.time_base or 0)
        self._seconds = context.frame_size / context.sample_rate  # of each packet; 0 if they vary
        self._has_headers = context.codec.canonical_name == "aac" and not context.extradata
        self._header: tuple[int, int] | None = None
        self._due: float | None = None  # when the next packet plays, if none waits for its time

    def follow(self, packet: av.Packet) -> float:
        """Returns the packet's time."""
        if self._has_headers and packet.size > 3 and (data := memoryview(packet))[0] == 0xFF:
            header = data[2] & 0xFD, data[3] & 0xC0  # ADTS has its profile, rate and layout there
            self._header = self._header or header
            self.flaws.changes_format |= header != self._header
        elif self._due is not None and packet.has_sidedata("new_extradata"):
            self.flaws.changes_format = True
        time = (self._due or 0) if packet.pts is None else packet.pts * self._tick
        due = time if self._due is None else self._due
        self.flaws.has_gaps |= abs(time - due) > MOST_DRIFT
        self._due = due + self._seconds if self._seconds else time + (packet.duration or 0) * self._tick
        return time
