"""Takes one video or picture from its file, through the network, to its output."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.display import Progress
from streamer.jobs.pipeline import PipelineStats, run_pipeline
from streamer.jobs.summary import Summary
from streamer.media.formats import is_picture
from streamer.media.processor import Processor, process_picture
from streamer.media.shaping import SideBySide, even
from streamer.settings import DeviceSettings, LiveSettings, PictureSettings, Settings
from streamer.sinks import picture as picture_sink
from streamer.sinks.codecs import with_gpu_encoder
from streamer.sinks.containers import container_for
from streamer.sinks.partial import Continuation, PartialFile
from streamer.sinks.video import VideoWriter
from streamer.sources.picture import read_picture
from streamer.sources.video import VideoFile
from streamer.system.files import Inputs, check_output, completed

if TYPE_CHECKING:
    from streamer.enhancement.engine import Engine

log = logging.getLogger("streamer")

Outputs = dict[Path, Path]  # by input
# Each input with its summary, or why it failed, or None if it turned out to be finished.
Outcomes = Iterator[tuple[Path, Summary | str | None]]

WARM_UP = 1  # seconds enhanced and thrown away before a resumed job's seam, to settle brightness and noise
SETTINGS_THAT_LEAVE_NO_TRACE = {
    "overwrite", "resume", "stats", "quiet", "ray", *DeviceSettings.model_fields, *LiveSettings.model_fields,
}  # fmt: skip
# Any other is recorded only when it is in use, so that a new option leaves stored partial files valid.
SETTINGS_ALWAYS_RECORDED = {
    "model", "mode", "refresh", "strength", "smoothing", "denoise", "codec", "crf", "preset", "compare",
    "start", "duration",
}  # fmt: skip


def load_engine(settings: PictureSettings) -> "Engine":
    try:
        from streamer.enhancement.engine import Engine  # bad input is refused without waiting for torch
    except ImportError as error:  # which is also how a tight memory cap shows
        raise StreamerError(f"cannot load the network's libraries: {error}") from error
    return Engine(settings)


class Worker:
    def __init__(self, settings: Settings, inputs: Inputs, progress: Progress) -> None:
        self._settings, self._inputs, self._progress = settings, inputs, progress

    @cached_property
    def engine(self) -> "Engine":
        return load_engine(self._settings)

    def enhance(self, source: Path, destination: Path) -> Summary:
        self._inputs.protect(destination)
        check_output(destination, self._settings.overwrite)
        return self._picture(source, destination) if is_picture(source) else self._video(source, destination)

    def enhance_each(self, outputs: Outputs) -> Outcomes:
        return ((source, self.attempt(source, output)) for source, output in outputs.items())

    def attempt(self, source: Path, destination: Path) -> Summary | str:
        """One file of many: its summary, or why it failed."""
        _ = self.engine  # a bad model or device ends the job, where a bad file does not
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            return self.enhance(source, destination)
        except (StreamerError, OSError, MemoryError, av.FFmpegError) as error:
            return explain(error)

    def _picture(self, source: Path, destination: Path) -> Summary:
        kind, stats = picture_sink.picture_format(destination), PipelineStats()
        self._progress(source, 0, None)
        with stats.timing("capture"):
            picture = read_picture(source)
        height, width = picture.rgb.shape[:2]
        picture_sink.check_fit(width * (1 + self._settings.compare), height, kind)
        feed = self.engine.open_feed()
        omissions = _announced(source, picture_sink.omissions(picture, kind))
        with stats.timing("enhance"):
            rgb, alpha = process_picture(feed, picture.rgb), picture.alpha
        if self._settings.compare:
            rgb, alpha = np.hstack([picture.rgb, rgb]), None if alpha is None else np.hstack([alpha, alpha])
        with stats.timing("encode"), completed(destination, self._settings.overwrite) as temporary:
            picture_sink.write_picture(replace(picture, rgb=rgb, alpha=alpha), temporary)
        return Summary(
            str(source),
            str(destination),
            size=(width, height),
            frames=1,
            seconds=sum(stats.busy_seconds.values()),
            stage_seconds=stats.busy_seconds,
            engine=self.engine.description,
            network_size=feed.network_size,
            network_runs=feed.network_runs,
            omissions=omissions,
            damage=_reported(source, picture.damage),
        )

    def _video(self, source: Path, destination: Path) -> Summary:
        settings, partial, kind = self._settings, PartialFile(destination), container_for(destination)
        for path in partial.paths:
            self._inputs.protect(path)
        with closing(VideoFile(source, *settings.part, settings.codec_gpu)) as video:
            shape = SideBySide.format_for(video.format) if settings.compare else video.format
            settings = with_gpu_encoder(settings, kind, even(shape.width), even(shape.height))
            job = _fingerprint(source, settings)
            resumes = partial.check(job, settings.resume, settings.overwrite)
            writer = VideoWriter(partial.path, shape, video, settings)
            feed = self.engine.open_feed(can_wait=True)
            processor: Processor = SideBySide(feed, shape.orientation) if settings.compare else feed
            omissions = _announced(source, video.omissions + writer.omissions)
            for conversion in writer.conversions:
                log.info("%s: %s", source, conversion)

            started = time.perf_counter()
            salvage = partial.begin(job, resumes)
            output = Continuation(writer, partial, salvage)

            def report(stats: PipelineStats) -> None:
                share = output.seconds / video.expected_seconds if video.expected_seconds else None
                self._progress(source, stats.frames, share)

            try:
                with closing(output):
                    writer.start()
                    items = video.read(frames_from=max(salvage.until - WARM_UP, Fraction(0)))
                    stats = run_pipeline(items, processor, output.write, report)
                    output.copy_kept()
                if not output.frames:
                    raise UsageError(
                        f"{source} has no frames in the part that begins at {settings.start:g} s"
                    )
                partial.finish(writer.held, settings.overwrite)
            except BaseException as error:
                with suppress(OSError, StreamerError):  # the first failure is the one to report
                    if partial.abandon(is_empty=not output.frames):
                        error.add_note(f"{partial.path} has the part that is done: add --resume to finish it")
                raise
        damage = video.damage or ("some sound or subtitles are damaged" if writer.faults else None)
        return Summary(
            str(source),
            str(destination),
            size=(video.format.width, video.format.height),
            frames=output.frames,
            seconds=time.perf_counter() - started,
            stage_seconds=stats.busy_seconds,
            engine=self.engine.description,
            network_size=feed.network_size,
            network_runs=feed.network_runs,
            media_seconds=output.seconds,
            resumed_frames=salvage.frames,
            omissions=omissions,
            damage=_reported(source, damage),
        )


def _fingerprint(source: Path, settings: Settings) -> object:
    """Everything that must be the same for two jobs to make one file between them."""
    status = source.stat()
    in_use = settings.model_dump(mode="json", exclude=SETTINGS_THAT_LEAVE_NO_TRACE, exclude_defaults=True)
    return {
        "source": [source.name, status.st_size, status.st_mtime_ns],
        "settings": settings.model_dump(mode="json", include=SETTINGS_ALWAYS_RECORDED) | in_use,
        "encoders": av.__version__,
    }


def _announced(source: Path, omissions: list[str]) -> list[str]:
    if omissions:
        log.warning("%s: leaving out %s", source, "; ".join(omissions))
    return omissions


def _reported(source: Path, damage: str | None) -> str | None:
    if damage:
        log.error("%s is damaged (%s): the output has what could be decoded", source, damage)
    return damage
