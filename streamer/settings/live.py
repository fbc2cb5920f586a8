"""Cameras, feeds and their outputs."""

import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator

from streamer.schema import from_home
from streamer.settings.group import TIME, Group, in_seconds, option


def _one_or_many(outputs: object) -> object:
    many = outputs if isinstance(outputs, list | tuple) else [outputs]
    return [from_home(str(output)) if isinstance(output, str | Path) else output for output in many]


OneOrMany = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


class Retention(NamedTuple):
    """How old recordings may be, and how much room they may take."""

    seconds: float = math.inf
    bytes: float = math.inf

    @classmethod
    def parse(cls, text: str) -> Self:
        if re.fullmatch(r"[\d.]+ ?[Mm]", text):  # a wrong guess would delete months of recordings at once
            raise ValueError("could mean minutes, months or megabytes: it should be like 0.5h, 180d or 500MB")
        size = re.fullmatch(r"(?i)(\d+(?:\.\d+)?) ?([KMGT])(i?)B?", text)
        seconds = None if ":" in text else in_seconds(text)
        if size and float(size[1]):
            return cls(bytes=float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2].upper()))
        if isinstance(seconds, float) and seconds:
            return cls(seconds=seconds)
        raise ValueError("should be an age such as 12h or 7d, or a size such as 200G")

    def __str__(self) -> str:
        if self.bytes < math.inf:
            return f"beyond {self.bytes / 1e6:,.10g} megabytes"
        return f"older than {timedelta(seconds=self.seconds)}".removesuffix(", 0:00:00")


def _checked_retention(text: str | None) -> str | None:
    if text is not None:
        Retention.parse(text)
    return text


class CameraSettings(Group):
    """For a local camera."""

    camera: str | None = option(
        None, "read a camera in place of INPUT; see `streamer cameras`", "N|PATH", coerce_numbers_to_str=True
    )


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
    """For cameras, feeds, and files that are played."""

    wait: bool = option(False, "keep trying a camera, feed or server that is not up yet")
    also: OneOrMany = option((), "a further recording or address; may be repeated", "OUTPUT", repr=False)
    window: bool = option(False, "show a live picture in a window (default: if there is no other output)")
    virtual_camera: bool = option(False, "offer a live picture to other programs as a camera")
    virtual_camera_device: str | None = option(
        None,
        "which virtual camera (default: the first that is free)",
        "N|PATH|NAME",
        coerce_numbers_to_str=True,
    )
    loop: bool = option(False, "play a file over and over")
    segment: Annotated[float | None, TIME] = option(
        None, "record in files of this length, such as 10m", "TIME", ge=1
    )
    keep: Annotated[str | None, AfterValidator(_checked_retention)] = option(
        None, "delete this feed's recordings beyond this age or size", "7d|200G", coerce_numbers_to_str=True
    )
    web: bool = option(False, "show a live picture on a web page")

    @property
    def retention(self) -> Retention | None:
        return None if self.keep is None else Retention.parse(self.keep)
