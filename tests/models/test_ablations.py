import pytest
import torch

from streamer import UsageError
from streamer.models.card import PARTS, Architecture
from streamer.models.network import Network
from streamer.models.storage import load_weights
from streamer.models.training.loop import train
from streamer.models.training.recipe import Recipe
from tests.support.training_pairs import CPU, RECIPE, write_pairs

each_ablation = pytest.mark.parametrize(
    "settings",
    [{"name": name, "width": 2, "without": [part]} for name, parts in PARTS.items() for part in parts],
    ids=lambda settings: settings["without"][0],
)


@each_ablation
def test_an_ablation_trains_and_its_weights_say_what_it_is(settings, tmp_path):
    recipe = Recipe.parse(RECIPE | {"network": settings, "steps": 1})
    network, card = load_weights(train(recipe, write_pairs(tmp_path), tmp_path / "run", CPU))
    assert list(card.architecture.without) == settings["without"]
    # Under torchrun, a parameter that is never used is an error.
    network.train().requires_grad_()(torch.rand(2, 3, 8, 8)).sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


@each_ablation
def test_an_ablation_starts_from_the_whole_networks_weights(settings):
    def start(settings):
        torch.manual_seed(0)
        return Network(Architecture.parse(settings)).state_dict()

    whole, rest = start(settings | {"without": []}), start(settings)
    torch.testing.assert_close(rest, {key: whole[key] for key in rest}, atol=0, rtol=0)


def test_the_whole_network_goes_on_from_its_colour_branch_at_any_size(tmp_path):
    def trained(out, **changes):
        return train(
            Recipe.parse(RECIPE | changes | {"frozen_batch_norm": True}), tmp_path, tmp_path / out, CPU
        )

    write_pairs(tmp_path)
    whole = {"name": "dadnet", "width": 2, "colour_size": [16, 12]}
    ablated = whole | {"without": ["iem"]}
    start = trained("start", network=ablated, learning_rate=0.01)
    grown = trained("grown", network=whole, start_from=str(start), steps=1, learning_rate=1e-9)

    def enlarged(pictures):
        return torch.nn.functional.interpolate(pictures, scale_factor=5)

    dark = torch.rand(1, 3, 12, 16, generator=torch.Generator().manual_seed(0)) / 4
    lit = load_weights(start)[0](dark)
    assert (lit - dark).abs().mean() > 0.01
    torch.testing.assert_close(load_weights(grown)[0](enlarged(dark)), enlarged(lit))
    with pytest.raises(UsageError, match="nor an ablation"):
        trained("shrunk", network=ablated, start_from=str(grown))


@pytest.mark.parametrize(
    ("wanted", "start", "fits"),
    [
        ({"colour_size": [8, 8], "offset_position": 1}, {"without": ["ctm"]}, True),
        ({"without": ["offset"]}, {"without": ["ctm"]}, True),
        ({"offset_position": 1}, {"without": ["offset"]}, True),
        ({"colour_size": [8, 8]}, {"without": ["iem"]}, False),
        ({"metering": 1}, {"without": ["ctm"]}, False),
    ],
)
def test_an_ablation_need_not_match_the_settings_of_parts_that_it_lacks(wanted, start, fits):
    wanted, start = (Architecture.parse({"name": "dadnet", "width": 2} | each) for each in (wanted, start))
    assert wanted.includes(start) == fits


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"name": "dadnet", "without": ["fca"]}, "some of iem, ctm, offset"),
        ({"name": "dadnet", "without": ["ctm", "iem"]}, "leave one branch"),
        ({"name": "dadnet", "without": ["ctm"], "offset_position": 1}, "no colour offset"),
        ({"name": "fcanet", "offset_position": 1}, "no colour offset"),
        ({"name": "dadnet", "without": ["ctm"], "colour_size": [8, 8]}, "no colour branch"),
        ({"name": "fcanet", "colour_size": [8, 8]}, "no colour branch"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        Architecture.parse(settings | {"width": 2})
