"""How a job shows what it is doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

# Told now and then of the file in hand, its frames so far, and the share of it that is done, if known.
Progress = Callable[[Path, int, float | None], None]


class Display:
    """This one shows nothing. A job enters each context for as long as that phase lasts."""

    def loading(self) -> AbstractContextManager[None]:
        """A live job loads its network and compiles. It has written nothing yet."""
        return nullcontext()

    def progress(self) -> AbstractContextManager[Progress]:
        return nullcontext(lambda path, frames, share: None)

    def status(self) -> AbstractContextManager[Callable[[str], None]]:
        return nullcontext(lambda line: None)
