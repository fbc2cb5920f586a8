"""`streamer INPUT OUTPUT`, which is what runs when no subcommand is named."""

import argparse
import sys

from streamer.cli.console import Terminal, notes_shown
from streamer.cli.flags import add_settings, given
from streamer.cli.parser import COMMANDS
from streamer.jobs.summary import FolderSummary, LiveSummary
from streamer.settings import Settings
from streamer.text import printable
from streamer.version import __version__

EXAMPLES = """\
Makes dark video watchable.

  streamer in.mp4 out.mp4      a video
  streamer dark.jpg out.jpg    a picture
  streamer clips/ out/         a folder of both
  streamer --camera 0          a camera, in a window; add an OUTPUT to record or publish
  streamer rtsp://A rtsp://B   a feed, published again; or recorded; or, with no OUTPUT, shown
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = "".join(f"  {f'streamer {name} ...':<29}{purpose}\n" for name, purpose in COMMANDS.items())
    parser.usage, parser.description = "streamer INPUT [OUTPUT] [options]", EXAMPLES + commands
    add = parser.add_argument
    add(
        "source", metavar="INPUT", nargs="?", help="a video, a picture, a folder, an address, or - for a pipe"
    )
    add(
        "destination",
        metavar="OUTPUT",
        nargs="?",
        help="a file, whose suffix sets the format; a folder; an address; or - for a pipe",
    )
    add("--version", action="version", version=f"streamer {__version__}")
    add("--config", metavar="FILE|NAME", help="settings from a YAML file or a preset; flags win")
    add_settings(parser, Settings.model_fields)


def run(options: argparse.Namespace) -> bool:
    settings = Settings.load(options.config, **given(options, Settings.model_fields))
    source, destination = options.source, options.destination
    if settings.camera is not None and destination is None:  # the camera stands in for INPUT
        source, destination = None, source

    from streamer import api

    with notes_shown(settings.quiet):
        summary = api.run(source, destination, settings, options.config, Terminal(settings.quiet))
    if not settings.quiet:
        print(printable(str(summary)), file=sys.stderr)
    if isinstance(summary, LiveSummary):
        return not summary.lost_recording
    return not (isinstance(summary, FolderSummary) and summary.failed)
