"""Shows a live picture, and acts on the keys pressed in its window."""

import logging
import os
import sys
import time
from pathlib import Path
from typing import Protocol

import numpy as np
from av.video.reformatter import VideoReformatter

from streamer.errors import StreamerError, Unavailable, UsageError, explain
from streamer.media.formats import LiveFormat, LiveFrame, Picture, Sound
from streamer.media.frame import Frame
from streamer.media.libav import ACCURATE
from streamer.settings import Controls
from streamer.sinks.fitting import Fitter
from streamer.sinks.live import LiveSink
from streamer.sinks.picture import write_picture
from streamer.system.files import completed, dated_names, first_free
from streamer.system.remote import Remote

log = logging.getLogger("streamer")

KEYS = "B before/after   + - strength   S snapshot   Q quit"
VIEWS = ("after", "before | after", "before")
STRENGTH_STEP = 0.1
CAPTION_SECONDS = 4
NO_DISPLAY = "there is no display for a window: give an output, such as out.mp4 or rtsp://host/path"


class RunningJob(Protocol):
    controls: Controls

    def stop(self) -> None: ...


class Window(LiveSink):
    name = "the window"

    def __init__(self, title: str, job: RunningJob) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise UsageError(NO_DISPLAY)
        self._title, self._job = title, job
        death = "cannot show a window: the display does not answer, or OpenCV lacks its libraries (libGL)"
        self._screen = Remote("streamer.sinks.screen:Screen", death)
        self._reformatter = VideoReformatter()
        self._view = 0

    def open(self, feed: LiveFormat) -> None:
        self._fitter = Fitter(feed.video, keeps_orientation=False, keeps_pixel_aspect=False)
        try:
            self._screen.call("open", f"streamer: {self._title}", self._fitter.width, self._fitter.height)
        except Unavailable as error:
            raise StreamerError(str(error)) from None
        self._say(KEYS)

    def write(self, item: LiveFrame | Sound) -> None:
        if isinstance(item, Sound):
            return
        caption = self._caption if time.monotonic() < self._caption_until else ""
        for key in self._screen.call("show", self._composed(item), caption):
            self._press(key, item)

    def release(self) -> None:
        self._screen.release()

    def _composed(self, frame: LiveFrame) -> np.ndarray:
        view, before = VIEWS[self._view], frame.original or frame
        pixels = self._rgb(before if view == "before" else frame)
        if view == "before | after":
            middle, pixels = pixels.shape[1] // 2, pixels.copy()
            pixels[:, :middle] = self._rgb(before)[:, :middle]
            pixels[:, middle] = 255
        return pixels

    def _rgb(self, frame: Frame) -> np.ndarray:
        picture = self._reformatter.reformat(self._fitter.fit(frame), format="rgb24", interpolation=ACCURATE)
        return picture.to_ndarray()

    def _press(self, key: str, frame: LiveFrame) -> None:
        if key in "q\x1b":
            self._job.stop()
        elif key in "b ":
            self._view = (self._view + 1) % len(VIEWS)
            self._say(VIEWS[self._view])
        elif key in "+=-":
            strength = self._job.controls.strength + (-STRENGTH_STEP if key == "-" else STRENGTH_STEP)
            self._job.controls = self._job.controls.changed(strength=min(max(round(strength, 3), 0.0), 1.0))
            self._say(f"strength {self._job.controls.strength:g}")
        elif key == "s":
            self._snapshot(frame)
        elif key.isprintable():
            self._say(KEYS)

    def _snapshot(self, frame: LiveFrame) -> None:
        path = first_free(dated_names(Path("snapshot.png")))
        try:
            with completed(path, overwrite=False) as temporary:
                write_picture(Picture(self._composed(frame)), temporary)
        except (OSError, StreamerError) as error:
            log.error("cannot save a snapshot: %s", explain(error))
            self._say("cannot save a snapshot")
        else:
            log.info("saved %s", path)
            self._say(f"saved {path}")

    def _say(self, caption: str) -> None:
        self._caption, self._caption_until = caption, time.monotonic() + CAPTION_SECONDS
