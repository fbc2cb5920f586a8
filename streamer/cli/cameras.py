"""`streamer cameras`."""

import argparse

from streamer.errors import StreamerError
from streamer.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "List the cameras."


def run(options: argparse.Namespace) -> bool:
    from streamer.sources.camera_drivers import DRIVER, V4L2, list_cameras

    devices = list_cameras(DRIVER)
    if not devices:
        raise StreamerError(f"no camera was found: plug one in, or {DRIVER.permission}")
    for device in devices:
        print(printable(f"{device.number}  {device.name}" + f"  {device.path}" * (DRIVER is V4L2)))
    return True
