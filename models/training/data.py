"""A recipe's data: which scenes are held out, and which pictures each step sees."""

import hashlib
import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import chain, compress
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from streamer.errors import UsageError
from streamer.models.training.objectives.objective import Batch, Sample
from streamer.models.training.pictures import Example, load_examples, normalised
from streamer.models.training.recipe import Dataset, Recipe, View

SAME_SCENE = 0.7  # correlation between two well-lit pictures
ROWS_AT_ONCE = 1024  # of the matrix of correlations


class TrainingData:
    """The examples of each data set, split into training and validation."""

    def __init__(
        self,
        recipe: Recipe,
        root: Path,
        sample: Callable[[Example, View, Generator], Sample],
        cache_gb: float = math.inf,
        show: Callable[[str], None] = lambda status: None,
    ) -> None:
        self.recipe, self._sample = recipe, sample
        self._pooled = cache(self._pool_sample)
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
            examples = self._in_turn(range((step - 1) * view.batch, step * view.batch))
            samples = [self._sample(example, view, rng) for example in examples]
        elif self.recipe.pool:
            samples = [
                self._pooled(view, int(index)) for index in rng.integers(self.recipe.pool, size=view.batch)
            ]
        else:
            samples = [self._any_sample(view, rng) for _ in range(view.batch)]
        return _stacked([_mirrored(each) if view.mirror and rng.random() < 0.5 else each for each in samples])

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
        if self.recipe.validate_on == "first_view":
            yield from self._validation_views
            return
        rng, count = np.random.default_rng(self.recipe.seed), self.recipe.validation_pictures
        for number, held in enumerate(self.validation):
            for index in np.unique(np.arange(count) * len(held) // count):
                whole = View(size=held[index].high.size, batch=1, pixel_for_pixel=True)
                yield number, _stacked([self._sample(held[index], whole, rng)])

    @cached_property
    def _validation_views(self) -> list[tuple[int, Batch]]:
        rng, view, batches = np.random.default_rng(self.recipe.seed), self.recipe.views[0], []
        for number, held in enumerate(self.validation):
            count = self.recipe.validation_pictures
            samples = [self._sample(held[index % len(held)], view, rng) for index in range(count)]
            batches += [
                (number, _stacked(samples[at : at + view.batch])) for at in range(0, count, view.batch)
            ]
        return batches

    def _pool_sample(self, view: View, index: int) -> Sample:
        return self._any_sample(view, np.random.default_rng([self.recipe.seed, index, 2]))

    def _any_sample(self, view: View, rng: Generator) -> Sample:
        examples = self.training[_choose(self.recipe.data, rng)]
        return self._sample(examples[rng.integers(len(examples))], view, rng)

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
    small, scenes = normalised(example.high for example in examples), np.arange(len(examples))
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
        moments = [each.high.moment for each in examples]
        stills = {scene for scene, moment in zip(own, moments, strict=True) if moment is None}
        new = rng.permutation(sorted(stills - held_out.keys()))
        held_out |= {scene: rank < recipe.held_out * len(new) for rank, scene in enumerate(new)}
        # A fixed camera shows one scene, so a video's end is held out instead.
        are_held = [
            held_out[scene] if moment is None else moment > 1 - recipe.held_out
            for scene, moment in zip(own, moments, strict=True)
        ]
        training.append([each for each, is_held in zip(examples, are_held, strict=True) if not is_held])
        validation.append(list(compress(examples, are_held)))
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


def _mirrored(sample: Sample) -> Sample:
    return tuple(part[..., ::-1] if part.ndim > 1 else part for part in sample)


def _stacked(samples: Sequence[Sample]) -> Batch:
    return tuple(torch.from_numpy(np.array(parts)).float() for parts in zip(*samples, strict=True))


def _choose(options: Sequence[Dataset | View], rng: Generator) -> int:
    shares = np.array([option.share for option in options])
    return int(rng.choice(len(options), p=shares / shares.sum()))
