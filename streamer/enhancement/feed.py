"""Enhancing one video: all that is remembered from frame to frame."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from streamer.enhancement.lanes import BlockingLane, CudaLane, Staged
from streamer.enhancement.looks import Look
from streamer.enhancement.planner import Plan, Planner
from streamer.enhancement.runners import Runner
from streamer.enhancement.scene import thumbnail_shape
from streamer.media.frame import Frame
from streamer.models.memory import require_room
from streamer.models.network import Network
from streamer.settings import Controls

PASS_BYTES_PER_PIXEL = 120  # the peak of `reference` on a 4:4:4 frame, with room to spare
_THREAD_COUNT = threading.Lock()


@dataclass
class _Turn:
    """A frame that is planned, and waits to be enhanced."""

    frame: Frame
    plan: Plan | None
    staged: Staged  # no planes, if it passes untouched
    target: Tensor | None = None  # its grid, once the network has seen its thumbnail

    @property
    def format(self) -> object:
        return self.frame.colour, [plane.shape for plane in self.frame.planes]


class Feed:
    """Enhances frames with torch, on any device. Frames come back in order, perhaps some calls later.

    It waits for a `batch` of frames, and shows the network their thumbnails together.
    """

    def __init__(
        self,
        network: Network,
        planner: Planner,
        lane: BlockingLane | CudaLane,
        runner: Runner,
        *,
        is_native: bool,
        is_made_for_native: bool = False,
        batch: int = 1,
    ) -> None:
        self.planner, self._lane, self._is_native, self._runner = planner, lane, is_native, runner
        self._is_made_for_native, self._batch = is_made_for_native, batch
        self._network = runner.for_whole_planes(network) if is_native else network
        self._bytes_per_pixel = PASS_BYTES_PER_PIXEL + (network.bytes_per_pixel if is_native else 0)
        self._device = next(network.parameters()).device
        self._roomy_pixels = 0
        self._waiting: deque[_Turn] = deque()
        self._format: object = None
        self.controls, self.patience = Controls(strength=planner.strength), 1.0
        self.network_runs = 0
        self.network_size = (0, 0)  # width, height

    def submit(self, frame: Frame) -> list[Frame]:
        self.planner.strength, self.planner.patience = self.controls.strength, self.patience
        plan = self.planner.plan(frame)
        self._waiting.append(_Turn(frame, plan, self._lane.stage(frame) if plan else list))
        return self._next() if len(self._waiting) == self._batch else []

    def drain(self) -> list[Frame]:
        return [frame for _ in range(len(self._waiting)) for frame in self._next()] + self._lane.drain()

    @torch.inference_mode()
    def _next(self) -> list[Frame]:
        turn = self._waiting.popleft()
        frame, plan = turn.frame, turn.plan
        if plan is None:
            return [*self._lane.drain(), frame]
        if plan.is_fresh and turn.format != self._format:
            self._runner.forget()
            self._look, self._format = Look(self._network, frame, self._device, self._runner), turn.format
        if plan.thumbnail is not None or self._is_native:
            height, width = (
                frame.planes[0].shape if self._is_native else thumbnail_shape(frame.height, frame.width)
            )
            self.network_runs, self.network_size = self.network_runs + 1, (width, height)
        return self._enhance(turn, plan)

    def _enhance(self, turn: _Turn, plan: Plan) -> list[Frame]:
        frame = turn.frame
        if frame.width * frame.height > self._roomy_pixels:
            remedy = "--mode guided" if self._is_native else "--device cpu"
            require_room(frame.width, frame.height, self._bytes_per_pixel, self._device, remedy)
            self._roomy_pixels = frame.width * frame.height
        try:
            return self._lane.submit(frame, turn.staged, partial(self._render, turn, plan))
        except torch.OutOfMemoryError as error:  # another program took the GPU's memory meanwhile
            raise MemoryError from error

    def _render(self, turn: _Turn, plan: Plan, codes: Sequence[Tensor]) -> list[Tensor]:
        if self._is_native:
            return self._look.native(codes, plan, needs_thumbnail=not self._is_made_for_native)
        return self._look.guided(codes, self._target_for(turn, plan), plan)

    def _target_for(self, turn: _Turn, plan: Plan) -> Tensor:
        if plan.thumbnail is not None and turn.target is None:
            alike = [
                (each, each.plan)
                for each in (turn, *self._waiting)
                if each.plan and each.plan.thumbnail is not None and each.target is None
                if each.plan.bars == plan.bars and each.format == turn.format
            ]
            # A batch is always full, so that one graph serves them all.
            plans = [own for _, own in alike] + [plan] * (self._batch - len(alike))
            for (each, _), target in zip(alike, self._look.targets(plans), strict=False):
                each.target = target
        if turn.target is not None:
            self._target = turn.target
        return self._target


class FusedFeed(Feed):
    """Guided mode on a CPU: the same decisions, with the full-size pass done by the kernels."""

    def __init__(self, network: Network, planner: Planner, threads: int) -> None:
        super().__init__(network, planner, BlockingLane(torch.device("cpu")), Runner(), is_native=False)
        self._threads = threads

    def _enhance(self, turn: _Turn, plan: Plan) -> list[Frame]:
        frame = turn.frame
        if plan.is_fresh:
            from streamer.enhancement.fused import FusedPass  # GPUs and daylight never wait for its kernels

            self._pass = FusedPass(frame, plan.denoising is not None, self._threads)
        with _one_thread() if plan.thumbnail is not None else nullcontext():
            grid = self._look.grid(self._target_for(turn, plan), plan)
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
