"""Publishes to an RTSP or RTMP server, from a child process: a stalled server defeats FFmpeg's timeouts."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import av

from streamer.errors import Unavailable, UsageError
from streamer.media.address import Address, tls_options
from streamer.media.formats import SOUND_RATE, LiveFormat, LiveFrame, Sound
from streamer.media.frame import Frame
from streamer.media.libav import network_failure
from streamer.settings import EncodingSettings
from streamer.sinks.codecs import check_encoding
from streamer.sinks.containers import RTMP, RTSP
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.remote import Remote

KINDS = {"rtsp": RTSP, "rtsps": RTSP, "rtmp": RTMP, "rtmps": RTMP}
STALL_SECONDS = 6


class Publisher(LiveSink):
    takes_sound = True

    def __init__(self, address: Address, settings: EncodingSettings, insecure: bool = False) -> None:
        if address.scheme not in KINDS:
            raise UsageError(f"cannot publish to {address.scheme}:// addresses, only {', '.join(KINDS)}")
        kind = KINDS[address.scheme]
        check_encoding(settings, kind)
        self._address, self._settings, self.name = address, settings, address.name
        self._insecure = insecure
        self._connection = Remote(f"{__name__}:Connection", f"{address} does not answer", STALL_SECONDS)

    def open(self, feed: LiveFormat) -> None:
        self._connection.call("open", self._address, feed, self._settings, self._insecure)

    def write(self, item: LiveFrame | Sound) -> None:
        self._connection.call("write", replace(item, original=None) if isinstance(item, LiveFrame) else item)

    def close(self) -> None:
        if self._connection.is_running:
            with suppress(Unavailable):
                self._connection.call("close")

    def release(self) -> None:
        self._connection.release()


class _Interleaver(LiveWriter):
    """Never sends sound ahead of its picture.

    Whatever their timestamps say, MediaMTX relates two tracks by the packet of each that came the most
    promptly. For sound that is then the silence at the start, which goes out with the first frame.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._held: deque[Sound] = deque()
        self._now = Fraction(0)

    def write(self, item: Frame | Sound) -> None:
        if isinstance(item, Sound):
            self._held.append(item)
        else:
            self._now = item.time
            super().write(item)
        while self._held and self._held[0].time + self._held[0].samples.shape[1] / SOUND_RATE <= self._now:
            super().write(self._held.popleft())


class Connection:
    """The part in the child."""

    _writer: LiveWriter | None = None

    def open(self, address: Address, feed: LiveFormat, settings: EncodingSettings, insecure: bool) -> None:
        self._address = address
        try:
            options = tls_options(insecure)
            self._writer = _Interleaver(address.url, KINDS[address.scheme], feed, settings, options)
            self._writer.start()
        except av.FFmpegError as error:
            raise network_failure(address, error) from None

    def write(self, item: LiveFrame | Sound) -> None:
        assert self._writer
        try:
            self._writer.write(item)
        except av.FFmpegError:
            hint = ", as RTMP also does for a wrong key or password" * (KINDS[self._address.scheme] is RTMP)
            raise Unavailable(f"{self._address} has closed the connection{hint}") from None

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with suppress(av.FFmpegError):
                writer.close()
