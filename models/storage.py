"""Weights on disk: a safetensors file that says what it is and how it was made."""

import json
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from safetensors import SafetensorError, safe_open

from streamer.errors import UsageError
from streamer.models.network import Architecture, Network
from streamer.schema import Schema, find_file
from streamer.system.files import completed

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"


class ModelCard(Schema):
    """What a weights file says about itself."""

    architecture: Architecture
    mode: Literal["guided", "native"]
    training: dict[str, Any]


def save_weights(path: Path, network: Network, card: ModelCard) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {"streamer_format": str(FORMAT_VERSION), "card": card.model_dump_json()}
    with completed(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, metadata))


def load_weights(model: str | Path) -> tuple[Network, ModelCard]:
    """Load shipped weights by name, or any file made by `streamer train`, ready to run."""
    path = find_file(model, SHIPPED, ".safetensors", "model")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if int(metadata["streamer_format"]) > FORMAT_VERSION:
            raise UsageError(f"{path} was made by a newer streamer: upgrade to use it")
        card = ModelCard.parse(json.loads(metadata["card"]), origin=path)
        network = Network(card.architecture)
        network.load_state_dict(safetensors.torch.load_file(path))
    except (SafetensorError, KeyError, RuntimeError, json.JSONDecodeError):
        raise UsageError(f"{path} is damaged, or was not made by `streamer train`") from None
    return network.eval().requires_grad_(False), card
