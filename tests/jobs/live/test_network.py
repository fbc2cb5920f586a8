"""Feeds in and out through a real MediaMTX, while cameras and servers die, freeze and return."""

import itertools
import os
import traceback
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

import streamer
from streamer.cli import main
from streamer.media.address import Address
from streamer.media.formats import LiveFormat, VideoFormat
from streamer.media.frame import Colour
from streamer.settings import EncodingSettings
from streamer.sinks.publishing import Publisher
from tests.support.clips import StandInEngine, pictures, times
from tests.support.paced_camera import FPS, is_flash
from tests.support.rig import (
    PASSWORD,
    SECRET,
    SIZE,
    Camera,
    Job,
    Process,
    Server,
    Viewer,
    certificate,
    eventually,
    free_ports,
    program,
    shows_notice,
)

pytestmark = [
    pytest.mark.usefixtures("here", "brisk"),
    pytest.mark.skipif(os.name != "posix", reason="needs signals"),
]


# MediaMTX relates sound to picture by their arrival, which moves them by up to a frame at each pass.
SYNC_ERROR = 0.2
READ_SECONDS = STALL_SECONDS = 2  # in place of the real limits, where a test waits them out


def beeps(path):
    """When each begins."""
    with av.open(path) as file:
        loud = np.concatenate(
            [
                chunk.time + np.flatnonzero(abs(chunk.to_ndarray()[0]) > 0.2) / chunk.sample_rate
                for chunk in file.decode(audio=0)
            ]
        )
    return loud[np.diff(loud, prepend=-1) > 0.1]


def beep_delays(path):
    """For each flash, the seconds until the nearest start of a beep."""
    frames, starts = pictures(path), beeps(path)
    flashes = [now.time for last, now in itertools.pairwise(frames) if is_flash(now) > is_flash(last)]
    return np.array([min(starts - flash, key=abs) for flash in flashes])


def test_outputs_stay_up_while_the_camera_is_away_and_keep_their_size_when_it_returns(server, kept):
    camera = kept(Camera(server, sound="pcm_mulaw"))
    job = kept(Job(server.url("in"), server.url("out"), StandInEngine(strength=1), also="out.mp4"))
    viewer = kept(Viewer(server.url("out")))
    viewer.sees_more()
    assert viewer.latest.to_ndarray(format="gray").min() > 35  # the camera's darkest is 5

    camera.kill()
    eventually(lambda: shows_notice(viewer.latest))
    sounds = viewer.sounds
    viewer.sees_more()
    assert viewer.sounds > sounds and "no picture" in job.now.status
    kept(Viewer(server.url("out"))).sees_more(1)  # a newcomer gets a keyframe

    kept(Camera(server, size=(96, 96), sound="aac"))
    eventually(lambda: not shows_notice(viewer.latest))
    viewer.sees_more()
    assert (viewer.latest.width, viewer.latest.height) == SIZE and viewer.connections == 1
    summary = job.finish()
    assert summary.reconnects == 1
    assert times("out.mp4")[-1] == pytest.approx(summary.seconds, abs=1)


@pytest.mark.parametrize("fault", ["server frozen", "server killed"])
def test_the_picture_returns_after_a_fault_at_the_source(server, kept, fault, monkeypatch):
    monkeypatch.setattr("streamer.sources.network.READ_SECONDS", READ_SECONDS)
    camera = kept(Camera(server))
    arrivals = []
    job = kept(Job(server.url("in"), "out.mkv", StandInEngine(on_frame=lambda f: arrivals.append(f.arrival))))
    job.gets_more()
    server.kill() if fault == "server killed" else server.freeze()
    job.stays_down()
    assert np.diff(arrivals).max() < READ_SECONDS  # no stale frame came with the timeout
    server.start() if fault == "server killed" else server.thaw()
    camera.kill()
    camera.start()
    eventually(lambda: job.now.reconnects)
    job.gets_more()
    job.finish()
    notices = [shows_notice(frame) for frame in pictures("out.mkv")]
    assert any(notices) and not notices[0] and not notices[-1]


