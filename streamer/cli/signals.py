"""Ctrl-C, and requests to terminate."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Stopped(KeyboardInterrupt):
    """Ctrl-C or a request to terminate. The argument is the signal."""


def stop(number: int, _: object) -> None:
    """The first signal closes the files properly. A second ends the process, which they also survive."""
    for each in _heeded_signals():
        signal.signal(each, signal.SIG_DFL)
    raise Stopped(number)


def _heeded_signals() -> list[int]:
    return [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]


@contextmanager
def signals_handled_by(handler: Any) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in _heeded_signals()}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
