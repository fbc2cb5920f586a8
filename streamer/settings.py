"""Every option, defined once for the command line, YAML and Python."""

import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from streamer import configs
from streamer.errors import UsageError
from streamer.schema import Schema, find_file

PRESETS = Path(configs.__file__).parent

LIVE_ONLY = (
    "camera",
    "size",
    "fps",
    "wait",
    "transport",
    "insecure",
    "also",
    "window",
    "virtual_camera",
    "segment",
    "web",
    "host",
    "port",
)
FILE_ONLY = ("start", "resume", "ray")


def option(default: Any, description: str, value: str | None = None, **limits: Any) -> Any:
    """A setting. `value` is what `--help` calls its argument."""
    return Field(default, description=description, title=value, **limits)


class Settings(Schema):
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
    device: str = option("auto", "where to compute", "auto|cpu|cuda[:N]|mps")
    accelerate: bool = option(
        False,
        "on an NVIDIA GPU: compiled kernels, half precision, NVDEC and NVENC; no GPU has run this yet",
    )

    codec: str | None = option(
        None, "h264, hevc, av1, vp9 or an FFmpeg encoder (default: suits the file)", "NAME"
    )
    crf: float | None = option(
        None, "quality: lower is better, and 0 is lossless with h264", "N", ge=0, le=63
    )
    preset: str | None = option(None, "the encoder's speed, as in ffmpeg", "NAME", coerce_numbers_to_str=True)
    compare: bool = option(False, "put the input and the result side by side")
    start: float = option(0.0, "begin here: seconds, or [H:]M:S", "TIME", ge=0)
    duration: float | None = option(None, "do only this much", "TIME", gt=0)
    overwrite: bool = option(False, "replace an existing output")
    resume: bool = option(False, "finish the partial file that an interrupted job left")
    ray: str | None = option(None, "share a folder out over a Ray cluster; `local` starts one", "ADDRESS")
    stats: Path | None = option(None, "write the job's figures as JSON", "FILE")
    quiet: bool = option(False, "print errors only")

    camera: str | None = option(
        None, "read a camera in place of INPUT; see `streamer cameras`", "N|PATH", coerce_numbers_to_str=True
    )
    size: str | None = option(None, "the size to ask of the camera (default: 1280x720)", "WxH")
    fps: float | None = option(None, "the rate to ask of the camera (default: 30)", "N", gt=0, le=1000)
    wait: bool = option(False, "keep trying a camera, feed or server that is not up yet")
    transport: Literal["tcp", "udp"] = option("tcp", "how to read an RTSP feed")
    insecure: bool = option(False, "accept any TLS certificate, such as a camera's own")
    also: tuple[str, ...] = option(
        (), "a further recording or address; may be repeated", "OUTPUT", repr=False
    )
    window: bool = option(False, "show a live picture in a window (default: if there is no other output)")
    virtual_camera: bool = option(False, "offer a live picture to other programs as a camera")
    segment: float | None = option(None, "record in files of this length", "TIME", ge=1)
    web: bool = option(False, "show a live picture on a web page")
    host: str = option(
        "127.0.0.1", "where the page listens; any but loopback needs STREAMER_TOKEN", "ADDRESS", min_length=1
    )
    port: int = option(8480, "the page's port; 0 takes a free one", "N", ge=0, le=65535)

    @field_validator("size")
    @classmethod
    def _is_a_size(cls, size: str | None) -> str | None:
        if size is not None and not re.fullmatch(r"[1-9]\d{1,4}x[1-9]\d{1,4}", size):
            raise ValueError("should be like 1280x720")
        return size

    @field_validator("also", mode="before")
    @classmethod
    def _one_or_many(cls, outputs: object) -> object:
        many = outputs if isinstance(outputs, list | tuple) else [outputs]
        return [str(output) if isinstance(output, Path) else output for output in many]

    @field_validator("device")
    @classmethod
    def _is_a_device(cls, name: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?|mps", name):
            raise ValueError("should be auto, cpu, cuda, cuda:N or mps")
        return name

    @field_validator("start", "duration", "segment", mode="before")
    @classmethod
    def _clock_time_in_seconds(cls, time: object) -> object:
        if isinstance(time, str) and re.fullmatch(r"\d+(:[0-5]?\d){1,2}(\.\d+)?", time):
            return float(sum(Decimal(part) * 60**place for place, part in enumerate(time.split(":")[::-1])))
        return time

    @field_validator(
        "strength",
        "smoothing",
        "denoise",
        "crf",
        "start",
        "duration",
        "fps",
        "segment",
        "port",
        mode="before",
    )
    @classmethod
    def _is_not_a_switch(cls, number: object) -> object:
        if isinstance(number, bool):  # YAML's `crf: no` would otherwise mean 0, which is lossless
            raise ValueError("should be a number")
        return number

    @property
    def part(self) -> tuple[Fraction, Fraction | None]:
        """`start` and `duration`, exactly as they were written."""
        return Fraction(str(self.start)), None if self.duration is None else Fraction(str(self.duration))

    @property
    def codec_gpu(self) -> str | None:
        """The number of the NVIDIA GPU whose decoder and encoder are to be tried, if any."""
        kind, _, number = self.device.partition(":")
        return (number or "0") if self.accelerate and kind in ("auto", "cuda") else None

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Raise if any of these settings is in use."""
        for name in names:
            if getattr(self, name) != Settings.model_fields[name].default:
                raise UsageError(f"--{name.replace('_', '-')} {reason}")


def load_settings(config: str | Path | None = None, **given: Any) -> Settings:
    """The defaults, changed by a preset or a YAML file, and then by `given`."""
    stored = {}
    if config is not None:
        path = find_file(config, PRESETS, ".yaml", "config")
        stored = Settings.from_yaml(path).model_dump(exclude_unset=True)
    return Settings.parse(stored | given)
