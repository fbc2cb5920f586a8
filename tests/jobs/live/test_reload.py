"""`streamer serve` in this process, told by real signals to read its file again."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from streamer.cli import main
from tests.support.clips import StandInEngine, times, write_clip
from tests.support.rig import SECRET, eventually, free_ports
from tests.support.served import Client, feeds_file

pytestmark = [
    pytest.mark.usefixtures("here", "brisk"),
    pytest.mark.skipif(os.name != "posix", reason="needs signals"),
]


def serve_during(steps, monkeypatch, **feeds):
    """The exit code. `steps` gets a client once every feed is live."""
    engine = StandInEngine()
    engine.sibling = lambda settings: engine
    monkeypatch.setattr("streamer.jobs.live.supervisor.load_engine", engine.sibling)
    monkeypatch.setattr("gc.freeze", lambda: None)
    write_clip("clip.mp4")
    client = Client(*free_ports(1))

    def is_listening():
        with suppress(ConnectionError):
            return client.ask("/health")

    def take_steps():
        eventually(is_listening)
        try:
            client.reaches("live", *feeds)
            steps(client)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(take_steps)
        code = main(["serve", str(feeds_file(**feeds)), "--port", str(client.port)])
        taken.result()
    return code


def played(**settings):
    return {"source": "clip.mp4", "loop": True, **settings}


def test_only_the_feeds_that_changed_are_started_again(monkeypatch, caplog):
    same = played(outputs="same.mp4")
    changed = played(outputs="changed.mp4", overwrite=True)

    def steps(client):
        client.ask("/feeds/tuned.json", "PATCH", '{"warmth": 0.5}')
        client.gets_more("changed")
        before = {name: client.status(name).frames for name in ("same", "tuned")}
        feeds_file(new=played(), same=same, tuned=played(exposure=1), changed=changed | {"mirror": True})
        os.kill(os.getpid(), signal.SIGHUP)
        eventually(lambda: "read feeds.yaml again: 2 kept, 2 stopped, 2 started" in caplog.messages)
        assert all(client.status(name).frames >= count for name, count in before.items())
        assert (client.status("tuned").exposure, client.status("tuned").warmth) == (1, 0.5)
        assert client.ask("/feeds/gone.json").code == 404 and Path("gone.mp4").exists()
        client.reaches("live", "new", "changed")
        client.gets_more("changed")

    feeds = {"same": same, "tuned": played(), "changed": changed, "gone": played(outputs="gone.mp4")}
    assert serve_during(steps, monkeypatch, **feeds) == 0
    assert len(list(Path().glob("same*"))) == 1 and len(list(Path().glob("changed*"))) == 2
    assert times("same.mp4")[-1] > times("changed.mp4")[-1] and not list(Path().glob("*.partial.*"))


def test_a_mistake_in_the_new_file_changes_nothing(monkeypatch, caplog):
    def steps(client):
        for count, spoil in enumerate(
            [
                lambda: feeds_file(b=played(outputs=[{"url": f"rtmp://127.0.0.1:9/live/{SECRET}"}])),
                lambda: feeds_file(b=played(outputs="b.mp4"), c=played(outputs="b.mp4")),
                lambda: Path("feeds.yaml").write_text(""),
                Path("feeds.yaml").unlink,
            ],
            1,
        ):
            spoil()
            os.kill(os.getpid(), signal.SIGHUP)
            eventually(lambda count=count: caplog.text.count("run on as they were") == count)
        client.gets_more("a")

    assert serve_during(steps, monkeypatch, a=played(outputs="a.mp4")) == 0
    assert [path.name for path in sorted(Path().glob("*.mp4"))] == ["a.mp4", "clip.mp4"]
    assert SECRET not in caplog.text
