"""`streamer serve`."""

import argparse
import gc
import signal
from pathlib import Path

from streamer.cli import signals_handled_by
from streamer.cli.console import notes_shown, say, status_line
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.text import counted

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


def main(arguments: list[str]) -> None:
    given = vars(_parser().parse_args(arguments))
    path = given.pop("feeds")
    options = Settings.parse(given)

    from streamer.jobs.live.feeds_file import read_feeds
    from streamer.jobs.live.supervisor import Supervisor  # PyAV and aiohttp take a moment to load
    from streamer.web.server import WebServer

    supervisor = Supervisor(read_feeds(path))

    def status() -> str:
        statuses = [monitor.status for monitor in supervisor.monitors]
        live, dropped = sum(each.state == "live" for each in statuses), sum(each.dropped for each in statuses)
        return f"{live} of {counted(len(statuses), 'feed')} live, {dropped} dropped"

    with notes_shown(options.quiet), WebServer(supervisor.monitors, options.host, options.port).running():
        with signals_handled_by(
            signal.SIG_DFL
        ):  # nothing is written yet, and compiling cannot be interrupted
            supervisor.prepare()
        gc.freeze()  # or each full collection would stall every feed while it walks through all of torch
        with status_line(options.quiet) as show:
            supervisor.run(lambda: show(status()))
    for monitor in supervisor.monitors:
        if monitor.summary and not options.quiet:
            say(f"{monitor.name}: {monitor.summary}")
    if lost := [feed.monitor.name for feed in supervisor.feeds if feed.lost_recording]:
        raise StreamerError(f"a part is missing from the recording of {', '.join(lost)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "streamer serve",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("feeds", metavar="FEEDS", type=Path, help="the feeds, by name")
    for name in ("port", "host"):
        field = Settings.model_fields[name]
        parser.add_argument(
            f"--{name}", metavar=field.title, help=f"{field.description} (default: {field.default})"
        )
    parser.add_argument("--quiet", action="store_true", help=Settings.model_fields["quiet"].description)
    return parser