def test_reconnecting_leaves_no_threads_or_files_behind(server, kept, rare_collection):
    camera, process = kept(Camera(server, sound="pcm_mulaw")), psutil.Process()
    job = kept(Job(server.url("in"), "out.mp4"))
    held = []
    for _ in range(4):
        job.gets_more(FPS // 2)
        held.append((process.num_threads(), process.num_fds()))
        camera.kill()
        camera.start()
    assert (np.min(held[2:], axis=0) <= np.max(held[:2], axis=0)).all()


def test_failed_attempts_to_publish_leave_no_encoders_behind():
    publisher = Publisher(Address.parse(f"rtsp://127.0.0.1:{free_ports(1)[0]}/out"), EncodingSettings())
    feed = LiveFormat(VideoFormat(320, 240, Colour(), Fraction(FPS), Fraction(1, 1000)), sound_channels=0)
    others, threads = set(psutil.Process().children()), set()
    for _ in range(5):
        with pytest.raises(streamer.StreamerError, match="unreachable"):
            publisher.open(feed)
        publisher.close()
        (child,) = set(psutil.Process().children()) - others
        threads.add(child.num_threads())
    publisher.release()
    assert max(threads) < 5


@pytest.mark.parametrize("fault", ["frozen", "killed"])
def test_a_failed_server_holds_up_no_other_output_and_is_published_to_again(
    server, kept, here, fault, monkeypatch
):
    monkeypatch.setattr("streamer.sinks.publishing.STALL_SECONDS", STALL_SECONDS)
    far = kept(Server(here))
    kept(Camera(server, size=(640, 480)))
    noise = np.random.default_rng(0).integers(16, 200, (480, 640), np.uint8)  # to fill the socket soon
    engine = StandInEngine(on_frame=lambda frame: frame.planes[0].__setitem__(..., np.roll(noise, id(frame))))
    job = kept(Job(server.url("in"), far.url("out"), engine, also=server.url("also")))
    eventually(lambda: all(output.is_up for output in job.now.outputs))
    far.freeze() if fault == "frozen" else far.kill()
    kept(Viewer(server.url("also"))).sees_more(FPS)
    eventually(lambda: not job.now.outputs[0].is_up)
    assert "/out is down" in job.now.status
    far.thaw() if fault == "frozen" else far.start()
    kept(Viewer(far.url("out"))).sees_more()
    assert job.finish().outputs[1].failures == 0


def test_sound_that_arrives_in_late_bundles_is_recorded_and_published_in_step(server, kept):
    flash = f"color=s=160x96:r={FPS},geq=lum='24+46*lt(mod(T,1),0.2)':cb=128:cr=128[out0]"
    beep = "aevalsrc='sin(6283*t)/2*lt(mod(t,1),0.2)':s=48000[out1]"
    sending = (
        "-c:v libx264 -tune zerolatency -g 4 -pix_fmt yuv420p -c:a aac -muxdelay 0.7 -rtsp_transport tcp"
    )
    reading = "-re", "-f", "lavfi", "-i", f"{flash};{beep}"
    kept(Process([program("ffmpeg"), *reading, *sending.split(), "-f", "rtsp", server.url("in")]))
    first = kept(Job(server.url("in"), server.url("out"), also="first.mkv", wait=True))
    viewer = kept(Viewer(server.url("out")))  # MediaMTX's first may be out of step, however late it joins
    eventually(lambda: viewer.frames and viewer.sounds > 5)
    readers = [first.gets_more(3) and kept(Job(server.url("out"), f"{n}.mkv", wait=True)) for n in range(2)]
    readers[-1].gets_more(3 * FPS)
    for job in (*readers, first):
        job.finish()
    assert np.diff(beeps("first.mkv"))[1:] == pytest.approx(1, abs=0.1)  # none is in pieces
    recorded, *read = (np.median(beep_delays(f"{name}.mkv") % 1) for name in ("first", 0, 1))
    assert abs((np.array(read) - recorded + 0.5) % 1 - 0.5).max() < SYNC_ERROR


@pytest.mark.parametrize("protocol", ["hls", "udp"])
def test_other_protocols_are_read(kept, here, protocol):
    server = kept(Server(here, protocol))
    kept(Camera(server, sound="aac"))
    url = server.url("in/index.m3u8", "http") if protocol == "hls" else server.url("in")
    job = kept(Job(url, "out.mp4", wait=True, transport="udp" if protocol == "udp" else "tcp"))
    job.gets_more(3 * FPS)
    job.finish()
    assert np.median(np.diff(times("out.mp4"))) == pytest.approx(1 / FPS, abs=0.005)
    assert abs(np.median(beep_delays("out.mp4"))) < SYNC_ERROR
    assert ("with UDP" in server.log.read_text()) == (protocol == "udp")


def test_a_job_prunes_its_own_recordings_and_not_those_of_another_channel(server, kept):
    kept(Camera(server))

    def record(channel, **settings):
        job = kept(Job(f"{server.url('in')}?channel={channel}", "out.mp4", segment=60, **settings))
        job.gets_more(1)
        return Path(*job.finish().outputs[0].files)

    other, own = record(2), record(1)
    for path in (other, own):
        os.utime(path, (0, 0))
    newest = record(1, keep="1d")
    eventually(lambda: not own.exists())
    assert other.exists() and newest.exists()


def test_sound_stays_with_the_picture_through_rtmp_out_and_in(kept, here):
    server = kept(Server(here, "rtmp"))
    kept(Camera(server, sound="pcm_alaw"))
    kept(Job(server.url("in"), server.url("out", "rtmp")))
    second = kept(Job(server.url("out", "rtmp"), "out.mp4", wait=True))
    second.gets_more(3 * FPS)
    second.finish()
    assert abs(np.median(beep_delays("out.mp4"))) < SYNC_ERROR


def test_tls_is_only_spoken_with_a_trusted_server(kept, here, monkeypatch):
    certificate("server")
    server = kept(Server(here, "tls"))
    kept(Camera(server))
    secure_in, secure_out = server.url("in", "rtsps"), server.url("out", "rtsps")
    for source, destination in [(secure_in, "out.mp4"), (server.url("in"), secure_out)]:
        with pytest.raises(streamer.StreamerError, match="--insecure"):
            kept(Job(source, destination)).ended()
    kept(Job(secure_in, "out.mp4", insecure=True)).gets_more()
    monkeypatch.setenv("SSL_CERT_FILE", str(here / "server.crt"))
    kept(Job(secure_in, secure_out))
    kept(Viewer(server.url("out"))).sees_more()


def test_a_bad_start_says_which_kind_it_is_and_never_the_password(server, capfd):
    closed = f"rtsp://cam:{SECRET}@127.0.0.1:{free_ports(1)[0]}/in"
    for arguments, message in [
        ([server.url("in", password=f"wrong{SECRET}"), "--wait"], "rejected the user name or password"),
        ([server.url("nothing")], "no stream at that path; --wait"),
        ([closed], "unreachable"),
    ]:
        assert main([*arguments, "out.mp4"]) == 1
        (line,) = capfd.readouterr().err.splitlines()
        assert message in line and SECRET not in line
    with pytest.raises(streamer.StreamerError) as failure:
        streamer.enhance(closed, "out.mp4")
    assert SECRET not in "".join(traceback.format_exception(failure.value))
    assert not list(Path().iterdir())


def test_a_rejected_publisher_ends_the_job_even_with_wait(server, kept):
    kept(Camera(server))
    with pytest.raises(streamer.StreamerError, match="/out rejected the user name or password"):
        kept(Job(server.url("in"), server.url("out", password="wrong"), wait=True)).ended()


def test_wait_outlasts_a_server_that_starts_later_and_passwords_need_no_escaping(server, kept, monkeypatch):
    server.kill()
    monkeypatch.setenv("HUB_PASSWORD", PASSWORD)
    place = f"127.0.0.1:{server.ports['rtsp']}"
    job = kept(
        Job(f"rtsp://cam:{PASSWORD}@{place}/in", f"rtsp://cam:{{HUB_PASSWORD}}@{place}/out", wait=True)
    )
    assert not job.now.is_up
    server.start()
    kept(Camera(server))
    kept(Viewer(server.url("out"))).sees_more()
