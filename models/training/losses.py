"""DADNet's L1 loss (its equation 15) and FCANet's SSIM and TV losses (its equations 24 to 26)."""

import torch.nn.functional as F
from kornia.metrics import ssim
from torch import Tensor

from streamer.models.training.recipe import Loss

SSIM_WINDOW = 11


def total_variation(pictures: Tensor) -> Tensor:
    """Squared differences between neighbours, averaged and doubled. kornia's are absolute."""
    return 2 * (pictures.diff(dim=-1).square().mean() + pictures.diff(dim=-2).square().mean())


def forgiven_gain(result: Tensor, target: Tensor, weights: Loss) -> Tensor:
    """Takes each result `Loss.matching` of the way to its target's exposure."""
    wanted, got = (each.mean(dim=(1, 2, 3), keepdim=True).clamp(min=0.01) for each in (target, result))
    return (wanted / got) ** weights.matching


def weighted_loss(result: Tensor, target: Tensor, weights: Loss) -> Tensor:
    loss = weights.l1 * F.l1_loss(result, target) + weights.tv * total_variation(result)
    if weights.rms:
        loss = loss + weights.rms * ((result - target).square().mean(dim=(1, 2, 3)) + 1e-5).sqrt().mean()
    if weights.ssim:
        loss = loss + weights.ssim * (1 - ssim(result, target, SSIM_WINDOW).mean())
    return loss
