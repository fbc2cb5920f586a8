"""The runs that a command makes: those of its recipes, and before each, those that it starts from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamer.errors import UsageError
from streamer.models.training.recipe import SHIPPED, Recipe, find_recipe, load_recipe
from streamer.models.training.run import CHECKPOINT, is_finished, recipe_of

RUNS = Path("runs")


@dataclass(frozen=True)
class Stage:
    recipe: Recipe
    folder: Path
    is_asked_for: bool = False


def plan(
    names: Sequence[str], root: Path, out: Path | None, changes: Sequence[str], steps: int | None
) -> list[Stage]:
    """`names` are recipes' or checkpoints'. `changes` are to those alone; `steps` limits new stages too."""
    stages: dict[Path, Stage] = {}
    for name in names:
        if (path := Path(name)).suffix == ".pt":
            recipe, folder = recipe_of(path), out or path.parent
        else:
            path = find_recipe(name)
            recipe, folder = load_recipe(path), out or RUNS / path.stem
        recipe = recipe.changed(*changes, *([f"steps={steps}"] if steps else []))
        *earlier, last = _with_earlier(recipe, folder, (path.resolve(),), steps)
        for stage in earlier:
            stages.setdefault(stage.folder, stage)
        if folder in stages and stages[folder].is_asked_for:
            raise UsageError(f"two of the recipes would share the folder {folder}: give them one at a time")
        stages[folder] = Stage(last.recipe, folder, is_asked_for=True)
    _check_data(stages.values(), root)
    return list(stages.values())


def _with_earlier(
    recipe: Recipe, folder: Path, files: tuple[Path, ...], steps: int | None
) -> Iterator[Stage]:
    """`files` are those of the recipes that wait for this one, and then its own."""
    has_begun = (folder / CHECKPOINT).exists()
    for key in ("start_from", "head_from"):
        weights = Path(getattr(recipe, key) or "")
        if weights.parent.parent != RUNS:
            continue
        shared, name = weights.parent, f"{weights.parent.name}.yaml"
        file = next((each for each in (files[-1].with_name(name), SHIPPED / name) if each.is_file()), None)
        # A stage that is cut short stays inside its run, where no full run will take it for the real one.
        is_short = steps and file and not shared.exists() and steps < (load_recipe(file).steps or math.inf)
        place = shared
        if steps and ((folder / shared.name).exists() or (is_short and not has_begun)):
            place = folder / shared.name
            recipe = recipe.model_copy(update={key: str(place / weights.name)})
        if has_begun:
            continue
        if (place / CHECKPOINT).exists():
            if not is_finished(place):
                yield Stage(recipe_of(place / CHECKPOINT), place)
        elif file and not (place / weights.name).exists():
            if file.resolve() in files:
                raise UsageError(f"{file} cannot run before itself: change {key} in {files[-1]}")
            earlier = load_recipe(file) if place == shared else load_recipe(file).changed(f"steps={steps}")
            yield from _with_earlier(earlier, place, (*files, file.resolve()), steps)
    yield Stage(recipe, folder)


def _check_data(stages: Iterable[Stage], root: Path) -> None:
    """Now, and not after the hours that the stages before take."""
    datasets = (dataset for stage in stages for dataset in stage.recipe.data + stage.recipe.validation)
    paths = (root / path for each in datasets for path in (each.low, each.high, each.dark_sample) if path)
    if missing := list(dict.fromkeys(str(path) for path in paths if not path.exists())):
        raise UsageError(
            f"cannot find {', '.join(missing)}; --data names the folder that a recipe's paths start from"
        )
