"""Training pictures on disk: matching them into pairs, and checking each before training starts."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from streamer.errors import StreamerError, UsageError
from streamer.media.formats import is_picture
from streamer.media.libav import file_url
from streamer.models.pairing import reference_names
from streamer.models.training.recipe import Dataset
from streamer.text import first_few

READERS, AT_ONCE = 4, 16
VIDEO_FRAMES, VIDEOS_KEPT = 120, 64
MOST_NAMED = 10  # of each kind of problem

Source = tuple[Path, int | None]  # a file, and the longest side that it shrinks to
Problems = defaultdict[str, list[str]]  # each kind, and the files that have it


@dataclass(frozen=True, eq=False)
class StoredImage:
    """A picture that has been read once. Its pixels are kept if there was room."""

    source: Source
    stored_size: tuple[int, int]
    size: tuple[int, int]
    thumbnail: np.ndarray
    kept: np.ndarray | None

    @property
    def path(self) -> Path:
        return self.source[0]

    def pixels(self) -> np.ndarray:
        """8-bit RGB, of shape (H, W, 3)."""
        return np.asarray(_read(self.source)[0]) if self.kept is None else self.kept

    def frames(self) -> list[np.ndarray]:
        """The same of a video's first frames, of which `pixels` is the first. A picture has one."""
        return [self.pixels()] if is_picture(self.path) else _read_video(self.source)


@dataclass(frozen=True)
class Example:
    high: StoredImage
    low: StoredImage | None
    dataset: Dataset


def load_examples(
    datasets: Sequence[Dataset],
    root: Path,
    least_size: tuple[int, int],
    cache_bytes: float,
    show: Callable[[str], None],
) -> list[list[Example]]:
    """The examples of each data set, or one error that names everything wrong with them."""
    problems: Problems = defaultdict(list)
    listed = [_match(dataset, root, problems) for dataset in datasets]
    sources = [
        (path, dataset.longest_side)
        for dataset, pairs in zip(datasets, listed, strict=True)
        for pair in pairs
        for path in pair
        if path
    ]
    images = _survey(list(dict.fromkeys(sources)), cache_bytes, problems, show)
    sets: list[list[Example]] = []
    for dataset, pairs in zip(datasets, listed, strict=True):
        sets.append([])
        for high_path, low_path in pairs:
            high = images.get((high_path, dataset.longest_side))
            low = images.get((low_path, dataset.longest_side)) if low_path else None
            if not high:
                continue
            if np.less(high.size, least_size).any():
                problems["pictures too small for a {}x{} crop".format(*least_size)].append(str(high_path))
            if low and low.stored_size != high.stored_size:
                problems["pairs whose two sizes differ"].append(str(low_path))
            # A bracket of exposures runs on past its label, into overexposure.
            in_bracket = low and dataset.low and low.path.parent != root / dataset.low
            if not (low and in_bracket and low.thumbnail.mean() >= high.thumbnail.mean()):
                sets[-1].append(Example(high, low, dataset))
        if not (sets[-1] or problems):
            problems["folders with no exposure darker than its label"].append(str(dataset.low))
    if problems:
        raise UsageError("; ".join(f"{kind}: {_some(names)}" for kind, names in problems.items()))
    return sets


