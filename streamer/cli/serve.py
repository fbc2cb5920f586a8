"""`streamer serve`."""

import argparse
from pathlib import Path

from streamer.cli.console import Terminal, notes_shown, say
from streamer.cli.flags import add_settings, given
from streamer.cli.signals import Hangups
from streamer.errors import StreamerError
from streamer.settings import Settings, WebSettings
from streamer.text import printable

SETTINGS = (*WebSettings.model_fields, "quiet")
DESCRIPTION = """\
Enhance many feeds in one process, and show them on a web page. FEEDS is a YAML file like this:

  feeds:
    porch:
      source: rtsp://admin:{PORCH_PASSWORD}@192.168.1.20/live
      outputs: [porch.mp4]
      strength: 0.8
    desk:
      camera: 0

SIGHUP reads the file again, and leaves the feeds that have not changed running.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = DESCRIPTION
    parser.add_argument("feeds", metavar="FEEDS", type=Path, help="the feeds, by name")
    parser.add_argument("--check", action="store_true", help="test the file and stop; no camera is contacted")
    add_settings(parser, SETTINGS)


def run(options: argparse.Namespace) -> bool:
    settings = Settings.parse(given(options, SETTINGS))
    with Hangups() as hangups, notes_shown(settings.quiet):
        from streamer import api

        if options.check:
            for description in api.check_feeds(options.feeds, settings):
                if not settings.quiet:
                    print(printable(description))
            return True
        supervisor = api.serve(options.feeds, settings, Terminal(settings.quiet), hangups.take)
    for monitor in supervisor.monitors:
        if monitor.summary and not settings.quiet:
            say(f"{monitor.name}: {monitor.summary}")
    if lost := supervisor.lost_recordings:
        raise StreamerError(f"a part is missing from the recording of {', '.join(sorted(lost))}")
    return True
