"""Reads pictures or clips, and lines each result up with its input and its reference."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import tee
from pathlib import Path

import av
import numpy as np

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.evaluation.methods import AsGiven, frame_as_rgb
from streamer.media.formats import MAX_VIDEO_PIXELS, check_size
from streamer.media.frame import Frame
from streamer.models.pairing import Pair
from streamer.settings import Settings
from streamer.sources.picture import read_picture
from streamer.sources.video import VideoFile

Complain = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Sample:
    """Upright uint8 or uint16 RGB, all of one size."""

    name: str
    dark: np.ndarray | None  # what the result was made from, if it was made here
    result: np.ndarray
    reference: np.ndarray | None
    share: float | None  # of the whole job, once this is done


def picture_samples(pairs: list[Pair], method: AsGiven, complain: Complain) -> Iterator[Sample]:
    def read(path: Path) -> np.ndarray | None:
        try:
            picture = read_picture(path)
            check_size(path, picture.rgb.shape[1], picture.rgb.shape[0], MAX_VIDEO_PIXELS)
            if not picture.damage:
                return picture.rgb
            complain(f"{path} is damaged: {picture.damage}")
        except (StreamerError, OSError, av.FFmpegError) as error:
            complain(explain(error))
        return None

    for done, pair in enumerate(pairs, 1):
        if (given := read(pair.path)) is None:
            continue
        reference = read(pair.reference) if pair.reference else None
        if reference is not None and reference.shape != given.shape:
            complain(f"{pair.path} is {_size(given)}, but {pair.reference} is {_size(reference)}")
            reference = None
        try:
            result = method.picture(given)
        except StreamerError as error:  # too large for the memory
            complain(f"{pair.path}: {error}")
            continue
        yield Sample(pair.name, given if method.enhances else None, result, reference, done / len(pairs))


def clip_samples(
    source: Path, truth: Path | None, method: AsGiven, settings: Settings, complain: Complain
) -> Iterator[Sample]:
    with closing(VideoFile(source, *settings.part)) as video:
        if truth is None:
            yield from (sample for _, sample in _timed_samples(video, method))
        else:
            with closing(VideoFile(truth, *settings.part)) as true_video:
                yield from _against_truth(video, true_video, method, complain)
                if true_video.damage:
                    complain(f"{truth} is damaged: {true_video.damage}")
        if video.damage:
            complain(f"{source} is damaged: {video.damage}")


def _timed_samples(video: VideoFile, method: AsGiven) -> Iterator[tuple[Fraction, Sample]]:
    upright = video.format.orientation.apply
    given, to_enhance = tee(_frames(video))
    for frame, result in zip(given, method.clip(to_enhance), strict=True):
        dark = upright(frame_as_rgb(frame)) if method.enhances else None
        share = float(frame.time) / video.expected_seconds if video.expected_seconds else None
        yield frame.time, Sample(f"{float(frame.time):.3f}", dark, upright(result), None, share)


def _against_truth(
    video: VideoFile, truth: VideoFile, method: AsGiven, complain: Complain
) -> Iterator[Sample]:
    """Frames pair in order. Their times must agree too, or a dropped frame would spoil every later score."""
    true_frames, lead = _frames(truth), None
    for count, (time, sample) in enumerate(_timed_samples(video, method)):
        if (true_frame := next(true_frames, None)) is None:
            complain(f"{truth.path} ends after {count} frames, and {video.path} goes on")
            return
        reference = truth.format.orientation.apply(frame_as_rgb(true_frame))
        if reference.shape != sample.result.shape:
            raise UsageError(
                f"at {sample.name} s, {video.path} is {_size(sample.result)}, "
                f"but {truth.path} is {_size(reference)}"
            )
        lead = time - true_frame.time if lead is None else lead
        if abs(time - true_frame.time - lead) > 1 / (2 * truth.format.rate):
            raise UsageError(
                f"the clips are out of step: frame {count} is at {sample.name} s in {video.path}, "
                f"but at {float(true_frame.time):.3f} s in {truth.path}"
            )
        yield replace(sample, reference=reference)
    if next(true_frames, None):
        complain(f"{video.path} ends before {truth.path} does")


def _frames(video: VideoFile) -> Iterator[Frame]:
    return (item for item in video.read() if isinstance(item, Frame))


def _size(rgb: np.ndarray) -> str:
    return f"{rgb.shape[1]}x{rgb.shape[0]}"
