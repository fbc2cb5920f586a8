"""Real encoders, since nothing else makes their blocks, bands and blotches."""

from collections.abc import Sequence
from fractions import Fraction

import av
import cv2
import numpy as np
from numpy.random import Generator

from streamer.media.frame import Colour, Frame, RgbFrame


def stored(pictures: Sequence[np.ndarray], rng: Generator) -> list[Frame]:
    """The pictures after H.264, MPEG-4, JPEG or no codec, as 4:2:0 frames. Their sides must be even."""
    kind = rng.random()
    is_jpeg = kind < 0.25
    frames = [subsampled(picture, full_range=is_jpeg) for picture in pictures]
    if is_jpeg:
        quantiser = str(int(rng.triangular(1, 1, 9)))
        return _through("mjpeg", "mjpeg", {"qmin": quantiser, "qmax": quantiser}, frames)
    if kind < 0.33:  # coarser in flat shadows than the others, and common in older recorders
        quantiser = str(rng.integers(2, 13))
        return _through("mpeg4", "mpeg4", {"qmin": quantiser, "qmax": quantiser}, frames)
    if kind < 0.88:
        quality = {"crf" if len(frames) > 1 else "qp": str(int(rng.triangular(6, 15, 39)))}
        # Without this, x264 can encode the same small frames differently from one call to the next.
        options = {"preset": "veryfast", "x264-params": "cpu-independent=1"}
        return _through("libx264", "h264", quality | options, frames)
    return frames


def passed_on(frame: Frame, rng: Generator) -> Frame:
    """As it is, or as a photograph's reader or a scaler would hand it over, with their rounding."""
    if rng.random() < 0.6:
        return frame
    picture = decoded(frame)
    if rng.random() < 0.5:
        return RgbFrame.of(to_codes(picture))
    height, width = 2 * (np.array(picture.shape[:2]) * rng.uniform(0.35, 0.7)).astype(int) + 2
    return subsampled(to_codes(cv2.resize(picture, (width, height))) / np.float32(255))


def subsampled(picture: np.ndarray, full_range: bool = False) -> Frame:
    colour = Colour(full_range=full_range)
    luma, cb, cr = (
        (plane * span + zero).round().clip(0, 255).astype(np.uint8)
        for plane, span, zero in zip(ycbcr_planes(picture), colour.spans, colour.zeros, strict=True)
    )
    return Frame((luma, cb, cr), colour)


def ycbcr_planes(picture: np.ndarray) -> list[np.ndarray]:
    """4:2:0, and not yet rounded."""
    luma, *chroma = cv2.split(cv2.transform(picture, Colour().from_rgb))
    return [luma, *(cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in chroma)]


def float_planes(frame: Frame) -> list[np.ndarray]:
    levels = zip(frame.planes, frame.colour.zeros, frame.colour.spans, strict=True)
    return [(plane - np.float32(zero)) / np.float32(span) for plane, zero, span in levels]


def decoded(frame: Frame) -> np.ndarray:
    if isinstance(frame, RgbFrame):
        return frame.pixels * np.float32(1 / 255)
    planes = [cv2.resize(plane, (frame.width, frame.height)) for plane in float_planes(frame)]
    return cv2.transform(cv2.merge(planes), frame.colour.to_rgb)


def to_codes(picture: np.ndarray) -> np.ndarray:
    return (picture * 255).round().clip(0, 255).astype(np.uint8)


def _through(
    encoder_name: str, decoder_name: str, options: dict[str, str], frames: list[Frame]
) -> list[Frame]:
    first = frames[0]
    layout = "yuvj420p" if first.colour.full_range else "yuv420p"
    encoder, decoder = av.CodecContext.create(encoder_name, "w"), av.CodecContext.create(decoder_name, "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = (
        first.width,
        first.height,
        layout,
        options,
    )
    encoder.time_base, encoder.framerate = Fraction(1, 30), Fraction(30)
    encoder.thread_count = decoder.thread_count = 1
    packets = []
    for index, frame in enumerate(frames):
        packed = np.concatenate([plane.ravel() for plane in frame.planes]).reshape(-1, first.width)
        source = av.VideoFrame.from_ndarray(packed, layout)
        source.pts = index
        packets += encoder.encode(source)
    results = []
    for result in (
        each for packet in [*packets, *encoder.encode(None), None] for each in decoder.decode(packet)
    ):
        luma, cb, cr = np.split(result.to_ndarray().ravel(), np.array([4, 5]) * first.planes[1].size)
        planes = (
            luma.reshape(first.height, -1),
            cb.reshape(first.height // 2, -1),
            cr.reshape(first.height // 2, -1),
        )
        results.append(Frame(planes, first.colour))
    return results
