"""Publishes to an RTSP or RTMP server, from a child process: a stalled server defeats FFmpeg's timeouts."""

import math
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import av
from av.stream import Stream

from streamer.errors import Unavailable, UsageError
from streamer.media.address import Address, tls_options
from streamer.media.formats import LiveFormat, LiveFrame, Sound
from streamer.media.libav import network_failure
from streamer.settings import EncodingSettings
from streamer.sinks.codecs import choose_encoder, encoder_options
from streamer.sinks.containers import RTMP, RTSP
from streamer.sinks.live import LiveSink, LiveWriter
from streamer.system.remote import Remote

KINDS = {"rtsp": RTSP, "rtsps": RTSP, "rtmp": RTMP, "rtmps": RTMP}
STALL_SECONDS = 6
LEAD, LONGEST_HOLD = 0.1, 1.0  # seconds that the picture may run ahead of its sound, and may wait for it


class Publisher(LiveSink):
    takes_sound = True

    def __init__(self, address: Address, settings: EncodingSettings, insecure: bool = False) -> None:
        if address.scheme not in KINDS:
            raise UsageError(f"cannot publish to {address.scheme}:// addresses, only {', '.join(KINDS)}")
        kind = KINDS[address.scheme]
        encoder_options(choose_encoder(settings, kind).name, settings, kind)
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
    """Holds the picture back for sound that comes late, as AAC does when its sender bundles frames.

    A server such as MediaMTX relates the two by when they reach it, whatever their timestamps say.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._held: deque[av.Packet] = deque()
        self._sendable_until = LEAD if self._channels else math.inf

    def mux(self, stream: Stream, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            if stream is self.encoder.stream:
                self._held.append(packet)
                due = _time_of(packet) - LONGEST_HOLD
            else:
                due = _time_of(packet) + LEAD
                super().mux(stream, [packet])
            self._send_until(due)

    def close(self) -> None:
        try:
            self._send_until(math.inf)
        finally:
            super().close()

    def _send_until(self, time: float) -> None:
        self._sendable_until = max(self._sendable_until, time)
        while self._held and _time_of(self._held[0]) <= self._sendable_until and not self.has_failed:
            super().mux(self.encoder.stream, [self._held.popleft()])


def _time_of(packet: av.Packet) -> float:
    return float((packet.pts or 0) * packet.time_base)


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
