"""A folder on a real Ray cluster, on loopback, comes out as it does without one."""

import ipaddress
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from PIL import Image

from streamer import StreamerError, UsageError, enhance
from streamer.cli import main
from streamer.jobs.cluster.connection import connected
from streamer.jobs.cluster.scheduler import places
from streamer.jobs.files import run_files
from streamer.settings import Settings
from tests.support.clips import contents, results, times, write_clip

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(sys.platform != "linux", reason="looks into other processes"),
]

LONG = 1200  # frames: enough to be caught halfway
COMMAND = """
import signal, sys
from streamer import cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests started with `&` pass on "ignore"
sys.exit(cli.main())
"""


def dark(count):
    rng = np.random.default_rng(count)
    scene = np.asarray(Image.fromarray(rng.integers(5, 40, (6, 8, 3), np.uint8)).resize((128, 96)))
    return [np.roll(scene, index, 1) + rng.integers(0, 4, scene.shape, np.uint8) for index in range(count)]


def make(**frames):
    """Each name gets a video of that many frames, or a picture for 1."""
    Path("in").mkdir(exist_ok=True)
    for name, count in frames.items():
        if count == 1:
            Image.fromarray(dark(1)[0]).save(f"in/{name}.png")
        else:
            write_clip(f"in/{name}.mp4", dark(count), options={"preset": "ultrafast"})


def workers(parent=None):
    found = []
    for process in (parent or psutil.Process()).children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * process.name().startswith("ray::ClusterW")
    return found


def writer_of(partial):
    """The worker that is well into this file, if there is one."""
    with suppress(OSError, psutil.Error):
        if partial.stat().st_size > 30_000:
            for process in workers():
                if str(partial.resolve()) in [file.path for file in process.open_files()]:
                    return process
    return None


def on_ray(progress, **settings):
    return run_files("in", "out", Settings(ray="auto", device="cpu", **settings), progress=progress)


