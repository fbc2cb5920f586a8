"""Where one feed's recordings go, and the deleting of old ones."""

import glob
import hashlib
import logging
import re
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from streamer.errors import explain
from streamer.settings.live import Retention
from streamer.system.files import PARTIAL

log = logging.getLogger("streamer")

HEAD_BYTES = 16 * 1024  # every container has its tags within these
ABANDONED_SECONDS = 3600  # a partial file that has not grown for this long was left by a killed job
_CODE = re.compile("%[YymdjFHMS]")


class _File(NamedTuple):
    changed: float
    size: int
    path: Path


class Archive:
    """`pattern` may hold strftime's codes for the date and time, in its folders and its name."""

    def __init__(self, pattern: Path, feed: str, retention: Retention | None = None) -> None:
        self._feed, self._retention = feed, retention
        self._is_dated = bool(re.search(f"{_CODE.pattern}(?![a-z])", str(pattern)))  # 50%dark.mp4 is not
        self.has_time_in_name = self._has_codes(pattern.name)
        self.root = Path(*takewhile(lambda part: not self._has_codes(part), pattern.parent.parts))
        self._pattern = pattern.relative_to(self.root)
        self._is_ours: dict[_File, bool] = {}
        self._pruning = threading.Lock()

    def path_for_now(self) -> Path:
        now = time.localtime()
        return self.root / self._filled(str(self._pattern), lambda code: time.strftime(code[0], now))

    def make_folder_for(self, path: Path) -> None:
        """Never the root, which may be missing because its disk is."""
        for folder in self._dated_folders(path)[::-1]:
            folder.mkdir(exist_ok=True)

    def mark(self, path: Path) -> str:
        """The tag that proves a file to be this feed's own recording, under the name that it was given."""
        facts = self._feed, self._pattern.as_posix(), path.relative_to(self.root).as_posix()
        return f"streamer recording {hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]}"

    def prune_soon(self, in_use: Path) -> None:
        """On a thread of its own: a slow disk takes seconds to delete."""
        if self._retention:
            threading.Thread(target=self.prune, args=[in_use], name="prune", daemon=True).start()

    def prune(self, in_use: Path | None = None) -> None:
        """Deletes the oldest recordings that `retention` does not cover."""
        assert self._retention
        with self._pruning:
            now, files = time.time(), sorted(self._recordings())
            total = sum(file.size for file in files)
            for file in files:
                if total <= self._retention.bytes and now - file.changed <= self._retention.seconds:
                    break
                may_grow = file.path.stem.endswith(PARTIAL) and now - file.changed < ABANDONED_SECONDS
                if not (may_grow or file.path == in_use):
                    total -= file.size  # even if it stays: newer ones are not to go in its place
                    self._delete(file.path)

    def _has_codes(self, name: str) -> bool:
        return self._is_dated and _CODE.search(name) is not None

    def _filled(self, text: str, value: Callable[[re.Match[str]], str]) -> str:
        return _CODE.sub(value, text) if self._is_dated else text

    def _dated_folders(self, path: Path) -> list[Path]:
        """The innermost first."""
        return [self.root / folder for folder in path.relative_to(self.root).parents[:-1]]

    def _recordings(self) -> list[_File]:
        stem = self._filled(glob.escape(str(self._pattern.with_suffix(""))), lambda _: "*")
        wildcard = re.sub(r"\*+", "*", f"{stem}*{self._pattern.suffix}")
        known, self._is_ours = self._is_ours, {}
        for path in self.root.glob(wildcard):
            with suppress(OSError):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    file = _File(status.st_mtime, status.st_size, path)
                    self._is_ours[file] = known[file] if file in known else self._has_mark(path)
        return [file for file, is_ours in self._is_ours.items() if is_ours]

    def _has_mark(self, path: Path) -> bool:
        mark = self.mark(path.with_stem(path.stem.removesuffix(PARTIAL)))
        with path.open("rb") as file:
            return mark.encode() in file.read(HEAD_BYTES)

    def _delete(self, path: Path) -> None:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            log.error("cannot delete an old recording: %s", explain(error))
        with suppress(OSError):  # a folder goes only if it is empty
            for folder in self._dated_folders(path):
                folder.rmdir()
