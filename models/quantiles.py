"""Quantiles by sorting, since ONNX has no operator for them."""

from collections.abc import Sequence

from torch import Tensor


def quantiles_of(planes: Tensor, shares: Sequence[float]) -> Tensor:
    """Of each plane, in place of its last two axes."""
    ranked = planes.flatten(-2).sort(dim=-1).values
    return ranked[..., [int(share * ranked.shape[-1]) for share in shares]]
