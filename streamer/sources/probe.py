"""Finds out what a video file holds, by decoding its first frame."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition, Stream

from streamer.errors import StreamerError
from streamer.media.formats import MAX_VIDEO_PIXELS, VideoFormat, check_size
from streamer.media.libav import file_url
from streamer.sources.decoding import DECODER_OPTIONS, Decoder
from streamer.sources.frames import Decoded, FrameMaker, is_hdr, is_matrix_assumed, orientation_of

# FFmpeg draws text files as video, and shows one tile of a HEIF picture as if it were the whole.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_STILL_BRANDS = {"heic", "heix", "mif1", "avif"}
_FORMATS_THAT_STATE_A_LENGTH = {"mov", "matroska", "flv", "mxf"}  # the others' is an estimate
_LOST_SIDE_DATA = {
    "A53_CC": "closed captions inside the picture",
    "SPHERICAL": "the tag that marks 360-degree video",
    "STEREO3D": "the tag that marks 3D video",
}


@dataclass(frozen=True)
class Probe:
    format: VideoFormat
    video_index: int
    track_indices: list[int]  # sound, subtitles and attachments
    omissions: list[str]  # what no output will have
    origin: Fraction  # where a player starts, in seconds on the file's clock
    stated_end: Fraction | None
    likely_end: Fraction | None


def open_container(path: Path, gpu: str | None = None) -> InputContainer:
    """`gpu` asks for NVDEC. Without that GPU, or for a codec that it lacks, software decodes."""
    opened = partial(av.open, file_url(path), "r", options=DECODER_OPTIONS, metadata_errors="replace")
    if gpu is not None:
        with suppress(av.FFmpegError, ValueError):
            return opened(hwaccel=HWAccel("cuda", gpu))
    try:
        return opened()
    except av.FFmpegError as error:
        if isinstance(error, PermissionError | MemoryError):
            raise
        raise StreamerError(f"{path} is not a video, or is too damaged to open") from None


def probe(path: Path) -> Probe:
    with open_container(path) as container:
        stream = _main_video(container, path)
        check_size(path, stream.width, stream.height, MAX_VIDEO_PIXELS)
        decoder = Decoder(stream, threads=1)
        first = _first_picture(container, stream, decoder, path)
        check_size(path, first.picture.width, first.picture.height, MAX_VIDEO_PIXELS)
        frame = FrameMaker().convert(first, first.picture)
        tracks = [track for track in container.streams if _is_carried(track)]
        # Sound that starts before zero is an encoder's priming, which players skip.
        sound_starts = [max(_start(track), Fraction(0)) for track in tracks if track.type == "audio"]
        origin = min([first.time, *sound_starts])
        length = Fraction(container.duration, av.time_base) if container.duration else None
        is_stated = container.format.name.split(",")[0] in _FORMATS_THAT_STATE_A_LENGTH
        return Probe(
            VideoFormat(
                frame.width,
                frame.height,
                frame.colour,
                decoder.rate,
                decoder.time_base,
                frame.pixel_aspect,
                orientation_of(first.picture),
                is_matrix_assumed(first.picture),
            ),
            stream.index,
            [track.index for track in tracks],
            _omissions(container, stream, first.picture),
            origin,
            stated_end=length if is_stated else None,
            likely_end=length and origin + length,
        )


def _start(track: Stream) -> Fraction:
    if track.start_time is None or track.time_base is None:
        return Fraction(10**9)  # a track with nothing near the start does not move it
    return track.start_time * track.time_base


def _is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails))


def _is_carried(track: Stream) -> bool:
    if isinstance(track, av.AudioStream):
        return track.codec_context is not None and track.sample_rate > 0
    return track.type == "attachment" or (track.type == "subtitle" and track.codec_context is not None)


def _main_video(container: InputContainer, path: Path) -> av.VideoStream:
    if container.metadata.get("major_brand") in _STILL_BRANDS:
        raise StreamerError(f"{path} is a HEIF or AVIF picture: convert it to JPEG or PNG first")
    videos = [stream for stream in container.streams.video if not _is_cover(stream)]
    if not videos or container.format.name in _TEXT_FORMATS:
        raise StreamerError(f"{path} holds no video")
    readable = [stream for stream in videos if stream.codec_context is not None]
    if not readable:
        raise StreamerError(f"{path} is in a codec that cannot be decoded")
    return next((stream for stream in readable if stream.disposition & Disposition.default), readable[0])


def _first_picture(
    container: InputContainer, stream: av.VideoStream, decoder: Decoder, path: Path
) -> Decoded:
    packets = chain((packet for packet in container.demux(stream) if packet.size), [None])
    try:
        return next(decoded for packet in packets for decoded in decoder.decode(packet))
    except (StopIteration, av.InvalidDataError):
        limit = f"{MAX_VIDEO_PIXELS // 10**6} megapixels"
        raise StreamerError(
            f"{path} has no usable frame: it is damaged, or over the limit of {limit}"
        ) from None


def _omissions(container: InputContainer, video: av.VideoStream, picture: av.VideoFrame) -> list[str]:
    found = [what for name, what in _LOST_SIDE_DATA.items() if picture.side_data.get(name)]
    tags = {key.lower(): value for key, value in video.metadata.items()}
    if tags.get("alpha_mode") == "1" or any(part.is_alpha for part in picture.format.components):
        found.append("any transparency")
    if is_hdr(picture):
        found.append("HDR (the picture is tone-mapped to standard range)")
    for stream in container.streams:
        is_chapter_list = stream.type == "data" and stream.name == "bin_data" and container.chapters()
        if not (stream is video or _is_carried(stream) or is_chapter_list):
            found.append(f"track {stream.index} ({'cover art' if _is_cover(stream) else stream.type})")
    return found
