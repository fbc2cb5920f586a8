"""Quick experiments: earlier stages, --steps, --set, and longer runs."""

from pathlib import Path

import pytest
import torch

from streamer import UsageError
from streamer.models.training.recipe import SHIPPED, Recipe, load_recipe
from streamer.models.training.stages import plan
from tests.support.training_pairs import (
    RECIPE,
    record,
    run_train,
    tensors,
    write_all_data,
    write_pairs,
    write_recipe,
)

FIRST = RECIPE | {"network": {"name": "dadnet", "width": 1, "without": ["ctm"]}, "steps": 3}
SECOND = FIRST | {"network": None, "start_from": "runs/first/last.safetensors", "learning_rate": 1e-9}


@pytest.fixture(autouse=True)
def _recipes(here):
    write_pairs(here / "data")
    write_recipe("first.yaml", FIRST)
    write_recipe("second.yaml", SECOND)


def step(run):
    return record(f"runs/{run}/last.safetensors")["step"]


def test_an_earlier_stage_runs_first_and_only_once(capsys):
    run_train("second.yaml")
    assert (step("first"), step("second")) == (3, 3)
    assert capsys.readouterr().out.count("Use the result") == 1
    torch.testing.assert_close(*(tensors(f"runs/{name}/last.safetensors") for name in ("first", "second")))
    run_train("second.yaml --out runs/third --steps 1")
    assert "run 1 of" not in capsys.readouterr().err


def test_a_pause_in_an_earlier_stage_pauses_the_command():
    progress = []
    for _ in range(4):
        run_train("second.yaml --minutes 0")
        progress.append({run.name: step(run.name) for run in Path("runs").iterdir()})
    assert progress == [{"first": 1}, {"first": 2}, {"first": 3, "second": 1}, {"first": 3, "second": 2}]


def test_a_stage_that_a_trial_cut_short_is_never_taken_for_the_whole():
    run_train("second.yaml --steps 2")
    run_train("second.yaml --steps 4")
    assert (step("second/first"), step("second")) == (2, 4)
    with pytest.raises(UsageError, match="differs in start_from"):
        run_train("second.yaml")
    run_train("second.yaml --out runs/whole")
    assert step("first") == 3


def test_several_recipes_run_in_turn_but_not_if_one_lacks_its_data():
    write_recipe("other.yaml", FIRST | {"data": [{"high": "absent"}]})
    with pytest.raises(UsageError, match=r"cannot find data.absent"):
        run_train("first.yaml other.yaml")
    assert not Path("runs").exists()
    run_train("first.yaml other.yaml --steps 1 --set 'data=[{high: high}]'")
    assert (step("first"), step("other")) == (1, 1)


def test_a_finished_run_is_extended_to_what_a_longer_one_gives():
    run_train("first.yaml --set schedule=constant")
    run_train("runs/first/checkpoint.pt --steps 5")
    run_train("first.yaml --set schedule=constant --steps 5 --out runs/whole")
    extended, whole = (tensors(f"runs/{name}/last.safetensors") for name in ("first", "whole"))
    torch.testing.assert_close(extended, whole, atol=0, rtol=0)
    with pytest.raises(UsageError, match="has had 5 steps"):
        run_train("first.yaml --set schedule=constant")
    assert step("first") == 5


def test_set_reaches_any_key_and_leaves_the_rest():
    recipe = load_recipe("fcanet-paper")
    changed = recipe.changed("views.0.batch=2", "loss.l1 = 1e-1", "network.without=[fca]", "steps=7")
    assert (changed.views[0].batch, changed.network.without, changed.steps, changed.epochs) == (
        2,
        ("fca",),
        7,
        None,
    )
    assert changed.loss == recipe.loss.model_copy(update={"l1": 0.1})
    assert changed.departures_from(recipe) == ["network", "views", "loss"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("first.yaml --set seed", "cannot set 'seed'"),
        ("first.yaml --set views.3.batch=1", "cannot set"),
        ("first.yaml --set seed=[", "cannot set"),
        ("first.yaml --set sede=1", "did you mean 'seed'"),
        ("first.yaml --set learning_rate=-1", "--set: learning_rate"),
        ("first.yaml --steps 0", "1 or more"),
        ("first.yaml second.yaml --out both", "one run's folder"),
        ("first.yaml --set start_from=runs/second/last.safetensors", "cannot run before itself"),
        ("first.yaml first.yaml", "would share the folder"),
    ],
)
def test_a_wrong_request_is_refused_before_any_run(line, words):
    with pytest.raises(UsageError, match=words):
        run_train(line)
    assert not Path("runs").exists()


def test_every_shipped_recipe_finds_the_stages_that_it_starts_from(here):
    names = [path.stem for path in SHIPPED.glob("*.yaml")]
    write_all_data(here / "all", [load_recipe(name) for name in names])
    for name in names:
        made = set()
        for stage in plan([name], here / "all", None, [], None):
            needed = [Path(each) for each in (stage.recipe.start_from, stage.recipe.head_from) if each]
            assert {path.parent for path in needed if path.suffix} <= made
            made.add(stage.folder)


def test_defaults_follow_the_kind_of_run():
    tuning = Recipe.parse(SECOND | {"data": [{"high": "high"}, *RECIPE["data"]], "mode": "native"})
    assert (tuning.frozen_batch_norm, tuning.validate_on, tuning.best_from) == (True, "whole_pictures", 0.5)
    assert tuning.loss.contrast > 0
    assert [(each.exposure, each.headroom) for each in tuning.data] == [(0.48, 4), (None, 0)]
    paper = load_recipe("dadnet-paper")
    assert (paper.frozen_batch_norm, paper.best_from, paper.loss.contrast) == (False, 0, 0)
