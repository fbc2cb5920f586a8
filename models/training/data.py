"""A recipe's data: which scenes are held out, and which pictures each step sees."""

import hashlib
import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.random import Generator

from streamer.errors import UsageError
from streamer.models.training.pictures import Example, load_examples
from streamer.models.training.recipe import Dataset, Recipe, View
from streamer.models.training.views import Batch, draw, whole

SAME_SCENE = 0.7  # correlation between two well-lit pictures
ROWS_AT_ONCE = 1024  # of the matrix of correlations


class TrainingData:
    """The examples of each data set, split into training and validation."""

    def __init__(
        self,
        recipe: Recipe,
        root: Path,
        cache_gb: float = math.inf,
        show: Callable[[str], None] = lambda status: None,
    ) -> None:
        self.recipe = recipe
        width, height = np.max([(1, 1), *(v.size for v in recipe.views if v.pixel_for_pixel)], axis=0)
        sets = load_examples(recipe.data + recipe.validation, root, (width, height), cache_gb * 1e9, show)
        # Scenes are found across sets, as one folder may serve both as pairs and as photos.
        scenes = find_scenes(list(chain(*sets)))
        if recipe.validation:
            self.training, self.validation = sets[: len(recipe.data)], sets[len(recipe.data) :]
            _warn_of_shared_scenes(scenes, sum(map(len, self.training)))
        else:
            self.training, self.validation = _hold_out(sets, scenes, recipe, root)
        self._everything = list(chain(*self.training))
        self.steps = recipe.steps or -(-(recipe.epochs or 0) * len(self._everything) // recipe.views[0].batch)

    @property
    def fingerprint(self) -> str:
        """It changes if a picture comes, goes or crosses the split, but not if the folders move."""
        sets = (
            b"/".join(os.fsencode((each.low or each.high).path.name) for each in examples)
            for examples in self.training + self.validation
        )
        return hashlib.sha256(b"//".join(sets)).hexdigest()

    def batch(self, step: int) -> Batch:
        """The batch for `step`. It depends on nothing else, so a resumed run sees the same data."""
        rng = np.random.default_rng([self.recipe.seed, step])
        views = [view for view in self.recipe.views if view.is_drawn_at((step - 1) / self.steps)]
        view = views[_choose(views, rng)]
        if self.recipe.epochs:
            return draw(self._in_turn(range((step - 1) * view.batch, step * view.batch)), view, rng)
        sets = [self.training[_choose(self.recipe.data, rng)] for _ in range(view.batch)]
        return draw([examples[rng.integers(len(examples))] for examples in sets], view, rng)

    def batches(self, steps: range, workers: int) -> Iterator[Batch]:
        """With workers, that many batches are drawn ahead."""
        if not workers:
            yield from map(self.batch, steps)
            return
        with ThreadPoolExecutor(workers) as pool:
            ahead = deque(pool.submit(self.batch, step) for step in steps[:workers])
            for step in steps[workers:]:
                ahead.append(pool.submit(self.batch, step))
                yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)

    def validation_batches(self) -> Iterator[tuple[int, Batch]]:
        """The same batches each time, with the number of the data set that each is from."""
        rng = np.random.default_rng(self.recipe.seed)
        count, view = self.recipe.validation_pictures, self.recipe.views[0]
        for number, held in enumerate(self.validation):
            if self.recipe.validate_on == "whole_pictures":
                for index in np.unique(np.arange(count) * len(held) // count):
                    yield number, whole(held[index], rng)
            else:
                examples = [held[index % len(held)] for index in range(count)]
                for start in range(0, count, view.batch):
                    yield number, draw(examples[start : start + view.batch], view, rng)

    def _in_turn(self, turns: range) -> list[Example]:
        """Each epoch is a new shuffle. A batch may span two, so that all batches have one size."""
        count = len(self._everything)
        orders = {
            epoch: np.random.default_rng([self.recipe.seed, epoch, 1]).permutation(count)
            for epoch in {turn // count for turn in turns}
        }
        return [self._everything[orders[turn // count][turn % count]] for turn in turns]


def find_scenes(examples: Sequence[Example]) -> list[int]:
    """Give pictures of the same scene the same number. Paired sets shoot each scene many times."""
    small = np.stack([example.high.thumbnail.ravel() for example in examples])
    small -= small.mean(axis=1, keepdims=True)
    small /= np.linalg.norm(small, axis=1, keepdims=True) + 1e-6
    scenes = np.arange(len(examples))
    for start in range(0, len(small), ROWS_AT_ONCE):
        for index, alike in enumerate(small[start : start + ROWS_AT_ONCE] @ small.T > SAME_SCENE, start):
            scenes[np.isin(scenes, scenes[alike])] = scenes[index]
    return scenes.tolist()


def _hold_out(
    sets: list[list[Example]], scenes: list[int], recipe: Recipe, root: Path
) -> tuple[list[list[Example]], list[list[Example]]]:
    rng = np.random.default_rng(recipe.seed)
    held_out: dict[int, bool] = {}
    training, validation = [], []
    for dataset, examples in zip(recipe.data, sets, strict=True):
        own, scenes = scenes[: len(examples)], scenes[len(examples) :]
        new = rng.permutation(sorted(set(own) - held_out.keys()))
        held_out |= {scene: rank < recipe.held_out * len(new) for rank, scene in enumerate(new)}
        training.append([each for each, scene in zip(examples, own, strict=True) if not held_out[scene]])
        validation.append([each for each, scene in zip(examples, own, strict=True) if held_out[scene]])
        if not (training[-1] and validation[-1]):
            raise UsageError(
                f"{root / dataset.high} shows too few scenes to hold some out: "
                "add more, or name folders under `validation`"
            )
    return training, validation


def _warn_of_shared_scenes(scenes: list[int], first_validated: int) -> None:
    trained, validated = scenes[:first_validated], scenes[first_validated:]
    if shared := np.isin(validated, trained).sum():
        logging.getLogger("streamer").warning(
            "%d of the %d validation pictures show a scene that is trained on, which flatters their score",
            shared,
            len(validated),
        )


def _choose(options: Sequence[Dataset | View], rng: Generator) -> int:
    shares = np.array([option.share for option in options])
    return int(rng.choice(len(options), p=shares / shares.sum()))
