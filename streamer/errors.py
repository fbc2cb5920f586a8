"""The errors that users are meant to see."""

from importlib.util import find_spec


class StreamerError(Exception):
    """A job cannot be done. The message is one line that names the cause."""


class UsageError(StreamerError, ValueError):
    """The request itself is wrong: an unknown setting, a value out of range, a refused output."""


class Unavailable(StreamerError):
    """A camera, a server or a disk is not there, or does not work, and may later."""


class Rejected(Unavailable):
    """A server or the system refuses us, which waiting is unlikely to change."""


def require_extra(extra: str, module: str) -> None:
    """Refuse a request that needs `module`, which one of pyproject.toml's extras installs."""
    if find_spec(module) is None:
        raise UsageError(f"this needs {module}: in the clone, run pip install '.[{extra}]'")


def explain(error: BaseException) -> str:
    """One line for a failure that is no bug of ours."""
    if isinstance(error, MemoryError):
        return "out of memory"
    reason = getattr(error, "strerror", None) or str(error)
    name = getattr(error, "filename", None) if isinstance(error, OSError) else None
    return f"{str(name).removeprefix('file:')}: {reason}" if name else reason
