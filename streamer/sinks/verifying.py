"""Checks a finished video against what was read, before it gets its name. Nothing is decoded."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from pathlib import Path

import av

from streamer.errors import StreamerError
from streamer.media.libav import open_header
from streamer.text import counted

PICTURE_SLACK = 0.01  # seconds
SOUND_SLACK = 0.3  # for packets that straddle a cut, and for an encoder's priming and padding


class Mismatch(StreamerError):
    """Resuming would not mend it."""


@dataclass
class Span:
    """The frames or packets of one track. Times are in seconds."""

    count: int = 0
    first: float = inf
    last: float = -inf
    longest: float = 0

    def add(self, start: float, end: float) -> None:
        self.count, self.first, self.last = self.count + 1, min(self.first, start), max(self.last, end)
        self.longest = max(self.longest, end - start)


def verify(path: Path, muxer: str, picture: Span, sounds: list[Span | None]) -> None:
    """`picture` spans the starts of the frames. A sound of None was damaged, so its span is not known."""
    try:
        stored_picture, stored_sounds = _spans(path, muxer)
    except (av.FFmpegError, IndexError):
        raise Mismatch(f"{path} was written, but cannot be read back") from None
    if mismatch := _mismatch(picture, sounds, stored_picture, stored_sounds):
        raise Mismatch(f"{path} does not match its input, and keeps that name: {mismatch}")


def _spans(path: Path, muxer: str) -> tuple[Span, dict[int, Span]]:
    picture, sounds = Span(), defaultdict[int, Span](Span)
    with open_header(path, muxer) as file:
        video = file.streams.video[0]
        orders = {stream.index: order for order, stream in enumerate(file.streams.audio)}
        ticks = [float(stream.time_base or 0) for stream in file.streams]
        for packet in file.demux(video, *file.streams.audio):
            if packet.size and packet.pts is not None:
                index = packet.stream_index
                start = packet.pts * ticks[index]
                if index in orders:
                    sounds[orders[index]].add(start, start + (packet.duration or 0) * ticks[index])
                elif not packet.is_discard:
                    picture.add(start, start)
    return picture, sounds


def _mismatch(
    picture: Span, sounds: list[Span | None], stored: Span, stored_sounds: dict[int, Span]
) -> str | None:
    if stored.count != picture.count:
        return f"it has {counted(stored.count, 'frame')} of {picture.count}"
    length, stored_length = picture.last - picture.first, stored.last - stored.first
    if abs(stored_length - length) > PICTURE_SLACK:
        return f"its picture lasts {stored_length:.2f} s in place of {length:.2f} s"
    shift = picture.first - stored.first  # muxers move a file's clock
    for order, sound in enumerate(sounds):
        if sound is None or sound.last - max(sound.first, 0) < SOUND_SLACK:
            continue
        found = stored_sounds[order]
        if not found.count:
            return f"sound track {order + 1} is empty"
        start, end = max(found.first + shift, 0), found.last + shift
        if (
            abs(start - max(sound.first, 0)) > SOUND_SLACK
            or not end - found.longest - SOUND_SLACK < sound.last < end + sound.longest + SOUND_SLACK
        ):
            wanted = f"{max(sound.first, 0):.2f} to {sound.last:.2f} s"
            return f"sound track {order + 1} spans {start:.2f} to {end:.2f} s in place of {wanted}"
    return None