def _match(dataset: Dataset, root: Path, problems: Problems) -> list[tuple[Path, Path | None]]:
    """Each well-lit file with each of its dark ones."""
    high_folder = root / dataset.high
    highs = sorted(high_folder.glob("[!.]*.*")) if dataset.video else _pictures(high_folder)
    if not highs:
        raise _no_pictures(high_folder)
    labels = {path.stem: path for path in highs}
    if dataset.low is None:
        if repeated := [str(path) for path in highs if labels[path.stem] != path]:
            logging.getLogger("streamer").warning("left out, as another has its name: %s", _some(repeated))
        return [(path, None) for path in labels.values()]

    folder = root / dataset.low
    lows = _pictures(folder)
    if is_bracketed := not lows:
        # SICE has a folder of exposures for each label, and the labels' own folder beside them.
        brackets = [each for each in sorted(folder.glob("[!.]*/")) if not each.samefile(high_folder)]
        lows = [path for bracket in brackets for path in _pictures(bracket)]
    if not lows:
        raise _no_pictures(folder)
    choices = [reference_names(path.relative_to(folder)) for path in lows]
    names = [
        next((name for name in each if name in labels), each[-1 if is_bracketed else 0]) for each in choices
    ]
    if not is_bracketed:
        _note_repeats(lows, names, problems)
    _note_repeats(highs, [path.stem for path in highs], problems)
    twins = defaultdict(list)
    for name, path in zip(names, lows, strict=True):
        twins[name].append(path)
    for name in sorted(labels.keys() ^ twins.keys()):
        problems["pictures with no partner"].append(str(labels.get(name) or twins[name][0]))
    return [(high, low) for name, high in labels.items() for low in twins[name]]


def _pictures(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if is_picture(path)]


def _no_pictures(folder: Path) -> UsageError:
    return UsageError(f"no pictures in {folder}; --data names the folder that a recipe's paths start from")


def _note_repeats(paths: list[Path], names: list[str], problems: Problems) -> None:
    counts = Counter(names)
    for path, name in zip(paths, names, strict=True):
        if counts[name] > 1:
            problems["pictures that share a name"].append(str(path))


def _some(names: Iterable[str]) -> str:
    return first_few(list(dict.fromkeys(names)), MOST_NAMED)


def _survey(
    sources: list[Source], cache_bytes: float, problems: Problems, show: Callable[[str], None]
) -> dict[Source, StoredImage]:
    """Batches are drawn evenly, so keeping the first pictures that fit does as well as any cache."""
    images = {}
    with ThreadPoolExecutor(READERS) as pool:
        for start in range(0, len(sources), AT_ONCE):
            show(f"checking picture {start + 1} of {len(sources)}")
            readings = {source: pool.submit(_read, source) for source in sources[start : start + AT_ONCE]}
            for source, reading in readings.items():
                try:
                    picture, stored_size = reading.result()
                except StreamerError:
                    problems["pictures that cannot be read"].append(str(source[0]))
                    continue
                thumbnail = np.asarray(picture.convert("F").resize((24, 16), Image.Resampling.BOX))
                cache_bytes -= 3 * picture.width * picture.height
                kept = np.asarray(picture) if cache_bytes >= 0 else None
                images[source] = StoredImage(source, stored_size, picture.size, thumbnail, kept)
    return images


def _read(source: Source) -> tuple[Image.Image, tuple[int, int]]:
    """The upright 8-bit picture, and its size before any shrinking."""
    path, longest_side = source
    if not is_picture(path):
        first = Image.fromarray(_read_video(source)[0])
        return first, first.size
    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise StreamerError(f"cannot read {path}: {error}") from None
    if picture.mode in ("I", "F"):
        raise StreamerError(f"{path} has signed or 32-bit samples")
    if picture.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture, size = picture.convert("RGB"), picture.size
    if longest_side:
        picture.thumbnail((longest_side, longest_side), Image.Resampling.BOX, reducing_gap=None)
    return picture, size


@lru_cache(VIDEOS_KEPT)
def _read_video(source: Source) -> list[np.ndarray]:
    path, longest_side = source
    try:
        with av.open(file_url(path)) as video:
            stored = video.streams.video[0].codec_context
            scale = min((longest_side or math.inf) / max(stored.width, stored.height), 1)
            width, height = round(stored.width * scale), round(stored.height * scale)
            frames = islice(video.decode(video=0), VIDEO_FRAMES)
            first, *rest = (
                frame.reformat(width, height, "rgb24", interpolation="AREA").to_ndarray() for frame in frames
            )
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise StreamerError(f"cannot read {path}: {error}") from None
    return [first, *rest]
