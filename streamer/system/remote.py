"""An object in a child process, for work that can freeze or crash a whole interpreter.

Not `multiprocessing`, which would run an unguarded script of the user's a second time. Everything
travels through the child's standard input, so no password is on its command line.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from streamer.errors import StreamerError, Unavailable


def child_python(module: str, argument: object) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run `module` with our imports, and none from the working folder."""
    command = [sys.executable, "-P", "-m", module, str(argument)]
    return command, os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


class Remote:
    """Starts its child when first called, and again after that has died."""

    def __init__(self, class_name: str, death: str, seconds: float | None = None) -> None:
        """`death` is the message for a child that died, as it does if a call takes over `seconds`."""
        self._class_name, self._death, self._seconds = class_name, death, seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._is_released = False

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def call(self, method: str, *arguments: object) -> Any:
        if self._is_released:
            raise Unavailable(self._death)
        child = self._child = self._child or self._start()
        assert child.stdin and child.stdout
        try:
            pickle.dump((method, arguments, self._seconds), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise Unavailable(self._death) from None
        if isinstance(answer, StreamerError):
            raise answer
        return answer

    def stop(self) -> None:
        """Only for the thread that makes the calls."""
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()

    def release(self) -> None:
        """For any thread: ends the call in progress, and refuses further ones."""
        self._is_released = True
        if child := self._child:
            child.kill()
            child.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        command, environment = child_python(__name__, self._class_name)
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Qt's chatter, and tracebacks that could quote an address
            env=environment | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent, which ends things in order
        )


def _serve(class_name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for an answer
    target = resolve_name(class_name)()
    while True:  # until the parent is gone, and loading fails
        method, arguments, seconds = pickle.load(sys.stdin.buffer)
        if seconds:  # this timer needs no GIL, which FFmpeg holds through a handshake
            faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            answer = getattr(target, method)(*arguments)
        except StreamerError as error:
            answer = error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
