"""Video with its sound, from and to other programs."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import pytest

from streamer import StreamerError, enhance
from tests.support import ROOT
from tests.support.clips import Sound, ffmpeg, hear, numbered, numbers, pictures, write_clip

pytestmark = [
    pytest.mark.usefixtures("stand_in", "here"),
    pytest.mark.skipif(os.name != "posix", reason="needs named pipes and signals"),
]
COMMAND = """
import signal, sys
from streamer import cli
from streamer.jobs import worker
from tests.support.clips import StandInEngine
signal.signal(signal.SIGINT, signal.default_int_handler)
worker.Worker.engine = StandInEngine()
sys.exit(cli.main())
"""


def command(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    line = [sys.executable, "-c", COMMAND, *arguments]
    return subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, **streams)


def beside_ffmpeg(arguments, *job, **settings):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        other = pool.submit(ffmpeg, arguments)
        summary = enhance(*job, **settings)
        other.result()
    return summary


@pytest.mark.parametrize("muxer", ["nut", "matroska", "mpegts", "yuv4mpegpipe"])
@pytest.mark.parametrize("way", ["in", "out"])
def test_each_format_goes_through_a_named_pipe(muxer, way):
    write_clip("in.mp4", 30, sounds=[Sound()])
    if way == "in":
        beside_ffmpeg(f"-i in.mp4 -f {muxer} pipe", "pipe", "out.mkv")
    else:
        summary = beside_ffmpeg("-i pipe -c:v ffv1 -c:a flac out.mkv", "in.mp4", "pipe", format=muxer)
        assert bool(summary.omissions) == (muxer == "yuv4mpegpipe")
    assert numbers("out.mkv") == list(range(30))
    assert muxer == "yuv4mpegpipe" or hear("out.mkv")[0] == pytest.approx(0.5, abs=0.03)


def test_y4m_repeats_frames_to_keep_an_uneven_videos_timing():
    write_clip("in.mov", 12, times=[Fraction(index + 3 * (index > 9), 25) for index in range(12)])
    enhance("in.mov", "out.y4m")
    assert numbers("out.y4m") == [*range(10), 9, 9, 9, 10, 11]


def test_standard_input_to_standard_output():
    write_clip("in.mkv", 30, sounds=[Sound()])
    with command("-", "-", "--format", "nut", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        piped, report = job.communicate(Path("in.mkv").read_bytes(), 60)
    Path("out.nut").write_bytes(piped)
    assert job.returncode == 0 and b"30 frames" in report and numbers("out.nut") == list(range(30))
    with av.open("out.nut") as container:
        assert [stream.codec.name for stream in container.streams] == ["rawvideo", "aac"]


def test_a_reader_that_leaves_ends_the_job_cleanly():
    write_clip("in.mkv", numbered(60, (320, 240)))
    with command("in.mkv", "-", "--format", "y4m", stdout=subprocess.PIPE) as job:
        assert job.stdout.read(9) == b"YUV4MPEG2"
        job.stdout.close()
        assert job.wait(60) == 0
        assert job.stderr.readline() == b"streamer: the program that reads the output has closed it\n"


def test_ctrl_c_is_heeded_while_the_writer_is_silent():
    write_clip("in.mkv", 250)
    with command("-", "out.mkv", "--preset", "ultrafast", stdin=subprocess.PIPE) as job:
        job.stdin.write(ffmpeg("-i in.mkv -f yuv4mpegpipe -"))
        job.stdin.flush()
        while not (Path("out.partial.mkv").exists() and Path("out.partial.mkv").stat().st_size > 2000):
            assert job.poll() is None
            time.sleep(0.02)
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 130
        assert job.stderr.read() == b"streamer: stopped; out.partial.mkv has the part that is done\n"
    assert len(pictures("out.partial.mkv")) > 25


def test_an_mp4_whose_index_comes_last_is_refused_by_cause():
    ffmpeg("-f lavfi -i color=s=320x240:d=1,noise=alls=99:allf=t -preset ultrafast in.mp4")
    os.mkfifo("pipe")
    with subprocess.Popen(["cp", "in.mp4", "pipe"]), pytest.raises(StreamerError, match="pipe cannot carry"):
        enhance("pipe", "out.mp4")
