"""Publishes to an RTSP or RTMP server, from a child process: a stalled server defeats FFmpeg's timeouts."""

import math
from bisect import insort
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

import av
from av.stream import Stream

from streamer.errors import Unavailable, UsageError
from streamer.media.address import Address, tls_options
from streamer.media.formats import LiveFormat, LiveFrame, Sound
from streamer.media.frame import Frame
from streamer.media.libav import network_failure
from streamer.settings import EncodingSettings
from streamer.sinks.codecs import check_encoding
from streamer.sinks.containers import RTMP, RTSP
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.remote import Remote

KINDS = {"rtsp": RTSP, "rtsps": RTSP, "rtmp": RTMP, "rtmps": RTMP}
STALL_SECONDS = 6
LEAD, LONGEST_DELAY = 0.1, 1.0  # seconds that the picture may run ahead of its sound, and may wait for it
ROUNDING = 0.01  # seconds by which an encoder's clock may put a frame later
RECOVERY = 0.02  # seconds of that wait that are given up each second, so that one hiccup does not last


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
    """Sends sound at the pace of the picture, and delays both if it comes late, as bundled AAC does.

    A server such as MediaMTX relates the two by when they reach it, whatever their timestamps say.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._held: list[tuple[float, Stream, av.Packet]] = []
        self._now = self._delay = 0.0

    def write(self, item: Frame | Sound) -> None:
        if self._zero is not None:
            time = float(item.time - self._zero)
            if isinstance(item, Sound):
                self._delay = max(self._delay, min(self._now - time - LEAD, LONGEST_DELAY))
            else:
                self._now, self._delay = time, max(self._delay - RECOVERY * (time - self._now), 0)
        super().write(item)
        self._send_until(self._now - self._delay + ROUNDING)

    def mux(self, stream: Stream, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            insort(
                self._held, (float((packet.dts or 0) * packet.time_base), stream, packet), key=itemgetter(0)
            )

    def close(self) -> None:
        try:
            self._send_until(math.inf)
        finally:
            super().close()

    def _send_until(self, time: float) -> None:
        while self._held and self._held[0][0] <= time and not self.has_failed:
            _, stream, packet = self._held.pop(0)
            super().mux(stream, [packet])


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
