"""Standard input and output, and named pipes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# What `-` stands for. They are told by these names, on systems that have no such files too.
STDIN, STDOUT = Path("/dev/stdin"), Path("/dev/stdout")


def is_pipe(path: Path) -> bool:
    return path in (STDIN, STDOUT) or path.is_fifo()


@contextmanager
def writing_to(pipe: Path) -> Iterator[int]:
    """Its descriptor. A named pipe is waited on until it has a reader."""
    if pipe == STDOUT:
        yield 1
        return
    with pipe.open("wb", buffering=0) as file:
        yield file.fileno()
