"""`streamer bench`."""

import argparse
import tempfile
from pathlib import Path

from streamer.bench import report
from streamer.bench.rows import PAPER_WIDTHS, SIZES, TASKS, Options, plan
from streamer.bench.run import Run
from streamer.cli.flags import add_settings, given
from streamer.errors import StreamerError
from streamer.settings import EncodingSettings, Settings
from streamer.system.files import Inputs, check_output, write_json
from streamer.text import counted, printable

SETTINGS = ("refresh", "denoise", *EncodingSettings.model_fields)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Measure this machine's speed on generated footage."
    parser.formatter_class = argparse.ArgumentDefaultsHelpFormatter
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
    add_settings(parser, SETTINGS)


def run(options: argparse.Namespace) -> bool:
    destination, overwrite = options.json, options.overwrite
    settings = Settings.parse(given(options, SETTINGS))
    wanted = Options.parse(given(options, Options.model_fields))
    if destination:
        Inputs(map(Path, wanted.models)).protect(destination)
        check_output(destination, overwrite)

    results: report.Results = {}
    with tempfile.TemporaryDirectory(prefix="streamer-bench-") as folder:
        bench = Run(wanted, settings, Path(folder))
        print(report.heading(bench.machine), flush=True)
        for row in plan(wanted, bench.machine["is_cuda"]):
            if all(row.size != earlier.size for earlier in results):
                print(report.section(row), flush=True)
            results[row] = bench.measure(row)
            print(printable(report.line(row, results)), flush=True)
    if destination:
        asked = wanted.model_dump(mode="json") | settings.model_dump(mode="json", include=set(SETTINGS))
        write_json(
            destination,
            {"machine": bench.machine, "options": asked, "rows": report.as_json(results)},
            overwrite,
        )
    if failures := sum(result.has_failed for result in results.values()):
        raise StreamerError(f"{counted(failures, 'row')} failed")
    return True
