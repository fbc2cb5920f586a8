"""What the command shows while it works. Everything goes to standard error, as plain text."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from streamer.cli.signals import signals_handled_by
from streamer.jobs.display import Display, Progress
from streamer.text import printable, without_passwords

STATUS_SECONDS = 60  # between status lines in a log


def say(message: str) -> None:
    print(f"streamer: {printable(without_passwords(message))}", file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def notes_shown(quiet: bool) -> Iterator[None]:
    log, handler = logging.getLogger("streamer"), _Notes()
    level = log.level
    log.setLevel(logging.ERROR if quiet else logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Progress]:
    """A function to report progress to. Only a terminal gets a bar."""
    if quiet or not sys.stderr.isatty():
        yield lambda path, frames, share: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bar
    from rich.table import Column

    bar = Bar(
        TextColumn("{task.description}", markup=False, table_column=Column(max_width=30, no_wrap=True)),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[speed]}"),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
    )

    def show(path: Path | str, frames: int, share: float | None) -> None:
        if not bar.tasks or bar.tasks[0].fields["path"] != path:
            for finished in bar.task_ids:
                bar.remove_task(finished)
            bar.add_task(printable(Path(path).name), total=None, path=path, speed="", since=None)
        task = bar.tasks[0]
        if not frames:
            return
        if task.fields["since"] is None:  # from here, so that skipped and resumed parts do not count as speed
            bar.reset(task.id, total=None if share is None else 1, completed=share or 0)  # type: ignore[arg-type]
            bar.update(task.id, since=(time.perf_counter(), frames))
            return
        then, frames_then = task.fields["since"]
        fps = (frames - frames_then) / (time.perf_counter() - then)
        bar.update(task.id, completed=min(share or 0, 1), speed=f"{frames} frames, {fps:.0f} fps")

    with bar:
        yield show


@contextmanager
def status_line(quiet: bool) -> Iterator[Callable[[str], None]]:
    """A function to report a live job's state to. A terminal keeps one line fresh; a log gets few."""
    if quiet or not sys.stderr.isatty():
        due = time.monotonic() + STATUS_SECONDS / 6

        def log(status: str) -> None:
            nonlocal due
            if not quiet and time.monotonic() >= due:
                due = time.monotonic() + STATUS_SECONDS
                say(status)

        yield log
        return

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(console=Console(stderr=True), transient=True, auto_refresh=False) as line:
        yield lambda status: line.update(Text(printable(status)), refresh=True)


class Terminal(Display):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self._quiet = quiet

    @contextmanager
    def loading(self) -> Iterator[None]:
        with signals_handled_by(signal.SIG_DFL):  # compiling cannot be interrupted
            yield
        gc.freeze()  # or each full collection, and the exit, would stall while it walks through all of torch

    def progress(self) -> AbstractContextManager[Progress]:
        return progress_bar(self._quiet)

    def status(self) -> AbstractContextManager[Callable[[str], None]]:
        return status_line(self._quiet)
