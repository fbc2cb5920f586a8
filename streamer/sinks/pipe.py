"""Sends a live picture down a pipe, whose reader misses frames if it is slow."""

import errno
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from streamer.media.formats import LiveFormat, LiveFrame, Sound
from streamer.settings import Settings
from streamer.sinks.codecs import check_encoding
from streamer.sinks.containers import container_for_output
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.pipes import writing_to

READER_LEFT = {errno.EPIPE, errno.ECONNRESET, errno.EINVAL}  # the last is Windows's word for it


class _PipeFile:
    """Python writes, since FFmpeg would hold the GIL while a full pipe blocks its header or trailer."""

    def __init__(self, descriptor: int, on_closed: Callable[[], None]) -> None:
        self._descriptor, self._on_closed = descriptor, on_closed
        self._failure: OSError | None = None

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError as error:
            if error.errno not in READER_LEFT:  # standard output may be a file on a full disk
                self._failure = error
            self._on_closed()

    def check(self) -> None:
        if self._failure:
            raise self._failure


class Pipe(LiveSink):
    def __init__(self, path: Path, settings: Settings, on_closed: Callable[[], None]) -> None:
        self._kind = container_for_output(path, settings.format)
        check_encoding(settings, self._kind)
        self._path, self._settings, self._on_closed, self.name = path, settings, on_closed, str(path)
        self._opened = ExitStack()
        self._due: Fraction | None = None

    def open(self, feed: LiveFormat) -> None:
        """A pipe cannot start again, so it never gains a track."""
        feed = feed if self._kind.holds_sound else replace(feed, sound_channels=0)
        self.takes_sound, self._interval = bool(feed.sound_channels), 1 / feed.video.rate
        file = _PipeFile(self._opened.enter_context(writing_to(self._path)), self._on_closed)
        self._opened.callback(file.check)
        self._writer = LiveWriter(file, self._kind, feed, self._settings, {})
        self._opened.callback(self._writer.close)
        self._writer.start()

    def write(self, item: LiveFrame | Sound) -> None:
        if not self._kind.has_even_rate:
            return self._writer.write(item)
        self._due = self._due or item.time  # its frames have no times, so they are repeated to fill gaps
        while self._due <= item.time + self._interval / 2:
            self._writer.write(replace(item, time=self._due))
            self._due += self._interval

    def close(self) -> None:
        self._opened.close()
