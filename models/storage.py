"""Weights on disk: a safetensors file that says what it is and how it was made."""

from pathlib import Path
from typing import cast

import safetensors.torch
from safetensors import SafetensorError

from streamer.models.card import FORMAT_VERSION, ModelCard, damaged, find_weights, read_card
from streamer.models.network import Model, Network, build
from streamer.models.restorer import Restorer
from streamer.system.files import completed


def save_weights(path: Path, network: Model, card: ModelCard) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {"streamer_format": str(FORMAT_VERSION), "card": card.model_dump_json()}
    with completed(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, metadata))


def load_weights(model: str | Path) -> tuple[Network, ModelCard]:
    network, card = load_model(model, is_restorer=False)
    return cast(Network, network), card


def load_restorer(model: str | Path) -> Restorer:
    return cast(Restorer, load_model(model, is_restorer=True)[0])


def load_model(model: str | Path, is_restorer: bool | None = None) -> tuple[Model, ModelCard]:
    """Ready to run. See `card.find_weights` and `card.read_card`."""
    path = find_weights(model)
    card = read_card(path, is_restorer)
    network = build(card.architecture)
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (SafetensorError, RuntimeError):
        raise damaged(path) from None
    return network.eval().requires_grad_(False), card
