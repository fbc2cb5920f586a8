"""How our Numba kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A serial kernel that releases the GIL, and is cached on disk if there is anywhere to write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # a read-only install, run by a user with no home folder
            return njit(function, nogil=True, **options)

    return decorate
