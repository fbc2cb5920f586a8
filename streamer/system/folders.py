"""Walking a tree of folders."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def _refuse(error: OSError) -> None:
    raise error


def walk(folder: Path, skipped: Path | None, on_error: Callable[[OSError], None] = _refuse) -> Iterator[Path]:
    """Its files in order, but for those that are hidden or under `skipped`.

    Links are followed. A folder is entered once, by its real name if it has that here too.
    """
    seen = {path.resolve() for path in (folder, skipped) if path}
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        for name in sorted(folders, key=lambda name: (Path(parent, name).is_symlink(), name)):
            real = Path(parent, name).resolve()
            if name.startswith(".") or real in seen:
                folders.remove(name)
            seen.add(real)
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
