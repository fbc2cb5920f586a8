"""A job on files: a video, a picture, or a folder of both."""

from contextlib import closing
from pathlib import Path

from streamer.errors import UsageError
from streamer.jobs.display import Progress
from streamer.jobs.folder import Folder
from streamer.jobs.summary import FolderSummary, Summary
from streamer.jobs.worker import Worker
from streamer.media.address import FORM
from streamer.settings import LiveSettings, Settings
from streamer.sinks.codecs import choose_encoder, encoder_options
from streamer.sinks.containers import MKV
from streamer.sinks.partial import PartialFile
from streamer.system.files import Inputs, check_input, check_stats, write_json
from streamer.text import looks_like_address


def run_files(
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
    settings.refuse(LiveSettings.model_fields, "is for cameras and network feeds, and the input is a file")
    if destination is None:
        raise UsageError("give an OUTPUT for the file, or --window to play it (see `streamer --help`)")
    also_read = [Path(name) for name in (config, settings.model) if name is not None]
    return _run(_local_path(source), _local_path(destination), settings, also_read, progress)


def _local_path(name: str | Path) -> Path:
    if looks_like_address(name) and not (Path(name).exists() or Path(name).parent.is_dir()):
        raise UsageError(f"the output is no file, and {FORM}")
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
