"""The file of feeds as people write it, and what the command refuses."""

import shlex
import socket
from pathlib import Path

import pytest

from streamer.cli import main
from streamer.enhancement import engine
from streamer.jobs.live.feeds_file import read_feeds
from streamer.jobs.live.supervisor import Supervisor
from streamer.settings import PRESETS
from tests.support.clips import contents, write_clip
from tests.support.rig import SECRET

pytestmark = pytest.mark.usefixtures("here")

FEED = f"rtsp://cam:{SECRET}@127.0.0.1:9/in"
TEXT = f"""\
defaults: {{config: surveillance, strength: 0.9, crf: 30}}
feeds:
  entrée:
    source: {FEED}
    config: gentle
    denoise: 0
    outputs: one.mp4
    also: two.mp4
  yard: {FEED}
"""


def read(data):
    Path("feeds.yaml").write_bytes(data)
    return read_feeds(Path("feeds.yaml"))


@pytest.mark.parametrize(
    "data",
    [TEXT.encode(), TEXT.encode("utf-8-sig"), TEXT.encode("utf-16"), TEXT.replace("\n", "\r\n").encode()],
)
def test_a_feed_wins_over_its_config_and_both_over_the_defaults(data):
    entry, yard = read(data)
    assert (entry.name, entry.source, entry.settings.also) == ("entrée", FEED, ("one.mp4", "two.mp4"))
    chosen = [(s.strength, s.denoise, s.smoothing, s.crf) for s in (entry.settings, yard.settings)]
    assert chosen == [(0.6, 0, 3, 30), (0.9, 1.4, 3, 30)]


