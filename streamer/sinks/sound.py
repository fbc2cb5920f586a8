"""Sound tracks: copied where the output can hold them, and otherwise converted."""

import io
from collections.abc import Callable, Iterator
from fractions import Fraction

import av
import av.filter
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.stream import Stream

from streamer.media.formats import SoundFlaws
from streamer.sinks.containers import Container
from streamer.sinks.track import Track

BITS_PER_CHANNEL = 96_000  # a second
# Those that players know, smallest first. Any other gets the first that has a place for each of its channels.
LAYOUTS = {
    "aac": ["mono", "stereo", "3.0", "4.0", "5.0", "5.1", "7.1"],
    "libopus": ["mono", "stereo", "3.0", "quad", "5.0", "5.1", "7.1"],
}


def add_sound(
    output: OutputContainer,
    kind: Container,
    source: av.AudioStream,
    end: Fraction | None,
    find_flaws: Callable[[], SoundFlaws],
) -> Track:
    codec = source.codec_context.codec.canonical_name
    is_held = (kind.copied_sound is None or codec in kind.copied_sound) and _fits(kind, source)
    if not is_held or (kind.muxer != "mpegts" and _would_break(kind, find_flaws())):
        return ConvertedSound(output, source, kind.sound_encoder, end)
    copy = output.add_stream_from_template(source)
    is_wrapped = codec == "aac" and not source.codec_context.extradata
    return UnwrappedAac(copy, source) if is_wrapped and kind.muxer != "mpegts" else Track(copy)


def _would_break(kind: Container, flaws: SoundFlaws) -> bool:
    return flaws.changes_format or (flaws.has_gaps and not kind.keeps_gaps)


def _fits(kind: Container, source: Stream) -> bool:
    """Muxers have rules beyond their lists of codecs, and only tell when they write a header."""
    try:
        with av.open(io.BytesIO(), "w", kind.muxer) as trial:
            trial.add_stream_from_template(source)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def _layout_for(channels: int | av.AudioLayout, offered: list[str]) -> str:
    if not isinstance(channels, int) and channels.name.endswith("channels"):  # which have no stated places
        channels = channels.nb_channels
    if isinstance(channels, int):
        return offered[min(channels, len(offered)) - 1]
    wanted = {channel.name for channel in channels.channels}
    if not wanted & {"BL", "BR", "BC"}:
        wanted = {{"SL": "BL", "SR": "BR"}.get(name, name) for name in wanted}
    for layout in offered:
        places = {channel.name for channel in av.AudioLayout(layout).channels}
        if wanted <= places | ({"BC"} if "BL" in places else set()):
            return layout
    return _layout_for(channels.nb_channels, offered)


class UnwrappedAac(Track):
    """AAC without the headers that broadcast puts on each packet. Fragmented MP4 would refuse them."""

    def __init__(self, stream: Stream, source: Stream) -> None:
        super().__init__(stream)
        self._filter = BitStreamFilterContext("aac_adtstoasc", source)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        time_base = packet.time_base
        try:
            for bare in self._filter.filter(packet):
                bare.time_base = time_base
                yield bare
        except av.FFmpegError:
            self.faults += 1


class EncodedSound(Track):
    """Takes sound of any rate and layout, and keeps it to the times that it is given."""

    def __init__(
        self,
        output: OutputContainer,
        encoder: str,
        rate: int,
        channels: int | av.AudioLayout,
        end: Fraction | None = None,
    ) -> None:
        rate = rate if rate in (44100, 48000) and encoder == "aac" else 48000
        layout = _layout_for(channels, LAYOUTS[encoder])
        stream = output.add_stream(encoder, rate, layout=layout, time_base=Fraction(1, rate))
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = BITS_PER_CHANNEL * stream.channels
        super().__init__(stream)
        self._encoder, self._end = stream.codec_context, end
        self._graph: av.filter.Graph | None = None
        self._reached: Fraction | None = None  # in seconds
        self._input: tuple[str, str, int] | None = None

    def encode(self, sound: av.AudioFrame, time: Fraction) -> Iterator[av.Packet]:
        sound.pts, sound.time_base = round(time * sound.sample_rate), Fraction(1, sound.sample_rate)
        if (described := (sound.format.name, sound.layout.name, sound.sample_rate)) != self._input:
            yield from self._encoded(None)  # broadcasts change between stereo and surround
            self._graph, self._input = self._graph_for(*described), described
        yield from self._encoded(sound)

    def flush(self) -> Iterator[av.Packet]:
        yield from self._encoded(None)
        yield from self._encoder.encode(None)

    def _graph_for(self, sample_format: str, layout: str, rate: int) -> av.filter.Graph:
        graph, encoder = av.filter.Graph(), self._encoder
        graph.threads = 1  # idle workers would outlive each segment of a recording, until a full collection
        carried_on = "" if self._reached is None else f":first_pts={round(self._reached * rate)}"
        graph.link_nodes(
            graph.add_abuffer(None, rate, sample_format, layout, time_base=Fraction(1, rate)),
            # Gaps become silence and overlaps are dropped, so that the sound stays with the picture.
            graph.add("aresample", f"{encoder.sample_rate}:async=1:min_hard_comp=0.03{carried_on}"),
            graph.add("aformat", sample_fmts=encoder.format.name, channel_layouts=encoder.layout.name),
            graph.add("atrim", "start=0" + (f":end={float(self._end):f}" if self._end else "")),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def _encoded(self, sound: av.AudioFrame | None) -> Iterator[av.Packet]:
        if self._graph is None:
            return
        try:
            self._graph.push(sound)
            while isinstance(resampled := self._graph.pull(), av.AudioFrame):
                self._reached = Fraction((resampled.pts or 0) + resampled.samples, resampled.sample_rate)
                yield from self._encoder.encode(resampled)
        except (av.BlockingIOError, av.EOFError):
            return


class ConvertedSound(EncodedSound):
    def __init__(
        self, output: OutputContainer, source: av.AudioStream, encoder: str, end: Fraction | None
    ) -> None:
        super().__init__(output, encoder, source.sample_rate, source.layout, end)
        self._decoder, self._time_base = source.codec_context, source.time_base
        self._next_time = Fraction(0)

    def carry(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        try:
            sounds = self._decoder.decode(packet)
        except av.FFmpegError:
            self.faults += 1
            return
        for sound in sounds:
            time = self._next_time if sound.pts is None else sound.pts * (self._time_base or Fraction(0))
            self._next_time = time + Fraction(sound.samples, sound.sample_rate)
            yield from self.encode(sound, time)

    def flush(self) -> Iterator[av.Packet]:
        yield from self.carry(None)
        yield from super().flush()
