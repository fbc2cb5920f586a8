"""What every live output offers, and the writer that recording and publishing share."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import av
import numpy as np

from streamer.media.formats import SOUND_LAYOUTS, SOUND_RATE, LiveFormat, LiveFrame, Sound
from streamer.media.frame import Frame
from streamer.settings import EncodingSettings
from streamer.sinks.containers import Container
from streamer.sinks.encoding import VideoEncoder
from streamer.sinks.muxing import Muxer
from streamer.sinks.sound import EncodedSound

# Nothing waits in the muxer, for the other track or for a full buffer: that is delay, or lost in a kill.
PROMPT = {"flush_packets": "1", "max_interleave_delta": "1", "frag_duration": "500000"}
MOMENT = 64  # samples
# Samples of silence that bring AAC's first packet out with the first frame. It lies before zero, which three
# muxers take only ahead of the picture. RTP keeps a packet back until the next.
LEAD_IN = {"flv": 2048, "mpegts": 2048, "nut": 2048, "rtsp": 4096}
SILENT_AFTER = 1  # seconds without sound, after which silence is written so that players do not wait for it


class LiveSink:
    """One thread opens, writes and closes it, over and over if it fails with a StreamerError."""

    name: str
    files: Sequence[str] = ()
    is_recording = False  # then a late frame is better than none
    takes_sound = False
    free_bytes: int | None = None  # on a recording's disk, lately

    def open(self, feed: LiveFormat) -> None:
        raise NotImplementedError

    def write(self, item: LiveFrame | Sound) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Also called after a failure, of `open` too."""

    def release(self) -> None:
        """The job is over. Called from another thread, perhaps while a write is stuck."""


class LiveWriter(Muxer):
    """Its clock starts at its first frame."""

    def __init__(
        self,
        target: Any,
        kind: Container,
        feed: LiveFormat,
        settings: EncodingSettings,
        options: dict[str, str],
    ) -> None:
        """`target` is a URL, or has a `write` method."""
        output = av.open(target, "w", kind.muxer, container_options=kind.options | PROMPT | options)
        super().__init__(output, VideoEncoder(output, kind, feed.video, settings, is_live=True))
        self._channels, self._lead_in = feed.sound_channels, LEAD_IN.get(kind.muxer, MOMENT)
        self._sound: EncodedSound | None = None
        if self._channels:
            self._sound = self._tracks[1] = EncodedSound(
                output, kind.sound_encoder, SOUND_RATE, self._channels
            )
        self._zero: Fraction | None = None
        self._seen_until = self._last_heard = Fraction(0)

    def comment(self, text: str) -> None:
        """Before `start`. MPEG-TS has only a service's name to hold it."""
        self._output.metadata["service_name" if self._output.format.name == "mpegts" else "comment"] = text

    def write(self, item: Frame | Sound) -> None:
        if isinstance(item, Sound):
            if self._zero is not None:
                self._last_heard = self._seen_until
                self._write_sound(item.samples, item.time - self._zero)
            return
        if self._zero is None:
            self._zero = item.time
            self._write_silence(self._lead_in)  # it also sets the track's start
        self._seen_until = item.time - self._zero
        self.mux(self.encoder.stream, self.encoder.encode(replace(item, time=self._seen_until)))
        if self._seen_until > self._last_heard + SILENT_AFTER:
            self._write_silence()

    def _write_silence(self, samples: int = MOMENT) -> None:
        """A moment of it: the encoder fills the gap up to there."""
        self._write_sound(np.zeros((self._channels, samples), np.float32), self._seen_until)

    def _write_sound(self, samples: np.ndarray, time: Fraction) -> None:
        if self._sound:
            sound = av.AudioFrame.from_ndarray(samples, "fltp", SOUND_LAYOUTS[self._channels])
            sound.sample_rate = SOUND_RATE
            self.mux(self._sound.stream, self._sound.encode(sound, time))
