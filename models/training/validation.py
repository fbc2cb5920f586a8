"""Scoring a network on the pictures that it does not learn from."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from streamer.errors import UsageError
from streamer.models.memory import free_bytes
from streamer.models.network import Network
from streamer.models.training.data import TrainingData
from streamer.models.training.objectives.objective import Objective


@dataclass(frozen=True)
class Scores:
    decibels: float
    of_each_set: list[float]
    samples: list[Tensor]  # one of each set: dark, result and target, side by side

    def __str__(self) -> str:
        return f"{self.decibels:.2f} dB ({', '.join(f'{score:.2f}' for score in self.of_each_set)})"


@torch.no_grad()
def validate(objective: Objective, datasets: TrainingData) -> Scores:
    """The mean PSNR over the pictures of each set, and over the sets by their shares."""
    errors: list[list[Tensor]] = [[] for _ in datasets.validation]
    samples, device = [], next(objective.parameters()).device
    for number, batch in datasets.validation_batches():
        dark, result, lit = (
            each.cpu() for each in objective.eval().compare(*(part.to(device) for part in batch))
        )
        if not errors[number]:
            samples.append(torch.cat([dark[0], result[0], lit[0]], dim=-1))
        errors[number].append((result - lit).square().mean(dim=(1, 2, 3)))
    scores = [float(-10 * torch.cat(each).clamp(min=objective.least_error).log10().mean()) for each in errors]
    shares = [dataset.share for dataset in datasets.recipe.validation or datasets.recipe.data]
    return Scores(float(np.average(scores, weights=shares)), scores, samples)


def check_memory(network: nn.Module, datasets: TrainingData, device: torch.device) -> None:
    """A GPU that runs out of memory says so, but the system would kill the run without a word."""
    if (
        datasets.recipe.validate_on != "whole_pictures"
        or device.type != "cpu"
        or not isinstance(network, Network)
    ):
        return
    largest = max((each.high for each in chain(*datasets.validation)), key=lambda image: np.prod(image.size))
    needed = network.bytes_per_pixel * np.prod(largest.size)
    if needed > free_bytes(device):
        raise UsageError(
            f"validating on all of {largest.path} needs {needed / 1e9:.1f} GB, which is more than is free: "
            "give its data set a longest_side"
        )
