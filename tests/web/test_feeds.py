"""Many feeds from a real server: their URLs, their faults, and the guards on them."""

import asyncio
import base64
import io
import json
import os
import re
import signal
import socket
import time
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import pytest
from PIL import Image

from streamer.jobs.live import monitor, supervisor
from streamer.media.formats import LiveFormat, LiveFrame, Orientation, VideoFormat
from streamer.media.frame import BT709, Colour
from streamer.sinks.preview import Preview
from tests.support.clips import LIFT, StandInEngine, pictures
from tests.support.rig import PATIENCE, SECRET, SIZE, Camera, Command, Job, eventually, free_ports
from tests.support.served import TOKEN, Client, Served, feeds_file, grey

pytestmark = pytest.mark.usefixtures("here")

PAGES = ["/", "/page.js", "/page.css", "/icon.svg", "/metrics", "/health", "/feeds.json", "/feeds/porch.json"]
PICTURES = ["/feeds/porch.jpg", "/feeds/porch.mjpeg", "/feeds/porch.ws"]


@pytest.fixture
def porch(server, kept):
    kept(Camera(server))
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


def test_a_player_opens_the_stream_and_jpegs_are_made_only_for_viewers(porch):
    porch.gets_more("porch")
    assert porch.metric("feed_jpegs_total", feed="porch") == 0
    with av.open(f"{porch.url}/feeds/porch.mjpeg", timeout=PATIENCE) as stream:
        frames = [frame for frame, _ in zip(stream.decode(video=0), range(20), strict=False)]
        assert porch.metric("feed_viewers", feed="porch") == 1
    assert {(frame.width, frame.height) for frame in frames} == {SIZE}
    assert len({frame.to_ndarray().tobytes() for frame in frames}) > 10
    eventually(lambda: porch.metric("feed_viewers", feed="porch") == 0)
    porch.gets_more("porch", 1)
    encoded = porch.metric("feed_jpegs_total", feed="porch")
    porch.gets_more("porch")
    assert porch.metric("feed_jpegs_total", feed="porch") == encoded >= 20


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


def test_a_viewer_who_reads_nothing_holds_up_nobody(porch, monkeypatch):
    encode = Preview.jpeg

    async def large(*arguments):
        return await encode(*arguments) + bytes(2**20)  # one fills every buffer on the way

    monkeypatch.setattr(Preview, "jpeg", large)
    with socket.create_connection(("127.0.0.1", porch.port)) as stuck:
        stuck.sendall(b"GET /feeds/porch.mjpeg HTTP/1.1\r\nHost: localhost\r\n\r\n")
        porch.gets_more("porch", 30)
        assert 0 < porch.metric("feed_jpegs_total", feed="porch") < 5
        with av.open(f"{porch.url}/feeds/porch.mjpeg", timeout=PATIENCE) as stream:
            assert len(list(zip(stream.decode(video=0), range(10), strict=False))) == 10
        porch.kill()


@pytest.mark.parametrize(("width", "size"), [(None, (720, 1280)), (400, (480, 854)), (4000, (720, 1280))])
def test_a_jpeg_is_upright_in_the_right_colours_and_made_once(width, size):
    colour, rgb = Colour(BT709), np.array([200, 40, 90])
    codes = (colour.from_rgb @ rgb / 255 * colour.spans + colour.zeros).round()
    shapes = [(720, 1280), (360, 640), (360, 640)]
    frame = LiveFrame(tuple(np.full(s, c, np.uint8) for s, c in zip(shapes, codes, strict=True)), colour)
    video = VideoFormat(1280, 720, colour, Fraction(30), Fraction(1, 30), orientation=Orientation(True))
    preview = Preview()
    preview.open(LiveFormat(video, 0))
    picture, _ = (Image.open(io.BytesIO(asyncio.run(preview.jpeg(frame, width)))) for _ in range(2))
    assert picture.size == size and picture.getpixel((99, 99)) == pytest.approx(rgb, abs=3)
    assert preview.encoded == 1


def test_feeds_come_and_go_alone_and_health_follows(server, kept):
    kept(Camera(server))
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
    kept(Camera(server))
    wrong = f"not-{SECRET}"
    feeds = {
        "porch": {"source": server.url("in"), "outputs": ["out.mp4", server.url("out", password=wrong)]},
        "yard": server.url("in", password=wrong),
    }
    served = kept(Served(feeds))
    eventually(lambda: served.status("porch").problems == ["Output 2 rejected the user name or password"])
    eventually(lambda: served.status("yard").problems == ["The source rejected the user name or password"])
    closed = server.log.read_text().count("closed")
    eventually(lambda: server.log.read_text().count("closed") > closed + 2)
    served.gets_more("porch")
    assert [served.metric("output_up", feed="porch", output=number) for number in "12"] == [1, 0]
    shown = b"".join(served.ask(path).data for path in PAGES).decode()
    assert SECRET not in shown and "127.0.0.1" not in shown


