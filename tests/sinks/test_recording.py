"""Recordings, fed by hand so that their times are exact: names, segments, sound, kills and failures."""

import os
import shutil
import threading
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

from streamer.errors import UsageError
from streamer.jobs.live.output import RECORDED_FRAMES, LiveOutput
from streamer.media.formats import SOUND_RATE, LiveFormat, LiveFrame, Sound, VideoFormat
from streamer.media.frame import Colour
from streamer.settings import Settings
from streamer.sinks.archive import Archive
from streamer.sinks.containers import NUT, RTMP, TS
from streamer.sinks.live import LiveWriter
from streamer.sinks.recording import Recording
from tests.support.clips import contents, hear, pictures, times
from tests.support.rig import PATIENCE, eventually

pytestmark = pytest.mark.usefixtures("here")

FPS, EPOCH = 10, 5000
FEED = LiveFormat(VideoFormat(64, 48, Colour(), Fraction(FPS), Fraction(1, 90000)), sound_channels=1)
PLANES = np.full((48, 64), 60, np.uint8), *np.full((2, 24, 32), 128, np.uint8)


def frame(index):
    return LiveFrame(PLANES, Colour(), EPOCH + Fraction(index, FPS), Fraction(1, FPS))


def recording(name, seconds, heard=lambda second: True, feed="porch", **settings):
    """Not yet closed. There is a beep from 3 s on."""
    sink = Recording(Path(name), Settings(**settings), feed)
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


@pytest.mark.parametrize(("kind", "count"), [(RTMP, 5), (TS, 1)], ids=["published", "recorded"])
def test_only_a_published_stream_spends_a_keyframe_on_each_second(kind, count):
    writer = LiveWriter("out", kind, FEED, Settings(), {})
    writer.start()
    for index in range(5 * FPS):
        writer.write(frame(index))
    writer.close()
    assert sum(each.key_frame for each in pictures("out")) == count


@pytest.mark.parametrize("kind", [RTMP, NUT, TS], ids=lambda kind: kind.name)
def test_sound_may_come_after_the_first_frames(kind):
    writer = LiveWriter("out", kind, FEED, Settings(), {})
    writer.start()
    for index in range(FPS):
        writer.write(frame(index))
    writer.write(Sound(np.zeros((1, SOUND_RATE), np.float32), frame(0).time))
    writer.close()
    with av.open("out") as file:
        assert abs(next(file.decode(audio=0)).time) < 0.05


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
    sink, freed = Recording(Path("out.mp4"), Settings()), threading.Event()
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
        LiveOutput(Recording(Path("out.mp4"), Settings()), waits=False),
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


def test_sound_that_begins_late_is_recorded_from_then_on():
    output = LiveOutput(Recording(Path("out.mp4"), Settings(segment=60)), waits=False)
    output.start(replace(FEED, sound_channels=0))
    for index in range(20):
        output.put(frame(index))
        if index >= 10:
            output.put(
                Sound(np.sin(np.arange(SOUND_RATE // FPS, dtype=np.float32) / 8)[None], frame(index).time)
            )
    output.finish(time.monotonic() + PATIENCE)
    output.join(time.monotonic() + PATIENCE)
    silent, heard = output.summary.files
    assert len(pictures(silent)) + len(pictures(heard)) == 20 and hear(heard) == pytest.approx(
        (0, 0.9), abs=0.1
    )


def aged(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)
    return Path(path)


def recorded(name, days=0, **settings):
    (sink := recording(name, 0.3, segment=60, **settings)).close()
    return aged(*sink.files, days)


def prune(name, keep, **how):
    Archive(Path(name), "porch", Settings(keep=keep).retention).prune(**how)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "ts"])
def test_only_the_feeds_own_old_recordings_are_deleted(suffix):
    name = f"out.{suffix}"
    old, new, renamed = recorded(name, 8), recorded(name, 6), recorded(name, 9)
    link = Path(f"out-link.{suffix}")
    renamed.rename(f"out-burglar.{suffix}")
    renamed.write_text("another file, under a name that was ours")
    aged(renamed, 9)
    link.symlink_to(recorded(name, 9, feed="garden"))
    recorded(f"out-2.{suffix}", 9)
    before = set(contents(Path()))
    prune(name, "7d")
    assert before - set(contents(Path())) == {old.name} and new.exists()


def test_a_size_keeps_the_newest_that_fit():
    files = [recorded("out.mp4", days) for days in (1, 4, 2, 3)]
    prune("out.mp4", f"{2.5 * files[0].stat().st_size / 1000}K")
    assert [file.exists() for file in files] == [True, False, True, False]


def test_a_partial_file_goes_only_if_it_was_abandoned():
    sinks = [recording("out.mp4", 3, segment=60) for _ in range(3)]
    ours, anothers, killed = Path().glob("*.partial.mp4")
    aged(killed, 1)
    prune("out.mp4", "1K", in_use=aged(ours, 1))
    assert set(Path().iterdir()) == {ours, anothers}
    killed.touch()
    for sink in sinks:
        sink.close()


def test_a_recording_prunes_as_it_goes_and_clears_its_dated_folders(monkeypatch):
    Path("[nvr]").mkdir()
    pattern, now = "[nvr]/%Y/%m-%d/out.mp4", time.localtime
    for day in (1, 2):
        monkeypatch.setattr(time, "localtime", lambda day=day: now(86400 * day))
        last = recorded(pattern, 8)
    assert last.parent.parent == Path("[nvr]/1970")
    last.with_name("notes.txt").write_text("mine")
    monkeypatch.setattr(time, "localtime", now)
    sink = recording(pattern, 1, keep="7d")
    eventually(lambda: not last.exists() and list(Path("[nvr]/1970").iterdir()) == [last.parent])
    sink.close()
    assert set(contents(Path())) == {*sink.files, str(last.with_name("notes.txt"))}
    assert sink.free_bytes == pytest.approx(shutil.disk_usage(".").free, rel=0.2)


def test_a_percent_sign_need_not_be_a_date():
    (sink := recording("50%dark.mp4", 1)).close()
    assert list(sink.files) == ["50%dark.mp4"]


@pytest.mark.parametrize(
    ("keep", "meaning"),
    [
        ("7d", "older than 7 days"),
        ("1h30m", "older than 1:30:00"),
        ("200G", "beyond 200,000 megabytes"),
        ("6MB", "beyond 6 megabytes"),
    ],
)
def test_keep_is_an_age_or_a_size(keep, meaning):
    assert str(Settings.load(keep=keep).retention) == meaning


@pytest.mark.parametrize("keep", [7, "0d", "0G", "-1d", "1:30", "6mo", "7 days?"])
def test_an_unclear_keep_is_refused(keep):
    with pytest.raises(UsageError, match="an age such as"):
        Settings.load(keep=keep)


@pytest.mark.parametrize("keep", ["6m", "6M", "500 m"])
def test_a_keep_that_may_mean_months_deletes_nothing(keep):
    with pytest.raises(UsageError, match="minutes, months or megabytes"):
        Settings.load(keep=keep)
