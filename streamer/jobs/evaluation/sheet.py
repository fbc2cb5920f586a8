"""A contact sheet: small copies of the results, beside their inputs and references."""

import textwrap
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from streamer.jobs.evaluation.samples import Sample
from streamer.models.evaluation.report import Report
from streamer.text import printable

MOST_ENTRIES, PANELS_ACROSS, PANEL = 48, 6, (300, 300)
MARGIN, GAP, LINE = 14, 4, 18
PAPER, INK, FAINT_INK = "#202020", "#f0f0f0", "#b0b0b0"
FONT = ImageFont.load_default(13)


@dataclass(frozen=True)
class Entry:
    name: str
    scores: dict[str, float]
    panels: dict[str, Image.Image]


class Sheet:
    """Of many samples it keeps every second, or fourth and so on, since a clip's length is not known."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._offered, self._step = 0, 1

    def add(self, sample: Sample, scores: dict[str, float]) -> None:
        if self._offered % self._step == 0:
            roles = {"input": sample.dark, "result": sample.result, "reference": sample.reference}
            panels = {role: _thumbnail(rgb) for role, rgb in roles.items() if rgb is not None}
            self._entries.append(Entry(sample.name, scores, panels))
        if len(self._entries) > MOST_ENTRIES:
            self._entries, self._step = self._entries[::2], self._step * 2
        self._offered += 1

    def draw(self, report: Report) -> np.ndarray:
        roles = [
            role
            for role in ("input", "result", "reference")
            if any(role in each.panels for each in self._entries)
        ]
        across, entry_width = PANELS_ACROSS // len(roles), len(roles) * (PANEL[0] + GAP) - GAP
        width = min(across, len(self._entries)) * (entry_width + MARGIN) - MARGIN
        shown = f"{len(self._entries)} of {self._offered} shown; means of all: "
        heading = _caption(report.title, shown + _listed(report.summary[0][1]), width)
        tiles = [
            _tile(entry, f"{entry.name} s" if report.is_clip else entry.name, roles, entry_width)
            for entry in self._entries
        ]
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


def _tile(entry: Entry, name: str, roles: list[str], width: int) -> Image.Image:
    caption = _caption(printable(name), _listed(entry.scores), width)
    bottom = entry.panels["result"].height
    tile = Image.new("RGB", (width, bottom + GAP + caption.height), PAPER)
    tile.paste(caption, (0, bottom + GAP))
    for column, role in enumerate(roles):
        left = column * (PANEL[0] + GAP)
        if role in entry.panels:
            tile.paste(entry.panels[role], (left, 0))
        label = role if role in entry.panels else f"no {role}"
        ImageDraw.Draw(tile).text((left + GAP, GAP), label, INK, FONT, stroke_width=2, stroke_fill=PAPER)
    return tile


def _caption(title: str, detail: str, width: int) -> Image.Image:
    lines = [
        (line, ink) for text, ink in ((title, INK), (detail, FAINT_INK)) for line in _wrapped(text, width)
    ]
    caption = Image.new("RGB", (width, len(lines) * LINE), PAPER)
    for index, (line, ink) in enumerate(lines):
        ImageDraw.Draw(caption).text((0, index * LINE), line, ink, FONT)
    return caption


def _wrapped(text: str, width: int) -> list[str]:
    """The font has only ASCII, so other letters are spelt out, and still tell names apart."""
    return textwrap.wrap(
        text.encode("ascii", "backslashreplace").decode(), width // 7, break_on_hyphens=False
    )


def _listed(scores: dict[str, float]) -> str:
    return "   ".join(f"{name}={score:.3f}" for name, score in scores.items())
