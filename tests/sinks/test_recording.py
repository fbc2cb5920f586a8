"""Recordings, fed by hand so that their times are exact: names, segments, sound, kills and failures."""

import shutil
import threading
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import psutil
import pytest

from streamer.jobs.live.output import RECORDED_FRAMES, LiveOutput
from streamer.media.formats import SOUND_RATE, LiveFormat, LiveFrame, Sound, VideoFormat
from streamer.media.frame import Colour
from streamer.settings import EncodingSettings
from streamer.sinks.recording import Recording
from tests.support.clips import contents, hear, pictures, times
from tests.support.rig import PATIENCE, eventually

pytestmark = pytest.mark.usefixtures("here")

FPS, EPOCH = 10, 5000
FEED = LiveFormat(VideoFormat(64, 48, Colour(), Fraction(FPS), Fraction(1, 90000)), sound_channels=1)
PLANES = np.full((48, 64), 60, np.uint8), *np.full((2, 24, 32), 128, np.uint8)


def frame(index):
    return LiveFrame(PLANES, Colour(), EPOCH + Fraction(index, FPS), Fraction(1, FPS))


def recording(name, seconds, heard=lambda second: True, segment=None, overwrite=False, **settings):
    """Not yet closed. There is a beep from 3 s on."""
    sink = Recording(Path(name), EncodingSettings(**settings), segment, overwrite)
    sink.open(FEED)
    tone = np.sin(np.arange(SOUND_RATE // FPS, dtype=np.float32) / 8)[None] / 2
    for index in range(round(seconds * FPS)):
        sink.write(frame(index))
        if heard(index / FPS):
            sink.write(Sound(tone * (index >= 3 * FPS), frame(index).time))
    return sink


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ts"])
@pytest.mark.parametrize(
    "heard", [lambda second: True, lambda second: 2.5 < second < 3.5], ids=["all", "gaps"]
)
def test_the_disk_holds_all_but_the_last_two_seconds_and_sound_keeps_its_place(suffix, heard):
    sink = recording(f"out.{suffix}", 6.9, heard)
    shutil.copy(f"out.partial.{suffix}", f"killed.{suffix}")
    assert times(f"killed.{suffix}")[-1] >= 5.5  # frames may be half a second old when they get here
    sink.close()
    beep, end = hear(f"out.{suffix}")
    assert len(pictures(f"out.{suffix}")) == 69
    assert beep == pytest.approx(3, abs=0.03) and end == pytest.approx(6.9, abs=0.15)


def test_segments_hold_every_frame_and_sort_in_their_order():
    sink = recording("out.mp4", 5, segment=2)
    sink.close()
    assert [len(pictures(name)) for name in sink.files] == [20, 20, 10]
    assert list(sink.files) == sorted(contents(Path()))


def test_segments_leave_no_threads_behind(rare_collection):
    threads = psutil.Process().num_threads()
    recording("out.mp4", 10, segment=1).close()
    assert psutil.Process().num_threads() < threads + 5


def test_a_very_long_recording_goes_on_in_a_new_file(monkeypatch):
    monkeypatch.setattr("streamer.sinks.recording.LONGEST_FILE", 2)
    sink = recording("out.mp4", 3, overwrite=True)
    sink.close()
    assert [len(pictures(name)) for name in sink.files] == [20, 10] and sink.files[0] == "out.mp4"


def test_no_recording_is_replaced_even_by_a_job_that_runs_at_the_same_time():
    first, second = recording("out.mp4", 1), recording("out.mp4", 2)
    Path("out.mp4").write_text("made meanwhile")
    second.close()
    first.close()
    (third := recording("out.mp4", 3)).close()
    assert [len(pictures(*sink.files)) for sink in (first, second, third)] == [10, 20, 30]
    assert Path("out.mp4").read_text() == "made meanwhile" and len(contents(Path())) == 4


def test_overwrite_replaces_the_output_once_it_is_complete_and_spares_a_killed_one():
    Path("out.mp4").write_text("old")
    Path("out.partial.mp4").write_text("killed")
    sink = recording("out.mp4", 1, overwrite=True)
    assert Path("out.mp4").read_text() == "old"
    sink.close()
    assert len(pictures("out.mp4")) == 10 and Path("out.partial.mp4").read_text() == "killed"


def test_a_stuck_disk_costs_only_its_own_oldest_frames(monkeypatch):
    sink, freed = Recording(Path("out.mp4"), EncodingSettings()), threading.Event()
    monkeypatch.setattr(sink, "write", lambda item, write=sink.write: freed.wait() and write(item))
    output = LiveOutput(sink, waits=False)
    output.start(FEED)
    eventually(lambda: output.summary.is_up)
    for index in range(100):
        output.put(frame(index))
    freed.set()
    output.finish(time.monotonic() + PATIENCE)
    output.join(time.monotonic() + PATIENCE)
    assert len(pictures("out.mp4")) == 100 - output.summary.dropped <= RECORDED_FRAMES + 1


def test_after_a_full_disk_the_recording_goes_on_in_a_new_file(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("streamer.jobs.live.output.RECORDING_PAUSE", 0.1)
    output, indices = (
        LiveOutput(Recording(Path("out.mp4"), EncodingSettings()), waits=False),
        iter(range(10**6)),
    )
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    output.start(FEED)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        eventually(lambda: output.put(frame(next(indices))) or output.summary.failures)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    eventually(lambda: output.put(frame(next(indices))) or output.summary.is_up)
    output.put(frame(next(indices)))
    output.finish(time.monotonic() + PATIENCE)
    output.join(time.monotonic() + PATIENCE)
    assert "cannot record out.mp4" in output.summary.last_failure and output.error is None
    assert pictures("out.partial.mp4") and pictures(*output.summary.files)
