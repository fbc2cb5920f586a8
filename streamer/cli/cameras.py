"""`streamer cameras`."""

import argparse

from streamer.errors import StreamerError
from streamer.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "List the cameras."


def run(options: argparse.Namespace) -> bool:
    from streamer.sources.camera_drivers import BACKEND, V4L2, list_cameras

    devices = list_cameras(BACKEND)
    if not devices:
        raise StreamerError(f"no camera was found: plug one in, or {BACKEND.permission}")
    for device in devices:
        print(printable(f"{device.number}  {device.name}" + f"  {device.path}" * (BACKEND is V4L2)))
    return True
