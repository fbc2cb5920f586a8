"""Records a live picture, in one file or many, and never at the cost of an earlier recording."""

import logging
import os
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av

from streamer.errors import StreamerError, explain
from streamer.media.formats import LiveFormat, LiveFrame, Sound
from streamer.media.libav import file_url
from streamer.settings import Settings
from streamer.sinks.archive import Archive
from streamer.sinks.codecs import check_encoding
from streamer.sinks.containers import container_for
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.files import check_output, dated_names, first_free, partial_name, publish

log = logging.getLogger("streamer")

LISTED_FILES = 1000
LONGEST_FILE = 12 * 3600  # seconds, without --segment: a file's index is in memory until it is closed
KEPT_SEGMENT = 600  # seconds, with --keep and no --segment: only whole files are deleted
DISK_SECONDS = 10  # between looks at the free space


class Recording(LiveSink):
    is_recording = takes_sound = True

    def __init__(self, path: Path, settings: Settings, feed_name: str = "") -> None:
        """Only a recording with the same `path` and `feed_name` will ever prune this one's files."""
        self._kind = container_for(path)
        check_encoding(settings, self._kind)
        self._archive = Archive(path, feed_name, settings.retention)
        check_output(self._archive.root / path.name, overwrite=True)
        self._path, self._settings, self.name = path, settings, str(path)
        self.files: deque[str] = deque(maxlen=LISTED_FILES)
        self._segment = settings.segment or (KEPT_SEGMENT if settings.keep else None)
        self._may_replace = settings.overwrite and not self._segment
        self._is_first = True
        self._writer: LiveWriter | None = None
        self._segment_end: Fraction | None = None
        self._plain = self._name = self._partial = path
        self._look_at_disk()

    def open(self, feed: LiveFormat) -> None:
        self._feed = feed
        self._look_at_disk()
        try:
            with self._explained():
                self._claim_name()
                self._start()
        finally:  # after a failure too, which may be a full disk
            self._archive.prune_soon(in_use=self._partial)

    def write(self, item: LiveFrame | Sound) -> None:
        if isinstance(item, LiveFrame):
            length = Fraction(str(self._segment or LONGEST_FILE))
            end = self._segment_end = self._segment_end or item.time + length
            if item.time >= end:
                self.close()
                self.open(self._feed)
                self._segment_end = end + length * ((item.time - end) // length + 1)
        if time.monotonic() > self._looked + DISK_SECONDS:
            self._look_at_disk()
        assert self._writer
        with self._explained():
            self._writer.write(item)

    def close(self) -> None:
        """A file that cannot be finished keeps its partial name, and plays up to the failure."""
        writer, self._writer, self._segment_end = self._writer, None, None
        if writer is None:
            return
        with self._explained():
            try:
                writer.close()
            finally:
                is_empty = not self._partial.stat().st_size
                if is_empty:
                    self._partial.unlink()
            if is_empty or writer.has_failed:
                return
            if self._may_replace:
                publish(self._partial, name := self._plain)
            else:  # with nothing to lose, there is no need to wait for a slow card to sync
                name = self._partial.rename(first_free(chain([self._name], dated_names(self._plain))))
        self._may_replace = False
        self.files.append(str(name))

    def _claim_name(self) -> None:
        """Creating the partial file is what reserves a name, against other jobs too."""
        self._plain = self._archive.path_for_now()
        self._archive.make_folder_for(self._plain)
        may_be_plain = self._archive.has_time_in_name or (self._is_first and not self._segment)
        for name in chain([self._plain] * may_be_plain, dated_names(self._plain)):
            self._name, self._partial = name, partial_name(name)
            if os.path.lexists(name) and not self._may_replace:
                continue
            try:
                self._partial.touch(exist_ok=False)
            except FileExistsError:
                continue
            break
        if self._name != self._plain and not (self._segment or self._may_replace):
            why = "is taken by an earlier recording, so this one is" if self._is_first else "goes on in"
            log.warning("%s %s %s", self._plain, why, self._name)
        self._is_first = False

    def _start(self) -> None:
        try:
            self._writer = LiveWriter(file_url(self._partial), self._kind, self._feed, self._settings, {})
        except BaseException:
            self._partial.unlink()
            raise
        self._writer.comment(self._archive.mark(self._name))
        self._writer.start()

    def _look_at_disk(self) -> None:
        self._looked = time.monotonic()
        with suppress(OSError):
            self.free_bytes = shutil.disk_usage(self._archive.root).free

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            raise StreamerError(f"cannot record {self._path}: {error.strerror or explain(error)}") from None
