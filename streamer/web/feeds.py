"""The feeds, as the routes find, describe and change them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from aiohttp import web

from streamer.jobs.live.monitor import FeedMonitor


class Feeds:
    """A view of a list that another thread may change."""

    def __init__(self, monitors: list[FeedMonitor]) -> None:
        self._monitors = monitors

    def __iter__(self) -> Iterator[FeedMonitor]:
        return iter(self._monitors.copy())


FEEDS = web.AppKey("feeds", Feeds)


def feed_of(request: web.Request) -> FeedMonitor:
    for feed in request.app[FEEDS]:
        if feed.name == request.match_info["name"]:
            return feed
    raise web.HTTPNotFound(text="No feed has that name. /feeds.json lists them.\n")


def describe(feed: FeedMonitor) -> dict[str, Any]:
    return asdict(feed.status) | feed.job.controls.model_dump() | {"flags": feed.job.flags}


def adjust(feed: FeedMonitor, changes: Mapping[str, object]) -> None:
    """All of them, or none and a UsageError."""
    feed.job.controls = feed.job.controls.changed(**changes)
