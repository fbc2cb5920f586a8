"""Changes to a frame's shape that need no resampling."""

from collections import deque
from dataclasses import replace
from fractions import Fraction

import numpy as np

from streamer.media.formats import Orientation, VideoFormat
from streamer.media.frame import Frame
from streamer.media.processor import Processor

SAME_SHAPE = 0.02  # aspect ratios this close are stretched to fit, and others get black bars


def even(length: int) -> int:
    return length + length % 2


def even_size(width: Fraction | int, height: Fraction | int) -> tuple[int, int]:
    return even(max(round(width), 1)), even(max(round(height), 1))


def size_within(size: tuple[int, int], wider: Fraction) -> tuple[int, int]:
    """How much of `size` a picture fills, whose shape is `wider` times as wide."""
    width, height = size
    if abs(wider - 1) < SAME_SHAPE:
        return size
    inner = even_size(width, height / wider) if wider > 1 else even_size(width * wider, height)
    return min(inner[0], width), min(inner[1], height)


def padded_to_even(frame: Frame) -> Frame:
    """Repeat the last row or column of an odd size, which 4:2:0 encoders refuse."""
    if frame.width % 2 == frame.height % 2 == 0:
        return frame
    # Subsampled chroma is rounded up already. A single row or column may be either, and is taken as whole.
    y, cb, cr = (
        np.pad(
            plane,
            [
                (0, own % 2 * (own == luma))
                for own, luma in zip(plane.shape, frame.planes[0].shape, strict=True)
            ],
            "edge",
        )
        for plane in frame.planes
    )
    if y.shape[0] > cb.shape[0] and y.shape[1] == cb.shape[1]:  # there is no 4:4:0
        cb, cr = cb[:, ::2].copy(), cr[:, ::2].copy()
    return replace(frame, planes=(y, cb, cr))


class SideBySide:
    """A processor that shows each input to the left of its result, whichever way up they are stored."""

    def __init__(self, processor: Processor, orientation: Orientation) -> None:
        self._processor = processor
        self._orientation = orientation
        self._inputs: deque[Frame] = deque()

    @staticmethod
    def format_for(video: VideoFormat) -> VideoFormat:
        if video.orientation.transposes:
            return replace(video, height=2 * even(video.height))
        return replace(video, width=2 * even(video.width))

    def submit(self, frame: Frame) -> list[Frame]:
        self._inputs.append(frame)
        return [self._joined(result) for result in self._processor.submit(frame)]

    def drain(self) -> list[Frame]:
        return [self._joined(result) for result in self._processor.drain()]

    def _joined(self, result: Frame) -> Frame:
        halves = [padded_to_even(frame).planes for frame in (self._inputs.popleft(), result)]
        if self._orientation.flips_columns:
            halves.reverse()
        axis = 0 if self._orientation.transposes else 1
        y, cb, cr = (np.concatenate(pair, axis) for pair in zip(*halves, strict=True))
        return replace(result, planes=(y, cb, cr))
