"""What a job reads and writes."""

from pathlib import Path
from typing import Annotated

from streamer.settings.group import TIME, Group, option
from streamer.settings.picture import DeviceSettings


class EncodingSettings(DeviceSettings):
    """How the result is compressed."""

    codec: str | None = option(
        None, "h264, hevc, av1, vp9 or an FFmpeg encoder (default: suits the file)", "NAME"
    )
    crf: float | None = option(
        None, "quality: lower is better, and 0 is lossless with h264", "N", ge=0, le=63
    )
    preset: str | None = option(None, "the encoder's speed, as in ffmpeg", "NAME", coerce_numbers_to_str=True)


class JobSettings(Group):
    """For any job."""

    compare: bool = option(False, "put the input and the result side by side")
    duration: Annotated[float | None, TIME] = option(None, "do only this much", "TIME", gt=0)
    overwrite: bool = option(False, "replace an existing output")
    stats: Path | None = option(None, "write the job's figures as JSON", "FILE")
    quiet: bool = option(False, "print errors only")


class FileSettings(Group):
    """For files and folders only."""

    start: Annotated[float, TIME] = option(0.0, "begin here: seconds, or [H:]M:S", "TIME", ge=0)
    resume: bool = option(False, "finish the partial file that an interrupted job left")
    ray: str | None = option(None, "share a folder out over a Ray cluster; `local` starts one", "ADDRESS")
