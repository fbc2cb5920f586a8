"""How the steps of the torch path are run: plainly, or accelerated for an NVIDIA card.

A step is a function with no side effects, which may not branch on a float among its arguments.
"""

import copy
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from streamer.errors import StreamerError

MOST_GRAPHS = 16  # of one feed: black bars that keep moving would otherwise fill the card with them

Result = TypeVar("Result")
# A capture is broken by another, and by the compiler, which synchronises the card as it tunes.
_ALONE = threading.Lock()


class Runner:
    """Eager float32."""

    def small(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Run a step on thumbnails or grids, where launching its kernels is the cost."""
        return step(*arguments)

    def large(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Run a step on whole planes, where their trips through memory are the cost."""
        return step(*arguments)

    def for_whole_planes(self, network: nn.Module) -> nn.Module:
        return network


class AcceleratedRunner(Runner):
    """Small steps are replayed as CUDA graphs, and large ones are fused by torch.compile."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graphs: dict[object, _Graph] = {}

    def small(self, step: Callable[..., Result], *arguments: object) -> Result:
        arguments = self._with_floats_as_tensors(arguments)
        layout = step, *(each.shape if isinstance(each, Tensor) else each for each in arguments)
        if layout not in self._graphs and len(self._graphs) < MOST_GRAPHS:
            self._graphs[layout] = _Graph(step, arguments, self._device)
        return self._graphs.get(layout, step)(*arguments)

    def large(self, step: Callable[..., Result], *arguments: object) -> Result:
        from torch._dynamo.exc import TorchDynamoException  # a second's import, which only we need

        try:
            with _ALONE:
                return _compiled(step)(*self._with_floats_as_tensors(arguments))
        except TorchDynamoException as error:
            reason = str(error).strip().partition("\n")[0]
            raise StreamerError(f"torch cannot compile here ({reason}): leave out --accelerate") from error

    def for_whole_planes(self, network: nn.Module) -> nn.Module:
        return _HalfPrecision(network)

    def _with_floats_as_tensors(self, arguments: tuple[object, ...]) -> tuple[object, ...]:
        """A float would be built into the graph or the kernel, and they change with every frame."""
        return pytree.tree_map_only(float, lambda x: torch.full((), x, device=self._device), arguments)


@cache
def _compiled(step: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(step)


class _Graph:
    """A step that returns one tensor, captured for arguments of one layout."""

    def __init__(self, step: Callable[..., Any], arguments: tuple[object, ...], device: torch.device) -> None:
        self._arguments = pytree.tree_map_only(Tensor, Tensor.clone, arguments)
        step(*self._arguments)  # makes its constants and sets up the libraries, which cannot be captured
        # torch hands streams out in turn from a pool for each priority, and ours must not be some lane's.
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device, priority=-1)
        with _ALONE, torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._result = step(*self._arguments)

    def __call__(self, *arguments: Any) -> Any:
        for captured, given in zip(self._arguments, arguments, strict=True):
            if isinstance(captured, Tensor):
                captured.copy_(given)
        self._graph.replay()
        return self._result.clone()  # the next replay writes over it


class _HalfPrecision(nn.Module):
    """Float16 and channels last, which is what tensor cores want."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, rgb: Tensor) -> Tensor:
        with torch.autocast(rgb.device.type, torch.float16):
            return self.network(rgb.contiguous(memory_format=torch.channels_last)).float()
