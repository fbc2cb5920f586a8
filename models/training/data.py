"""Training pictures: finding them, holding scenes out, and drawing batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image, ImageOps
from torch import Tensor

from streamer.errors import UsageError
from streamer.media import PICTURE_FORMATS
from streamer.models.training.darkness import simulate
from streamer.models.training.recipe import Dataset, Recipe, View

SAME_SCENE = 0.7  # correlation between two well-lit pictures

Batch = tuple[Tensor, Tensor]  # dark, lit


@dataclass(frozen=True)
class Example:
    high: Image.Image
    low: Image.Image | None


class Corpus:
    """A recipe's data, held in memory, split by scene into training and validation."""

    def __init__(self, recipe: Recipe, root: Path) -> None:
        self.recipe = recipe
        sets = [load_examples(dataset, root) for dataset in recipe.data]
        for view in recipe.views:
            for dataset, examples in zip(recipe.data, sets, strict=True):
                if view.pixel_for_pixel and any(np.less(e.high.size, view.size).any() for e in examples):
                    raise UsageError(f"{dataset.high} has pictures smaller than the crop {view.size}")
        # Scenes are found across sets, as one folder may serve both as pairs and as photos.
        scenes = find_scenes([example.high for examples in sets for example in examples])
        rng = np.random.default_rng(recipe.seed)
        held_out: dict[int, bool] = {}
        self.training: list[list[Example]] = []
        self.validation: list[list[Example]] = []
        for dataset, examples in zip(recipe.data, sets, strict=True):
            own, scenes = scenes[: len(examples)], scenes[len(examples) :]
            new = rng.permutation(sorted(set(own) - held_out.keys()))
            held_out |= {scene: rank < recipe.held_out * len(new) for rank, scene in enumerate(new)}
            self.training.append([e for e, scene in zip(examples, own, strict=True) if not held_out[scene]])
            self.validation.append([e for e, scene in zip(examples, own, strict=True) if held_out[scene]])
            if not (self.training[-1] and self.validation[-1]):
                raise UsageError(f"{root / dataset.high} shows too few scenes to hold some out")

    def batch(self, step: int) -> Batch:
        """The batch for `step`. It depends on nothing else, so a resumed run sees the same data."""
        rng = np.random.default_rng([self.recipe.seed, step])
        views = [view for view in self.recipe.views if view.is_drawn_at((step - 1) / self.recipe.steps)]
        view = views[_choose(views, rng)]
        sets = [self.training[_choose(self.recipe.data, rng)] for _ in range(view.batch)]
        return _draw([examples[rng.integers(len(examples))] for examples in sets], view, rng)

    def validation_batches(self) -> list[list[Batch]]:
        """The batches of each data set's held-out scenes."""
        rng = np.random.default_rng(self.recipe.seed)
        count, view = self.recipe.validation_pictures, self.recipe.views[0]
        if self.recipe.validate_on == "whole_pictures":
            spread = [np.unique(np.arange(count) * len(held) // count) for held in self.validation]
            return [
                [_whole(held[i], rng) for i in chosen]
                for held, chosen in zip(self.validation, spread, strict=True)
            ]
        drawn = [_draw([held[i % len(held)] for i in range(count)], view, rng) for held in self.validation]
        return [list(zip(dark.split(view.batch), lit.split(view.batch), strict=True)) for dark, lit in drawn]


def load_examples(dataset: Dataset, root: Path) -> list[Example]:
    highs = _list_pictures(root / dataset.high)
    if dataset.low is None:
        return [Example(_read(path), None) for path in highs.values()]
    lows = _list_pictures(root / dataset.low)
    if unmatched := sorted(highs.keys() ^ lows.keys()):
        raise UsageError(f"pictures in only one of {dataset.low} and {dataset.high}: {', '.join(unmatched)}")
    pairs = {name: (_read(highs[name]), _read(lows[name])) for name in highs}
    if misfits := [name for name, (high, low) in pairs.items() if high.size != low.size]:
        raise UsageError(f"pairs in {dataset.low} whose two sizes differ: {', '.join(misfits)}")
    return [Example(*pair) for pair in pairs.values()]


def find_scenes(pictures: Sequence[Image.Image]) -> list[int]:
    """Give pictures of the same scene the same number. Paired sets shoot each scene many times."""
    small = np.stack(
        [np.asarray(p.convert("F").resize((24, 16), Image.Resampling.BOX)).ravel() for p in pictures]
    )
    small -= small.mean(axis=1, keepdims=True)
    small /= np.linalg.norm(small, axis=1, keepdims=True) + 1e-6
    scenes = np.arange(len(pictures))
    for index, alike in enumerate(small @ small.T > SAME_SCENE):
        scenes[np.isin(scenes, scenes[alike])] = scenes[index]
    return scenes.tolist()


def _list_pictures(folder: Path) -> dict[str, Path]:
    paths = [p for p in sorted(folder.glob("[!.]*")) if p.suffix.lower() in PICTURE_FORMATS]
    if not paths:
        raise UsageError(f"no pictures in {folder}; --data names the folder that a recipe's paths start from")
    return {path.stem: path for path in paths}


def _read(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        if picture.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
            return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
        return ImageOps.exif_transpose(picture).convert("RGB")


def _choose(options: Sequence[Dataset | View], rng: Generator) -> int:
    shares = np.array([option.share for option in options])
    return int(rng.choice(len(options), p=shares / shares.sum()))


def _draw(examples: list[Example], view: View, rng: Generator) -> Batch:
    dark, lit = zip(*(_draw_one(example, view, rng) for example in examples), strict=True)
    return torch.cat(dark), torch.cat(lit)


def _whole(example: Example, rng: Generator) -> Batch:
    lit = np.asarray(example.high, np.float32) / 255
    pair = simulate(lit, rng) if example.low is None else (np.asarray(example.low, np.float32) / 255, lit)
    both = torch.from_numpy(np.stack(pair, dtype=np.float32)).permute(0, 3, 1, 2)
    return both[:1], both[1:]


def _draw_one(example: Example, view: View, rng: Generator) -> Batch:
    width, height = view.size
    if view.pixel_for_pixel:
        zoom = 1.0
        left, top = rng.integers(np.subtract(example.high.size, view.size), endpoint=True).tolist()
    else:
        zoom = min(example.high.width / width, example.high.height / height) * rng.uniform(view.least_crop, 1)
        left = int(rng.uniform(0, example.high.width - width * zoom))
        top = int(rng.uniform(0, example.high.height - height * zoom))
    box = (left, top, left + round(width * zoom), top + round(height * zoom))

    def cut(picture: Image.Image) -> np.ndarray:
        return np.asarray(picture, np.float32) / 255

    if example.low is None:
        # Simulating above the view's size lets shrinking average the noise, as in a real thumbnail.
        scale = 2 if zoom > 2 else 1
        dark, lit = simulate(cut(example.high.resize((scale * width, scale * height), box=box)), rng)
    else:
        dark, lit = cut(example.low.crop(box)), cut(example.high.crop(box))
    # Shrinking in floating point keeps the fractions of a code value that dark pictures live in.
    both = torch.from_numpy(np.stack([dark, lit], dtype=np.float32)).permute(0, 3, 1, 2)
    both = F.interpolate(both, (height, width), mode="area")
    if rng.random() < 0.5:
        both = both.flip(-1)
    return both[:1], both[1:]
