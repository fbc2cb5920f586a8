"""All that the web knows of one feed."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from streamer.jobs.summary import LiveSummary
from streamer.settings import Controls
from streamer.sinks.preview import Preview
from streamer.sinks.window import RunningJob

STALLED_SECONDS = 5  # without a report, of which a job makes two a second


@dataclass
class Status:
    """It holds no address: a camera's path can be as secret as its password."""

    name: str
    strength: float
    state: Literal["starting", "live", "down", "ended"] = "starting"
    problems: list[str] = field(default_factory=list)
    fps: float = 0.0
    delay_ms: float = 0.0
    frames: int = 0
    dropped: int = 0
    reconnects: int = 0
    patience: float = 1.0

    @property
    def is_healthy(self) -> bool:
        return self.state in ("live", "ended") and not self.problems


class FeedMonitor:
    job: RunningJob
    first_controls: Controls | None = None  # as the user's command or file set them

    def __init__(self, name: str) -> None:
        self.name = name
        self.preview = Preview()
        self.summary: LiveSummary | None = None
        self._reported = 0.0
        self._failure: str | None = None

    def attach(self, job: RunningJob) -> None:
        self.job, self.first_controls = job, self.first_controls or job.controls

    def end(self) -> None:
        """No job will follow, so the viewers' streams end too."""
        self.preview.end()

    @property
    def has_ended(self) -> bool:
        return self.preview.has_ended

    def report(self, summary: LiveSummary) -> None:
        self._reported, self.summary, self._failure = time.monotonic(), summary, None

    def report_failure(self, reason: str) -> None:
        """The job itself has stopped."""
        self._failure = reason

    @property
    def status(self) -> Status:
        status, summary = Status(self.name, self.job.controls.strength), self.summary
        if summary:
            status.frames, status.dropped = summary.frames, summary.dropped
            status.reconnects = summary.reconnects
        if self.has_ended:
            status.state = "ended"
        elif self._failure:
            status.state, status.problems = "down", [_sentence(self._failure, "an address")]
        elif summary and time.monotonic() > self._reported + STALLED_SECONDS:
            status.state, status.problems = "down", ["The feed has stalled"]
        elif summary:
            if summary.is_up:
                status.state, status.patience = "live", summary.patience
                status.fps, status.delay_ms = round(summary.fps, 1), round(summary.delay_ms, 1)
            elif summary.failure or summary.frames:
                status.state = "down"
                status.problems = [_sentence(summary.failure or "no picture is coming", "the source")]
            status.problems += [
                _sentence(str(output.last_failure), f"output {number}")
                for number, output in enumerate(summary.outputs, 1)
                if output.is_down
            ]
        return status


def _sentence(message: str, in_place_of_address: str) -> str:
    message = re.sub(r"\w+://\S+", in_place_of_address, message)
    return message[:1].upper() + message[1:]
