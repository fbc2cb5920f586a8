"""Stand-ins for CUDA streams and events that put off all work until something waits for it.

That is the worst schedule a GPU is allowed, so code that lacks a wait reads junk.
"""

from collections import deque
from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

JUNK = 1  # also a valid index, so that going through the motions on it raises nothing


class Stream:
    def __init__(self, device=None):
        self.queued, self.finished = deque(), 0

    def wait_stream(self, other):
        position = other.finished + len(other.queued)  # what is queued later does not count
        self.queued.append(lambda: other.run_until(position))

    def run_until(self, position):
        while self.finished < position:
            self.finished += 1
            self.queued.popleft()()


class Event:
    def __init__(self, blocking=False):
        self.stream, self.position = None, 0

    def record(self, stream):
        self.stream, self.position = stream, stream.finished + len(stream.queued)

    def synchronize(self):
        if self.stream:
            self.stream.run_until(self.position)


class Deferring(TorchDispatchMode):
    """Queues each torch operation on a stream, and hands back junk of the right shape meanwhile."""

    def __init__(self, stream):
        super().__init__()
        self.stream = stream

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, is_inferring = kwargs or {}, torch.is_inference_mode_enabled()

        def run():
            with torch.inference_mode(is_inferring):
                return operation(*args, **kwargs)

        if operation._schema.is_mutable:
            self.stream.queued.append(run)
            return args[0]
        results = run()
        if not all(isinstance(result, torch.Tensor) for result in tree_leaves(results)):
            raise AssertionError(f"{operation} makes the host wait for the device")
        memory = {each.untyped_storage().data_ptr() for each in tree_leaves(args) if torch.is_tensor(each)}
        if tree_leaves(results)[0].untyped_storage().data_ptr() in memory:
            return results  # a view, which is no work

        def finish():
            with torch.inference_mode(is_inferring):
                for target, result in zip(tree_leaves(results), tree_leaves(run()), strict=True):
                    target.copy_(result)

        if operation is not torch.ops.aten.empty.memory_format:
            self.stream.queued.append(finish)
        return tree_map_only(torch.Tensor, lambda result: result.fill_(JUNK), results)


@contextmanager
def stream(current):
    with Deferring(current):
        yield


def default_stream(device):
    return Stream()


def install(monkeypatch):
    for stand_in in (Stream, Event, stream, default_stream):
        monkeypatch.setattr(torch.cuda, stand_in.__name__, stand_in)
