"""Makes dark video watchable.

`enhance` does a whole job, `frames` yields a source's enhanced frames, and `Enhancer` takes arrays.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from streamer.errors import StreamerError, UsageError
from streamer.version import __version__

if TYPE_CHECKING:
    from streamer.api import enhance, frames
    from streamer.enhancer import Enhancer

__all__ = ["Enhancer", "StreamerError", "UsageError", "__version__", "enhance", "frames"]

# Imported on first use: `--help` must not wait for torch, and `Enhancer` must work without PyAV.
_HOMES = {"Enhancer": "streamer.enhancer", "enhance": "streamer.api", "frames": "streamer.api"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
