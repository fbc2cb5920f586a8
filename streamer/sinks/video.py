"""Writes a video file that plays whenever the writing stops."""

from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import av
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from streamer.media.formats import VideoFormat
from streamer.media.frame import Frame
from streamer.media.libav import file_url
from streamer.settings import EncodingSettings
from streamer.sinks.containers import Container, container_for
from streamer.sinks.encoding import VideoEncoder
from streamer.sinks.muxing import Muxer
from streamer.sinks.sound import ConvertedSound, add_sound
from streamer.sinks.subtitles import Subtitles, can_hold
from streamer.sinks.timed_text import HeldSubtitles
from streamer.sinks.track import Track, copy_labels

if TYPE_CHECKING:
    from av.container.core import Chapter

STALE_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "duration"}


class Original(Protocol):
    """What an output takes from its source, besides frames."""

    stream: av.VideoStream
    tracks: list[Stream]
    metadata: dict[str, str]
    duration: Fraction | None

    @property
    def chapters(self) -> list["Chapter"]: ...


class VideoWriter(Muxer):
    """Making one checks the settings and plans the tracks. The file is not touched until `start`."""

    def __init__(
        self, path: Path, video: VideoFormat, original: Original, settings: EncodingSettings
    ) -> None:
        kind = container_for(path)
        options = kind.options | {"flush_packets": "1"}
        output = av.open(file_url(path), "w", kind.muxer, container_options=options)
        super().__init__(output, VideoEncoder(output, kind, video, settings))
        copy_labels(original.stream, self.encoder.stream)
        self.omissions: list[str] = []
        self.conversions: list[str] = []
        self.held = HeldSubtitles(kind, original.duration)

        # Attachments go last, because Matroska numbers its tracks without them.
        for source in sorted(original.tracks, key=lambda track: track.type == "attachment"):
            self._add_track(kind, source, original.duration)
        tags = {key: value for key, value in original.metadata.items() if key.lower() not in STALE_TAGS}
        if kind.keeps_tags:
            self._output.metadata.update(tags)
            self._output.set_chapters(original.chapters)
        else:
            lost = {"chapters": original.chapters, "tags such as the title and creation time": tags}
            self.omissions += [f"{what}, which {kind.name} cannot hold" for what, had in lost.items() if had]

    def _add_track(self, kind: Container, source: Stream, end: Fraction | None) -> None:
        if isinstance(source, av.AudioStream):
            track = add_sound(self._output, kind, source, end)
            if isinstance(track, ConvertedSound):
                self.conversions.append(f"{_described(source)} becomes {track.stream.codec.canonical_name}")
        elif isinstance(source, SubtitleStream) and can_hold(kind, source):
            if kind.subtitle_encoder == "mov_text":
                self.held.tracks[source.index] = source, []
                return
            track = Subtitles(self._output, kind, source, end)
        elif source.type == "attachment" and kind.keeps_attachments:
            track = Track(self._output.add_stream_from_template(source))
        else:
            self.omissions.append(f"{_described(source)}, which {kind.name} cannot hold")
            return
        copy_labels(source, track.stream)
        self._tracks[source.index] = track

    @property
    def faults(self) -> int:
        """How many packets of sound or subtitles could not be converted."""
        return self.held.faults + sum(track.faults for track in self._tracks.values())

    def write(self, item: object) -> None:
        """Take a frame, or a packet of one of the original's tracks."""
        if isinstance(item, Frame):
            self.mux(self.encoder.stream, self.encoder.encode(item))
        elif isinstance(item, av.Packet) and (track := self._tracks.get(item.stream_index)):
            self.mux(track.stream, track.carry(item))
        elif isinstance(item, av.Packet) and item.stream_index in self.held.tracks:
            self.held.tracks[item.stream_index][1].append(item)


def _described(track: Stream) -> str:
    codec = (
        track.codec_context.codec.canonical_name if track.codec_context else track.metadata.get("filename")
    )
    details = filter(None, [{"audio": "sound"}.get(track.type, track.type), codec, track.language])
    return f"track {track.index} ({', '.join(word for word in details if word != 'und')})"
