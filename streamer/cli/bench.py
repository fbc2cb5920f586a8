"""`streamer bench`."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from streamer.bench import report
from streamer.bench.rows import PAPER_WIDTHS, SIZES, TASKS, Options, plan
from streamer.bench.run import Run
from streamer.errors import StreamerError
from streamer.settings import Settings
from streamer.system.files import Inputs, check_output, write_json
from streamer.text import counted, printable

SETTINGS = ("device", "accelerate", "refresh", "denoise", "codec", "crf", "preset")


def main(arguments: list[str]) -> None:
    given = vars(_parser().parse_args(arguments))
    destination, overwrite = given.pop("json"), given.pop("overwrite")
    settings = Settings.parse({name: given.pop(name) for name in SETTINGS if name in given})
    options = Options.parse(given)
    if destination:
        Inputs(map(Path, options.models)).protect(destination)
        check_output(destination, overwrite)

    results: report.Results = {}
    with tempfile.TemporaryDirectory(prefix="streamer-bench-") as folder:
        run = Run(options, settings, Path(folder))
        print(report.heading(run.machine), flush=True)
        for row in plan(options, run.machine["is_cuda"]):
            if all(row.size != earlier.size for earlier in results):
                print(report.section(row), flush=True)
            results[row] = run.measure(row)
            print(printable(report.line(row, results)), flush=True)
    if destination:
        asked = options.model_dump(mode="json") | settings.model_dump(mode="json", include=set(SETTINGS))
        write_json(
            destination,
            {"machine": run.machine, "options": asked, "rows": report.as_json(results)},
            overwrite,
        )
    if failures := sum(result.has_failed for result in results.values()):
        raise StreamerError(f"{counted(failures, 'row')} failed")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "streamer bench",
        description="Measure this machine's speed on generated footage.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--sizes", nargs="+", default=list(SIZES), metavar="SIZE", help="these names, or WxH")
    add("--models", nargs="+", default=list(PAPER_WIDTHS), metavar="NAME|FILE", help="the networks")
    add("--modes", nargs="+", default=["guided", "native"], metavar="MODE", help="how to run them")
    add("--rows", nargs="+", default=list(TASKS), choices=TASKS, metavar="ROW", help="what to measure")
    add("--seconds", default=2, metavar="N", help="about how long each row is timed for")
    add("--longest-frame", default=3, metavar="SECONDS", help="leave out rows that would be slower than this")
    add("--paper-size", action=argparse.BooleanOptionalAction, help="untrained networks too; on with CUDA")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    add("--overwrite", action="store_true", help="replace that file")
    for name in SETTINGS:
        field = Settings.model_fields[name]
        flag = partial(add, f"--{name}", default=argparse.SUPPRESS, help=field.description)
        if field.annotation is bool:
            flag(action="store_true")
        else:
            flag(metavar=field.title or "auto|every")
    return parser