def test_a_tilde_is_the_home_folder(here, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    Path("mine.yaml").write_text("crf: 7")
    text = "feeds: {a: {camera: 70, outputs: ~/a.mp4, stats: ~/a.json, config: ~/mine.yaml}}"
    settings = read(text.encode())[0].settings
    assert (settings.also, settings.stats, settings.crf) == ((f"{here}/a.mp4",), here / "a.json", 7)


def test_names_stay_as_typed():
    names = ["1", "01", "1.10", "no", "on", "null", "2026-01-01"]
    text = "feeds:\n" + "".join(f"  {name}: {FEED}\n" for name in names)
    assert [request.name for request in read(text.encode())] == names


def test_the_example_is_accepted_and_is_no_preset(monkeypatch):
    monkeypatch.setenv("PORCH_PASSWORD", SECRET)
    assert len(Supervisor(PRESETS / "feeds/example.yaml").feeds) == 3
    assert not any("feeds:" in path.read_text() for path in PRESETS.glob("*.yaml"))


def test_each_network_is_loaded_once_and_each_feed_has_its_settings(monkeypatch):
    loaded, load = [], engine.ToneEstimator
    monkeypatch.setattr(engine, "ToneEstimator", lambda model: loaded.append(model) or load(model))
    monkeypatch.setattr(engine.Engine, "warm_up", lambda _: None)
    text = "defaults: {camera: 70}\nfeeds: {a: {strength: .2}, b: {model: fcanet}, c: {mode: native}}"
    Path("feeds.yaml").write_text(text)
    supervisor = Supervisor(Path("feeds.yaml"))
    supervisor.prepare()
    a, b, c = (feed.engine for feed in supervisor.feeds)
    assert loaded == ["dadnet", "fcanet"] and "fcanet" in b.description and "native" in c.description
    assert [each.open_feed().controls.strength for each in (a, b, c)] == [0.2, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no feeds"),
        ("feeds:\n- FEED", "names no feeds"),
        ("feeds:\n  a: FEED\nstrength: 1", "line 3: unknown setting 'strength'"),
        ("feeds:\n  a: FEED\n  a: FEED", "line 3: 'a' is set twice"),
        ("feeds:\n  a:", "line 2: feed 'a' needs a `source`"),
        ("feeds:\n  FEED:", "name should be"),
        ('feeds:\n  "a\\nb": FEED', "name should be"),
        ("feeds:\n  a: in.mp4", "a live feed's address"),
        (f"feeds:\n  a: cam:{SECRET}@127.0.0.1:9/in", "written like"),
        ("feeds:\n  a: [FEED]", "source"),
        ("feeds:\n  a: rtsp://a:{NOT_SET_ANYWHERE}@127.0.0.1:9/in", "feed 'a': an address names"),
        (
            "feeds:\n  a:\n    source: FEED\n    output: a.mp4",
            "line 4: unknown setting 'output'; did you mean",
        ),
        ("feeds:\n  a:\n    source: FEED\n    strength: 2", "line 4: strength"),
        ("feeds:\n  a:\n    source: FEED\n    camera: 70", "either --camera"),
        ("feeds:\n  a:\n    source: FEED\n    port: 80", "`port` is not a setting of a feed"),
        ("feeds:\n  a:\n    source: FEED\n    config: soft", "unknown config"),
        ("feeds:\n  a:\n    source: FEED\n    outputs: nowhere/a.mp4", "no folder"),
        ("feeds:\n  a:\n    source: FEED\n    stats: feeds.yaml", "is an input"),
        *[
            (f"feeds:\n  a:\n    source: FEED\n    outputs:{outputs}", message)
            for outputs, message in [
                ("\n    - url: KEYED", "line 4: outputs"),
                ("\n      -KEYED", "an output is"),
                ("\n    -KEYED", "line"),
                ("\n      KEYED:", "line 4: outputs"),
                (" a.mp4, KEYED", "a list like"),
                (" rtsp://127.0.0.1:9/out, a.mp4", "a list like"),
                (" rtsp://127.0.0.1:9/out,a.mp4", "a list like"),
                ("\n      a.mp4\n      b.mp4", "a list like"),
                (" !KEYED", "line 4"),
                ("\n    KEYED:", "unknown setting"),
                ("\n    KEYED:\n    KEYED:", "set twice"),
            ]
        ],
        ("feeds:\n  -KEYED:", "name should be"),
        ("defaults:\n  crf: 99\nfeeds:\n  a: FEED", "line 2: crf"),
        ("defaults: {also: a.mp4}\nfeeds:\n  a: FEED\n  b: FEED", "feed 'b': it has an output that 'a' has"),
    ],
)
def test_a_mistake_gets_one_line_without_the_password(text, message, capsys):
    Path("feeds.yaml").write_text(
        text.replace("FEED", FEED).replace("KEYED", f"rtmp://127.0.0.1:9/a/{SECRET}")
    )
    assert main(["serve", "feeds.yaml", "--port", "0"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and SECRET not in line and len(contents(Path())) == 1


@pytest.mark.parametrize(
    ("command", "token", "message"),
    [
        ("serve missing.yaml", "", "is not a file"),
        (f"serve {FEED}", "", "is not a file"),
        ("serve feeds.yaml --port 70000", "", "65535"),
        ("serve feeds.yaml --host ''", "", "host"),
        ("serve feeds.yaml --host 0.0.0.0", "", "needs a token"),
        ("serve feeds.yaml --host ::", " ", "needs a token"),
        ("serve feeds.yaml", "short", "16 or more"),
        (f"{FEED} --web --host 0.0.0.0", "", "needs a token"),
        (f"{FEED} out.mp4 --port 80", "", "add --web"),
    ],
)
def test_a_bad_command_is_refused_before_anything_listens(command, token, message, capsys, monkeypatch):
    monkeypatch.setenv("STREAMER_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    Path("feeds.yaml").write_text(f"feeds:\n  a: {FEED}")
    assert main(shlex.split(command)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and SECRET not in line


def test_check_describes_a_good_file_and_touches_nothing(capsys, monkeypatch):
    for name in ("create_server", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("it used the network"))
    monkeypatch.setattr("av.open", lambda *_, **__: pytest.fail("it opened a feed or a recording"))
    Path("feeds.yaml").write_text(f"feeds:\n  a: {FEED}\n  b: {{camera: 70, outputs: '%F/b.mp4', keep: 7d}}")
    assert main(["serve", "--check", "feeds.yaml"]) == 0 and len(list(Path().iterdir())) == 1
    assert capsys.readouterr().out.splitlines() == [
        "a: rtsp://127.0.0.1:9/in to the page",
        "b: camera 70 to %F/b.mp4, the page; recordings older than 7 days are deleted",
    ]


@pytest.mark.parametrize(
    ("feed", "message"),
    [("{camera: 70, model: lost.pt}", "unknown model"), ("{source: clip.mp4, crop: 500x500+0+0}", "outside")],
)
def test_check_finds_a_wrong_model_or_crop(feed, message, capsys):
    write_clip("clip.mp4")
    Path("feeds.yaml").write_text(f"feeds:\n  a: {feed}")
    assert main(["serve", "--check", "feeds.yaml"]) == 2
    assert "line 2: feed 'a'" in (said := capsys.readouterr().err) and message in said


def test_a_port_in_use_is_named(capsys):
    Path("feeds.yaml").write_text(f"feeds:\n  a: {FEED}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "feeds.yaml", "--port", str(port)]) == 1
    assert f"cannot listen on port {port}" in capsys.readouterr().err
