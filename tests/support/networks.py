"""Shared by the tests of both networks."""

import pytest
import torch

from streamer.models.card import Architecture
from streamer.models.network import Network


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def disturbed(module):
    """Untrained, most blocks change nothing, which would hide their mistakes."""
    for parameter in module.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    return module.eval()


def ablated(name, **settings):
    """A whole network's body, and one with `settings` that has the same weights in what is left."""
    whole = disturbed(Network(Architecture(name=name, width=4)).body)
    rest = Network(Architecture(name=name, width=4, **settings)).body.eval()
    assert not rest.load_state_dict(whole.state_dict(), strict=False).missing_keys
    return whole, rest
