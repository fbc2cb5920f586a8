"""What a job reads and writes."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from streamer.settings.group import TIME, Group, option
from streamer.settings.picture import DeviceSettings

SHORT_FORMAT_NAMES = {"mkv": "matroska", "ts": "mpegts", "y4m": "yuv4mpegpipe"}


def _in_bits(rate: object) -> object:
    if not isinstance(rate, str):
        return rate
    if not (parts := re.fullmatch(r"(?i)\s*(\d+(?:\.\d+)?)\s*([km]?)(?:bps|b/s|bit/s)?\s*", rate)):
        raise ValueError("should be like 4M or 800k")
    return int(Decimal(parts[1]) * {"": 1, "k": 10**3, "m": 10**6}[parts[2].lower()])


def _muxer_name(name: object) -> object:
    return SHORT_FORMAT_NAMES.get(name.lower(), name.lower()) if isinstance(name, str) else name


Bitrate = Annotated[int | None, BeforeValidator(_in_bits)]
Format = Annotated[
    Literal["matroska", "nut", "mpegts", "yuv4mpegpipe", "webm", "mp4", "mov"] | None,
    BeforeValidator(_muxer_name),
]


class EncodingSettings(DeviceSettings):
    """How the result is compressed."""

    codec: str | None = option(
        None, "h264, hevc, av1, vp9 or an FFmpeg encoder (default: suits the file)", "NAME"
    )
    crf: float | None = option(
        None, "quality: lower is better, and 0 is lossless with h264", "N", ge=0, le=63
    )
    preset: str | None = option(None, "the encoder's speed, as in ffmpeg", "NAME", coerce_numbers_to_str=True)
    bitrate: Bitrate = option(
        None, "bits a second, like 4M; with --crf, the most", "RATE", ge=10**4, le=10**9
    )
    pix_fmt: str | None = option(
        None, "like yuv422p10le (default: yuv420p for H.264; for any other --codec, the input's)", "NAME"
    )


class JobSettings(Group):
    """For any job."""

    compare: bool = option(False, "put the input and the result side by side")
    duration: Annotated[float | None, TIME] = option(None, "do only this much", "TIME", gt=0)
    location: bool = option(True, "keep the tags that say where it was recorded")
    overwrite: bool = option(False, "replace an existing output")
    stats: Path | None = option(None, "write the job's figures as JSON", "FILE")
    quiet: bool = option(False, "print errors only")


class FileSettings(Group):
    """For files and folders only."""

    start: Annotated[float, TIME] = option(0.0, "begin here: seconds, or [H:]M:S", "TIME", ge=0)
    format: Format = option(None, "the container of a pipe (default: matroska), or of any video", "NAME")
    hdr: Literal["tonemap", "keep"] = option("tonemap", "`keep` writes HDR input as 10-bit HDR")
    quality: int | None = option(None, "for JPEG, WebP, AVIF and HEIC pictures", "1..100", ge=1, le=100)
    resume: bool = option(False, "finish the partial file that an interrupted job left")
    ray: str | None = option(None, "share a folder out over a Ray cluster; `local` starts one", "ADDRESS")
