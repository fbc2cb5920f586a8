"""Live jobs that read and write pipes, with ffmpeg at the other end."""

import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

import av
import pytest

import streamer
from tests.support.clips import RATE, Sound, pictures, write_clip
from tests.support.rig import PATIENCE, Job, Process, eventually, program

pytestmark = [
    pytest.mark.usefixtures("here", "brisk"),
    pytest.mark.skipif(os.name != "posix", reason="needs FIFOs"),
]


@pytest.fixture(autouse=True)
def pipe(here):
    write_clip("clip.mp4", RATE, sounds=[Sound()])
    os.mkfifo("pipe")


@pytest.mark.parametrize("format", [None, "nut", "yuv4mpegpipe"])
def test_a_reader_gets_picture_and_sound_and_its_leaving_ends_the_job(kept, format, capfd):
    job = kept(Job("clip.mp4", "pipe", loop=True, format=format))
    reading = "-v error -analyzeduration 100000 -i pipe -t 0.6 -c:v ffv1 -c:a flac out.mkv"
    subprocess.run([program("ffmpeg"), *reading.split()], check=True, timeout=PATIENCE)
    assert job.ended().outputs[0].failures == 0 and not capfd.readouterr().err
    assert pictures("out.mkv")[-1].time > 0.4
    with av.open("out.mkv") as file:
        assert bool(file.streams.audio) == (format != "yuv4mpegpipe")


def test_a_reader_that_stalls_costs_only_its_own_frames_and_does_not_hold_up_the_end(kept):
    job = kept(Job("clip.mp4", "pipe", loop=True, format="nut", size="480p", also="out.mp4"))
    with Path("pipe").open("rb"):
        eventually(lambda: job.now.outputs[0].dropped > 5)
        summary = job.finish()
    assert len(pictures("out.mp4")) >= summary.frames - summary.outputs[1].dropped - 1


def test_a_pipe_is_played_at_its_own_pace_until_it_ends(kept):
    kept(Process([program("ffmpeg"), "-y", "-i", "clip.mp4", "-c", "copy", "-f", "matroska", "pipe"]))
    summary = kept(Job("pipe", "out.mp4", web=True, port=0)).ended()
    assert summary.seconds > 0.5 and summary.frames + summary.dropped > RATE - 4
    with av.open("out.mp4") as file:
        assert file.streams.audio


def test_a_pipe_with_no_video_is_explained(kept):
    kept(Process(["sh", "-c", "echo words > pipe"]))
    with pytest.raises(streamer.StreamerError, match="cannot read a video from pipe"):
        kept(Job("pipe", web=True, port=0)).ended()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_no_reader_leaving(kept, monkeypatch):
    with Path("/dev/full").open("wb") as full, pytest.raises(OSError, match="No space left"):
        monkeypatch.setattr("streamer.sinks.pipe.writing_to", lambda path: nullcontext(full.fileno()))
        kept(Job("clip.mp4", "pipe", loop=True, format="nut")).ended()
