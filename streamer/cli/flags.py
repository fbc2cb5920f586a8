"""Makes flags of the settings."""

import argparse
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from streamer.settings import Settings, flag


def add_settings(parser: argparse._ActionsContainer, names: Iterable[str]) -> None:
    """Values stay text, for the settings to check. A flag that is not given stays absent."""
    for name in names:
        field = Settings.model_fields[name]
        how: dict[str, Any] = {"action": argparse.BooleanOptionalAction, "help": field.description}
        if field.annotation is not bool:
            kinds = [field.annotation, *get_args(field.annotation)]
            choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
            how = {
                "action": "append" if get_origin(field.annotation) is tuple else "store",
                "metavar": field.title or "|".join(choices),
                "help": f"{field.description}" + f" (default: {field.default})" * bool(field.default),
            }
        how["help"] = how["help"].replace("%", "%%")  # argparse takes it for a format
        parser.add_argument(flag(name), default=argparse.SUPPRESS, **how)


def given(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if name in options}
