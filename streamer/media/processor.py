"""What turns frames into frames, and the ways through one that need no threads."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Protocol

import numpy as np

from streamer.media.frame import Frame, from_rgb, to_rgb


class Processor(Protocol):
    """A pipeline's middle stage. It may keep frames in flight, and gives them back in order."""

    def submit(self, frame: Frame) -> list[Frame]:
        """Take a frame, and return those that are finished."""

    def drain(self) -> list[Frame]:
        """Wait for every frame in flight."""


def process_frames(processor: Processor, frames: Iterable[Frame]) -> Iterator[Frame]:
    for frame in frames:
        yield from processor.submit(frame)
    yield from processor.drain()


def process_picture(processor: Processor, rgb: np.ndarray, time: Fraction = Fraction(0)) -> np.ndarray:
    """Returns `rgb` itself if it needs no change, since the way through YCbCr rounds 16 bits."""
    frame = from_rgb(rgb, time)
    (result,) = process_frames(processor, [frame])
    if result is frame:
        return rgb
    del frame  # hundreds of megabytes, for a large photo
    return to_rgb(result, rgb.dtype.type)
