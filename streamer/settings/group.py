"""What every option and group of options is made with."""

import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from streamer import configs
from streamer.errors import UsageError
from streamer.schema import Schema, find_file, from_home
from streamer.text import looks_like_address

PRESETS = Path(configs.__file__).parent
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([smhdw])"


def option(default: Any, description: str, value: str | None = None, **limits: Any) -> Any:
    """A setting. `value` is what `--help` calls its argument."""
    return Field(default, description=description, title=value, **limits)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def matching(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str | None) -> str | None:
        if text is not None and not re.fullmatch(pattern, text):
            raise ValueError(f"should be {wanted}")
        return text

    return AfterValidator(check)


def in_seconds(time: object) -> object:
    """A time such as 1:30 or 1h30m as a number. Anything else is returned as it is."""
    if isinstance(time, str) and re.fullmatch(r"\d+(:[0-5]?\d){1,2}(\.\d+)?", time):
        return float(sum(Decimal(part) * 60**place for place, part in enumerate(time.split(":")[::-1])))
    if isinstance(time, str) and re.fullmatch(f"(?:{_AMOUNT} ?)+", time):
        return float(sum(Decimal(count) * SECONDS[unit] for count, unit in re.findall(_AMOUNT, time)))
    return time


TIME = BeforeValidator(in_seconds)


class Group(Schema):
    """Options that belong together. It refuses any other."""

    all_groups: ClassVar[type["Group"]]  # the heir of every group, once there is one

    @classmethod
    def load(cls, /, config: str | Path | None = None, **given: Any) -> Self:
        """The defaults, changed by a preset or a YAML file, and then by `given`.

        A file serves many kinds of job, so what it holds for other groups is checked and then left out.
        """
        for name in given:
            if name in cls.all_groups.model_fields and name not in cls.model_fields:
                raise UsageError(f"{name!r} has no effect here: give any of {', '.join(cls.model_fields)}")
        stored = {}
        if config is not None:
            whole = cls.all_groups.from_yaml(find_file(config, PRESETS, ".yaml", "config"))
            stored = whole.model_dump(include=set(cls.model_fields), exclude_unset=True)
        return cls.parse(stored | given)

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise if any of these settings is in use."""
        for name in names:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise UsageError(f"{flag(name)} {reason}")

    @field_validator("*", mode="before")
    @classmethod
    def _number_is_not_a_switch(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[str(info.field_name)].annotation
        # YAML's `crf: no` would otherwise mean 0, which is lossless.
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise ValueError("should be a number")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _text_is_fit_to_show(cls, value: object, info: ValidationInfo) -> object:
        """Messages quote most settings, so an address that strays into one goes no further."""
        field = cls.model_fields[str(info.field_name)]
        if field.repr and field.title != "ADDRESS" and looks_like_address(value):
            raise ValueError(f"should be {field.title or 'another value'}")
        return from_home(value) if isinstance(value, str) else value
