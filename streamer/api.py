"""Whole jobs, for Python and for the command line: it chooses the job that suits the input."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import av

from streamer.errors import StreamerError, explain
from streamer.jobs.display import Display
from streamer.jobs.files import run_files
from streamer.jobs.live.ends import is_live
from streamer.jobs.live.job import LiveJob
from streamer.jobs.live.monitor import FeedMonitor
from streamer.jobs.live.supervisor import Supervisor
from streamer.jobs.summary import FolderSummary, LiveSummary, Summary
from streamer.settings import Settings, WebSettings

logging.getLogger("streamer").addHandler(logging.NullHandler())


def enhance(
    source: str | Path | None = None,
    destination: str | Path | None = None,
    *,
    config: str | Path | None = None,
    **settings: Any,
) -> Summary | FolderSummary | LiveSummary:
    """Enhance a video, a picture, a folder, a feed or a camera. `settings` are the command line's options.

    Prints nothing: what is left out or damaged is logged to "streamer", and listed in the summary.
    Raises StreamerError, except for a bad file in a folder, which is listed in the summary's `failed`.
    A live job returns when its `duration` is over, its window is closed, or Ctrl-C is pressed.
    """
    return run(source, destination, Settings.load(config, **settings), config, Display())


def run(
    source: str | Path | None,
    destination: str | Path | None,
    settings: Settings,
    config: str | Path | None,
    display: Display,
) -> Summary | FolderSummary | LiveSummary:
    """`enhance`, with its settings loaded. `config` is named only so that it is not written over."""
    with _explained():
        if not is_live(source, destination, settings):
            with display.progress() as progress:
                return run_files(source, destination, settings, config, progress)
        job = LiveJob(source, destination, settings, config)
        page = web_page([job.monitor] if job.monitor else [], settings)
        with display.loading():
            engine = job.prepare()
        with display.status() as show, page:
            return job.run(engine, lambda summary: show(summary.status))


def serve(
    feeds: Path, settings: WebSettings, display: Display, is_to_reload: Callable[[], bool]
) -> Supervisor:
    """Run the feeds that a YAML file names, with their page, until Ctrl-C or the end of them all."""
    supervisor = Supervisor(feeds)
    with web_page(supervisor.monitors, settings):
        with display.loading():
            supervisor.prepare()
        with display.status() as show:
            supervisor.run(lambda: supervisor.reload() if is_to_reload() else show(supervisor.status))
    return supervisor


def check_feeds(feeds: Path, settings: WebSettings) -> list[str]:
    """Raise what `serve` would, or describe each feed. It neither connects, listens nor writes."""
    supervisor = Supervisor(feeds)
    web_page(supervisor.monitors, settings)
    supervisor.load(supervisor.feeds)
    return [feed.description for feed in supervisor.feeds]


def web_page(monitors: list[FeedMonitor], settings: WebSettings) -> AbstractContextManager[None]:
    """Checks the request now, and listens once it is entered. With no feeds there is no page."""
    if not monitors:
        return nullcontext()
    from streamer.web.server import WebServer  # other jobs need not wait for aiohttp

    return WebServer(monitors, settings.host, settings.port).running()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, av.FFmpegError) as error:
        failure = StreamerError(explain(error))
        for note in getattr(error, "__notes__", []):
            failure.add_note(note)
        raise failure from error
