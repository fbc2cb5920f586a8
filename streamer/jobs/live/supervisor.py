"""Many live jobs in one process, a thread each."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.live.ends import place_of
from streamer.jobs.live.feeds_file import FeedRequest
from streamer.jobs.live.job import REVIEW_SECONDS, LiveJob
from streamer.jobs.live.monitor import FeedMonitor
from streamer.jobs.live.throttle import Peers
from streamer.jobs.worker import load_engine
from streamer.media.address import is_address
from streamer.settings import Settings
from streamer.system.files import Inputs
from streamer.text import counted

if TYPE_CHECKING:
    from streamer.enhancement.engine import Engine

log = logging.getLogger("streamer")

RESTART_SECONDS = 30


class Supervisor:
    """Making one checks the request and touches nothing."""

    def __init__(self, requests: list[FeedRequest]) -> None:
        peers = Peers()
        self.feeds = [SupervisedFeed(request, peers) for request in requests]
        self.monitors = [feed.monitor for feed in self.feeds]
        _check_outputs(requests)

    @property
    def status(self) -> str:
        statuses = [monitor.status for monitor in self.monitors]
        live, dropped = sum(each.state == "live" for each in statuses), sum(each.dropped for each in statuses)
        return f"{live} of {counted(len(statuses), 'feed')} live, {dropped} dropped"

    def prepare(self) -> None:
        """Loads the networks. No source is tried yet, since a dead one would hold up the rest."""
        engine = None
        for feed in self.feeds:
            settings = feed.request.settings
            with _blamed_on(feed.request):
                engine = feed.engine = engine.sibling(settings) if engine else load_engine(settings)
            engine.warm_up()

    def stop(self) -> None:
        for feed in self.feeds:
            feed.stop()

    def run(self, report: Callable[[], None] = lambda: None) -> None:
        """Runs until `stop`, Ctrl-C or the end of every feed, and calls `report` twice a second."""
        try:
            with suppress(KeyboardInterrupt):
                for feed in self.feeds:
                    feed.start()
                for feed in self.feeds:
                    while not feed.ended.wait(REVIEW_SECONDS):
                        report()
        finally:
            self.stop()
            for feed in self.feeds:
                feed.ended.wait()


class SupervisedFeed:
    """One feed. A job outlives any fault of its source and outputs; after any other, there is a new job."""

    engine: "Engine"

    def __init__(self, request: FeedRequest, peers: Peers) -> None:
        self.request, self._peers = request, peers
        self.monitor = FeedMonitor(request.name)
        self.lost_recording = False
        self._stopping, self.ended = threading.Event(), threading.Event()
        self.ended.set()
        with _blamed_on(request):
            self._job = self._new_job(request.settings)

    def start(self) -> None:
        self.ended.clear()
        threading.Thread(target=self._run, name=self.request.name, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._job.stop()

    def _new_job(self, settings: Settings) -> LiveJob:
        return LiveJob(self.request.source, None, settings, monitor=self.monitor, peers=self._peers)

    def _run(self) -> None:
        is_first = True
        while not self._has_finished(is_first) and not self._stopping.wait(RESTART_SECONDS):
            is_first = False
        self.monitor.end()
        self.ended.set()

    def _has_finished(self, is_first: bool) -> bool:
        try:
            if not is_first:  # `overwrite` would now replace what the job before this one recorded
                again = {"overwrite": False, **self._job.controls.model_dump()}
                self._job = self._new_job(self.request.settings.model_copy(update=again))
            if not self._stopping.is_set():
                summary = self._job.run(self.engine)
                self.monitor.report(summary)
                self.lost_recording |= summary.lost_recording
            return True
        except Exception as error:
            # Only our own messages are known to hold no password.
            is_ours = isinstance(error, StreamerError | MemoryError)
            reason = explain(error) if is_ours else f"the feed failed with {type(error).__name__}"
            log.error("%s: %s; starting it again in %d s", self.request.name, reason, RESTART_SECONDS)
            self.monitor.report_failure(reason)
            self.lost_recording |= self._job.is_recording
            return False


@contextmanager
def _blamed_on(request: FeedRequest) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{request.place}: {error}") from None


def _check_outputs(requests: list[FeedRequest]) -> None:
    """Each job has checked its own, but knows nothing of the others."""
    inputs = Inputs(Path(name) for request in requests for name in request.read_files)
    owners: dict[str, str] = {}
    for request in requests:
        with _blamed_on(request):
            for output in filter(None, [*request.settings.also, request.settings.stats]):
                if not is_address(output):
                    inputs.protect(Path(output))
                if (owner := owners.setdefault(place_of(output), request.name)) != request.name:
                    raise UsageError(f"it has an output that {owner!r} has too")
