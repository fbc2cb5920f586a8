"""A whole evaluation: check the request, score every sample, and write the reports."""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import av

from streamer.errors import StreamerError, UsageError, explain
from streamer.jobs.display import Display
from streamer.jobs.evaluation.methods import AsGiven
from streamer.jobs.evaluation.samples import Sample, clip_samples, picture_samples
from streamer.jobs.evaluation.sheet import Sheet
from streamer.media.formats import Picture, is_any_picture
from streamer.models.evaluation.metrics import Resources, choose_metrics
from streamer.models.evaluation.report import Report, as_json, as_table, write_csv
from streamer.models.evaluation.scorer import Scorer
from streamer.models.pairing import Pairing, pair_pictures
from streamer.settings import Settings
from streamer.sinks.picture import picture_format, write_picture
from streamer.system.files import Inputs, check_input, check_output, completed, path_key, write_json
from streamer.text import first_few

log = logging.getLogger("streamer")

MOST_NAMED = 5  # in one note


@dataclass(frozen=True)
class Request:
    source: Path
    reference: Path | None
    models: list[str | Path]
    metrics: str
    resources: Resources
    config: str | None
    json: Path | None
    csv: Path | None
    sheet: Path | None


def evaluate(request: Request, settings: Settings, kind: type[AsGiven], display: Display) -> None:
    """Raises once the reports are written, if anything that was asked for has no score."""
    source, reference = request.source, request.reference
    is_clip = _is_clip(source)
    if reference and _is_clip(reference) != is_clip:
        raise UsageError(f"{source} and {reference} must both be pictures, or both be video files")
    if not is_clip:
        settings.refuse(("start", "duration"), "is for video clips")
    chosen = choose_metrics(request.metrics, reference is not None, is_clip)
    pairing = Pairing() if is_clip else pair_pictures(source, reference)
    _check_outputs(request, settings, pairing)

    # All are loaded first, so that a mistake in the last costs no time.
    methods = {str(model): kind(settings.model_copy(update={"model": model})) for model in request.models}
    reports, sheet, log_once = [], Sheet(), cache(partial(log.error, "%s"))
    for label, method in methods.items():
        scorer = Scorer(chosen, request.resources)
        report = Report(
            label, source, reference, method.description, is_clip, list(scorer.measures), scorer.unavailable
        )
        reports.append(report)
        for name, reason in scorer.unavailable.items():
            log_once(f"no {name}: {reason}")
        if not report.metrics:
            raise StreamerError("none of the metrics can be computed")

        def complain(problem: str, report: Report = report) -> None:
            report.problems.append(problem)
            log_once(problem)

        for problem in pairing.problems:
            complain(problem)
        samples = (
            clip_samples(source, reference, method, settings, complain)
            if is_clip
            else picture_samples(pairing.pairs, method, complain)
        )
        _score(samples, scorer, report, sheet if request.sheet else None, display)
        if pairing.others:
            report.notes.append(f"not pictures, so left out: {_some(pairing.others)}")

    _deliver(reports, sheet, request, settings)
    named = [name for name, is_named in chosen.items() if is_named]
    if missing := [name for name in named if any(name not in report.means for report in reports)]:
        raise StreamerError(f"there are no scores for {', '.join(missing)}")
    if any(report.problems for report in reports):
        raise StreamerError("the means leave out what is named above")


def _score(
    samples: Iterator[Sample], scorer: Scorer, report: Report, sheet: Sheet | None, display: Display
) -> None:
    try:
        with display.progress() as progress:
            for sample in samples:
                scores = scorer(sample.name, sample.result, sample.reference)
                if sheet:
                    sheet.add(report.label, sample, scores)
                report.rows.append((sample.name, scores))
                progress(report.source, len(report.rows), sample.share)
    except av.FFmpegError as error:
        raise StreamerError(explain(error)) from error
    if not report.rows:
        raise StreamerError(f"{report.source} has nothing that can be scored")
    report.notes += [
        f"{why}, so none for {_some(names, report.is_clip)}" for why, names in scorer.gaps.items()
    ]


def _is_clip(path: Path) -> bool:
    check_input(path)
    return path.is_file() and not is_any_picture(path)


def _check_outputs(request: Request, settings: Settings, pairing: Pairing) -> None:
    read: list[str | Path | None] = [
        request.source,
        request.reference,
        request.config,
        request.resources.niqe_model,
    ]
    read += [*request.models, settings.restorer]
    inputs = Inputs([*pairing.files, *(Path(path) for path in read if path)])
    outputs = [path for path in (request.json, request.csv, request.sheet) if path]
    if len(set(map(path_key, outputs))) < len(outputs):
        raise UsageError("--json, --csv and --sheet each need a file of their own")
    for path in outputs:
        inputs.protect(path)
        check_output(path, settings.overwrite)
    if request.sheet:
        picture_format(request.sheet)


def _deliver(reports: list[Report], sheet: Sheet, request: Request, settings: Settings) -> None:
    """The files come first, so that a closed pipe does not cost them."""
    if request.json:
        write_json(request.json, as_json(reports), settings.overwrite)
    if request.csv:
        with completed(request.csv, settings.overwrite) as temporary:
            write_csv(reports, temporary)
    if request.sheet:
        with completed(request.sheet, settings.overwrite) as temporary:
            write_picture(Picture(sheet.draw(reports)), temporary)
    if not settings.quiet:
        encoding = sys.stdout.encoding  # a redirected Windows console lacks most letters
        print(as_table(reports).encode(encoding, "backslashreplace").decode(encoding), flush=True)
        for note in dict.fromkeys(note for report in reports for note in report.notes):
            log.info("%s", note)


def _some(names: list[str], are_frames: bool = False) -> str:
    return f"{len(names)} frames" if are_frames else first_few(names, MOST_NAMED)
