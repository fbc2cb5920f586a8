"""A contact sheet: small copies of the results, beside their inputs and references."""

import textwrap
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from streamer.jobs.evaluation.samples import Sample
from streamer.models.evaluation.report import Report
from streamer.text import printable

MOST_ENTRIES, PANELS_ACROSS, PANEL = 48, 6, (300, 300)
MARGIN, GAP, LINE = 14, 4, 18
PAPER, INK, FAINT_INK = "#202020", "#f0f0f0", "#b0b0b0"
FONT = ImageFont.load_default(13)
INPUT, REFERENCE = ("input", ""), ("reference", "")

Role = tuple[str, str]  # of a panel; a result has its report's label too


@dataclass
class Entry:
    name: str
    panels: dict[Role, Image.Image] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # by the report's label


class Sheet:
    """Of many samples it keeps every second, or fourth and so on, since a clip's length is not known.

    The first method's samples decide which. Those of later methods join them.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._offered, self._step = 0, 1
        self._first_label: str | None = None

    def add(self, label: str, sample: Sample, scores: dict[str, float]) -> None:
        self._first_label = self._first_label or label
        if label == self._first_label:
            if self._offered % self._step == 0:
                self._entries[sample.name] = Entry(sample.name)
            if len(self._entries) > MOST_ENTRIES:
                self._entries, self._step = dict(list(self._entries.items())[::2]), self._step * 2
            self._offered += 1
        if entry := self._entries.get(sample.name):
            roles = {INPUT: sample.dark, ("result", label): sample.result, REFERENCE: sample.reference}
            entry.panels |= {role: _thumbnail(rgb) for role, rgb in roles.items() if rgb is not None}
            entry.scores[label] = scores

    def draw(self, reports: list[Report]) -> np.ndarray:
        entries, is_comparison = list(self._entries.values()), len(reports) > 1
        titles = {
            role: role[1] if role[1] and is_comparison else role[0]
            for role in (INPUT, *(("result", report.label) for report in reports), REFERENCE)
            if any(role in each.panels for each in entries)
        }
        across, entry_width = max(PANELS_ACROSS // len(titles), 1), len(titles) * (PANEL[0] + GAP) - GAP
        width = min(across, len(entries)) * (entry_width + MARGIN) - MARGIN
        means = _listed({report.label: report.means for report in reports}, is_comparison)
        shown = f"{len(entries)} of {self._offered} shown; means of all:"
        heading = _caption([report.title for report in reports], [shown, *means], width)
        tiles = []
        for entry in entries:
            name = f"{entry.name} s" if reports[0].is_clip else entry.name
            tiles.append(
                _tile(entry, titles, _caption([name], _listed(entry.scores, is_comparison), entry_width))
            )
        rows = [[heading], *(tiles[first : first + across] for first in range(0, len(tiles), across))]
        heights = [max(tile.height for tile in row) + MARGIN for row in rows]
        sheet = Image.new("RGB", (width + 2 * MARGIN, sum(heights) + MARGIN), PAPER)
        for index, row in enumerate(rows):
            for column, tile in enumerate(row):
                sheet.paste(tile, (MARGIN + column * (entry_width + MARGIN), MARGIN + sum(heights[:index])))
        return np.asarray(sheet)


def _thumbnail(rgb: np.ndarray) -> Image.Image:
    image = Image.fromarray(rgb if rgb.dtype == np.uint8 else (rgb >> 8).astype(np.uint8))
    image.thumbnail(PANEL)
    return image


def _tile(entry: Entry, titles: dict[Role, str], caption: Image.Image) -> Image.Image:
    bottom = max(panel.height for panel in entry.panels.values())
    tile = Image.new("RGB", (caption.width, bottom + GAP + caption.height), PAPER)
    tile.paste(caption, (0, bottom + GAP))
    for column, (role, title) in enumerate(titles.items()):
        left = column * (PANEL[0] + GAP)
        if role in entry.panels:
            tile.paste(entry.panels[role], (left, 0))
        label = "\n".join(_wrapped(title if role in entry.panels else f"no {title}", PANEL[0]))
        ImageDraw.Draw(tile).text((left + GAP, GAP), label, INK, FONT, stroke_width=2, stroke_fill=PAPER)
    return tile


def _caption(titles: list[str], details: list[str], width: int) -> Image.Image:
    texts = [(text, ink) for each, ink in ((titles, INK), (details, FAINT_INK)) for text in each]
    lines = [(line, ink) for text, ink in texts for line in _wrapped(text, width)]
    caption = Image.new("RGB", (width, len(lines) * LINE), PAPER)
    for index, (line, ink) in enumerate(lines):
        ImageDraw.Draw(caption).text((0, index * LINE), line, ink, FONT)
    return caption


def _wrapped(text: str, width: int) -> list[str]:
    """The font has only ASCII, so other letters are spelt out, and still tell names apart."""
    return textwrap.wrap(
        printable(text).encode("ascii", "backslashreplace").decode(), width // 7, break_on_hyphens=False
    )


def _listed(scores: dict[str, dict[str, float]], is_comparison: bool) -> list[str]:
    return [
        f"{label}:   " * is_comparison + "   ".join(f"{name}={score:.3f}" for name, score in each.items())
        for label, each in scores.items()
    ]
