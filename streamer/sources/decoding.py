"""Decodes one video stream, past any damage."""

from collections.abc import Iterator
from fractions import Fraction

import av

from streamer.media.formats import MAX_VIDEO_PIXELS, VideoFormat
from streamer.media.frame import Frame
from streamer.sources.frames import Decoded, is_matrix_assumed, orientation_of
from streamer.sources.timeline import LONGEST_STEP_BACK, FrameClock

USUAL_RATE = Fraction(25)
# Decoders count their padding too.
DECODER_OPTIONS = {"max_pixels": str(MAX_VIDEO_PIXELS * 11 // 10)}


class Decoder:
    def __init__(self, stream: av.VideoStream, threads: int = 0, is_live: bool = False) -> None:
        self._context = stream.codec_context
        # Sharing out whole frames holds one back for each thread.
        self._context.thread_type, self._context.thread_count = "SLICE" if is_live else "AUTO", threads
        self._context.options = dict(DECODER_OPTIONS)
        # Some containers give their clock's resolution for a rate.
        rates = (stream.guessed_rate, stream.average_rate)
        self.rate = next((rate for rate in rates if rate and rate < 1000), USUAL_RATE)
        self.time_base = stream.time_base or 1 / self.rate
        self.faults = 0
        self._has_only_decoding_times = stream.container.format.name == "avi"
        self._clock = FrameClock(self.time_base, self.rate)
        self._stated_aspect = stream.sample_aspect_ratio or Fraction(1)
        self._first_coded_aspect: Fraction | None = None

    def decode(self, packet: av.Packet | None) -> Iterator[Decoded]:
        """The pictures that `packet` completes. None ends the stream."""
        try:
            pictures = self._context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.faults += 1
            return
        for picture in pictures:
            self.faults += picture.is_corrupt
            yield Decoded(picture, *self._clock.place(picture, self._time_of(picture)), self._pixel_aspect())

    def format_of(self, frame: Frame, picture: av.VideoFrame) -> VideoFormat:
        """Of a video that begins with `frame`, which was made from `picture`."""
        return VideoFormat(
            frame.width,
            frame.height,
            frame.colour,
            self.rate,
            self.time_base,
            frame.pixel_aspect,
            orientation_of(picture),
            is_matrix_assumed(picture),
            frame.source_bits,
        )

    def forget(self) -> None:
        """Before a keyframe that does not follow the last packet."""
        self._context.flush_buffers()

    def damage(self, harmless_faults: int) -> str | None:
        if self._clock.worst_error > LONGEST_STEP_BACK:
            return f"its frames' times run backwards, by up to {float(self._clock.worst_error):.1f} s"
        return "some frames are damaged" if self.faults > harmless_faults else None

    def _time_of(self, picture: av.VideoFrame) -> Fraction | None:
        if self._has_only_decoding_times:  # FFmpeg's guesses put B-frames out of order
            delay = self._context.reorder_depth / self.rate
            return None if picture.dts is None else picture.dts * self.time_base - delay
        stamp = picture.best_effort_timestamp
        return None if stamp is None else stamp * self.time_base

    def _pixel_aspect(self) -> Fraction:
        """The container's word overrules the codec's, until the codec changes its own."""
        coded = self._context.sample_aspect_ratio or Fraction(1)
        self._first_coded_aspect = self._first_coded_aspect or coded
        return self._stated_aspect if coded == self._first_coded_aspect else coded
