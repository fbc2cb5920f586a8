"""How a job shows what it is doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

# Told now and then of the file, folder or feed, its frames so far, and the share that is done, if known.
Progress = Callable[[Path | str, int, float | None], None]


class Display:
    """This one only calls `progress`. A job enters each context for as long as that phase lasts."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.report: Progress = progress or (lambda source, frames, share: None)

    def loading(self) -> AbstractContextManager[None]:
        """A live job loads its network and compiles. It has written nothing yet."""
        return nullcontext()

    def progress(self) -> AbstractContextManager[Progress]:
        return nullcontext(self.report)

    def status(self) -> AbstractContextManager[Callable[[str], None]]:
        return nullcontext(lambda line: None)
