"""What a job did, for programs and in one line for people."""

from dataclasses import asdict, dataclass, field
from typing import Any

from streamer.text import counted


@dataclass
class Summary:
    """One video or picture."""

    source: str
    destination: str
    size: tuple[int, int]  # of the input's frames as stored: width, height
    frames: int  # in the output
    seconds: float  # spent on them, without loading the network
    stage_seconds: dict[str, float]  # how long capture, enhance and encode were each busy
    engine: str
    network_size: tuple[int, int]
    network_runs: int
    media_seconds: float = 0.0  # the output's length
    resumed_frames: int = 0  # those of `frames` that an earlier job made
    omissions: list[str] = field(default_factory=list)
    damage: str | None = None

    @property
    def fps(self) -> float:
        return (self.frames - self.resumed_frames) / self.seconds

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"fps": self.fps}

    def __str__(self) -> str:
        size, network_size = ("x".join(map(str, size)) for size in (self.size, self.network_size))
        new_frames = self.frames - self.resumed_frames
        if self.media_seconds:
            resumed = f" ({self.resumed_frames} resumed)" if self.resumed_frames else ""
            frames = counted(self.frames, "frame")
            work = f"{frames}{resumed} of {size} in {self.seconds:.1f} s, {self.fps:.1f} fps"
            rate = f" on {min(self.network_runs, new_frames)} of {counted(new_frames, 'frame')}"
        else:
            work, rate = f"{size} in {self.seconds:.1f} s", ""
        network = f"ran at {network_size}{rate}" if self.network_runs else "was not needed"
        return f"{self.destination}: {work}; {self.engine}; the network {network}"


@dataclass
class FolderSummary:
    source: str
    destination: str
    done: list[Summary] = field(default_factory=list)
    already_done: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)  # their outputs exist, with no record
    earlier_results: list[str] = field(default_factory=list)
    not_media: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # each input's reason
    seconds: float = 0.0

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"done": [summary.as_json() for summary in self.done]}

    def __str__(self) -> str:
        others = {
            "of them from damaged input": sum(summary.damage is not None for summary in self.done),
            "already done": len(self.already_done),
            "left unverified": len(self.unverified),
            "skipped as earlier results": len(self.earlier_results),
            "skipped as not media": len(self.not_media),
            "failed": len(self.failed),
        }
        parts = [f"{counted(len(self.done), 'file')} enhanced in {self.seconds:.1f} s"]
        parts += [f"{count} {what}" for what, count in others.items() if count]
        return f"{self.destination}: {', '.join(parts)}" + (f"; {self.done[0].engine}" if self.done else "")


@dataclass
class OutputSummary:
    name: str
    is_up: bool
    dropped: int  # frames that it was too slow for
    failures: int
    last_failure: str | None
    files: list[str]  # the finished files of a recording, the newest thousand at most
    free_bytes: int | None = None  # on a recording's disk

    @property
    def is_down(self) -> bool:
        return not self.is_up and self.last_failure is not None


@dataclass
class LiveSummary:
    """A camera or a feed, so far or in the end. Names hold no passwords."""

    source: str
    is_up: bool
    failure: str | None  # why the source is away, if that is known
    seconds: float  # since the first picture
    frames: int
    dropped: int  # frames that there was no time to decode or enhance
    reconnects: int
    fps: float  # lately
    delay_ms: float  # lately, from a frame's arrival until the outputs have it
    patience: float  # how many times less often than usual the network runs
    stage_seconds: dict[str, float]  # capture includes the wait for the source
    engine: str
    network_size: tuple[int, int]
    network_runs: int
    outputs: list[OutputSummary]
    lost_recording: bool  # whether a recording has a hole, or could not be finished

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def status(self) -> str:
        parts = [f"{self.fps:.1f} fps, delay {self.delay_ms:.0f} ms" if self.is_up else "no picture"]
        parts += [self._losses] + [f"{output.name} is down" for output in self.outputs if output.is_down]
        return ", ".join(parts) + ("; overloaded, so the network runs less often" * (self.patience > 1))

    @property
    def _losses(self) -> str:
        slow = [f"{output.dropped} more by {output.name}" for output in self.outputs if output.dropped]
        return ", ".join([f"{self.dropped} dropped", *slow, counted(self.reconnects, "reconnect")])

    def __str__(self) -> str:
        work = f"{counted(self.frames, 'frame')} in {self.seconds:.1f} s, {self._losses}"
        ran = "ran at {}x{} on {}".format(*self.network_size, counted(self.network_runs, "frame"))
        files = [output.files for output in self.outputs if output.files]
        recorded = "".join(f"; recorded {f[0]}" + f" to {f[-1]}" * (len(f) > 1) for f in files)
        network = ran if self.network_runs else "was not needed"
        down = "".join(f"; {each.name} was not up" for each in self.outputs if self.frames and not each.is_up)
        return f"{self.source}: {work}; {self.engine}; the network {network}{recorded}{down}"
