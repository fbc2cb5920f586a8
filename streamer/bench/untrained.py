"""Weights of the papers' sizes, which are good for timing alone."""

import math
from pathlib import Path

import torch

from streamer.bench.rows import PAPER_WIDTHS
from streamer.models.card import Architecture, ModelCard
from streamer.models.network import Network
from streamer.models.storage import save_weights

METERING = 0.8  # untrained networks leave a picture dark, and errors in a dark one look small
JITTER = 0.02  # untrained, DADNet changes nothing, and any precision would agree


def untrained(name: str, folder: Path) -> Path:
    path = folder / f"{name}.safetensors"
    if not path.exists():
        torch.manual_seed(0)
        architecture = Architecture.parse({"name": name, "width": PAPER_WIDTHS[name], "metering": METERING})
        network = Network(architecture).requires_grad_(False)
        for parameter in network.parameters():
            inputs = math.prod(parameter.shape[1:])
            parameter.add_(torch.randn_like(parameter), alpha=JITTER / math.sqrt(inputs))
        save_weights(path, network, ModelCard(architecture=architecture, mode="native", training={}))
    return path
