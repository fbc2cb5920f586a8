"""The tags and chapters of a video, as each container needs them."""

import re
from typing import TYPE_CHECKING

from streamer.sinks.containers import Container

if TYPE_CHECKING:
    from av.container.core import Chapter

STALE_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "duration", "timecode"}
COORDINATES = re.compile(r"[+-]\d+(\.\d+)?[+-]\d+(\.\d+)?([+-][\d.]+)?(CRS\w*)?/?")  # ISO 6709


def kept_tags(tags: dict[str, str], keeps_location: bool) -> dict[str, str]:
    kept = {key: value for key, value in tags.items() if key.lower() not in STALE_TAGS}
    places = {
        key: value
        for key, value in kept.items()
        if re.search("(?i)location|gps|xyz|latitude|longitude", key) or COORDINATES.fullmatch(value)
    }
    if not keeps_location:
        return {key: value for key, value in kept.items() if key not in places}
    # Phones have names of their own for it, and FFmpeg writes only this one into MP4 and MOV.
    coordinates = [value for value in places.values() if COORDINATES.fullmatch(value)]
    is_named = "location" in map(str.lower, kept)
    return kept | ({"location": coordinates[0]} if coordinates and not is_named else {})


def kept_chapters(chapters: list["Chapter"], kind: Container) -> list["Chapter"]:
    """The first chapter of an MP4 starts at zero whatever it is told, so one with no name fills that time."""
    if not (kind.muxer in ("mp4", "mov") and chapters and chapters[0]["start"] > 0):
        return chapters
    first = chapters[0]
    return [{**first, "id": 0, "start": 0, "end": first["start"], "metadata": {"title": ""}}, *chapters]
