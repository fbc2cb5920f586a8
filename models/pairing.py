"""Which picture goes with which reference, in the layouts of the public data sets."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from streamer.errors import UsageError
from streamer.media.formats import is_any_picture
from streamer.system.folders import walk


@dataclass(frozen=True)
class Pair:
    name: str
    path: Path
    reference: Path | None = None


@dataclass
class Pairing:
    pairs: list[Pair] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # every picture in either folder, paired or not
    others: list[str] = field(default_factory=list)  # files that are no pictures


def pair_pictures(source: Path, reference: Path | None) -> Pairing:
    """Two pictures are a pair whatever their names. In folders, names must match but for case and suffix."""
    if source.is_file() and not (reference and reference.is_dir()):
        return Pairing([Pair(source.name, source, reference)])
    if reference and not reference.is_dir():
        raise UsageError(f"{source} is a folder, so {reference} must be one too")
    pairing = Pairing()
    pictures = (
        {Path(source.name): source} if source.is_file() else _pictures(source, reference, pairing.others)
    )
    pairing.files += pictures.values()
    if reference is None:
        pairing.pairs = [Pair(name.as_posix(), path) for name, path in pictures.items()]
        return pairing

    references = _pictures(reference, source, [])
    pairing.files += references.values()
    by_key = defaultdict(list)
    for name in references:
        by_key[_key(name.with_suffix("").as_posix())].append(name)
    unused = dict(references)
    for name, path in pictures.items():
        matches = (by_key[key] for key in map(_key, reference_names(name)) if key in by_key)
        found = [name] if name in references else next(matches, [])
        pairing.pairs.append(Pair(name.as_posix(), path, references[found[0]] if len(found) == 1 else None))
        if len(found) != 1:
            choices = " or ".join(str(references[each]) for each in found)
            pairing.problems.append(
                f"{path} could go with {choices}" if found else f"{path} has no reference"
            )
        for each in found:
            unused.pop(each, None)
    if len(unused) == len(references):
        raise UsageError(
            f"no picture in {source} has a reference of its name in {reference}: "
            f"the first of each are {next(iter(pictures))} and {next(iter(references))}"
        )
    if source.is_dir():
        pairing.problems += [f"{path} is a reference with no picture to score" for path in unused.values()]
    return pairing


def reference_names(name: Path) -> list[str]:
    """What a picture's reference may be called, less its suffix, with the likeliest first.

    Its own name; LOL-v2's, where low01 goes with normal01; and SICE's, where 12/3 goes with 12.
    """
    names = name.with_suffix(""), name.parent / re.sub("(?i)^low", "normal", name.stem), name.parent
    return [each.as_posix() for each in names]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _pictures(folder: Path, other_side: Path | None, others: list[str]) -> dict[Path, Path]:
    """By their names within `folder`. `other_side` may lie inside it, as SICE's Label does."""
    found = []
    for path in walk(folder, other_side):
        if path.is_file() and is_any_picture(path):
            found.append(path)
        else:
            others.append(str(path))
    if not found:
        raise UsageError(f"{folder} holds no pictures; to score a video, name its file")
    return {path.relative_to(folder): path for path in sorted(found, key=_natural_order)}


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]
