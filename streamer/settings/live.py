"""Cameras, feeds and their outputs."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from streamer.schema import from_home
from streamer.settings.group import TIME, Group, option


def _one_or_many(outputs: object) -> object:
    many = outputs if isinstance(outputs, list | tuple) else [outputs]
    return [from_home(str(output)) if isinstance(output, str | Path) else output for output in many]


OneOrMany = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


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
    segment: Annotated[float | None, TIME] = option(None, "record in files of this length", "TIME", ge=1)
    web: bool = option(False, "show a live picture on a web page")
