"""Live HLS from small servers: whose certificate is checked, and what is downloaded."""

import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import certifi
import pytest

import streamer
from streamer.media.address import tls_options
from tests.support.rig import SECRET, Job, certificate, program

pytestmark = pytest.mark.usefixtures("here", "brisk")

SEGMENTS, SEGMENT_SECONDS = 40, 0.5
MAKING = f"""-v error -f lavfi -i testsrc=64x48:10:d={SEGMENTS * SEGMENT_SECONDS} -pix_fmt yuv420p
    -preset ultrafast -g 5 -f hls -hls_time {SEGMENT_SECONDS} -hls_list_size 0"""
MASTER = """#EXTM3U
#EXT-X-MEDIA:TYPE=VIDEO,GROUP-ID="other",NAME="angle",URI="angle/live.m3u8"
#EXT-X-STREAM-INF:AVERAGE-BANDWIDTH=9000,BANDWIDTH=1000
low/live.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=2000,CODECS="avc1.42c00a"
high/live.m3u8
"""


def make_segments(*options):
    subprocess.run([program("ffmpeg"), *MAKING.split(), *options, "whole.m3u8"], check=True)


class Site(ThreadingHTTPServer):
    """Serves whole.m3u8 as a playlist that grows, in any folder, with its segments at `elsewhere`."""

    def __init__(self, name=None, elsewhere=""):
        super().__init__(("127.0.0.1", 0), Answers)
        self.elsewhere, self.asked, self.started = elsewhere, [], time.monotonic()
        self.url = f"http{'s' * bool(name)}://cam:{SECRET}@127.0.0.1:{self.server_port}/"
        if name:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate(name))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def playlist(self):
        head, *segments = Path("whole.m3u8").read_text().split("#EXTINF")
        shown = segments[:-1][: 2 + int((time.monotonic() - self.started) / SEGMENT_SECONDS)]
        return "#EXTINF".join([head, *shown]).replace("\nwhole", f"\n{self.elsewhere}whole")

    def kill(self):
        self.shutdown()
        self.server_close()


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.rpartition("/")[2]
        if name == "moved.m3u8":
            self.answer(302, b"", {"Location": f"{self.server.elsewhere or '/'}inner/live.m3u8"})
        elif "Authorization" not in self.headers:
            self.answer(401, b"", {"WWW-Authenticate": 'Basic realm="cam"'})
        elif name.endswith("m3u8"):
            self.answer(200, (MASTER if name == "master.m3u8" else self.server.playlist()).encode())
        else:
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            data = Path(name).read_bytes()[int(first) : int(last) + 1 if last else None]
            self.answer(206 if last else 200, data)

    def answer(self, code, data, headers=()):
        self.send_response(code)
        for header in (dict(headers) | {"Content-Length": len(data)}).items():
            self.send_header(*header)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def encrypted():
    Path("secret.key").write_bytes(bytes(range(16)))
    Path("key.txt").write_text("secret.key\nsecret.key\n")
    return "-hls_key_info_file", "key.txt"


@pytest.mark.parametrize(
    ("first", "path", "options"),
    [("good", "live", tuple), ("good", "live", encrypted), (None, "live", tuple), (None, "moved", tuple)],
)
def test_every_server_on_the_way_must_be_trusted(first, path, options, kept, monkeypatch, capfd):
    make_segments(*options())
    monkeypatch.setenv("SSL_CERT_FILE", certificate("good")[0])
    stranger = kept(Site("bad"))
    url = f"{kept(Site(first, stranger.url)).url}{path}.m3u8"
    with pytest.raises(streamer.StreamerError, match="certificate is not trusted") as failure:
        streamer.enhance(url, "out.mp4")
    assert not stranger.asked and SECRET not in str(failure.value) and not capfd.readouterr().err
    kept(Job(url, "out.mp4", insecure=True)).gets_more(1)
    assert stranger.asked


@pytest.mark.parametrize(
    "options", [encrypted, lambda: ("-hls_flags", "single_file")], ids=["keys", "ranges"]
)
def test_a_trusted_feed_plays_on_through_a_redirection(options, kept, monkeypatch):
    make_segments(*options())
    monkeypatch.setenv("SSL_CERT_FILE", certificate("good")[0])
    site = kept(Site("good"))
    kept(Job(f"{site.url}moved.m3u8", "out.mp4")).gets_more(20)
    assert all(path.startswith("/inner/") for path in site.asked if "moved" not in path)


def test_only_one_rendition_is_downloaded(kept):
    make_segments()
    site = kept(Site())
    job = kept(Job(f"{site.url}master.m3u8", "out.mp4"))
    job.gets_more(1)
    opening = len(site.asked)
    job.gets_more(20)
    assert {path.split("/")[1] for path in site.asked[opening:]} == {"high"}
    assert not any("low" in path for path in site.asked)


def test_a_system_with_only_a_folder_of_certificates_still_trusts_the_public_ones(monkeypatch):
    paths = ssl.get_default_verify_paths()._replace(cafile=None, capath="certs")
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert tls_options(insecure=False) == {"tls_verify": "1", "ca_file": certifi.where()}
