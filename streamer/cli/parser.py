"""The one parser. It is filled by the subcommand that is asked for, so no other is imported."""

import argparse
import difflib
from importlib import import_module
from typing import NoReturn, Protocol, cast

from streamer.errors import UsageError
from streamer.text import looks_like_address

COMMANDS = {
    "cameras": "list the cameras",
    "serve": "enhance many feeds, with a web page",
    "bench": "measure the speed of this machine",
    "evaluate": "score a model, or a folder of results",
    "export": "write a network, or the whole enhancement, as ONNX",
    "train": "train a network; see `streamer train --help`",
}


class Command(Protocol):
    """A module of this package. It imports torch and PyAV only in `run`, so that `--help` is quick."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, options: argparse.Namespace) -> bool:
        """False is for a failure that has been reported already."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if looks_like_address(message):  # argparse quotes what it refuses
            message = "an address is out of place"
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def refuse(self, unknown: list[str]) -> NoReturn:
        flags = [word.partition("=")[0] for word in unknown if word.startswith("-")]
        if any(map(looks_like_address, flags)):
            self.error("an address begins with a dash")
        if not flags and self.prog == "streamer":
            raise UsageError(
                "give one input and one output; for many files give their folder, and quote names with spaces"
            )
        if not flags:
            self.error("too many arguments")
        known = [flag.lstrip("-") for action in self._actions for flag in action.option_strings[:1]]
        nearest = difflib.get_close_matches(flags[0].lstrip("-"), known, n=1)
        raise UsageError(
            f"unknown option {flags[0]}" + (f"; did you mean --{nearest[0]}?" if nearest else "")
        )


def parse(arguments: list[str]) -> tuple[Command, argparse.Namespace]:
    """argparse's own subcommands can have no default, and no flags between their INPUT and OUTPUT."""
    named = arguments[:1] if arguments and arguments[0] in COMMANDS else []
    command = cast(Command, import_module(f"streamer.cli.{named[0] if named else 'enhance'}"))
    parser = _Parser(
        " ".join(["streamer", *named]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    options, unknown = parser.parse_known_intermixed_args(arguments[len(named) :])
    if unknown:
        parser.refuse(unknown)
    return command, options
