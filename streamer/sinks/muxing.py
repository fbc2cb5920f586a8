"""What the writers of files and of live outputs share: a container, its picture and its tracks."""

from collections.abc import Iterable

import av
from av.container import OutputContainer
from av.format import Flags
from av.stream import Stream

from streamer.sinks.encoding import VideoEncoder
from streamer.sinks.track import Track


class Muxer:
    def __init__(self, output: OutputContainer, encoder: VideoEncoder) -> None:
        self._output, self.encoder = output, encoder
        self._tracks: dict[int, Track] = {}
        self._last_dts: dict[int, int] = {}
        # Times must repeat where they may: TrueHD has more packets a second than Matroska has ticks.
        self._least_step = 0 if Flags.ts_nonstrict in Flags(output.format.flags) else 1
        self.has_failed = False

    def start(self) -> None:
        self.has_failed = True  # unless the header gets written
        self._output.start_encoding()
        self.has_failed = False

    def mux(self, stream: Stream, packets: Iterable[av.Packet]) -> None:
        """Write packets, mending the missing and repeated times that a muxer would refuse."""
        for packet in packets:
            packet.stream = stream
            assert stream.time_base is not None
            packet.rescale_ts(av.AVRational(stream.time_base.numerator, stream.time_base.denominator))
            last = self._last_dts.get(stream.index)
            if packet.pts is None:
                packet.pts = 0 if last is None else last + (packet.duration or 0)
            dts = packet.pts if packet.dts is None else packet.dts
            packet.dts = self._last_dts[stream.index] = (
                dts if last is None else max(dts, last + self._least_step)
            )
            packet.pts = max(packet.pts, packet.dts)
            try:
                self._output.mux(packet)
            except av.FFmpegError:
                self.has_failed = True
                raise

    def close(self) -> None:
        try:
            if not self.has_failed:
                self.mux(self.encoder.stream, self.encoder.encode(None))
                for track in self._tracks.values():
                    self.mux(track.stream, track.flush())
        finally:
            self._output.close()
