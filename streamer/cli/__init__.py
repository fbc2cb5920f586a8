"""The `streamer` command."""

import argparse
import difflib
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any, Literal, NoReturn, get_args, get_origin

from streamer.cli.console import notes_shown, progress_bar, say, status_line
from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.summary import FolderSummary, LiveSummary, Summary
from streamer.settings import Settings, load_settings
from streamer.text import printable

FAILED, MISUSED, SIGNALLED = 1, 2, 128

# Each module has a `main(arguments)`, and is imported only when it is asked for.
COMMANDS = {
    "cameras": ("streamer.sources.cameras", "list the cameras"),
    "serve": ("streamer.cli.serve", "enhance many feeds, with a web page"),
    "bench": ("streamer.cli.bench", "measure the speed of this machine"),
    "evaluate": ("streamer.cli.evaluate", "score a model, or a folder of results"),
    "export": ("streamer.models.export", "write a network as ONNX"),
    "train": ("streamer.cli.train", "train a network; see `streamer train --help`"),
}

EXAMPLES = """\
Makes dark video watchable.

  streamer in.mp4 out.mp4      a video
  streamer dark.jpg out.jpg    a picture
  streamer clips/ out/         a folder of both
  streamer --camera 0          a camera, in a window; add an OUTPUT to record or publish
  streamer rtsp://A rtsp://B   a feed, published again; or recorded; or, with no OUTPUT, shown
"""


class Stopped(KeyboardInterrupt):
    """Ctrl-C or a request to terminate. The argument is the signal."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `streamer --help`)")


def main(arguments: list[str] | None = None) -> int:
    if arguments is not None:
        return _main(arguments)
    # A full collection walks all of torch. Made while it loads and at exit, they cost half a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    code = _main(sys.argv[1:])
    gc.freeze()
    if any(thread.daemon for thread in threading.enumerate()):
        # A live job may leave a stage blocked inside FFmpeg or torch, which Python's shutdown can crash.
        sys.stdout.flush()
        os._exit(code)
    return code


def _main(arguments: list[str]) -> int:
    try:
        with signals_handled_by(_stop):
            if arguments and arguments[0] in COMMANDS:
                import_module(COMMANDS[arguments[0]][0]).main(arguments[1:])
                return 0
            return _enhance(arguments)
    except KeyboardInterrupt as stop:  # Ray turns ours into a plain one
        _report("stopped", stop)
        return SIGNALLED + (stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)
    except (StreamerError, OSError, MemoryError) as error:
        _report(explain(error), error)
        return MISUSED if isinstance(error, UsageError) else FAILED


def _report(message: str, error: BaseException) -> None:
    say("; ".join([message, *getattr(error, "__notes__", [])]))


def _enhance(arguments: list[str]) -> int:
    parsed, unknown = build_parser().parse_known_intermixed_args(arguments)
    if unknown:
        raise UsageError(_unknown_argument(unknown))
    given = vars(parsed)
    source, destination, config = (given.pop(name, None) for name in ("source", "destination", "config"))
    settings = load_settings(config, **given)

    from streamer.api import is_live, run_job  # PyAV, NumPy and Pillow take a moment to load

    summary: Summary | FolderSummary | LiveSummary
    with notes_shown(settings.quiet):
        if is_live(source, settings):
            summary = _run_live(source, destination, settings, config)
            has_failed = summary.lost_recording
        else:
            with progress_bar(settings.quiet) as progress:
                summary = run_job(source, destination, settings, config, progress)
            has_failed = isinstance(summary, FolderSummary) and bool(summary.failed)
    if not settings.quiet:
        print(printable(str(summary)), file=sys.stderr)
    return FAILED if has_failed else 0


def _run_live(
    source: str | None, destination: str | None, settings: Settings, config: str | None
) -> LiveSummary:
    from streamer.jobs.live.job import LiveJob

    if settings.camera is not None and destination is None:  # the camera stands in for INPUT
        source, destination = None, source
    job = LiveJob(source, destination, settings, config)
    with signals_handled_by(signal.SIG_DFL):  # nothing is written yet, and compiling cannot be interrupted
        engine = job.prepare()
    gc.freeze()  # or each full collection, and the exit, would stall while it walks through all of torch
    with status_line(settings.quiet) as show:
        return job.run(engine, lambda summary: show(summary.status))


def build_parser() -> argparse.ArgumentParser:
    """Values stay text, for `Settings` to check, and flags that are not given stay absent."""
    commands = "".join(
        f"  {f'streamer {name} ...':<29}{purpose}\n" for name, (_, purpose) in COMMANDS.items()
    )
    parser = _Parser(
        prog="streamer",
        usage="streamer INPUT [OUTPUT] [options]",
        description=EXAMPLES + commands,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument(
        "source", metavar="INPUT", nargs="?", help="a video, a picture, a folder or an address"
    )
    parser.add_argument(
        "destination",
        metavar="OUTPUT",
        nargs="?",
        help="a file, whose suffix sets the format; a folder; or an address",
    )
    parser.add_argument("--version", action="version", version=f"streamer {version('streamer-lowlight')}")
    parser.add_argument(
        "--config", metavar="FILE|NAME", help="settings from a YAML file or a preset; flags win"
    )
    for name, field in Settings.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        if field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=field.description)
            continue
        kinds = [field.annotation, *get_args(field.annotation)]
        choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        default = f" (default: {field.default})" if field.default else ""
        parser.add_argument(
            flag,
            action="append" if get_origin(field.annotation) is tuple else "store",
            metavar=field.title or "|".join(choices),
            help=f"{field.description}{default}",
        )
    return parser


def _unknown_argument(unknown: list[str]) -> str:
    flags = [word.partition("=")[0] for word in unknown if word.startswith("-")]
    if not flags:
        return "give one input and one output; for many files give their folder, and quote names with spaces"
    nearest = difflib.get_close_matches(flags[0].lstrip("-"), [*Settings.model_fields, "config"], n=1)
    return f"unknown option {flags[0]}" + (f"; did you mean --{nearest[0]}?" if nearest else "")


def _stop(number: int, _: object) -> None:
    """The first signal closes the files properly. A second ends the process, which they also survive."""
    for each in _heeded_signals():
        signal.signal(each, signal.SIG_DFL)
    raise Stopped(number)


def _heeded_signals() -> list[int]:
    return [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]


@contextmanager
def signals_handled_by(handler: Any) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in _heeded_signals()}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
