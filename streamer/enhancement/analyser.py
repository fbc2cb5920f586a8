"""The networks that read a frame. They see a few samples, so they run on the host whatever the device."""

from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from streamer.enhancement.inference import load_graph
from streamer.media.frame import Frame
from streamer.models.card import find_weights, read_card
from streamer.models.thumbnail import thumbnail
from streamer.models.tone import TONE_SIZE

JUDGE = "dadnet"  # of whether a frame needs light, for weights that have no head to say so


class ToneEstimator:
    def __init__(self, model: str | Path) -> None:
        self.path = find_weights(model)
        self.card = read_card(self.path, is_restorer=False)
        self._graph = load_graph(self.path)
        self._judge = None if self.card.architecture.head else load_graph(find_weights(JUDGE))

    def __call__(self, frame: Frame) -> np.ndarray:
        """The packed tone to apply, and after it how much of the network's own tone that is."""
        thumbnails = thumbnail(frame)[None]
        decision = self._graph(thumbnails)[0]
        return decision * self._judge(thumbnails)[0, TONE_SIZE] if self._judge else decision


class NoiseEstimator:
    def __init__(self, restorer: str | Path) -> None:
        self.path = find_weights(restorer)
        read_card(self.path, is_restorer=True)
        self._graph = load_graph(self.path)

    def __call__(self, mosaic: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        """The packed noise profile, from one frame's `thumbnail.mosaic` and the frame before's."""
        is_first = np.array([previous is None], np.float32)
        return self._graph(mosaic[None], (mosaic if previous is None else previous)[None], is_first)[0]

    @cached_property
    def weights(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.path)
