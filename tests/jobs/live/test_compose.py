"""The two programs of compose.yaml, with its commands and configs, run without Docker on loopback."""

import os
import shlex
import signal
import sys
from pathlib import Path

import av
import pytest
import requests
import yaml

from tests.support.rig import Command, Process, Viewer, eventually, free_ports, is_listening, program
from tests.support.served import Client

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(sys.platform != "linux", reason="as Docker"),
]

ROOT = Path(__file__).parents[3]
TOKEN = "0123456789abcdef0123"


def test_the_sample_reaches_players_browsers_and_the_disk_and_only_with_the_token(kept):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    rtsp, hls, page = free_ports(3)
    tokens = {name: TOKEN for service in services.values() for name in service["environment"]}
    places = {"MTX_RTSPADDRESS": f"127.0.0.1:{rtsp}", "MTX_HLSADDRESS": f"127.0.0.1:{hls}"}
    environment = os.environ | tokens | places
    kept(Process([program("mediamtx", "MEDIAMTX"), ROOT / "docker/mediamtx.yml"], env=environment))
    eventually(lambda: is_listening(rtsp))
    for folder in ("docker", "recordings"):
        Path(folder).mkdir()
    Path("samples").symlink_to(ROOT / "samples")
    feeds = (ROOT / "docker/feeds.yaml").read_text()
    Path("docker/feeds.yaml").write_text(feeds.replace("mediamtx:8554", f"127.0.0.1:{rtsp}"))
    arguments = *shlex.split(services["streamer"]["command"]), "--host", "127.0.0.1", "--port", str(page)
    command = kept(Command(*arguments, env=environment))

    kept(Viewer(f"rtsp://streamer:{TOKEN}@127.0.0.1:{rtsp}/sample")).sees_more()
    playlist = f"http://127.0.0.1:{hls}/sample/index.m3u8"
    eventually(lambda: requests.get(playlist, auth=("streamer", TOKEN)).text.startswith("#EXTM3U"))
    assert Client(page, TOKEN).status("sample").state == "live"
    assert requests.get(playlist).status_code == Client(page).ask("/feeds.json").code == 401
    with pytest.raises(av.HTTPUnauthorizedError):
        av.open(f"rtsp://127.0.0.1:{rtsp}/sample")
    assert command.interrupt(signal.SIGTERM) == 0
    assert len(list(Path().glob("recordings/????-??-??/sample-*[0-9].mp4"))) == 1
