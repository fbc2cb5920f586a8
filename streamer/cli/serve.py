"""`streamer serve`."""

import argparse
from pathlib import Path

from streamer.cli.console import Terminal, notes_shown, say
from streamer.cli.flags import add_settings, given
from streamer.errors import StreamerError
from streamer.settings import Settings, WebSettings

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
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = DESCRIPTION
    parser.add_argument("feeds", metavar="FEEDS", type=Path, help="the feeds, by name")
    add_settings(parser, SETTINGS)


def run(options: argparse.Namespace) -> bool:
    settings = Settings.parse(given(options, SETTINGS))

    from streamer import api

    with notes_shown(settings.quiet):
        feeds = api.serve(options.feeds, settings, Terminal(settings.quiet))
    for feed in feeds:
        if feed.monitor.summary and not settings.quiet:
            say(f"{feed.monitor.name}: {feed.monitor.summary}")
    if lost := [feed.monitor.name for feed in feeds if feed.lost_recording]:
        raise StreamerError(f"a part is missing from the recording of {', '.join(lost)}")
    return True
