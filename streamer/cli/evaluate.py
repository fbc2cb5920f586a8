"""`streamer evaluate`."""

import argparse
from pathlib import Path

from streamer.cli.console import Terminal, notes_shown
from streamer.cli.flags import add_settings, given
from streamer.errors import UsageError
from streamer.models.evaluation.metrics import METRICS, Resources
from streamer.settings import DeviceSettings, PictureSettings, Settings, flag

EXAMPLES = """\
Scores results, against references if there are any.

  streamer evaluate results/ high/                    anyone's results
  streamer evaluate low/ high/ --model fcanet         a model, as users get it
  streamer evaluate low/ high/ --model A --model B    several, side by side
  streamer evaluate low/ high/ --mode bare            the network alone
  streamer evaluate dark.mp4 truth.mp4 --denoise 1.5  a setting, on a clip
"""
# Of a job: a bare network has none.
CONTROLS = [
    name
    for name in PictureSettings.model_fields
    if name not in ("model", "mode", *DeviceSettings.model_fields)
]
ENHANCING = ("model", "mode", "config", *CONTROLS)
OTHER_SETTINGS = ("device", "start", "duration", "overwrite", "quiet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.description = "streamer evaluate INPUT [REFERENCE] [options]", EXAMPLES
    parser.add_argument(
        "source", metavar="INPUT", type=_path, help="a folder of pictures, a picture or a video"
    )
    parser.add_argument("reference", metavar="REFERENCE", type=_path, nargs="?", help="how it should look")
    parser.add_argument(
        "--metrics", metavar="A,B", default="default", help=f"any of default, {', '.join(METRICS)}"
    )
    parser.add_argument("--json", metavar="FILE", type=_path, help="write all scores as JSON")
    parser.add_argument("--csv", metavar="FILE", type=_path, help="write all scores as CSV")
    parser.add_argument("--sheet", metavar="PICTURE", type=_path, help="write a contact sheet")
    parser.add_argument("--download", action="store_true", help="fetch the backbone that LPIPS needs, once")
    parser.add_argument("--niqe-model", metavar="FILE", type=_path, help="another pristine model for NIQE")
    enhancing = parser.add_argument_group(
        "to enhance INPUT first, give any of", argument_default=argparse.SUPPRESS
    )
    enhancing.add_argument(
        "--mode", choices=("guided", "native", "bare"), help="bare is the network alone, at full size"
    )
    enhancing.add_argument("--config", metavar="FILE|NAME", help="settings from a YAML file or a preset")
    enhancing.add_argument(
        "--model", metavar="NAME|FILE", action="append", help="as for a job; give it again to compare several"
    )
    add_settings(enhancing, CONTROLS)
    add_settings(parser, OTHER_SETTINGS)


def run(options: argparse.Namespace) -> bool:
    chosen = given(options, (*ENHANCING, *OTHER_SETTINGS))
    enhances, is_bare = bool(chosen.keys() & ENHANCING), chosen.get("mode") == "bare"
    if "device" in chosen and not enhances:
        raise UsageError("--device is for a --model: metrics always run on the CPU")
    if is_bare:
        del chosen["mode"]
        if control := next((name for name in ("config", *CONTROLS) if name in chosen), None):
            raise UsageError(f"{flag(control)} has no effect on the bare network")
    named = chosen.pop("model", [])
    settings = Settings.load(**chosen)
    models = [Settings.parse({"model": name}).model for name in named] or [settings.model]

    from streamer.jobs.evaluation.job import Request, evaluate  # PyAV takes a moment to load
    from streamer.jobs.evaluation.methods import AsGiven, BareNetwork, Enhanced

    request = Request(
        source=options.source,
        reference=options.reference,
        models=models,
        metrics=options.metrics,
        resources=Resources(options.niqe_model, options.download),
        config=chosen.get("config"),
        json=options.json,
        csv=options.csv,
        sheet=options.sheet,
    )
    method = BareNetwork if is_bare else Enhanced if enhances else AsGiven
    with notes_shown(settings.quiet):
        evaluate(request, settings, method, Terminal(settings.quiet))
    return True


def _path(name: str) -> Path:
    if not name:  # an unset shell variable, which `Path` would take for the current folder
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(name)
