"""Enhancing one video: all that is remembered from frame to frame."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from streamer.enhancement.lanes import BlockingLane, CudaLane
from streamer.enhancement.looks import Look
from streamer.enhancement.memory import require_room
from streamer.enhancement.planner import Plan, Planner
from streamer.enhancement.reference import Past, clean, light, no_past
from streamer.enhancement.runners import Runner
from streamer.enhancement.scene import thumbnail_shape
from streamer.frame import Colour, Frame
from streamer.models.network import Network

PASS_BYTES_PER_PIXEL = 120  # the peak of `reference` on a 4:4:4 frame, with room to spare
_THREAD_COUNT = threading.Lock()


class Feed:
    """Enhances frames with torch, on any device. Frames come back in order, perhaps a few calls later."""

    def __init__(
        self,
        network: Network,
        planner: Planner,
        lane: BlockingLane | CudaLane,
        runner: Runner,
        *,
        is_native: bool,
        is_made_for_native: bool = False,
    ) -> None:
        self.planner, self._lane, self._is_native, self._runner = planner, lane, is_native, runner
        self._is_made_for_native = is_made_for_native
        self._network = runner.for_whole_planes(network) if is_native else network
        self._bytes_per_pixel = PASS_BYTES_PER_PIXEL + (network.bytes_per_pixel if is_native else 0)
        self._device = next(network.parameters()).device
        self._roomy_pixels = 0
        self._pasts: list[Past] = []
        self.network_runs = 0
        self.network_size = (0, 0)  # width, height

    @torch.inference_mode()
    def submit(self, frame: Frame) -> list[Frame]:
        plan = self.planner.plan(frame)
        if plan is None:
            return self._lane.submit(frame, None)
        if plan.is_fresh:
            self._look = Look(self._network, frame.colour, self._device, self._runner)
        if plan.thumbnail is not None or self._is_native:
            height, width = (
                frame.planes[0].shape if self._is_native else thumbnail_shape(frame.height, frame.width)
            )
            self.network_runs, self.network_size = self.network_runs + 1, (width, height)
        return self._enhance(frame, plan)

    def drain(self) -> list[Frame]:
        return self._lane.drain()

    def _enhance(self, frame: Frame, plan: Plan) -> list[Frame]:
        if frame.width * frame.height > self._roomy_pixels:
            remedy = "--mode guided" if self._is_native else "--device cpu"
            require_room(frame.width, frame.height, self._bytes_per_pixel, self._device, remedy)
            self._roomy_pixels = frame.width * frame.height
        try:
            return self._lane.submit(frame, partial(self._render, plan, frame.colour))
        except torch.OutOfMemoryError as error:  # another program took the card's memory meanwhile
            raise MemoryError from error

    def _render(self, plan: Plan, colour: Colour, codes: Sequence[Tensor]) -> list[Tensor]:
        if plan.is_fresh and plan.denoising:
            self._pasts = [no_past(plane) for plane in codes]
        planes, self._pasts = self._runner.large(clean, codes, colour, self._pasts, plan.denoising)
        if self._is_native:
            return self._look.native(planes, plan, needs_thumbnail=not self._is_made_for_native)
        return self._runner.large(light, planes, self._look.guided(plan), colour, plan.faint_chroma)


class FusedFeed(Feed):
    """Guided mode on a CPU: the same decisions, with the full-size pass done by the kernels."""

    def __init__(self, network: Network, planner: Planner, threads: int) -> None:
        super().__init__(network, planner, BlockingLane(torch.device("cpu")), Runner(), is_native=False)
        self._threads = threads

    def _enhance(self, frame: Frame, plan: Plan) -> list[Frame]:
        if plan.is_fresh:
            from streamer.enhancement.fused import FusedPass  # GPUs and daylight never wait for Numba

            self._pass = FusedPass(frame, plan.denoising is not None, self._threads)
        with _one_thread() if plan.thumbnail is not None else nullcontext():
            grid = self._look.guided(plan)
        return [replace(frame, planes=self._pass(frame, grid, plan.denoising, plan.faint_chroma))]


@contextmanager
def _one_thread() -> Iterator[None]:
    """A thumbnail is too small to share out, and torch's idle workers would spin on the codecs' cores."""
    with _THREAD_COUNT:  # it is the whole process's, so another feed must not take our 1 for the usual
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
