"""How the steps of the torch path are run: plainly, as CUDA graphs, or compiled as well.

A step is a function that may not branch on a float among its arguments. It changes none of the tensors
that it is given, except those that it reaches through an object, such as a `History`.
"""

import copy
import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from streamer.errors import StreamerError

MOST_GRAPHS = 16  # of one feed: black bars that keep moving would otherwise fill the GPU with them

Result = TypeVar("Result")
# A capture is broken by another, and by the compiler, which synchronises the GPU as it tunes.
_ALONE = threading.RLock()


class Runner:
    """Eager float32."""

    def small(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Run a step on thumbnails or grids, where launching its kernels is the cost."""
        return step(*arguments)

    def large(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Run a step on whole planes, where their trips through memory are a cost too."""
        return self.small(step, *arguments)

    def for_whole_planes(self, network: nn.Module) -> nn.Module:
        return network

    def forget(self) -> None:
        """The frames have changed their format, so nothing made for the old one will be needed."""


class GraphRunner(Runner):
    """The same kernels, launched all at once as a CUDA graph from a step's second run on."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.forget()

    def small(self, step: Callable[..., Result], *arguments: object) -> Result:
        leaves = _leaves(arguments)
        layout = step, *map(_layout, leaves)
        graph = self._graphs.get(layout)
        if graph is None:
            if len(self._graphs) == MOST_GRAPHS:
                return step(*pytree.tree_map_only(float, self._as_tensor, arguments))
            graph = self._graphs[layout] = _Graph(step, arguments, self._device, self._recorder)
        return graph(leaves)

    def forget(self) -> None:
        self._graphs: dict[object, _Graph] = {}
        self._recorder = _Recorder(self._device)

    def _as_tensor(self, number: float) -> Tensor:
        return torch.full((), number, device=self._device)


class CompilingRunner(GraphRunner):
    """Large steps are first fused by torch.compile, and a network on whole planes runs in float16."""

    def large(self, step: Callable[..., Result], *arguments: object) -> Result:
        return self.small(_compiled(step), *arguments)

    def for_whole_planes(self, network: nn.Module) -> nn.Module:
        return _HalfPrecision(network)


@cache
def _compiled(step: Callable[..., Result]) -> Callable[..., Result]:
    from torch._dynamo.exc import TorchDynamoException  # a second's import, which only we need

    fused = torch.compile(step)

    def run(*arguments: object) -> Result:
        try:
            with _ALONE:
                return fused(*arguments)
        except TorchDynamoException as error:
            reason = str(error).strip().partition("\n")[0]
            raise StreamerError(f"torch cannot compile here ({reason}): leave out --accelerate") from error

    return run


def _leaves(tree: object) -> list[Any]:
    """Several times quicker than pytree's, and this runs for every frame."""
    if isinstance(tree, (tuple, list)):
        return [leaf for part in tree for leaf in _leaves(part)]
    return [tree]


def _layout(leaf: object) -> object:
    if isinstance(leaf, float):
        return float
    return (leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf


class _Recorder:
    """Captures graphs that share their memory, and so must run one at a time and die together."""

    def __init__(self, device: torch.device) -> None:
        self._pool = torch.cuda.graph_pool_handle()
        # torch hands streams out in turn from a pool for each priority, and ours must not be some lane's.
        self._stream = torch.cuda.Stream(device, priority=-1)

    @contextmanager
    def capture(self) -> Iterator[torch.cuda.CUDAGraph]:
        graph = torch.cuda.CUDAGraph()
        with _ALONE, torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            was_collecting = gc.isenabled()
            gc.disable()  # collecting a dead graph would break this one
            try:
                yield graph
            finally:
                if was_collecting:
                    gc.enable()


class _Graph:
    """A step with its own copy of the arguments, into which each run's tensors and floats are written."""

    def __init__(
        self,
        step: Callable[..., Any],
        arguments: tuple[object, ...],
        device: torch.device,
        recorder: _Recorder,
    ) -> None:
        self._step, self._recorder = step, recorder
        arguments = pytree.tree_map_only(Tensor, Tensor.clone, arguments)
        leaves = _leaves(arguments)
        self._tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self._numbers = torch.empty(sum(isinstance(leaf, float) for leaf in leaves), device=device)
        numbers = iter(self._numbers)
        self._arguments = pytree.tree_map_only(float, lambda _: next(numbers), arguments)
        self._has_run = False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, leaves: list[Any]) -> Any:
        for own, given in zip(self._tensors, (x for x in leaves if isinstance(x, Tensor)), strict=True):
            own.copy_(given)
        if numbers := [leaf for leaf in leaves if isinstance(leaf, float)]:
            self._numbers.copy_(torch.tensor(numbers, pin_memory=self._numbers.is_cuda), non_blocking=True)
        if not self._has_run:  # this makes its constants and sets up the libraries, which cannot be captured
            self._has_run = True
            return _cloned(self._step(*self._arguments))
        if self._graph is None:
            with self._recorder.capture() as self._graph:
                self._result = self._step(*self._arguments)
        self._graph.replay()
        return _cloned(self._result)  # the next replay of any graph in the pool may write over it


def _cloned(result: Any) -> Any:
    return result.clone() if isinstance(result, Tensor) else [each.clone() for each in result]


class _HalfPrecision(nn.Module):
    """Float16 and channels last, which is what tensor cores want."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, rgb: Tensor) -> Tensor:
        with torch.autocast(rgb.device.type, torch.float16):
            return self.network(rgb.contiguous(memory_format=torch.channels_last)).float()
