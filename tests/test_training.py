import lzma
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from streamer import Enhancer, UsageError
from streamer.models.storage import load_weights
from streamer.models.training import command
from streamer.models.training.darkness import simulate
from streamer.models.training.data import Corpus
from streamer.models.training.loop import train
from streamer.models.training.losses import total_variation
from streamer.models.training.recipe import Recipe

CPU = torch.device("cpu")
RECIPE = {
    "network": {"name": "dadnet", "width": 2},
    "data": [{"low": "low", "high": "high"}],
    "views": [{"size": [16, 12], "batch": 4}],
    "steps": 6,
    "validate_every": 3,
    "learning_rate": 0.01,
}
MIXED = RECIPE | {"data": [*RECIPE["data"], {"high": "high"}]}


@pytest.fixture
def data(tmp_path):
    """Eight scenes, each shot twice, and at a third of the brightness."""
    rng = np.random.default_rng(0)
    for folder in ("low", "high"):
        (tmp_path / folder).mkdir()
    for scene in range(8):
        picture = Image.fromarray(rng.integers(40, 220, (6, 8, 3), np.uint8)).resize((48, 36))
        for shot in range(2):
            picture.point(lambda v, shot=shot: v + 9 * shot).save(tmp_path / f"high/{scene}-{shot}.png")
            picture.point(lambda v: v // 3).save(tmp_path / f"low/{scene}-{shot}.png")
    return tmp_path


@pytest.mark.parametrize("name", ["dadnet", "fcanet"])
def test_the_command_trains_weights_that_brighten(name, data):
    recipe = RECIPE | {"network": {"name": name, "width": 2}, "steps": 30, "validate_every": 30}
    (data / "mine.yaml").write_text(yaml.safe_dump(recipe))
    command.main(
        [str(data / "mine.yaml"), "--data", str(data), "--out", str(data / "run"), "--device", "cpu"]
    )
    dark = np.asarray(Image.open(data / "low/0-0.png"))
    assert Enhancer(model=data / "run/best.safetensors")(dark).mean() > 2 * dark.mean()


def test_a_stopped_run_resumes_to_the_same_weights(data):
    def stop(line):
        raise KeyboardInterrupt

    recipe, lines = Recipe.parse(MIXED), []
    whole = train(recipe, data, data / "whole", CPU)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, data, data / "resumed", CPU, report=stop)
    resumed = train(recipe, data, data / "resumed", CPU, report=lines.append)

    assert lines[0] == "resuming after step 3"
    (first, card), (second, _) = load_weights(whole), load_weights(resumed)
    assert card.training["step"] == 6
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


def test_a_checkpoint_of_the_first_release_resumes_to_the_result_it_gave(data):
    stored = Path(__file__).parent / "stored/checkpoint-0.1.0.pt.xz"
    (data / "run").mkdir()
    (data / "run/checkpoint.pt").write_bytes(lzma.decompress(stored.read_bytes()))
    recipe = RECIPE | {
        "network": {"name": "fcanet", "width": 1},
        "views": [*RECIPE["views"], {"size": [24, 20], "batch": 1, "least_crop": 0.4}],
        "loss": {"l1": 1, "ssim": 0.3},
        "steps": 8,
        "validate_every": 4,
    }
    lines = []
    _, card = load_weights(train(Recipe.parse(recipe), data, data / "run", CPU, lines.append))
    assert lines[0] == "resuming after step 4"
    assert card.training["held_out_db"] == pytest.approx([12.67387], abs=1e-3)


def test_a_run_can_start_on_small_views_and_finish_on_large_ones(data):
    small, large = {"size": [8, 6], "span": [0, 0.5]}, {"size": [32, 24], "span": [0.5, 1]}
    corpus = Corpus(Recipe.parse(RECIPE | {"views": [view | {"batch": 1} for view in (small, large)]}), data)
    assert [corpus.batch(step)[0].shape[-1] for step in range(1, 7)] == [8, 8, 8, 32, 32, 32]
    with pytest.raises(UsageError, match=r"none goes on from 0\.5"):
        Recipe.parse(RECIPE | {"views": [small | {"batch": 1}]})


def test_pixel_for_pixel_crops_are_parts_of_the_pair(data):
    view = {"size": [47, 35], "batch": 40, "pixel_for_pixel": True}
    corpus = Corpus(Recipe.parse(RECIPE | {"views": [view]}), data)
    corners = {}
    for path in (data / "high").iterdir():
        both = np.stack([Image.open(data / folder / path.name) for folder in ("low", "high")])
        for top, left in np.ndindex(2, 2):
            crop = both[:, top : top + 35, left : left + 47]
            corners[crop.tobytes()] = corners[crop[:, :, ::-1].tobytes()] = top, left
    drawn = (255 * torch.stack(corpus.batch(1), dim=1)).round().byte().movedim(2, -1)
    assert len({corners[pair.numpy().tobytes()] for pair in drawn}) == 4


