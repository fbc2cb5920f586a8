"""What is measured, and what a measurement holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from streamer.schema import Schema
from streamer.settings import Settings

Size = tuple[int, int]  # width, height
Mode = Literal["guided", "native"]

SIZES = {"720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
SHORTEST_SIDE, LONGEST_SIDE = 64, 7680
PAPER_WIDTHS = {"dadnet": 16, "fcanet": 64}  # DADNet's paper gives none, and 16 is that of IAT, its parent
CLASSIC_FILTERS = "hqdn3d,eq=gamma=2.2:saturation=2"

CODEC_TASKS = (
    "decode", "encode", "transcode", "ffmpeg", "ffmpeg filters", "pipeline", "import torch", "start-up",
)  # fmt: skip
FFMPEG_TASKS = ("ffmpeg", "ffmpeg filters")
# By their names on the command line.
TASKS = {task.replace(" ", "-"): task for task in (*CODEC_TASKS, "enhance", "plain way", "pinned copies")}


class Options(Schema):
    sizes: list[Size]
    models: list[str]
    modes: list[Mode]
    rows: list[str]
    seconds: float = Field(gt=0, le=600)
    longest_frame: float = Field(gt=0)
    paper_size: bool | None

    @field_validator("sizes", mode="before")
    @classmethod
    def _named_or_spelled_out(cls, names: list[str]) -> list[Size]:
        return [_size(name.lower()) for name in names]


def _size(name: str) -> Size:
    width, _, height = name.partition("x")
    size = (int(width), int(height)) if width.isdecimal() and height.isdecimal() else SIZES.get(name, (0, 0))
    if any(side % 2 or not SHORTEST_SIDE <= side <= LONGEST_SIDE for side in size):
        sides = f"even sides from {SHORTEST_SIDE} to {LONGEST_SIDE}"
        raise ValueError(f"should be {', '.join(SIZES)}, or WxH with {sides}")
    return size


@dataclass(frozen=True)
class Row:
    task: str
    size: Size
    is_dark: bool = True
    model: str | None = None
    mode: Mode | None = None
    is_paper_size: bool = False

    @property
    def runs_network_at_full_size(self) -> bool:
        return self.task == "plain way" or self.mode == "native"

    @property
    def label(self) -> str:
        model = self.model and Path(self.model).stem + " (paper)" * self.is_paper_size
        network = " ".join(filter(None, [model, self.mode]))
        return ", ".join(filter(None, [self.task, network, "well lit" * (not self.is_dark)]))


@dataclass(frozen=True)
class Trial:
    """All that a row's process is told."""

    row: Row
    settings: Settings
    seconds: float
    folder: Path  # for clips and weights, shared by the whole run


@dataclass
class Result:
    frames: int = 0
    seconds: float = 0.0
    delay_ms: dict[str, float] = field(default_factory=dict)  # by percentile
    peak_mb: float | None = None
    card_peak_mb: float | None = None
    held_mb: float = 0.0  # footage that the row keeps in memory, which is left out of its peak
    gain: float | None = None  # the last frame's mean luma above black, out over in
    agreement_db: dict[str, float] = field(default_factory=dict)  # by what it is compared with
    not_measured: str | None = None  # why
    has_failed: bool = False

    @property
    def fps(self) -> float | None:
        return self.frames / self.seconds if self.frames else None


def plan(options: Options, is_cuda: bool) -> list[Row]:
    wanted = {TASKS[name] for name in options.rows}
    return [row for row in dict.fromkeys(_every_row(options, is_cuda)) if row.task in wanted]


def _every_row(options: Options, is_cuda: bool) -> Iterator[Row]:
    first_model, first_mode = options.models[0], options.modes[0]
    yield Row("import torch", options.sizes[0])
    yield Row("start-up", options.sizes[0], model=first_model, mode=first_mode)
    for size in options.sizes:
        yield from (Row(task, size) for task in ("decode", "encode", "transcode", *FFMPEG_TASKS))
        if is_cuda:
            yield Row("pinned copies", size)
        for model in options.models:
            yield Row("plain way", size, model=model)
            for mode in options.modes:
                yield from (Row(task, size, model=model, mode=mode) for task in ("enhance", "pipeline"))
        if is_cuda if options.paper_size is None else options.paper_size:
            for model in filter(PAPER_WIDTHS.__contains__, options.models):
                yield Row("plain way", size, model=model, is_paper_size=True)
                yield Row("enhance", size, model=model, mode="native", is_paper_size=True)
        yield from (Row(task, size, is_dark=False) for task in ("transcode", "ffmpeg"))
        yield Row("pipeline", size, is_dark=False, model=first_model, mode=first_mode)


def baselines(row: Row) -> list[Row]:
    """The rows that this one is to be compared with."""
    if row.task == "enhance":
        plain = Row("plain way", row.size, model=row.model, is_paper_size=row.is_paper_size)
        return [plain] + [Row("pinned copies", row.size)] * (row.mode == "guided")
    if row.task == "pipeline":
        return [Row(task, row.size, row.is_dark) for task in ("transcode", *FFMPEG_TASKS)]
    return [Row("import torch", row.size)] if row.task == "start-up" else []
