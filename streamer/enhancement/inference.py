"""Running the small networks of `models.graphs` on the host."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from streamer.models.card import SHIPPED
from streamer.models.onnx_runtime import open_session

Graph = Callable[..., np.ndarray]
_THREAD_COUNT = threading.Lock()


def load_graph(weights: Path) -> Graph:
    """Shipped weights come exported as well, which spares a job the second that torch takes to import."""
    exported = weights.with_suffix(".onnx")
    return (
        _in_onnx_runtime(exported) if weights.parent == SHIPPED and exported.exists() else _in_torch(weights)
    )


def _in_onnx_runtime(path: Path) -> Graph:
    session = open_session(path.read_bytes())
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def _in_torch(weights: Path) -> Graph:
    import torch

    from streamer.models.graphs import graph_of
    from streamer.models.storage import load_model

    graph = graph_of(load_model(weights)[0])

    def run(*inputs: np.ndarray) -> np.ndarray:
        # Idle workers would spin on the codecs' cores. The count is the whole process's, hence the lock.
        with _THREAD_COUNT, torch.inference_mode():
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                return graph(*map(torch.from_numpy, inputs)).numpy()
            finally:
                torch.set_num_threads(threads)

    return run
