"""One step of learning."""

import math
from typing import Any

import torch
from torch import nn

from streamer.errors import StreamerError, UsageError
from streamer.models.card import Architecture
from streamer.models.network import build
from streamer.models.training.distributed import ProcessGroup
from streamer.models.training.losses import SSIM_WINDOW
from streamer.models.training.objectives import objective_for
from streamer.models.training.objectives.objective import Batch
from streamer.models.training.objectives.pixels import Pixels
from streamer.models.training.recipe import Recipe

WARM_UP = 0.03  # share of the steps


def has_fast_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    if recipe.schedule == "constant":
        return recipe.learning_rate
    progress = step / (steps + 1)
    return recipe.learning_rate * min(progress / WARM_UP, math.cos(progress * math.pi / 2) ** 2)


class Learner:
    """A network and its optimiser, as a checkpoint left them."""

    def __init__(
        self, recipe: Recipe, checkpoint: dict[str, Any], group: ProcessGroup, compiled: bool
    ) -> None:
        for view in recipe.views:
            if view.batch % group.size:
                raise UsageError(f"a batch of {view.batch} cannot be shared evenly by {group.size} processes")
            if recipe.loss.ssim and min(view.size) <= SSIM_WINDOW // 2:
                raise UsageError(f"the ssim loss needs views of more than {SSIM_WINDOW // 2} pixels a side")
        self._recipe, self._group = recipe, group
        self.network = build(Architecture.parse(checkpoint["architecture"]))
        self.network.to(group.device).load_state_dict(checkpoint["network"])
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        if checkpoint["step"]:
            self.optimizer.load_state_dict(checkpoint["optimizer"])
        self.objective = objective_for(self.network, recipe)
        can_mix = isinstance(self.objective, Pixels) and has_fast_bfloat16(group.device)
        self.objective.is_mixed = recipe.mixed_precision and can_mix
        shared = group.averaging_gradients(self.objective)
        if compiled:
            torch._dynamo.config.cache_size_limit = max(8, len(recipe.views))
        self._loss = torch.compile(shared, dynamic=False) if compiled else shared

    def learn(self, batch: Batch, rate: float) -> float:
        """Returns the loss. If that or a gradient is not finite, it returns NaN and changes no weight."""
        self.network.train()
        if self._recipe.frozen_batch_norm:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.zero_grad()
        try:
            loss = self._loss(*map(self._group.own_part, batch))
            loss.backward()
        except torch._dynamo.exc.TorchDynamoException as error:
            reason = str(error).strip().partition("\n")[0]
            raise StreamerError(f"torch.compile failed ({reason}): leave out --compile") from None
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self._recipe.clip_gradients or math.inf)
        if not (loss + norm).isfinite():
            return math.nan
        self.optimizer.step()
        return loss.item()
