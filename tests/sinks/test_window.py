"""The window, on a real X server, driven by its keys."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageGrab
from Xlib.display import Display
from Xlib.protocol.event import ClientMessage

import streamer
from streamer.sinks.window import Window
from tests.support.clips import LIFT, StandInEngine, write_clip
from tests.support.rig import SECRET, SIZE, Camera, Job, Process, eventually, program

pytestmark = [
    pytest.mark.usefixtures("here", "brisk"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs X"),
]


@pytest.fixture
def display(kept, monkeypatch):
    program("xdotool")
    command = [
        program("Xvfb"),
        "-displayfd",
        "1",
        "-screen",
        "0",
        "640x480x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    screen = kept(Process(command, stdout=subprocess.PIPE))
    with screen.process.stdout as announcement:
        monkeypatch.setenv("DISPLAY", f":{int(announcement.readline())}")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    yield screen
    screen.process.terminate()  # which removes its socket
    screen.process.wait()


def xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.strip()


def brightness(window):
    """Of the left and the right of the window, at the height where the camera's picture is even."""
    place = dict(line.split("=") for line in xdotool("getwindowgeometry", "--shell", window).splitlines())
    x, y, width, height = (int(place[key]) for key in ("X", "Y", "WIDTH", "HEIGHT"))
    row = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).convert("L"))[y + height * 2 // 3]
    return row[[x + width // 4, x + 3 * width // 4]].astype(int)


def test_the_keys_compare_change_strength_save_and_quit(display, server, kept):
    kept(Camera(server))
    job = kept(Job(server.url("in"), engine=StandInEngine(strength=1)))
    window = eventually(lambda: xdotool("search", "--onlyvisible", "--name", "streamer: rtsp"))
    assert xdotool("getwindowname", window).endswith("/in") and SECRET not in xdotool("getwindowname", window)
    xdotool("windowfocus", "--sync", window)

    def shows(left, right):  # in shares of the lift, between the camera's flashes
        expected = (24 - 16 + LIFT * np.array([left, right])) * 255 / 219
        eventually(lambda: abs(brightness(window) - expected).max() < 2.3)

    shows(1, 1)
    # One at a time: of the keys pressed between two frames, OpenCV keeps only the last.
    for key, left, right in [
        ("b", 0, 1),
        ("minus", 0, 0.9),
        ("minus", 0, 0.8),
        ("plus", 0, 0.9),
        ("b", 0, 0),
    ]:
        xdotool("key", key)
        shows(left, right)
    xdotool("key", "Left")
    job.gets_more()
    for count in (1, 2):
        xdotool("key", "s")
        eventually(lambda count=count: len(list(Path().glob("snapshot-*.png"))) == count)
    assert {Image.open(path).size for path in Path().glob("snapshot-*.png")} == {SIZE}
    xdotool("key", "q")
    assert job.ended().frames


def played(kept, **settings):
    write_clip("clip.mp4")
    job = kept(Job("clip.mp4", window=True, loop=True, **settings))
    window = eventually(lambda: xdotool("search", "--onlyvisible", "--name", "streamer: clip.mp4"))
    xdotool("windowfocus", "--sync", window)
    return job, window


def test_the_keys_set_each_control_and_copy_the_command(display, kept, monkeypatch):
    copied, pressed, press = [], [], Window._press
    monkeypatch.setattr(Window, "_press", lambda *arguments: pressed.append(press(*arguments)))
    monkeypatch.setattr("pyperclip.copy", copied.append)
    played(kept, mirror=True, saturation=1.95)
    for key in "e", "plus", "plus", "v", "plus", "plus", "w", "minus", "a", "c", "r", "c":
        xdotool("key", key)
        eventually(lambda: pressed)  # or the next key could take its place
        pressed.clear()
    assert copied == [
        "streamer INPUT OUTPUT --exposure 0.5 --saturation 2.0 --warmth -0.1 --white-balance off --mirror",
        "streamer INPUT OUTPUT --saturation 1.95 --mirror",
    ]


def test_closing_the_window_ends_the_job(display, kept):
    job, window = played(kept)
    job.gets_more()
    with closing(Display()) as server:  # what a window manager sends for its button
        target = server.create_resource_object("window", int(window))
        kind, request = server.get_atom("WM_PROTOCOLS"), server.get_atom("WM_DELETE_WINDOW")
        target.send_event(ClientMessage(window=target, client_type=kind, data=(32, [request, 0, 0, 0, 0])))
        server.sync()
    assert job.ended().outputs[0].failures == 0


def test_a_display_that_does_not_answer_is_explained(display, kept):
    write_clip("clip.mp4")
    display.process.terminate()
    display.process.wait()
    with pytest.raises(streamer.StreamerError, match="cannot show a window"):
        kept(Job("clip.mp4", loop=True)).ended()
