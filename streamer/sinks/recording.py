"""Records a live picture, in one file or many, and never at the cost of an earlier recording."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av

from streamer.errors import StreamerError, explain
from streamer.media.formats import LiveFormat, LiveFrame, Sound
from streamer.media.libav import file_url
from streamer.settings import EncodingSettings
from streamer.sinks.codecs import choose_encoder, encoder_options
from streamer.sinks.containers import container_for
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.files import check_output, dated_names, first_free, publish

log = logging.getLogger("streamer")

LISTED_FILES = 1000
LONGEST_FILE = 12 * 3600  # seconds, without --segment: a file's index is in memory until it is closed


def partial_name(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.partial")


class Recording(LiveSink):
    is_recording = takes_sound = True

    def __init__(
        self, path: Path, settings: EncodingSettings, segment: float | None = None, overwrite: bool = False
    ) -> None:
        self._kind = container_for(path)
        encoder_options(choose_encoder(settings, self._kind).name, settings, self._kind)
        check_output(path, overwrite=True)
        self._path, self._settings, self.name = path, settings, str(path)
        self.files: deque[str] = deque(maxlen=LISTED_FILES)
        self._segment, self._may_replace = segment, overwrite and not segment
        self._is_first = True
        self._writer: LiveWriter | None = None
        self._segment_end: Fraction | None = None

    def open(self, feed: LiveFormat) -> None:
        self._feed = feed
        with self._explained():
            self._claim_name()
            try:
                self._writer = LiveWriter(file_url(self._partial), self._kind, feed, self._settings, {})
            except BaseException:
                self._partial.unlink()
                raise
            self._writer.start()

    def write(self, item: LiveFrame | Sound) -> None:
        if isinstance(item, LiveFrame):
            length = Fraction(str(self._segment or LONGEST_FILE))
            end = self._segment_end = self._segment_end or item.time + length
            if item.time >= end:
                self.close()
                self.open(self._feed)
                self._segment_end = end + length * ((item.time - end) // length + 1)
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
                publish(self._partial, name := self._path)
            else:  # with nothing to lose, there is no need to wait for a slow card to sync
                name = self._partial.rename(first_free(chain([self._name], dated_names(self._path))))
        self._may_replace = False
        self.files.append(str(name))

    def _claim_name(self) -> None:
        """Creating the partial file is what reserves a name, against other jobs too."""
        for name in chain([self._path] * (self._is_first and not self._segment), dated_names(self._path)):
            self._name, self._partial = name, partial_name(name)
            if os.path.lexists(name) and not self._may_replace:
                continue
            try:
                self._partial.touch(exist_ok=False)
            except FileExistsError:
                continue
            break
        if self._name != self._path and not (self._segment or self._may_replace):
            why = "is taken by an earlier recording, so this one is" if self._is_first else "goes on in"
            log.warning("%s %s %s", self._path, why, self._name)
        self._is_first = False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            raise StreamerError(f"cannot record {self._path}: {error.strerror or explain(error)}") from None
