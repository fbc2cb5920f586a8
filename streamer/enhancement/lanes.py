"""Getting a frame's integer planes to a device, and the result back."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from streamer.media.frame import Frame

FRAMES_IN_FLIGHT = 3  # one each for upload, compute and download
# One core copies a frame several times more slowly than the bus carries it.
_COPIERS = ThreadPoolExecutor(4, thread_name_prefix="copier")

Staged = Callable[[], list[Tensor]]  # gives a frame's planes, on the host
Work = Callable[[Sequence[Tensor]], Sequence[Tensor]]


def pinned(values: np.ndarray, device: torch.device) -> Tensor:
    """A copy that a GPU can fetch while the host goes on."""
    dtype = getattr(torch, values.dtype.name)
    copy = torch.empty(values.shape, dtype=dtype, pin_memory=device.type == "cuda")
    np.copyto(copy.numpy(), values)
    return copy


def _with_planes(frame: Frame, planes: Sequence[Tensor]) -> Frame:
    luma, cb, cr = (plane.numpy() for plane in planes)
    return replace(frame, planes=(luma, cb, cr))


class BlockingLane:
    """One frame at a time, for devices without streams."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def stage(self, frame: Frame) -> Staged:
        return lambda: [torch.from_numpy(plane.copy()) for plane in frame.planes]

    def submit(self, frame: Frame, staged: Staged, work: Work) -> list[Frame]:
        results = work([plane.to(self._device) for plane in staged()])
        return [_with_planes(frame, [plane.cpu() for plane in results])]

    def drain(self) -> list[Frame]:
        return []


class _Flight(NamedTuple):
    frame: Frame
    downloaded: torch.cuda.Event
    # Held until then, or the allocator would hand their memory to another stream's next frame.
    on_device: Sequence[Tensor]


class CudaLane:
    """Uploads one frame while the one before is computed and the one before that is downloaded.

    torch's allocators recycle the buffers, pinned ones too, so a result needs no copy on its way out.
    """

    def __init__(self, device: torch.device, depth: int = FRAMES_IN_FLIGHT) -> None:
        self._device, self._depth = device, depth
        self._upload, self._download = torch.cuda.Stream(device), torch.cuda.Stream(device)
        # Feeds take turns on it, as their graphs share the libraries' scratch memory.
        self._compute = torch.cuda.default_stream(device)
        self._in_flight: deque[_Flight] = deque()

    def stage(self, frame: Frame) -> Staged:
        """Start copying the frame into pinned memory, ahead of its turn."""
        return _COPIERS.submit(lambda: [pinned(each, self._device) for each in frame.planes]).result

    def submit(self, frame: Frame, staged: Staged, work: Work) -> list[Frame]:
        """Queue `work` on the frame's planes, and return the frames that had to make room for it."""
        finished = [self._collect()] if len(self._in_flight) == self._depth else []
        with torch.cuda.stream(self._upload):
            codes = _sent(staged(), self._device)
        self._compute.wait_stream(self._upload)
        with torch.cuda.stream(self._compute):
            results = work(codes)
        self._download.wait_stream(self._compute)
        with torch.cuda.stream(self._download):
            result = _with_planes(frame, _sent(results, torch.device("cpu")))
        downloaded = torch.cuda.Event(blocking=True)  # sleep, leaving the core to the codecs
        downloaded.record(self._download)
        self._in_flight.append(_Flight(result, downloaded, [*codes, *results]))
        return finished

    def drain(self) -> list[Frame]:
        return [self._collect() for _ in range(len(self._in_flight))]

    def _collect(self) -> Frame:
        flight = self._in_flight.popleft()
        flight.downloaded.synchronize()
        return flight.frame


def _sent(planes: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    return [plane.to(device, non_blocking=True, copy=True) for plane in planes]
