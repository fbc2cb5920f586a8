"""A data set's files, matched into pairs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from streamer.errors import UsageError
from streamer.media.formats import is_picture
from streamer.models.pairing import reference_names
from streamer.models.training import videos
from streamer.models.training.recipe import Dataset
from streamer.text import first_few

MOST_NAMED = 10  # of each kind of problem

Problems = defaultdict[str, list[str]]  # each kind, and the files that have it


def refuse(problems: Problems) -> None:
    if problems:
        raise UsageError("; ".join(f"{kind}: {_some(names)}" for kind, names in problems.items()))


def match(dataset: Dataset, root: Path, problems: Problems) -> list[tuple[Path, Path | None]]:
    """Each well-lit file with each of its dark ones."""
    high_folder = root / dataset.high
    takes_videos = bool(dataset.video or dataset.frames)
    highs = _listed(high_folder, takes_videos)
    if not highs:
        raise _no_pictures(high_folder)
    labels = {path.stem: path for path in highs}
    if dataset.low is None:
        if repeated := [str(path) for path in highs if labels[path.stem] != path]:
            logging.getLogger("streamer").warning("left out, as another has its name: %s", _some(repeated))
        return [(path, None) for path in labels.values()]

    folder = root / dataset.low
    lows = _listed(folder, takes_videos)
    if folder.is_file() and high_folder.is_file():
        lows, labels = [folder], {folder.stem: high_folder}
    if is_bracketed := not lows:
        # SICE has a folder of exposures for each label, and the labels' own folder beside them.
        brackets = [each for each in sorted(folder.glob("[!.]*/")) if not each.samefile(high_folder)]
        lows = [path for bracket in brackets for path in _listed(bracket)]
    if not lows:
        raise _no_pictures(folder)
    choices = [
        reference_names(path.relative_to(folder if folder.is_dir() else folder.parent)) for path in lows
    ]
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
    pairs = [(high, low) for name, high in labels.items() for low in twins[name]]
    for high, low in pairs:
        if is_picture(high) != is_picture(low):
            problems["pairs of a picture and a video"].append(str(low))
    return [(high, low) for high, low in pairs if is_picture(high) == is_picture(low)]


def _listed(folder: Path, takes_videos: bool = False) -> list[Path]:
    """`folder` may be one file instead."""
    paths = [folder] if folder.is_file() else sorted(folder.glob("[!.]*"))
    return [path for path in paths if is_picture(path) or (takes_videos and videos.is_video(path))]


def _no_pictures(folder: Path) -> UsageError:
    return UsageError(f"no pictures in {folder}; a data set takes videos if it has `frames`")


def _note_repeats(paths: list[Path], names: list[str], problems: Problems) -> None:
    counts = Counter(names)
    for path, name in zip(paths, names, strict=True):
        if counts[name] > 1:
            problems["pictures that share a name"].append(str(path))


def _some(names: Iterable[str]) -> str:
    return first_few(list(dict.fromkeys(names)), MOST_NAMED)
