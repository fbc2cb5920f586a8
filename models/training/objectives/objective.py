"""The contract between the training loop and a kind of network."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from streamer.models.training.pictures import Example
from streamer.models.training.recipe import Loss, View

Sample = tuple[np.ndarray, ...]  # any that has rows and columns has them last
Batch = tuple[Tensor, ...]  # samples, stacked


class Objective(nn.Module, ABC):
    """Called with a batch, it gives the loss."""

    is_mixed = False  # whether to run the network in bfloat16; only `Pixels` gains by it
    least_error = 1e-3  # 30 dB, so that well-lit pictures that pass unchanged don't decide a mean

    def __init__(self, network: Any, weights: Loss) -> None:
        super().__init__()
        self.network, self.weights = network, weights

    @staticmethod
    @abstractmethod
    def sample(example: Example, view: View, rng: Generator) -> Sample: ...

    @abstractmethod
    def compare(self, *batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The input, the result and the target, in RGB."""
