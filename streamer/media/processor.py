"""What turns frames into frames, and the ways through one that need no threads."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from streamer.media.frame import Frame, RgbFrame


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


def process_picture(processor: Processor, rgb: np.ndarray) -> np.ndarray:
    """Of a uint8 or uint16 array of shape (H, W, 3). If nothing needs to change, the result may be `rgb`."""
    (result,) = process_frames(processor, [RgbFrame.of(rgb)])
    return result.arrays[0]
