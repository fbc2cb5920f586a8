"""Threads that Ctrl-C can wait for, or leave behind."""

import atexit
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")

POLL_SECONDS = 0.1


def started(work: Callable[[], Result], is_daemon: bool = False) -> Future[Result]:
    """Not Thread.join: after Ctrl-C interrupts it, Python 3.11 takes a running thread for ended."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name=getattr(work, "__name__", None), daemon=is_daemon).start()
    except RuntimeError as error:  # no room for its stack
        raise MemoryError from error
    return future


def interruptibly(work: Callable[[], Result]) -> Result:
    """For a call that may block inside FFmpeg, where no signal is heeded."""
    future = started(work, is_daemon=True)
    while not future.done():
        wait([future], POLL_SECONDS)
    return future.result()


@contextmanager
def awaited_at_exit(stop: threading.Event, seconds: float) -> Iterator[None]:
    """If the program ends while a daemon thread is in this block, it sets `stop` and waits for the block."""
    ended = threading.Event()

    def finish() -> None:
        stop.set()
        ended.wait(seconds)

    atexit.register(finish)
    try:
        yield
    finally:
        atexit.unregister(finish)
        ended.set()