def test_validation_can_be_on_whole_pictures(data):
    network, card = load_weights(
        train(Recipe.parse(RECIPE | {"validate_on": "whole_pictures"}), data, data / "run", CPU)
    )
    (batches,) = Corpus(Recipe.parse(card.training["recipe"]), data).validation_batches()
    assert [dark.shape for dark, _ in batches] == [(1, 3, 36, 48)] * 2
    scores = [-10 * (network(dark) - lit).square().mean().log10() for dark, lit in batches]
    assert card.training["held_out_db"] == pytest.approx([np.mean(scores)])


def test_fine_tuning_starts_from_shipped_weights(data):
    shipped, card = load_weights("fcanet")
    recipe = RECIPE | {"start_from": "fcanet", "steps": 1, "learning_rate": 1e-6}
    with pytest.raises(UsageError, match="not the recipe's network"):
        train(Recipe.parse(recipe), data, data / "run", CPU)
    recipe = Recipe.parse(recipe | {"network": card.architecture})
    tuned, _ = load_weights(train(recipe, data, data / "run", CPU))
    torch.testing.assert_close(tuned.state_dict(), shipped.state_dict(), atol=2e-6, rtol=0)


@pytest.mark.parametrize("name", ["dadnet", "fcanet"])
def test_compiling_makes_one_graph_for_each_view_and_the_same_weights(name, data, monkeypatch):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    views = [RECIPE["views"][0] | {"span": [0, 0.5]}, {"size": [20, 16], "batch": 1, "span": [0.5, 1]}]
    network = {"name": name, "width": 2, "metering": 0.5}
    recipe = Recipe.parse(MIXED | {"network": network, "views": views, "loss": {"ssim": 1}})
    plain, compiled = (
        load_weights(train(recipe, data, data / str(compiled), CPU, compiled=compiled))[0].state_dict()
        for compiled in (False, True)
    )
    assert len(graphs) == 2
    torch.testing.assert_close(compiled, plain)


def test_denormals_are_flushed_while_training_and_not_after(data):
    def is_flushed():
        return (torch.tensor(1e-30) * 1e-10).item() == 0

    if not torch.set_flush_denormal(False):
        pytest.skip("this CPU cannot flush denormals")
    seen = []
    train(Recipe.parse(RECIPE), data, data / "run", CPU, lambda line: seen.append(is_flushed()))
    assert set(seen) == {True}
    assert not is_flushed()


def test_another_recipes_run_is_not_overwritten(data):
    weights = train(Recipe.parse(RECIPE), data, data / "run", CPU)
    before = weights.read_bytes()
    with pytest.raises(UsageError, match="another recipe"):
        train(Recipe.parse(RECIPE | {"seed": 1}), data, data / "run", CPU)
    assert weights.read_bytes() == before


def test_whole_scenes_are_held_out_of_every_data_set(data):
    corpus = Corpus(Recipe.parse(MIXED), data)
    pairs, photos = ([example.high.tobytes() for example in held] for held in corpus.validation)
    first_shot, second_shot = corpus.validation[0]
    assert first_shot.low == second_shot.low
    assert pairs == photos
    assert not {example.high.tobytes() for each in corpus.training for example in each} & set(pairs)


def test_unmatched_and_mis_sized_pairs_are_named(data):
    Image.new("RGB", (5, 5)).save(data / "low/3-1.png")
    with pytest.raises(UsageError, match="sizes differ: 3-1"):
        Corpus(Recipe.parse(RECIPE), data)
    (data / "low/3-1.png").unlink()
    with pytest.raises(UsageError, match=r"only one of .*: 3-1"):
        Corpus(Recipe.parse(RECIPE), data)


def test_simulated_darkness_spans_daylight_to_night_and_adds_no_tint_on_average():
    rng = np.random.default_rng(0)
    grey = np.tile(np.linspace(0.2, 0.8, 33, dtype=np.float32)[:, None], (21, 1, 3))
    darks = np.stack([simulate(grey, rng)[0] for _ in range(150)])
    levels = darks.mean(axis=(1, 2, 3))
    assert levels.min() < 0.03
    assert levels.max() == pytest.approx(grey.mean())
    assert np.ptp(darks.mean(axis=(0, 1, 2))) < 0.5 / 255


def test_total_variation_is_of_squared_differences():
    ramp = 0.1 * torch.arange(5.0).expand(1, 3, 4, 5)
    assert total_variation(ramp).item() == pytest.approx(2 * 0.1**2)
