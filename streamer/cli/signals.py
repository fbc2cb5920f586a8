"""Ctrl-C, requests to terminate, and hang-ups."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

HANGUP = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []  # Windows has none


class Stopped(KeyboardInterrupt):
    """Ctrl-C, a request to terminate or a hang-up. The argument is the signal."""


class Hangups:
    """While this is entered, SIGHUP is only noted, even under nohup."""

    _is_pending = False

    def __enter__(self) -> Self:
        self._earlier = {number: signal.signal(number, self) for number in HANGUP}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def __call__(self, *_: object) -> None:
        self._is_pending = True

    def take(self) -> bool:
        """Whether one has come since the last call."""
        if is_pending := self._is_pending:
            self._is_pending = False
        return is_pending


def stop(number: int, _: object) -> None:
    """The first signal closes the files properly. A second ends the process, which they also survive."""
    for each in _heeded_signals():  # a terminal that closes hangs up twice
        signal.signal(each, signal.SIG_IGN if each in HANGUP else signal.SIG_DFL)
    raise Stopped(number)


def _heeded_signals() -> list[int]:
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, *HANGUP)}
    return [each for each, now in handlers.items() if now != signal.SIG_IGN and not isinstance(now, Hangups)]


@contextmanager
def signals_handled_by(handler: Any) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in _heeded_signals()}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
