"""The `streamer` command. Each subcommand is a module with `add_arguments` and `run`."""

import gc
import os
import signal
import sys
import threading

from streamer.cli.console import say
from streamer.cli.parser import parse
from streamer.cli.signals import Stopped, signals_handled_by, stop
from streamer.errors import StreamerError, UsageError, explain

FAILED, MISUSED, SIGNALLED = 1, 2, 128
TUNING = {
    "OPENBLAS_THREAD_TIMEOUT": "12",  # or each copy of it spins on every other core as it loads
    "THP_MEM_ALLOC_ENABLE": "1",  # huge pages for torch: native mode otherwise spends half its time on faults
}


def main(arguments: list[str] | None = None) -> int:
    if arguments is not None:
        return _main(arguments)
    # A full collection walks all of torch. Made while it loads and at exit, they cost half a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    for name, value in TUNING.items():
        os.environ.setdefault(name, value)
    code = _main(sys.argv[1:])
    gc.freeze()
    if any(thread.daemon for thread in threading.enumerate()):
        # A live job may leave a stage blocked inside FFmpeg or torch, which Python's shutdown can crash.
        sys.stdout.flush()
        os._exit(code)
    return code


def _main(arguments: list[str]) -> int:
    try:
        with signals_handled_by(stop):
            command, options = parse(arguments)
            return 0 if command.run(options) else FAILED
    except KeyboardInterrupt as stopped:  # Ray turns ours into a plain one
        _report("stopped", stopped)
        return SIGNALLED + (stopped.args[0] if isinstance(stopped, Stopped) else signal.SIGINT)
    except (StreamerError, OSError, MemoryError) as error:
        _report(explain(error), error)
        return MISUSED if isinstance(error, UsageError) else FAILED


def _report(message: str, error: BaseException) -> None:
    say("; ".join([message, *getattr(error, "__notes__", [])]))
