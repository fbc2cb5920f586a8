"""The kinds of video file and stream we write, and what goes into each."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from streamer.errors import UsageError
from streamer.media.formats import is_picture
from streamer.system.pipes import is_pipe

RAW = "rawvideo"
# In fragments while it is written, so that it plays whenever the job dies, and a plain MP4 once closed.
_FRAGMENTS = {"movflags": "hybrid_fragmented+frag_keyframe+delay_moov", "frag_duration": "2000000"}
_CLUSTERS = {"cluster_time_limit": "1000"}


@dataclass(frozen=True)
class Container:
    """Codecs go by FFmpeg's canonical names. None stands for whatever the muxer accepts."""

    name: str
    muxer: str
    video_encoder: str = "libx264"
    preset: str = "superfast"
    video_codecs: set[str] | None = None
    refused_video: set[str] = field(default_factory=set)  # accepted by the muxer until it writes
    sound_encoder: str = "aac"
    holds_sound: bool = True
    copied_sound: set[str] | None = None
    subtitle_encoder: str | None = None
    copied_subtitles: set[str] = field(default_factory=set)
    keeps_orientation: bool = True
    keeps_pixel_aspect: bool = False  # where it does not, H.264 and HEVC carry their own
    keeps_tags: bool = True  # chapters, title, creation time
    keeps_attachments: bool = False
    keeps_gaps: bool = True  # in sound. Where it does not, players close them and lose sync
    has_even_rate: bool = False
    needs_file: bool = False  # because it goes back to write its index
    options: dict[str, str] = field(default_factory=dict)


MP4 = Container(
    "MP4",
    "mp4",
    copied_sound={"aac", "mp3"},  # it can hold more, which browsers or QuickTime would play in silence
    subtitle_encoder="mov_text",
    copied_subtitles={"mov_text"},
    keeps_pixel_aspect=True,
    keeps_gaps=False,
    needs_file=True,
    options=_FRAGMENTS,
)
MOV = replace(
    MP4,
    name="MOV",
    muxer="mov",
    refused_video={"vp8", "vp9", "av1"},
    copied_sound={"aac", "mp3", "ac3", "eac3", "alac"}
    | {f"pcm_{sample}{order}" for sample in ("s16", "s24", "s32", "f32") for order in ("le", "be")},
)
MKV = Container(
    "MKV",
    "matroska",
    subtitle_encoder="ass",
    copied_subtitles={"subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"},
    keeps_attachments=True,
    options=_CLUSTERS,
)
WEBM = Container(
    "WebM",
    "webm",
    video_encoder="libvpx-vp9",
    sound_encoder="libopus",
    copied_sound={"opus", "vorbis"},
    subtitle_encoder="webvtt",
    copied_subtitles={"webvtt"},
    keeps_orientation=False,  # it can, but not every browser obeys
    options=_CLUSTERS,
)
TS = Container(
    "TS",
    "mpegts",
    video_codecs={"h264", "hevc", "mpeg2video"},
    copied_sound={"aac", "mp2", "mp3", "ac3", "eac3", "opus"},
    copied_subtitles={"dvb_subtitle"},
    keeps_orientation=False,
    keeps_tags=False,
)
# For pipes to other programs, which then have nothing to decode.
NUT = Container("NUT", "nut", video_encoder=RAW, keeps_orientation=False, keeps_pixel_aspect=True)
Y4M = Container(
    "Y4M",
    "yuv4mpegpipe",
    video_encoder=RAW,
    video_codecs={RAW},
    holds_sound=False,
    keeps_orientation=False,
    keeps_pixel_aspect=True,
    keeps_tags=False,
    has_even_rate=True,
    options={"strict": "unofficial"},  # which is what more than 8 bits are
)
# For publishing, where every millisecond of encoding is delay.
RTSP = Container(
    "RTSP",
    "rtsp",
    preset="ultrafast",
    video_codecs={"h264", "hevc"},
    keeps_orientation=False,
    options={"rtsp_transport": "tcp"},
)
RTMP = replace(RTSP, name="RTMP", muxer="flv", options={"flvflags": "no_duration_filesize"})
CONTAINERS = {".mp4": MP4, ".m4v": MP4, ".mov": MOV, ".mkv": MKV, ".webm": WEBM, ".ts": TS}
FILE_CONTAINERS = CONTAINERS | {".nut": NUT, ".y4m": Y4M}  # these two suit no recording


def container_for(path: Path, known: dict[str, Container] = CONTAINERS) -> Container:
    if path.suffix.lower() not in known:
        raise UsageError(f"cannot write a video to {path}: end its name with one of {', '.join(known)}")
    return known[path.suffix.lower()]


def suffix_of(muxer: str) -> str:
    return next(suffix for suffix, kind in FILE_CONTAINERS.items() if kind.muxer == muxer)


def container_for_output(path: Path, muxer: str | None) -> Container:
    """For a file or a pipe. `muxer` is what --format names."""
    named = FILE_CONTAINERS.get(path.suffix.lower())
    if muxer is None:
        kind = (named or MKV) if is_pipe(path) else container_for(path, FILE_CONTAINERS)
    else:
        kind = FILE_CONTAINERS[suffix_of(muxer)]
        if not is_pipe(path) and (is_picture(path) or named not in (None, kind)):
            raise UsageError(
                f"--format {muxer} does not suit the name {path}: end it with {suffix_of(muxer)}"
            )
    if kind.needs_file and is_pipe(path):
        raise UsageError(f"{kind.name} cannot go through a pipe: give --format matroska, nut or mpegts")
    return kind