def test_a_failed_job_is_started_again_and_replaces_no_recording(server, kept, monkeypatch):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 1)
    kept(Camera(server))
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
    kept(Camera(server))
    engines = {"slow": StandInEngine(on_frame=lambda _: time.sleep(0.1)), "quick": StandInEngine()}
    served = kept(Served(dict.fromkeys(engines, server.url("in")), engines))
    eventually(lambda: served.status("slow").patience == served.status("quick").patience == 8)
    assert engines["quick"].feed.patience == 8
    assert served.metric("feed_dropped_frames_total", feed="slow") > 0


def test_any_name_has_its_urls_and_its_metrics(server, kept):
    kept(Camera(server))
    names = ['a/b ?#"\\{x}', "100%2F", "..", "cam.jpg", "玄関"]
    served = kept(Served(dict.fromkeys(names, server.url("in"))))
    served.reaches("live", *names)
    for name in names:
        assert grey(served.ask(f"/feeds/{quote(name, safe='')}.jpg").data).shape == SIZE[::-1]
        assert served.status(name).name == name and served.metric("feed_frames_total", feed=name) > 0


def test_other_hosts_and_origins_are_refused_on_every_route(porch):
    own = f"127.0.0.1:{porch.port}"
    strangers = [
        *({"Host": host} for host in ("other.test", "127.0.0.1.other.test", "localhost.other.test:80")),
        *({"Origin": origin} for origin in ("http://other.test", "null", "http://127.0.0.1:9")),
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]
    for headers in strangers:
        assert {porch.ask(path, headers=headers).code for path in PAGES + PICTURES} == {403}
        assert porch.ask("/feeds/porch.json", "PATCH", '{"strength": 0}', headers).code == 403
    assert porch.status("porch").strength == 1
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in [{"Host": "LocalHost"}, {"Host": "[::1]:80"}, {"Origin": f"http://{own}"}, link]:
        assert porch.ask("/", headers=headers).code == 200


def test_a_token_is_needed_on_every_route(server, kept, monkeypatch):
    monkeypatch.setenv("STREAMER_TOKEN", f"{TOKEN}\r")
    kept(Camera(server))
    served = kept(Served({"porch": server.url("in")}))
    eventually(lambda: served.monitors["porch"].status.is_healthy)

    def basic(login):
        return f"Basic {base64.b64encode(login.encode()).decode()}"

    for wrong in ["", "Bearer ", f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic !é", basic(f"{TOKEN}:")]:
        answers = [served.ask(path, headers={"Authorization": wrong}) for path in [*PAGES, *PICTURES, "/x"]]
        assert {answer.code for answer in answers} == {401}
    assert served.ask("/feeds/porch.json?token=%ff", "PATCH", '{"strength": 0}').code == 401
    for path in PAGES + PICTURES[:2]:
        assert served.ask(f"{path}?token={quote(TOKEN, safe='+')}", headers={"Host": "box.test"}).code == 200
        assert served.ask(path, headers={"Authorization": f"Bearer {TOKEN}"}).code == 200
    stranger = {"Authorization": basic(f":{TOKEN}"), "Origin": "http://other.test"}
    assert served.ask("/feeds/porch.jpg", headers=stranger).code == 403
    with av.open(f"http://me:{quote(TOKEN, safe='')}@127.0.0.1:{served.port}/feeds/porch.mjpeg") as stream:
        assert next(stream.decode(video=0)).width == SIZE[0]


def test_web_shows_one_feed_with_no_display_and_lets_go_of_its_port(server, kept, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    kept(Camera(server))
    client = Client(*free_ports(1))
    job = kept(Job(server.url("in"), engine=StandInEngine(strength=1), web=True, port=client.port))
    client.reaches("live", "live")
    shows_level(client, "live", 24 + LIFT)
    assert job.finish().outputs == []
    with pytest.raises(ConnectionRefusedError):
        client.ask("/")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_the_command_enhances_and_records_and_ends_when_told(server, kept):
    kept(Camera(server))
    lit = {"source": server.url("in"), "outputs": "lit.mp4", "stats": "lit.json"}
    plain = {"source": server.url("in"), "outputs": "plain.mp4", "strength": 0}
    command = kept(Command("serve", feeds_file(lit=lit, plain=plain, gone=server.url("gone")), "--port", "0"))
    client = Client(
        int(eventually(lambda: re.search(r"http://127.0.0.1:(\d+)/", command.log.read_text()))[1])
    )
    assert client.ask("/health").code == 503
    client.gets_more("lit", 20)
    client.gets_more("plain", 1)
    with av.open(f"{client.url}/feeds/lit.mjpeg", timeout=PATIENCE):
        assert command.interrupt(signal.SIGTERM) == 0
    levels = [pictures(name)[-1].to_ndarray(format="gray").mean() for name in ("lit.mp4", "plain.mp4")]
    assert levels[0] > 50 > levels[1] and json.loads(Path("lit.json").read_text())["frames"] >= 20
    log = command.log.read_text()
    assert "recorded lit.mp4" in log and "Traceback" not in log and SECRET not in log
