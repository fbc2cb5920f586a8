"""Enhancing one video."""

from typing import Protocol

from streamer.enhancement.planner import Plan, Planner
from streamer.media.frame import Frame
from streamer.models.thumbnail import SHAPE
from streamer.settings import Controls


class Backend(Protocol):
    """Carries out plans. It may keep frames in flight, and gives them back in order."""

    def submit(self, frame: Frame, plan: Plan) -> list[Frame]: ...

    def drain(self) -> list[Frame]: ...


class Feed:
    """A `media.processor.Processor`. A frame that needs nothing comes back as the same object."""

    def __init__(self, planner: Planner, backend: Backend, controls: Controls, is_native: bool) -> None:
        self._planner, self._backend, self._is_native = planner, backend, is_native
        # These two may be changed between frames, from any thread.
        self.controls = controls
        self.patience = 1.0  # how many times longer than usual the networks rest; for overloaded live feeds
        self.network_size = (0, 0) if is_native else SHAPE[::-1]  # width, height
        self._native_runs = 0

    @property
    def network_runs(self) -> int:
        return self._native_runs if self._is_native else self._planner.network_runs

    def submit(self, frame: Frame) -> list[Frame]:
        plan = self._planner.plan(frame, self.controls, self.patience)
        if plan is None:
            return [*self.drain(), frame]
        if self._is_native:
            self._native_runs, self.network_size = self._native_runs + 1, (frame.width, frame.height)
        return self._backend.submit(frame, plan)

    def drain(self) -> list[Frame]:
        return self._backend.drain()
