import pytest
import torch
from training_pairs import CPU, RECIPE, write_pairs

from streamer import UsageError
from streamer.models.network import PARTS, Architecture, Network
from streamer.models.storage import load_weights
from streamer.models.training.loop import train
from streamer.models.training.recipe import Recipe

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


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"name": "dadnet", "without": ["fca"]}, "some of iem, ctm, offset"),
        ({"name": "dadnet", "without": ["ctm", "iem"]}, "leave one branch"),
        ({"name": "dadnet", "without": ["ctm"], "offset_position": 1}, "no colour offset"),
        ({"name": "fcanet", "offset_position": 1}, "no colour offset"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        Architecture.parse(settings | {"width": 2})