@pytest.fixture(scope="module", autouse=True)
def token():
    """Or Ray would leave one in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        yield


@pytest.fixture(scope="class")
def cluster():
    with connected("local", num_cpus=4):
        yield


@pytest.mark.usefixtures("cluster")
class TestOnACluster:
    def test_a_killed_workers_file_is_done_again_and_nothing_else_is(self, caplog):
        make(a=1, b=10, c=LONG, d=1, e=10, f=1)
        Path("in/bad.mp4").write_text("not a video")
        Image.fromarray(dark(1)[0]).save("in/cut.jpg", quality=100)
        os.truncate("in/cut.jpg", 4000)
        plain = enhance("in", "plain", device="cpu")
        caplog.clear()
        reports, killed, seen, finished = [], [], set(), {}

        def progress(*report):
            reports.append(report)
            seen.update(workers())
            for path in Path("out").glob("[a-f].???"):
                finished.setdefault(path, path.stat().st_mtime_ns)
            if not killed and (victim := writer_of(Path("out/c.partial.mp4"))):
                victim.kill()
                killed.append(victim)

        summary = on_ray(progress)
        assert killed and "c.mp4: its worker was lost" in caplog.text
        assert contents(Path("out")) == contents(Path("plain"))
        assert [done.source for done in summary.done] == [done.source for done in plain.done]
        assert summary.failed == plain.failed and len(summary.failed) == 1
        assert caplog.text.count("cut.jpg is damaged") == 1
        assert len(seen) == 3  # each holds one network: two for the eight files, and one replacement
        assert len(finished) == 6 and all(path.stat().st_mtime_ns == at for path, at in finished.items())
        assert {path for path, _, _ in reports} == {Path("in")}
        assert any(0.1 < share < 0.9 for _, _, share in reports)
        assert reports[-1][1:] == (LONG + 24, 1)

        Path("in/bad.mp4").unlink()
        again = enhance("in", "out", ray="auto")
        assert (again.done, len(again.already_done)) == ([], 7)

    def test_native_mode_gives_the_same_bytes_too(self):
        make(a=1, b=2)
        enhance("in", "plain", device="cpu", mode="native")
        on_ray(lambda *report: None, mode="native")
        assert contents(Path("out")) == contents(Path("plain"))

    def test_a_file_that_keeps_losing_workers_fails_alone(self, monkeypatch):
        monkeypatch.setattr("streamer.jobs.cluster.scheduler.ATTEMPTS", 2)
        make(a=LONG, b=1)

        def progress(*report):
            if victim := writer_of(Path("out/a.partial.mp4")):
                victim.kill()

        assert "2 workers were lost" in on_ray(progress).failed["in/a.mp4"]
        assert results("out") == ["b.png"]

    def test_another_program_joins_by_address_only_with_the_token(self):
        make(a=1)
        address = ray.get_runtime_context().gcs_address
        arguments = [sys.executable, "-c", COMMAND, "in", "out", "--ray", address]
        stranger = os.environ | {"RAY_AUTH_TOKEN": "wrong"}
        refused = subprocess.run(arguments, env=stranger, capture_output=True, text=True)
        assert refused.returncode == 1 and "is missing or wrong" in refused.stderr
        subprocess.run(arguments, check=True)
        assert results("out") == ["a.png"]

    @pytest.mark.parametrize("unshared", ["in", "out"])
    def test_storage_that_a_worker_lacks_is_named(self, unshared):
        make(a=1)
        Path("out").mkdir()
        descriptor = os.open(unshared, os.O_RDONLY)
        folders = {"in": "in", "out": "out", unshared: f"/proc/self/fd/{descriptor}"}  # only we see this
        with pytest.raises(StreamerError, match=f"does not share {folders[unshared]} with this machine"):
            enhance(*folders.values(), ray="auto")
        os.close(descriptor)
        assert contents(Path("out")) == {}


def test_a_local_cluster_is_private_and_stops_cleanly():
    make(a=LONG)
    partial = Path("out/a.partial.mp4")
    arguments = [sys.executable, "-c", COMMAND, "in", "out", "--ray", "local", "--device", "cpu"]
    with psutil.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True) as command:
        while not writer_of(partial):
            assert command.poll() is None, command.stderr.read()
            time.sleep(0.05)
        (worker,) = workers(command)
        worker.suspend()  # so that it cannot finish while we look
        family = [command, *command.children(recursive=True)]
        ends, programs = [], []
        for process in family:
            with suppress(psutil.NoSuchProcess):
                ends += [end for each in process.net_connections() for end in (each.laddr, each.raddr) if end]
                programs += [Path(word).name for word in process.cmdline()[:3]]
        environment = worker.environ()
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does
        worker.resume()
        report = command.communicate(timeout=120)[1]

    assert ends and all(ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback for end in ends)
    assert "raylet" in programs and "dashboard.py" not in programs
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"
    assert (command.returncode, report.splitlines()[1:]) == (130, ["streamer: stopped"])
    left = psutil.wait_procs(family[1:], timeout=30)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert 0 < len(times(partial)) < LONG
    (resumed,) = enhance("in", "out", device="cpu").done  # with or without Ray, it is the same job
    assert resumed.resumed_frames and len(times("out/a.mp4")) == LONG
    assert results("out") == ["a.mp4"]


def test_a_dead_address_is_named(capsys):
    make(a=1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert main(["in", "out", "--ray", address]) == 1
    assert (
        capsys.readouterr().err == f"streamer: cannot reach a Ray cluster at {address}: Connection refused\n"
    )
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("in/a.png", {"ray": "local"}, "in/a.png is a single file"),
        ("in", {"ray": "local", "device": "cuda:1"}, "give --device cuda"),
        ("in", {"ray": "local", "model": "missing"}, "unknown model"),
        *[("in", {"ray": bad}, "HOST:PORT") for bad in ("", "locl", "ray://127.0.0.1:1", "127.0.0.1:x")],
    ],
)
def test_a_wrong_request_is_refused_before_ray_starts(source, settings, message):
    make(a=1)
    with pytest.raises(UsageError, match=message):
        enhance(source, "out", **settings)


def test_the_missing_extra_is_named():
    make(a=1)
    without_ray = f"import sys; sys.modules['ray'] = None\n{COMMAND}"
    arguments = [sys.executable, "-c", without_ray, "in", "out", "--ray", "local"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 2 and "pip install '.[ray]'" in result.stderr


def test_workers_take_gpus_where_there_are_any():
    gpus, cores = [{"CPU": 8.0, "GPU": 2.0}], [{"CPU": 5.0}, {}]
    assert places(gpus + cores, "auto", False) == (2, {"num_gpus": 1, "num_cpus": 0})
    assert places(gpus + cores, "cpu", False) == (6, {"num_cpus": 2})
    assert places(gpus + cores, "cpu", True) == (2, {"num_cpus": 5})
    assert places([{"CPU": 1.0}], "auto", False) == (1, {"num_cpus": 1})
    with pytest.raises(UsageError, match="no GPUs"):
        places(cores, "cuda", False)
