"""Reads the YAML file that names the feeds."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from streamer.errors import UsageError
from streamer.media.address import FORM, is_address
from streamer.schema import Schema, from_home, key_lines, read_yaml
from streamer.settings import Settings, WebSettings
from streamer.settings.live import OneOrMany
from streamer.text import looks_like_address, quoted

OF_THE_SERVER = ("web", "quiet", *WebSettings.model_fields)


class _File(Schema):
    feeds: dict[str, Any] | None
    defaults: dict[str, Any] | None = None


class _Defaults(Settings):
    config: str | None = None


class _Entry(_Defaults):
    source: str | None = Field(None, repr=False)
    outputs: OneOrMany | None = Field(None, repr=False)


@dataclass(frozen=True)
class FeedRequest:
    name: str
    place: str  # in the file, for errors
    source: str | None
    settings: Settings  # the outputs are in `also`
    read_files: list[str | Path]


def read_feeds(path: Path) -> list[FeedRequest]:
    if not path.is_file():
        raise UsageError(f"{quoted(str(path))} is not a file: give a YAML file that names the feeds")
    values = read_yaml(path)
    if not values.get("feeds") or not isinstance(values["feeds"], dict):
        raise UsageError(f"{path} names no feeds: it should be like `feeds: {{porch: {{source: ADDRESS}}}}`")
    file = _File.parse(values, path, key_lines(path))
    defaults = _Defaults.parse(file.defaults or {}, path, key_lines(path, "defaults"))
    shared = _layer(defaults, str(path))
    lines = key_lines(path, "feeds")
    requests = []
    for name, given in values["feeds"].items():
        place = f"{path}, line {lines[name]}" if name in lines else str(path)
        if (
            not name
            or looks_like_address(name)
            or any(unicodedata.category(char) in ("Cc", "Cs") for char in name)
        ):
            raise UsageError(f"{place}: a feed's name should be one line of text, such as porch")
        place += f": feed {name!r}"
        given = given if isinstance(given, dict) else {"source": given}
        entry = _Entry.parse(given, path, key_lines(path, "feeds", name))
        own = _layer(entry, place)
        settings = Settings.parse(shared | own, place)
        if entry.source is None and settings.camera is None:
            raise UsageError(f"{place} needs a `source`, or a `camera`")
        source = entry.source and from_home(entry.source.strip())
        if source is not None and not (is_address(source) or Path(source).is_file()):
            raise UsageError(f"{place}: `source` is a video file or a live feed's address, and {FORM}")
        settings = settings.model_copy(update={"also": (*(entry.outputs or ()), *settings.also)})
        if all(map(is_address, settings.also)):  # a default for recordings does not bind a feed with none
            settings = settings.model_copy(update=dict.fromkeys({"segment", "keep"} - own.keys()))
        read_files: list[str | Path] = [path, *settings.weights]
        read_files += filter(None, [defaults.config, entry.config])
        read_files += [source] if source and not is_address(source) else []
        requests.append(FeedRequest(name, place, source, settings, read_files))
    return requests


def _layer(given: _Defaults, place: str) -> dict[str, Any]:
    """The settings that one part of the file sets, by itself or through its `config`."""
    try:
        own = given.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        settings = Settings.load(given.config, **own)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
    for name in settings.model_fields_set.intersection(OF_THE_SERVER):
        raise UsageError(f"{place}: `{name}` is not a setting of a feed (see `streamer serve --help`)")
    return settings.model_dump(exclude_unset=True)
