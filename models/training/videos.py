"""Videos as training data: single frames from all along them, or their first seconds in order."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from streamer.errors import StreamerError
from streamer.media.formats import is_hdr
from streamer.media.frame import Colour
from streamer.media.libav import ACCURATE, file_url

OPENING_FRAMES, OPENINGS_KEPT = 120, 64
WORTH_SEEKING = 5  # seconds ahead; anything nearer is reached by decoding
SUFFIXES = {".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm", ".wmv"}


def is_video(path: Path) -> bool:
    """By its name, as cameras leave subtitles, indexes and previews beside their recordings."""
    return path.suffix.lower() in SUFFIXES


@lru_cache(OPENINGS_KEPT)
def opening(path: Path, longest_side: int | None) -> list[np.ndarray]:
    with _opened(path) as video:
        first, *rest = (_pixels(each, longest_side) for each in islice(video.decode(video=0), OPENING_FRAMES))
    return [first, *rest]


def seconds_of(path: Path) -> float:
    """From the first frame to the last. Headers would count the sound too, and a recorder's may not say."""
    with _opened(path) as video:
        times = [each.pts * each.time_base for each in video.demux(video=0) if each.pts is not None]
        return float(max(times) - min(times))


def frames_at(path: Path, times: np.ndarray, longest_side: int | None) -> list[np.ndarray]:
    """The frames at those rising times, which count from the first frame."""
    with _opened(path) as video:
        frames, found = video.decode(video=0), []
        frame = next(frames)
        if is_hdr(Colour(transfer=frame.color_trc)):
            raise StreamerError(f"{path} is HDR: first run `streamer IN OUT --strength 0` on it")
        # Half a frame early, as two containers round the same time differently.
        for time in times + frame.time - 0.5 / float(video.streams.video[0].guessed_rate or math.inf):
            if time - frame.time > WORTH_SEEKING:
                video.seek(round((time - 1) * av.time_base))
                frames = video.decode(video=0)
            while frame.time < time and (later := next(frames, None)):
                frame = later
            found.append(_pixels(frame, longest_side))
    return found


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(file_url(path)) as video:
            yield video
    except av.FFmpegError as error:
        raise StreamerError(f"cannot read {path}: {error.strerror}") from None
    except (IndexError, ValueError, StopIteration):
        raise StreamerError(f"{path} has no timed frames") from None


def _pixels(frame: av.VideoFrame, longest_side: int | None) -> np.ndarray:
    """Upright 8-bit RGB."""
    scale = min((longest_side or math.inf) / max(frame.width, frame.height), 1)
    size = round(frame.width * scale), round(frame.height * scale)
    rgb = frame.reformat(*size, "rgb24", interpolation=ACCURATE if scale == 1 else "AREA").to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))
