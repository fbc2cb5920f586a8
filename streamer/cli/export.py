"""`streamer export`."""

import argparse
from pathlib import Path

from streamer.cli.flags import add_settings, given
from streamer.models.export import export
from streamer.settings import Settings
from streamer.text import printable

SETTINGS = ("model", "overwrite")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Write a network as ONNX, and check it."
    parser.add_argument("output", metavar="OUTPUT.onnx", type=Path)
    add_settings(parser, SETTINGS)


def run(options: argparse.Namespace) -> bool:
    settings = Settings.parse(given(options, SETTINGS))
    print(printable(export(settings.model, options.output, settings.overwrite)))
    return True
