"""`streamer evaluate`."""

import argparse
from pathlib import Path

from streamer.cli.console import notes_shown
from streamer.errors import UsageError
from streamer.models.evaluation.metrics import METRICS, Resources
from streamer.settings import Settings, load_settings

EXAMPLES = """\
Scores results, against references if there are any.

  streamer evaluate results/ high/                    anyone's results
  streamer evaluate low/ high/ --model fcanet         a model, as users get it
  streamer evaluate low/ high/ --mode bare            the network alone
  streamer evaluate dark.mp4 truth.mp4 --denoise 1.5  a setting, on a clip
"""
CONTROLS = ("strength", "denoise", "smoothing", "refresh")  # of the product: a bare network has none
ENHANCING = ("model", "mode", "config", *CONTROLS)
OTHER_SETTINGS = ("device", "start", "duration", "overwrite", "quiet")


def main(arguments: list[str]) -> None:
    options = build_parser().parse_intermixed_args(arguments)
    given = {
        name: value for name in (*ENHANCING, *OTHER_SETTINGS) if (value := getattr(options, name)) is not None
    }
    enhances, is_bare = bool(given.keys() & ENHANCING), options.mode == "bare"
    if "device" in given and not enhances:
        raise UsageError("--device is for a --model: metrics always run on the CPU")
    if is_bare:
        del given["mode"]
        if control := next((name for name in ("config", *CONTROLS) if name in given), None):
            raise UsageError(f"--{control} has no effect on the bare network")
    settings = load_settings(**given)

    from streamer.jobs.evaluation.job import Request, evaluate  # PyAV takes a moment to load
    from streamer.jobs.evaluation.methods import AsGiven, BareNetwork, Product

    request = Request(
        source=options.source,
        reference=options.reference,
        metrics=options.metrics,
        resources=Resources(options.niqe_model, options.download),
        config=options.config,
        json=options.json,
        csv=options.csv,
        sheet=options.sheet,
    )
    method = BareNetwork if is_bare else Product if enhances else AsGiven
    with notes_shown(settings.quiet):
        evaluate(request, settings, method)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "streamer evaluate",
        usage="streamer evaluate INPUT [REFERENCE] [options]",
        description=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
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
    enhancing = parser.add_argument_group("to enhance INPUT first, give any of")
    enhancing.add_argument(
        "--mode", choices=("guided", "native", "bare"), help="bare is the network alone, at full size"
    )
    enhancing.add_argument("--config", metavar="FILE|NAME", help="settings from a YAML file or a preset")
    for group, names in ((enhancing, ("model", *CONTROLS)), (parser, OTHER_SETTINGS)):
        for name in names:
            field = Settings.model_fields[name]
            if field.annotation is bool:
                group.add_argument(f"--{name}", action="store_true", default=None, help=field.description)
            else:
                group.add_argument(f"--{name}", metavar=field.title or "auto|every", help=field.description)
    return parser


def _path(name: str) -> Path:
    if not name:  # an unset shell variable, which `Path` would take for the current folder
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(name)
