"""Gives each input to the job that suits it, with one network between them."""

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import av

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.picture import enhance_picture, enhance_still
from streamer.jobs.provenance import RecordedSettings
from streamer.jobs.summary import Summary
from streamer.jobs.task import Report, Task, load_engine
from streamer.jobs.video import enhance_video
from streamer.media.formats import is_any_picture, is_picture
from streamer.settings import Settings
from streamer.sinks.partial import PartialFile
from streamer.system.files import Inputs, check_output
from streamer.system.pipes import STDIN, is_pipe

if TYPE_CHECKING:
    from streamer.enhancement.engine import Engine

Outputs = dict[Path, Path]  # by input
# Each input with its summary, or why it failed, or None if it turned out to be finished.
Outcomes = Generator[tuple[Path, Summary | str | None], None, None]


def check_readable(source: Path) -> None:
    if is_any_picture(source) and not is_picture(source):
        raise StreamerError(f"{source} is a kind of picture that cannot be read: convert it to TIFF first")


class Worker:
    """Several threads may use one."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self._settings, self._inputs, self.recorded = settings, inputs, RecordedSettings(settings)

    @cached_property
    def engine(self) -> "Engine":
        return load_engine(self._settings)

    def enhance(self, source: Path, destination: Path, report: Report, address: str | None = None) -> Summary:
        """`address` is what `source` is a copy of."""
        self.check(destination, self._settings.overwrite)
        return self._enhance(source, destination, report, address)

    def attempt(
        self, source: Path, destination: Path, report: Report, has_one_core: bool = False
    ) -> Summary | str:
        """One file of a folder: its summary, or why it failed."""
        _ = self.engine  # a bad model or device ends the job, where a bad file does not
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            self.check(destination, overwrite=True)  # the folder has seen to what is there
            return self._enhance(source, destination, report, is_in_folder=True, has_one_core=has_one_core)
        except (StreamerError, OSError, MemoryError, av.FFmpegError) as error:
            return explain(error)

    def check(self, destination: Path, overwrite: bool) -> None:
        self._inputs.protect(destination)
        if not is_pipe(destination):
            check_output(destination, overwrite)
            for path in PartialFile(destination).paths:
                self._inputs.protect(path)

    def _enhance(
        self,
        source: Path,
        destination: Path,
        report: Report,
        address: str | None = None,
        *,
        is_in_folder: bool = False,
        has_one_core: bool = False,
    ) -> Summary:
        check_readable(source)
        if is_pipe(destination) and (is_picture(source) or is_picture(destination)):
            raise UsageError("a pipe carries video: give a picture's OUTPUT as a file")
        if is_pipe(source) or is_pipe(destination):
            self._settings.refuse(("resume",), "needs files, and a pipe cannot go back")
        name = address or ("standard input" if source == STDIN else str(source))
        provenance = None if is_pipe(source) else self.recorded.applied_to(source, address)
        task = Task(
            source,
            destination,
            name,
            self._settings,
            lambda: self.engine,
            report,
            provenance,
            is_in_folder,
            has_one_core,
        )
        for_video = enhance_still if is_picture(destination) else enhance_video
        report(0, None)
        summary = enhance_picture(task) if is_picture(source) else for_video(task)
        report(summary.frames - summary.resumed_frames, 1.0)
        return summary
