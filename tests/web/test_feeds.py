"""Many feeds from a real server: their URLs and their faults."""

import json
import os
import re
import shlex
import signal
import time
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import pytest

from streamer.cli.flags import given
from streamer.cli.parser import parse
from streamer.jobs.live import monitor, supervisor
from streamer.settings import Settings
from tests.support.clips import LIFT, StandInEngine, pictures
from tests.support.rig import PATIENCE, SECRET, SIZE, Camera, Command, Job, eventually, free_ports
from tests.support.served import AT_ONCE, PAGES, Client, Served, feeds_file, grey

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def porch(server, kept):
    served = kept(Served({"porch": server.url("in")}))
    served.reaches("live", "porch")
    return served


def darkest(jpeg):
    """Of the lower half, which is even, and dark but for its flashes."""
    return np.median(grey(jpeg)[-SIZE[1] // 4 :])


def shows_level(client, name, luma):
    return eventually(
        lambda: abs(darkest(client.ask(f"/feeds/{name}.jpg").data) - (luma - 16) * 255 / 219) < 3
    )


def test_the_strength_changes_the_picture_and_a_bad_one_changes_nothing(porch):
    shows_level(porch, "porch", 24 + LIFT)
    assert porch.ask("/feeds/porch.json", "PATCH", '{"strength": 0}').code == 200
    shows_level(porch, "porch", 24)
    for body in [
        '{"strength": 2}',
        '{"strength": NaN}',
        '{"strength": true}',
        '{"crf": 1}',
        "1",
        "",
        b"\xff",
    ]:
        assert porch.ask("/feeds/porch.json", "PATCH", body).code == 400
    assert porch.status("porch").strength == 0 and porch.ask("/feeds/yard.jpg").code == 404


def test_the_json_has_every_documented_field_and_takes_every_control(porch):
    wanted = {"strength": 0.5, "exposure": -1.5, "saturation": 0, "warmth": 1, "white_balance": "off"}
    answer = json.loads(porch.ask("/feeds/porch.json", "PATCH", json.dumps(wanted)).data)
    figures = {"name", "state", "problems", "fps", "delay_ms", "frames", "dropped", "reconnects", "patience"}
    assert answer.keys() >= figures and answer.items() >= wanted.items()
    (listed,) = json.loads(porch.ask("/feeds.json").data)
    assert (
        listed["flags"] == "--strength 0.5 --exposure -1.5 --saturation 0.0 --warmth 1.0 --white-balance off"
    )


def test_the_flags_hold_all_that_makes_the_picture_and_nothing_else(server, kept):
    picture = {"denoise": 1.5, "mirror": True, "crop": "80x48+2+2", "model": "Jo's weights.safetensors"}
    Path(picture["model"]).touch()
    others = {"source": server.url("in"), "outputs": "out.mp4", "crf": 30, "device": "cpu"}
    served = kept(Served({"porch": {**picture, **others, "warmth": 0.5}}))
    served.ask("/feeds/porch.json", "PATCH", '{"exposure": -1, "warmth": 0}')
    arguments = parse(["in.mp4", "out.mp4", *shlex.split(served.status("porch").flags)])[1]
    assert Settings.parse(given(arguments, Settings.model_fields)) == Settings(**picture, exposure=-1)


def test_feeds_come_and_go_alone_and_health_follows(server, kept):
    served = kept(Served({"porch": server.url("in"), "yard": server.url("yard")}))
    served.reaches("live", "porch")
    served.reaches("down", "yard")
    health = served.ask("/health")
    assert (health.code, served.ask("/feeds/yard.jpg").code) == (503, 503)
    assert json.loads(health.data)["feeds"] == {
        "porch": {"state": "live", "problems": []},
        "yard": {"state": "down", "problems": ["The source has no stream at that path"]},
    }
    camera = kept(Camera(server, "yard"))
    eventually(lambda: served.ask("/health").code == 200)
    camera.kill()
    eventually(lambda: served.ask("/health").code == 503)
    eventually(lambda: grey(served.ask("/feeds/yard.jpg").data).max() > 200)  # "No signal"
    served.gets_more("porch")
    assert [served.metric("feed_up", feed=name) for name in ("porch", "yard")] == [1, 0]
    camera.start()
    served.reaches("live", "yard")
    assert [served.metric("feed_reconnects_total", feed=name) for name in ("porch", "yard")] == [0, 1]


def test_wrong_passwords_are_tried_again_and_no_address_is_shown(server, kept, monkeypatch):
    monkeypatch.setattr("streamer.media.retries.REJECTED_PAUSE", 0.1)
    wrong = f"not-{SECRET}"
    feeds = {
        "porch": {"source": server.url("in"), "outputs": ["out.mp4", server.url("out", password=wrong)]},
        "yard": server.url("in", password=wrong),
    }
    served = kept(Served(feeds))
    eventually(lambda: served.status("porch").problems == ["Output 2 rejected the user name or password"])
    eventually(lambda: served.status("yard").problems == ["The source rejected the user name or password"])
    closed = server.log.read_text().count("closed")
    eventually(lambda: server.log.read_text().count("closed") > closed + 1)
    served.gets_more("porch")
    assert [served.metric("output_up", feed="porch", output=number) for number in "12"] == [1, 0]
    shown = b"".join(served.ask(path).data for path in PAGES).decode()
    assert SECRET not in shown and "127.0.0.1" not in shown


def test_a_failed_job_is_started_again_and_replaces_no_recording(server, kept, monkeypatch):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 1)
    faults = []

    def fail(frame):
        if faults:
            raise faults[0]

    feed = {"source": server.url("in"), "outputs": "out.mp4", "overwrite": True}
    served = kept(Served({"porch": feed}, {"porch": StandInEngine(on_frame=fail)}))
    served.gets_more("porch")
    served.ask("/feeds/porch.json", "PATCH", '{"strength": 0.5}')
    faults.append(RuntimeError(server.url("in")))
    eventually(lambda: served.status("porch").problems == ["The feed failed with RuntimeError"])
    assert served.ask("/health").code == 503
    recorded = Path("out.mp4").read_bytes()
    faults.clear()
    served.reaches("live", "porch")
    assert served.status("porch").strength == 0.5
    served.kill()
    assert Path("out.mp4").read_bytes() == recorded and list(Path().glob("out-*.mp4"))
    assert served.supervisor.feeds[0].lost_recording


def test_a_job_that_stops_reporting_is_unhealthy(porch, monkeypatch):
    monkeypatch.setattr(monitor, "STALLED_SECONDS", 1)
    monkeypatch.setattr(monitor.FeedMonitor, "report", lambda *_: None)
    eventually(lambda: porch.status("porch").problems == ["The feed has stalled"])
    assert porch.ask("/health").code == 503


def test_when_one_feed_is_short_of_time_all_rest_the_network(server, kept):
    engines = {"slow": StandInEngine(on_frame=lambda _: time.sleep(0.1)), "quick": StandInEngine()}
    served = kept(Served(dict.fromkeys(engines, server.url("in")), engines))
    eventually(lambda: served.status("slow").patience == served.status("quick").patience == 8)
    assert engines["quick"].feed.patience == 8
    assert served.metric("feed_dropped_frames_total", feed="slow") > 0


def test_any_name_has_its_urls_and_its_metrics(server, kept):
    names = ['a/b ?#"\\{x}', "100%2F", "..", "cam.jpg", "玄関"]
    served = kept(Served(dict.fromkeys(names, server.url("in"))))
    served.reaches("live", *names)
    for name in names:
        assert grey(served.ask(f"/feeds/{quote(name, safe='')}.jpg").data).shape == SIZE[::-1]
        assert served.status(name).name == name and served.metric("feed_frames_total", feed=name) > 0


def test_web_shows_one_feed_with_no_display_and_lets_go_of_its_port(server, kept, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    client = Client(*free_ports(1))
    job = kept(Job(server.url("in"), engine=StandInEngine(strength=1), web=True, port=client.port))
    client.reaches("live", "live")
    shows_level(client, "live", 24 + LIFT)
    assert job.finish().outputs == []
    with pytest.raises(ConnectionRefusedError):
        client.ask("/")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_the_command_enhances_and_records_and_ends_when_told(server, kept):
    lit = {"source": server.url("in"), "outputs": "lit.mp4", "stats": "lit.json", "exposure": 2}
    plain = {"source": server.url("in"), "outputs": "plain.mp4", "strength": 0}
    command = kept(Command("serve", feeds_file(lit=lit, plain=plain, gone=server.url("gone")), "--port", "0"))
    client = Client(
        int(eventually(lambda: re.search(r"http://127.0.0.1:(\d+)/", command.log.read_text()))[1])
    )
    assert client.ask("/health").code == 503
    client.gets_more("lit", 20)
    client.gets_more("plain", 1)
    with av.open(f"{client.url}/feeds/lit.mjpeg", options=AT_ONCE, timeout=PATIENCE):
        assert command.interrupt(signal.SIGTERM) == 0
    levels = [
        np.median([frame.to_ndarray(format="gray").max() for frame in pictures(name)[-10:]])
        for name in ("lit.mp4", "plain.mp4")
    ]
    assert levels[0] > 85 > levels[1] and json.loads(Path("lit.json").read_text())["frames"] >= 20
    log = command.log.read_text()
    assert "recorded lit.mp4" in log and "Traceback" not in log and SECRET not in log
