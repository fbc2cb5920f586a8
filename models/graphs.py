"""What reads a frame, as modules with one tensor for a result.

After changing shipped weights, run `python -m streamer.models.graphs` to export theirs again.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.models.card import SHIPPED
from streamer.models.network import Model, Network
from streamer.models.relighting import packed
from streamer.models.restorer import Restorer
from streamer.models.thumbnail import PATCH, PATCHES, SHAPE

EXPORTED = ("dadnet", "fcanet", "restorer")


class Deciding(nn.Module):
    """From thumbnails to packed tones, each followed by its amount."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.examples = (torch.zeros(1, 6, *SHAPE),)

    def forward(self, thumbnails: Tensor) -> Tensor:
        decision = self.network.decide(thumbnails)
        return torch.cat([packed(decision.wanted), decision.amount], dim=1)


class Profiling(nn.Module):
    """From the mosaics of two frames to a packed noise profile."""

    def __init__(self, restorer: Restorer) -> None:
        super().__init__()
        self.restorer = restorer
        shape = 1, 3, PATCHES[0] * PATCH, PATCHES[1] * PATCH
        self.examples = torch.zeros(shape), torch.zeros(shape), torch.zeros(1)

    def forward(self, mosaic: Tensor, previous: Tensor, is_first: Tensor) -> Tensor:
        now, before = ((each[:, :1], F.avg_pool2d(each[:, 1:], 2)) for each in (mosaic, previous))
        return self.restorer.profile(now, before, is_first)


def graph_of(model: Model) -> Deciding | Profiling:
    return (Profiling(model) if isinstance(model, Restorer) else Deciding(model)).eval()


if __name__ == "__main__":
    from streamer.models.export import to_onnx
    from streamer.models.storage import load_model

    for name in EXPORTED:
        graph = graph_of(load_model(name)[0])
        graph(*graph.examples)  # fills the caches of constants, which must not be made while tracing
        (SHIPPED / f"{name}.onnx").write_bytes(to_onnx(graph, graph.examples))
