"""A whole job: a video, a picture, a folder of both, or a live picture."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import av

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.folder import Folder
from streamer.jobs.live.job import LiveJob
from streamer.jobs.summary import FolderSummary, LiveSummary, Summary
from streamer.jobs.worker import Progress, Worker
from streamer.media.address import FORM, is_address, looks_like_address
from streamer.settings import LIVE_ONLY, Settings, load_settings
from streamer.sinks.codecs import choose_encoder, encoder_options
from streamer.sinks.containers import MKV
from streamer.sinks.partial import PartialFile
from streamer.system.files import Inputs, check_input, check_stats, write_json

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
    chosen = load_settings(config, **settings)
    if not is_live(source, chosen):
        return run_job(source, destination, chosen, config)
    with _explained():
        job = LiveJob(source, destination, chosen, config)
        return job.run(job.prepare())


def is_live(source: str | Path | None, settings: Settings) -> bool:
    return settings.camera is not None or is_address(source)


def run_job(
    source: str | Path | None,
    destination: str | Path | None,
    settings: Settings,
    config: str | Path | None = None,
    progress: Progress = lambda path, frames, share: None,
) -> Summary | FolderSummary:
    if source is None:
        raise UsageError("give an INPUT, or --camera (see `streamer --help`)")
    if looks_like_address(source) and not Path(source).exists():  # not repeated: it may hold a password
        raise UsageError(f"the input is no file, and {FORM}")
    settings.refuse(LIVE_ONLY, "is for cameras and network feeds, and the input is a file")
    if destination is None:
        raise UsageError("give an OUTPUT for the file (see `streamer --help`)")
    also_read = [Path(name) for name in (config, settings.model) if name is not None]
    with _explained():
        return _run(_local_path(source), _local_path(destination), settings, also_read, progress)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, av.FFmpegError) as error:
        failure = StreamerError(explain(error))
        for note in getattr(error, "__notes__", []):
            failure.add_note(note)
        raise failure from error


def _local_path(name: str | Path) -> Path:
    if is_address(name):
        raise UsageError("only a camera or a network feed can be published, and the input is a file")
    if name == "":
        raise UsageError("a file name is empty")
    return Path(name)


def _run(
    source: Path, destination: Path, settings: Settings, also_read: list[Path], progress: Progress
) -> Summary | FolderSummary:
    check_input(source)
    folder = Folder(source, destination) if source.is_dir() else None
    if not folder:
        settings.refuse(("ray",), f"shares out the files of a folder, and {source} is a single file")
    outputs = folder.outputs if folder else {source: destination}
    read = [*outputs, *also_read]
    inputs = Inputs(read)
    if folder and (settings.codec or settings.preset):  # refuse a misspelling once, not for each video
        encoder_options(choose_encoder(settings, MKV).name, settings, MKV)
    if settings.stats:
        inputs.protect(settings.stats)
        written = [path.resolve() for path in (destination, *outputs.values())]
        partials = [path for output in written if output.name for path in PartialFile(output).paths]
        check_stats(settings.stats, written + partials, settings.overwrite)

    summary: Summary | FolderSummary
    if folder:  # run again, it carries on by itself
        resuming = settings.model_copy(update={"resume": settings.resume or not settings.overwrite})
        if settings.ray is None:
            summary = folder.enhance(Worker(resuming, inputs, progress).enhance_each, settings.overwrite)
        else:
            from streamer.jobs.cluster.scheduler import Cluster  # Ray is an extra

            with closing(Cluster(resuming, source, destination, read, progress)) as cluster:
                summary = folder.enhance(cluster.enhance_each, settings.overwrite)
    else:
        summary = Worker(settings, inputs, progress).enhance(source, destination)
    if settings.stats:
        write_json(settings.stats, summary.as_json(), settings.overwrite)
    return summary
