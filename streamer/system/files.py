"""Writing files so that no input is touched and no half-written file has an output's name."""

import itertools
import json
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamer.errors import UsageError

PARTIAL = ".partial"  # ends the stem of a video that is still being written


class Inputs:
    """The files a job reads, recognised under any name or link."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._identities = {_identity(path) for path in paths if path.exists()}

    def protect(self, output: Path) -> None:
        if output.exists() and _identity(output) in self._identities:
            raise UsageError(f"{output} is an input, and inputs are never written to")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def path_key(path: Path) -> str:
    """The same for any two names of one file, which need not exist. A disk may not tell cases apart."""
    return str(path.resolve()).casefold()


def check_input(path: Path) -> None:
    if not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse a path that cannot be written, or that should not be."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}: name a file")
    if os.path.lexists(path) and not overwrite:
        raise UsageError(f"{path} exists: add --overwrite to replace it")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: the folder is read-only")


def check_stats(stats: Path, written: Iterable[Path], overwrite: bool) -> None:
    check_output(stats, overwrite)
    if path_key(stats) in map(path_key, written):
        raise UsageError(f"{stats} is needed for an output: give the figures another name")


def partial_name(path: Path) -> Path:
    return path.with_stem(path.stem + PARTIAL)


def dated_names(path: Path) -> Iterator[Path]:
    """Endless names like `path`, with the local time in them."""
    stem = f"{path.stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    return (path.with_stem(stem if number == 1 else f"{stem}_{number}") for number in itertools.count(1))


def first_free(names: Iterable[Path]) -> Path:
    return next(name for name in names if not os.path.lexists(name))


def publish(finished: Path, path: Path, overwrite: bool = True) -> None:
    """Give a finished file its name."""
    with finished.open("rb+") as file:
        os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
    check_output(path, overwrite)  # the name may have been taken while the job ran
    finished.replace(path)


def create(path: Path, like: Path | None) -> None:
    """An empty file that nobody can read who cannot read `like`."""
    if like is None or os.name != "posix" or not like.is_file():
        path.touch(exist_ok=False)
        return
    source, folder = like.stat(), path.parent.stat()
    has_folders_group = folder.st_mode & stat.S_ISGID or sys.platform != "linux"
    mode = source.st_mode & 0o066 | 0o600
    if source.st_gid != (folder.st_gid if has_folders_group else os.getegid()):
        anyone = mode >> 3 & mode & 0o006
        mode = 0o600 | anyone << 3 | anyone
    path.touch(mode, exist_ok=False)


@contextmanager
def temporary_beside(path: Path, like: Path | None = None) -> Iterator[Path]:
    """A hidden name with the same suffix. Whatever has that name after the block is removed."""
    temporary = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        if like:
            create(temporary, like)
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def completed(path: Path, overwrite: bool = True, like: Path | None = None) -> Iterator[Path]:
    """A temporary path that replaces `path` if the block succeeds."""
    with temporary_beside(path, like) as temporary:
        yield temporary
        publish(temporary, path, overwrite)


def write_json(path: Path, values: object, overwrite: bool) -> None:
    with completed(path, overwrite) as temporary:
        temporary.write_text(json.dumps(values, indent=2) + "\n")
