"""Finds the pictures to score, and the reference of each."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from streamer.errors import UsageError
from streamer.jobs.folder import UNREADABLE_PICTURE_SUFFIXES
from streamer.jobs.worker import is_picture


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
        by_key[_key(name.with_suffix(""))].append(name)
    unused = dict(references)
    for name, path in pictures.items():
        found = (
            [name] if name in references else next((by_key[key] for key in _keys(name) if key in by_key), [])
        )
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


def _keys(name: Path) -> list[str]:
    """Its own name; LOL-v2's, where low01 goes with normal01; and SICE's, where 12/3 goes with 12."""
    return [
        _key(name.with_suffix("")),
        _key(name.parent / re.sub("(?i)^low", "normal", name.stem)),
        _key(name.parent),
    ]


def _key(name: Path) -> str:
    return unicodedata.normalize("NFC", name.as_posix()).casefold()


def _pictures(folder: Path, other_side: Path | None, others: list[str]) -> dict[Path, Path]:
    """By their names within `folder`. `other_side` may lie inside it, as SICE's Label does."""

    def refuse(error: OSError) -> None:
        raise error

    found, seen = [], {path.resolve() for path in (folder, other_side) if path}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        for name in sorted(folders, key=lambda name: (Path(parent, name).is_symlink(), name)):
            real = Path(parent, name).resolve()
            if name.startswith(".") or real in seen:
                folders.remove(name)
            seen.add(real)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and (is_picture(path) or path.suffix.lower() in UNREADABLE_PICTURE_SUFFIXES):
                found.append(path)
            else:
                others.append(str(path))
    if not found:
        raise UsageError(f"{folder} holds no pictures; to score a video, name its file")
    return {path.relative_to(folder): path for path in sorted(found, key=_natural_order)}


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]
