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
    def _row_heading(self) -> str:
        return "seconds" if self.is_clip else "picture"

    def as_table(self) -> str:
        """A clip's many rows are left to the files."""
        lines = [
            ["" if self.is_clip else self._row_heading, *self.metrics],
            *(self._cells(row) for row in ([] if self.is_clip else self.rows) + self.summary),
            ["better", *(DIRECTIONS[METRICS[name].is_higher_better] for name in self.metrics)],
        ]
        first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
        text = [
            "  ".join([name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in lines
        ]
        return "\n".join([self.title, "", *text])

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
                {self._row_heading: float(name) if self.is_clip else name, **filled(scores)}
                for name, scores in self.rows
            ],
        }

    def write_csv(self, path: Path) -> None:
        # Excel reads UTF-8 only after a byte order mark, and splits bare text at semicolons in some locales.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow([self._row_heading, *self.metrics])
            labelled = [
                (float(name) if self.is_clip else _as_text(name), scores) for name, scores in self.rows
            ]
            for label, scores in [*labelled, *self.summary]:
                writer.writerow([label, *map(scores.get, self.metrics)])

    def _cells(self, row: Row) -> list[str]:
        name, scores = row
        digits = 0 if row[0] == "count" else 3
        return [
            printable(name),
            *(f"{scores[each]:.{digits}f}" if each in scores else "-" for each in self.metrics),
        ]


def _as_text(name: str) -> str:
    """A spreadsheet may take a cell for a formula unless it begins with a letter or a digit."""
    text = printable(name)
    return text if text[0].isalnum() else f"'{text}"
