"""A live job: one camera or feed, through the pipeline, to its outputs."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import UsageError
from streamer.jobs.live.broadcast import Broadcast
from streamer.jobs.live.monitor import FeedMonitor
from streamer.jobs.live.output import LiveOutput
from streamer.jobs.live.throttle import Peers, Throttle
from streamer.jobs.pipeline import PipelineStats, run_pipeline
from streamer.jobs.summary import LiveSummary
from streamer.jobs.worker import load_engine
from streamer.media.address import Address, is_address, looks_like_address
from streamer.media.formats import LiveFrame
from streamer.media.frame import Frame
from streamer.media.processor import Processor
from streamer.media.retries import Retries
from streamer.media.shaping import SideBySide
from streamer.settings import FileSettings, Settings, WebSettings
from streamer.sinks.live import LiveSink
from streamer.sinks.publishing import Publisher
from streamer.sinks.recording import Recording, partial_name
from streamer.sinks.virtual_camera import VirtualCamera
from streamer.sinks.window import Window
from streamer.sources.cameras import Camera
from streamer.sources.live import LiveSource, Origin
from streamer.sources.network import NetworkFeed
from streamer.system.files import Inputs, check_stats, dated_names, first_free, write_json

if TYPE_CHECKING:
    from streamer.enhancement.engine import Engine

REVIEW_SECONDS = 0.5
ONLY_FEED = "live"  # its name on the page of --web


class _Finished(Exception):
    """Ends the pipeline from its report."""


class LiveJob:
    """Making one checks the request and touches nothing. Several may run on one engine, a thread each."""

    def __init__(
        self,
        source: str | Path | None,
        destination: str | Path | None,
        settings: Settings,
        config: str | Path | None = None,
        monitor: FeedMonitor | None = None,
        peers: Peers | None = None,
    ) -> None:
        """A job with `peers` is one of many, and never gives up on its source or an output."""
        settings.refuse(FileSettings.model_fields, "is for files, and the input is live")
        self._settings = settings
        self._stopping = threading.Event()
        self.controls = settings.controls  # may be replaced at any time, from any thread
        self._peers, insists = peers or Peers(), peers is not None
        origin = _origin(source, settings)
        self._source = LiveSource(origin, Retries(origin.name, settings.wait, insists), self._stopping)
        outputs = [*([] if destination is None else [destination]), *settings.also]
        _check_outputs(source, outputs, settings, config)
        sinks = [_sink(output, settings) for output in outputs]
        if settings.virtual_camera:
            sinks.append(VirtualCamera())
        self.monitor = FeedMonitor(ONLY_FEED) if settings.web else monitor
        if not settings.web:
            settings.refuse(WebSettings.model_fields, "is for the page: add --web")
        if settings.window or not (sinks or self.monitor):
            sinks.append(Window(self._source.name, self))
        self.is_recording = any(sink.is_recording for sink in sinks)
        self._outputs = [LiveOutput(sink, settings.wait, insists) for sink in sinks]
        previews = [LiveOutput(self.monitor.preview, waits=False)] if self.monitor else []
        self._broadcast = Broadcast(self._source, self._outputs + previews, settings.compare)
        self._stats, self._patience = PipelineStats(), 1.0
        if self.monitor:
            self.monitor.attach(self)

    def prepare(self) -> "Engine":
        """Try the source, so that a mistake is reported at once, and then load the network."""
        self._source.check()
        engine = load_engine(self._settings)
        engine.warm_up()
        return engine

    def stop(self) -> None:
        self._stopping.set()

    def run(self, engine: "Engine", report: Callable[[LiveSummary], None] = lambda _: None) -> LiveSummary:
        """Runs until `stop`, Ctrl-C or the end of the duration, and calls `report` twice a second."""
        self._engine, self._feed = engine, engine.open_feed()
        self._feed.controls = self.controls
        self._throttle, self._reviewed = Throttle(time.monotonic()), time.monotonic()
        processor = _Pairing(self._feed, self._source, self._settings.compare)
        try:
            with suppress(_Finished, KeyboardInterrupt):
                items, write = self._source.read(), self._broadcast.write
                run_pipeline(items, processor, write, lambda stats: self._tend(stats, report), is_live=True)
        finally:
            stopped = time.monotonic()
            self.stop()
            self._peers.leave(self)
            self._broadcast.close(stopped)
        self._raise_for_outputs()
        summary = self._summary(stopped)
        if stats := self._settings.stats:
            overwrite = self._settings.overwrite
            path = stats if overwrite else first_free(chain([stats], dated_names(stats)))
            write_json(path, summary.as_json(), overwrite)
        return summary

    def _tend(self, stats: PipelineStats, report: Callable[[LiveSummary], None]) -> None:
        self._stats, now = stats, time.monotonic()
        self._raise_for_outputs()
        started, duration = self._broadcast.started, self._settings.duration
        if self._stopping.is_set() or (started and duration and now >= started + duration):
            raise _Finished
        self._feed.controls = self.controls
        self._broadcast.keep_alive()
        if now >= self._reviewed + REVIEW_SECONDS:
            self._reviewed = now
            busy, dropped = stats.busy_seconds["enhance"], stats.dropped + self._source.skipped
            self._patience = self._peers.agree(self, self._throttle.update(now, busy, dropped))
            self._feed.patience = self._patience
            report(summary := self._summary(now))
            if self.monitor:
                self.monitor.report(summary)

    def _raise_for_outputs(self) -> None:
        for output in self._outputs:
            if output.error:
                raise output.error

    def _summary(self, now: float) -> LiveSummary:
        (fps, delay), retries = self._broadcast.pace(), self._source.retries
        return LiveSummary(
            self._source.name,
            is_up=self._broadcast.is_up,
            failure=None if retries.is_up else retries.last_failure,
            seconds=now - (self._broadcast.started or now),
            frames=self._stats.frames,
            dropped=self._stats.dropped + self._source.skipped,
            reconnects=retries.recoveries,
            fps=fps,
            delay_ms=1000 * delay,
            patience=self._patience,
            stage_seconds=dict(self._stats.busy_seconds),
            engine=self._engine.description,
            network_size=self._feed.network_size,
            network_runs=self._feed.network_runs,
            outputs=[output.summary for output in self._outputs],
            lost_recording=any(
                each.sink.is_recording and each.summary.last_failure for each in self._outputs
            ),
        )


class _Pairing:
    """A processor whose results carry their inputs, or are set beside them."""

    def __init__(self, feed: Processor, source: LiveSource, is_side_by_side: bool) -> None:
        self._processor, self._source, self._is_to_join = feed, source, is_side_by_side
        self._inputs: deque[Frame] = deque()

    def submit(self, frame: Frame) -> list[Frame]:
        if self._is_to_join:  # only now is it known which way up the picture is
            self._processor = SideBySide(self._processor, self._source.format.video.orientation)
            self._is_to_join = False
        self._inputs.append(frame)
        return [self._paired(result) for result in self._processor.submit(frame)]

    def drain(self) -> list[Frame]:
        return [self._paired(result) for result in self._processor.drain()]

    def _paired(self, result: Frame) -> Frame:
        assert isinstance(result, LiveFrame)
        return replace(result, original=self._inputs.popleft())


def _origin(source: str | Path | None, settings: Settings) -> Origin:
    if settings.camera is None:
        settings.refuse(("size", "fps"), "is for --camera: a network feed is set up in the camera itself")
        return NetworkFeed(Address.parse(str(source)), settings)
    if source is not None or looks_like_address(settings.camera) or is_address(settings.camera):
        raise UsageError("give either --camera with a local camera, or an INPUT; further outputs take --also")
    return Camera(settings)


def place_of(name: str | Path) -> str:
    """The same for any two ways to name one file or address. It may hold a password."""
    return Address.parse(str(name)).url if is_address(name) else str(Path(name).resolve()).casefold()


def _sink(output: str | Path, settings: Settings) -> LiveSink:
    if is_address(output):
        return Publisher(Address.parse(str(output)), settings, settings.insecure)
    return Recording(Path(output), settings, settings.segment, settings.overwrite)


def _check_outputs(
    source: str | Path | None, outputs: list[str | Path], settings: Settings, config: str | Path | None
) -> None:
    files = [Path(output) for output in outputs if not is_address(output)]
    if any(looks_like_address(path) or not path.name for path in files):
        raise UsageError("an output is a file such as out.mp4, or an address such as rtsp://host/path")
    if settings.segment and not files:
        raise UsageError("--segment needs a recording: give an output such as out.mp4")
    places = [place_of(name) for name in (source, *outputs) if name is not None]
    if len(set(places)) < len(places):
        raise UsageError("an output is given twice, or is the input")
    inputs = Inputs(Path(name) for name in (config, settings.model) if name is not None)
    for path in filter(None, [*files, settings.stats]):
        inputs.protect(path)
    if settings.stats:
        check_stats(settings.stats, [*files, *map(partial_name, files)], overwrite=True)
