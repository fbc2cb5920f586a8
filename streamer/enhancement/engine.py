"""A loaded network on a chosen device, shared by any number of feeds."""

import numpy as np
import torch

from streamer.enhancement.feed import Feed, FusedFeed
from streamer.enhancement.lanes import FRAMES_IN_FLIGHT, BlockingLane, CudaLane
from streamer.enhancement.planner import Planner
from streamer.enhancement.runners import CompilingRunner, Runner
from streamer.media.frame import Colour, Frame
from streamer.models.devices import choose_device, describe_device
from streamer.models.network import Network
from streamer.models.storage import ModelCard, load_weights
from streamer.settings import Controls, PictureSettings
from streamer.system.cores import threads_beside_codecs, usable_cores

BATCH = 16  # thumbnails: a GPU takes hardly longer for these than for one

Loaded = dict[tuple[str, torch.device], tuple[Network, ModelCard]]


class Engine:
    def __init__(self, settings: PictureSettings, loaded: Loaded | None = None) -> None:
        self._settings, self._loaded = settings, {} if loaded is None else loaded
        self._device = choose_device(settings.device)
        key = str(settings.model), self._device
        if key not in self._loaded:
            network, card = load_weights(settings.model)
            self._loaded[key] = network.to(self._device), card
        self._network, card = self._loaded[key]
        self._mode, self._made_for = settings.mode or card.mode, card.mode
        self._is_accelerated = settings.accelerate and self._device.type == "cuda"
        how = f"{self._mode}, accelerated" if self._is_accelerated else self._mode
        self.description = f"{card.architecture.name}, {how}, on {describe_device(self._device)}"

    def sibling(self, settings: PictureSettings) -> "Engine":
        """An engine for other settings. Between siblings, a model is loaded once for each device."""
        return Engine(settings, self._loaded)

    def warm_up(self) -> None:
        """Load or compile the kernels now, so that a live feed's first dark frame does not wait for it."""
        luma, chroma = np.full((64, 64), 30, np.uint8), np.full((32, 32), 128, np.uint8)
        feed = self.open_feed()
        feed.controls = Controls()
        frame = Frame((luma, chroma, chroma), Colour())
        if self._is_accelerated:  # compiling for any other size would leave the feed with slower kernels
            feed.planner.plan(frame)
        else:
            feed.submit(frame)
            feed.drain()

    def open_feed(self, is_alone: bool = False, can_wait: bool = False) -> Feed:
        """A feed that `is_alone` has no codecs to leave cores to. One that `can_wait` may batch frames."""
        settings, device = self._settings, self._device
        is_native = self._mode == "native"
        is_fused = device.type == "cpu" and not is_native
        planner = Planner(
            strength=settings.strength,
            smoothing=settings.smoothing,
            denoise=settings.denoise,
            every_frame=settings.refresh == "every" or not is_fused,
        )
        if is_fused:
            return FusedFeed(self._network, planner, usable_cores() if is_alone else threads_beside_codecs())
        is_cuda = device.type == "cuda"
        batch = BATCH if self._is_accelerated and can_wait and not is_native else 1
        # With half a batch in flight, the host goes on while the GPU is busy with the thumbnails.
        lane = CudaLane(device, max(FRAMES_IN_FLIGHT, batch // 2)) if is_cuda else BlockingLane(device)
        return Feed(
            self._network,
            planner,
            lane,
            CompilingRunner(device) if self._is_accelerated else Runner(),
            is_native=is_native,
            is_made_for_native=self._made_for == "native",
            batch=batch,
        )
