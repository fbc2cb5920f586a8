"""The scores as a table, as JSON and as CSV."""

import csv
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from rich.cells import cell_len

from streamer.models.evaluation.metrics import METRICS
from streamer.text import printable

DIRECTIONS = {True: "higher", False: "lower", None: ""}

Row = tuple[str, dict[str, float]]  # a picture's name or a frame's time, and the scores that it has


@dataclass
class Report:
    """Of one method."""

    label: str  # what tells it from the others: the model, as it was named
    source: Path
    reference: Path | None
    method: str
    is_clip: bool
    metrics: list[str]
    unavailable: dict[str, str]  # why, by metric
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        against = f", against {self.reference}" if self.reference else ""
        return printable(f"{self.source}, {self.method}{against}")

    @property
    def summary(self) -> list[Row]:
        """The spread is the standard deviation over the count, as in FCANet's paper."""
        columns = {name: [scores[name] for _, scores in self.rows if name in scores] for name in self.metrics}
        return [
            ("mean", {name: statistics.fmean(values) for name, values in columns.items() if values}),
            ("spread", {name: statistics.pstdev(values) for name, values in columns.items() if values}),
            ("count", {name: len(values) for name, values in columns.items()}),
        ]

    @property
    def row_heading(self) -> str:
        return "seconds" if self.is_clip else "picture"

    @property
    def means(self) -> dict[str, float]:
        return self.summary[0][1]

    def as_json(self) -> dict[str, object]:
        def filled(scores: dict[str, float]) -> dict[str, float | None]:
            return {name: scores.get(name) for name in self.metrics}

        return {
            "input": str(self.source),
            "reference": self.reference and str(self.reference),
            "method": self.method,
            **{name: filled(scores) for name, scores in self.summary},
            "unavailable": self.unavailable,
            "problems": self.problems,
            "notes": self.notes,
            "rows": [
                {self.row_heading: float(name) if self.is_clip else name, **filled(scores)}
                for name, scores in self.rows
            ],
        }


def as_table(reports: list[Report]) -> str:
    """One report's rows, unless they are a clip's many. Several reports get a row each, of their means."""
    first = reports[0]
    if len(reports) > 1:
        heading, rows = "mean", [(report.label, report.means) for report in reports]
    else:
        heading, rows = (
            ("", first.summary) if first.is_clip else (first.row_heading, first.rows + first.summary)
        )
    lines = [
        [heading, *first.metrics],
        *(_cells(row, first.metrics) for row in rows),
        ["better", *(DIRECTIONS[METRICS[name].is_higher_better] for name in first.metrics)],
    ]
    indent, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    text = [
        "  ".join([name + " " * (indent - cell_len(name)), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    ]
    return "\n".join([*(report.title for report in reports), "", *text])


def as_json(reports: list[Report]) -> dict[str, object]:
    if len(reports) == 1:
        return reports[0].as_json()
    return {"models": {report.label: report.as_json() for report in reports}}


def write_csv(reports: list[Report], path: Path) -> None:
    first, is_comparison = reports[0], len(reports) > 1
    # Excel reads UTF-8 only after a byte order mark, and splits bare text at semicolons in some locales.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*["model"] * is_comparison, first.row_heading, *first.metrics])
        for report in reports:
            model = [_as_text(report.label)] * is_comparison
            rows = [
                (float(name) if report.is_clip else _as_text(name), scores) for name, scores in report.rows
            ]
            for label, scores in [*rows, *report.summary]:
                writer.writerow([*model, label, *map(scores.get, report.metrics)])


def _cells(row: Row, metrics: list[str]) -> list[str]:
    name, scores = row
    digits = 0 if name == "count" else 3
    return [printable(name), *(f"{scores[each]:.{digits}f}" if each in scores else "-" for each in metrics)]


def _as_text(name: str) -> str:
    """A spreadsheet may take a cell for a formula unless it begins with a letter or a digit."""
    text = printable(name)
    return text if text[0].isalnum() else f"'{text}"
