"""A training run, as written in YAML."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from streamer import configs
from streamer.models.card import Architecture
from streamer.schema import Schema, find_file

SHIPPED = Path(configs.__file__).parent / "recipes"

Share = Annotated[float, Field(ge=0, le=1)]


class Dataset(Schema):
    """Well-lit pictures in `high`. Their dark twins are in `low`, or are simulated if it is absent."""

    high: Path
    low: Path | None = None
    longest_side: PositiveInt | None = None  # larger pictures shrink to it as they are read
    share: PositiveFloat = 1
    video: bool = False  # `high` holds clips: a restorer learns from their motion
    exposure: float | None = Field(None, gt=0, lt=1)  # see `stills.simulate` for these two
    headroom: float = Field(0, ge=0, le=8)

    @field_validator("video", "exposure", "headroom")
    @classmethod
    def _is_simulated(cls, value: float | None, info: ValidationInfo) -> float | None:
        if value and info.data.get("low"):
            raise ValueError("should be left out of real pairs")
        return value


class View(Schema):
    """One kind of batch. Each step draws a view by its share."""

    size: tuple[PositiveInt, PositiveInt]  # width, height
    batch: PositiveInt
    least_crop: float = Field(default=0.6, gt=0, le=1)  # of the largest window that fits the picture
    pixel_for_pixel: bool = False  # crop `size` itself, and resize nothing
    restored: bool = False  # pairs' dark pictures go through the restorer first, as in native mode
    mirror: bool = True
    span: tuple[Share, Share] = (0, 1)  # the part of the run in which it is drawn
    share: PositiveFloat = 1

    @field_validator("span")
    @classmethod
    def _runs_forwards(cls, span: tuple[float, float]) -> tuple[float, float]:
        if span[0] >= span[1]:
            raise ValueError("should start before it ends")
        return span

    def is_drawn_at(self, progress: float) -> bool:
        return self.span[0] <= progress < self.span[1]


class Loss(Schema):
    """The weight of each term."""

    l1: NonNegativeFloat = 0
    ssim: NonNegativeFloat = 0
    tv: NonNegativeFloat = 0
    matching: Share = 0  # of a picture's error in exposure that those three forgive, to attend to detail
    contrast: NonNegativeFloat = 0  # these five are for a network with a head
    subject: NonNegativeFloat = 0
    colour: NonNegativeFloat = 0
    evenness: NonNegativeFloat = 0
    false_colour: NonNegativeFloat = 0


class Recipe(Schema):
    start_from: str | None = None  # shipped weights by name, or a file
    head_from: str | None = None  # the same, for the head alone, which suits any network
    network: Architecture | None = Field(None, validate_default=True)
    mode: Literal["guided", "native"] = "guided"
    data: list[Dataset] = Field(min_length=1)
    views: list[View] = Field(min_length=1)
    loss: Loss = Loss(l1=1)
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = Field(None, validate_default=True)
    pool: PositiveInt | None = None  # draw batches from this many samples of each view, each made once
    learning_rate: PositiveFloat
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: NonNegativeFloat = 0
    clip_gradients: PositiveFloat | None = 1
    frozen_batch_norm: bool = False  # small batches make its statistics, and so exposure, noisy
    mixed_precision: bool = False
    held_out: float = Field(0.12, gt=0, lt=1)  # the share of scenes that checkpoints are chosen on
    validation: list[Dataset] = Field(default_factory=list)  # in place of held-out scenes
    validate_every: PositiveInt = 250
    validate_on: Literal["first_view", "whole_pictures"] = "first_view"
    validation_pictures: PositiveInt = 96  # of each data set
    keep: Literal["best", "last"] = "best"
    best_from: Share = 0  # the part of the run whose weights are too young to be kept, whatever their score
    seed: NonNegativeInt = 0

    @field_validator("network")
    @classmethod
    def _is_known(cls, network: Architecture | None, info: ValidationInfo) -> Architecture | None:
        if not (network or info.data.get("start_from")):
            raise ValueError("should be given if start_from is absent")
        return network

    @field_validator("views")
    @classmethod
    def _cover_the_run(cls, views: list[View]) -> list[View]:
        for progress in sorted({0, *(view.span[1] for view in views)} - {1}):
            if not any(view.is_drawn_at(progress) for view in views):
                raise ValueError(f"should have spans that cover the run (none goes on from {progress:g})")
        return views

    @field_validator("epochs")
    @classmethod
    def _can_be_counted(cls, epochs: int | None, info: ValidationInfo) -> int | None:
        batches = {view.batch for view in info.data.get("views", [])}
        shares = {dataset.share for dataset in info.data.get("data", [])}
        if epochs and max(len(batches), len(shares)) > 1:
            raise ValueError("should give way to steps when data sets differ in share, or views in batch")
        return epochs

    @field_validator("steps")
    @classmethod
    def _or_epochs(cls, steps: int | None, info: ValidationInfo) -> int | None:
        if steps and info.data.get("epochs"):
            raise ValueError("should be left out when epochs is given")
        if not (steps or info.data.get("epochs")):
            raise ValueError("should be given if epochs is absent")
        return steps


def load_recipe(name: str | Path) -> Recipe:
    return Recipe.from_yaml(find_file(name, SHIPPED, ".yaml", "recipe"))
