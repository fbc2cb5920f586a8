"""LPIPS 0.1: the distance between two pictures in the features of an ImageNet classifier.

Zhang, Isola, Efros, Shechtman and Wang, "The Unreasonable Effectiveness of Deep Features as a
Perceptual Metric", 2018. The libraries that have it all need torchvision, for a few plain layers.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor, nn

from streamer.errors import Unavailable, explain

IMAGENET_MEAN, IMAGENET_DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def _alexnet() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU()),
    )


def _vgg16() -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs = 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers[:-1])


@dataclass(frozen=True)
class Backbone:
    build: Callable[[], nn.Sequential]
    taps: tuple[int, ...]  # the layers whose outputs are compared
    file: str
    url: str
    sha256_prefix: str
    megabytes: int

    @property
    def path(self) -> Path:
        """In torch's cache, where torchvision may have put it already."""
        return Path(torch.hub.get_dir(), "checkpoints", self.file)


BACKBONES = {
    "alex": Backbone(
        _alexnet,
        (1, 4, 7, 9, 11),
        "alexnet-owt-7be5be79.pth",
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        "7be5be79",
        245,
    ),
    "vgg": Backbone(
        _vgg16,
        (3, 8, 15, 22, 29),
        "vgg16-tv_in1k-57b02691.safetensors",
        "https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors",
        "57b026918159a6bf",
        554,
    ),
}


class Lpips:
    def __init__(self, name: str, may_download: bool) -> None:
        heads = distribution("torchmetrics").locate_file(
            f"torchmetrics/functional/image/lpips_models/{name}.pth"
        )
        self._heads = [weights for _, weights in sorted(_read(Path(str(heads))).items())]
        self._backbone = BACKBONES[name]
        self._layers = _load(self._backbone, may_download)

    @torch.inference_mode()
    def __call__(self, result: np.ndarray, reference: np.ndarray) -> float:
        stages = zip(self._features(result), self._features(reference), self._heads, strict=True)
        return sum(F.conv2d((first - second).square(), head).mean().item() for first, second, head in stages)

    def _features(self, rgb: np.ndarray) -> Iterator[Tensor]:
        features = ((torch.from_numpy(rgb) - IMAGENET_MEAN) / IMAGENET_DEVIATION).permute(2, 0, 1)[None]
        for index, layer in enumerate(self._layers):
            features = layer(features)
            if index in self._backbone.taps:
                yield F.normalize(features, dim=1, eps=1e-10)


def _load(backbone: Backbone, may_download: bool) -> nn.Sequential:
    path = backbone.path
    if not path.exists():
        if not may_download:
            raise Unavailable(f"it needs {path} ({backbone.megabytes} MB): add --download to fetch it")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(backbone.url, str(path), backbone.sha256_prefix, progress=False)
        except (OSError, HTTPException, RuntimeError) as error:
            raise Unavailable(f"cannot fetch {backbone.url} to {path}: {explain(error)}") from None
    layers = backbone.build()
    try:
        stored = _read(path)
        layers.load_state_dict({name: stored[f"features.{name}"] for name in layers.state_dict()})
    except (OSError, EOFError, KeyError, RuntimeError, SafetensorError, pickle.UnpicklingError):
        raise Unavailable(f"{path} is damaged: delete it, and add --download") from None
    return layers


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)
