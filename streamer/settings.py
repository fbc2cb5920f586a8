"""Every option, defined once for the command line, YAML and Python.

To add one, add a field to its group. A part of the program asks for its own group alone.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from streamer import configs
from streamer.errors import UsageError
from streamer.schema import Schema, find_file

PRESETS = Path(configs.__file__).parent


def option(default: Any, description: str, value: str | None = None, **limits: Any) -> Any:
    """A setting. `value` is what `--help` calls its argument."""
    return Field(default, description=description, title=value, **limits)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def matching(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str | None) -> str | None:
        if text is not None and not re.fullmatch(pattern, text):
            raise ValueError(f"should be {wanted}")
        return text

    return AfterValidator(check)


def _clock_time_in_seconds(time: object) -> object:
    if isinstance(time, str) and re.fullmatch(r"\d+(:[0-5]?\d){1,2}(\.\d+)?", time):
        return float(sum(Decimal(part) * 60**place for place, part in enumerate(time.split(":")[::-1])))
    return time


def _one_or_many(outputs: object) -> object:
    many = outputs if isinstance(outputs, list | tuple) else [outputs]
    return [str(output) if isinstance(output, Path) else output for output in many]


TIME = BeforeValidator(_clock_time_in_seconds)
Device = Annotated[str, matching(r"auto|cpu|cuda(:\d+)?|mps", "auto, cpu, cuda, cuda:N or mps")]
Size = Annotated[str | None, matching(r"[1-9]\d{1,4}x[1-9]\d{1,4}", "like 1280x720")]
OneOrMany = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


class Group(Schema):
    """Options that belong together. It refuses any other."""

    @classmethod
    def load(cls, /, config: str | Path | None = None, **given: Any) -> Self:
        """The defaults, changed by a preset or a YAML file, and then by `given`.

        A file serves many kinds of job, so what it holds for other groups is checked and then left out.
        """
        for name in given:
            if name in Settings.model_fields and name not in cls.model_fields:
                raise UsageError(f"{name!r} has no effect here: give any of {', '.join(cls.model_fields)}")
        stored = {}
        if config is not None:
            whole = Settings.from_yaml(find_file(config, PRESETS, ".yaml", "config"))
            stored = whole.model_dump(include=set(cls.model_fields), exclude_unset=True)
        return cls.parse(stored | given)

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise if any of these settings is in use."""
        for name in names:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise UsageError(f"{flag(name)} {reason}")

    @field_validator("*", mode="before")
    @classmethod
    def _number_is_not_a_switch(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[str(info.field_name)].annotation
        # YAML's `crf: no` would otherwise mean 0, which is lossless.
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise ValueError("should be a number")
        return value


class DeviceSettings(Group):
    """The hardware, for the network and for codecs."""

    device: Device = option("auto", "where to compute", "auto|cpu|cuda[:N]|mps")
    accelerate: bool = option(
        False,
        "on an NVIDIA GPU: compiled kernels, half precision, NVDEC and NVENC; no GPU has run this yet",
    )

    @property
    def codec_gpu(self) -> str | None:
        """The number of the NVIDIA GPU whose decoder and encoder are to be tried, if any."""
        kind, _, number = self.device.partition(":")
        return (number or "0") if self.accelerate and kind in ("auto", "cuda") else None


class PictureSettings(DeviceSettings):
    """How the picture is enhanced."""

    model: str | Path = option("dadnet", "dadnet, fcanet, or a file made by `streamer train`", "NAME|FILE")
    mode: Literal["guided", "native"] | None = option(
        None, "run the network on a thumbnail or on every pixel (default: what the weights were made for)"
    )
    refresh: Literal["auto", "every"] = option(
        "auto", "in guided mode, run the network as the picture changes, or on every frame"
    )
    strength: float = option(1.0, "0 leaves the picture as it is", "0..1", ge=0, le=1)
    smoothing: float = option(1.0, "how slowly brightness adapts; 0 turns smoothing off", "SECONDS", ge=0)
    denoise: float = option(1.0, "1 follows the measured noise; 0 turns it off", "0..2", ge=0, le=2)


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


class CameraSettings(Group):
    """For a local camera."""

    camera: str | None = option(
        None, "read a camera in place of INPUT; see `streamer cameras`", "N|PATH", coerce_numbers_to_str=True
    )
    size: Size = option(None, "the size to ask of the camera (default: 1280x720)", "WxH")
    fps: float | None = option(None, "the rate to ask of the camera (default: 30)", "N", gt=0, le=1000)


class NetworkSettings(Group):
    """For feeds and servers on a network."""

    transport: Literal["tcp", "udp"] = option("tcp", "how to read an RTSP feed")
    insecure: bool = option(False, "accept any TLS certificate, such as a camera's own")


class WebSettings(Group):
    """For the web page."""

    host: str = option(
        "127.0.0.1", "where the page listens; any but loopback needs STREAMER_TOKEN", "ADDRESS", min_length=1
    )
    port: int = option(8480, "the page's port; 0 takes a free one", "N", ge=0, le=65535)


class LiveSettings(WebSettings, NetworkSettings, CameraSettings):
    """For cameras and feeds only."""

    wait: bool = option(False, "keep trying a camera, feed or server that is not up yet")
    also: OneOrMany = option((), "a further recording or address; may be repeated", "OUTPUT", repr=False)
    window: bool = option(False, "show a live picture in a window (default: if there is no other output)")
    virtual_camera: bool = option(False, "offer a live picture to other programs as a camera")
    segment: Annotated[float | None, TIME] = option(None, "record in files of this length", "TIME", ge=1)
    web: bool = option(False, "show a live picture on a web page")


class Settings(LiveSettings, FileSettings, JobSettings, EncodingSettings, PictureSettings):
    """All the groups, under the flat names that users give. Only a whole job needs this."""

    @property
    def part(self) -> tuple[Fraction, Fraction | None]:
        """`start` and `duration`, exactly as they were written."""
        return Fraction(str(self.start)), None if self.duration is None else Fraction(str(self.duration))
