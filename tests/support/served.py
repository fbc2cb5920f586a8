"""`streamer serve` on threads of this process, with a stand-in for the network, and its clients."""

import io
import json
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import yaml
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from streamer.jobs.live.supervisor import Supervisor
from streamer.web.server import WebServer
from tests.support.clips import StandInEngine
from tests.support.rig import PATIENCE, eventually, free_ports

TOKEN = "a+token/of-16=or&more%41"
AT_ONCE = {"analyzeduration": "1", "fpsprobesize": "0"}  # or FFmpeg first studies seconds of a stream
PAGES = ["/", "/metrics", "/health", "/feeds.json", "/feeds/porch.json"]


def feeds_file(**feeds):
    Path("feeds.yaml").write_text(yaml.safe_dump({"feeds": feeds}, sort_keys=False))
    return Path("feeds.yaml")


def grey(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"))


def frame_number(pixels):
    """That of an enhanced frame of the paced camera, from its stripes."""
    height, width = pixels.shape
    stripes = pixels[height // 4, (2 * np.arange(8) + 1) * width // 16]
    return sum(1 << bit for bit, level in enumerate(stripes) if level > 75)


class Client:
    def __init__(self, port, token=""):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self._login = {"Authorization": f"Bearer {token}"} if token else {}

    def ask(self, path, method="GET", body=None, headers=None):
        """Of a stream, only the head is read."""
        connection = HTTPConnection("127.0.0.1", self.port, PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            data = response.read() if response.length else b""
            return SimpleNamespace(code=response.status, headers=response.headers, data=data)
        finally:
            connection.close()

    def status(self, name):
        return SimpleNamespace(
            **json.loads(self.ask(f"/feeds/{quote(name, safe='')}.json", headers=self._login).data)
        )

    def reaches(self, state, *names):
        eventually(lambda: all(self.status(name).state == state for name in names))

    def gets_more(self, name, count=10):
        target = self.status(name).frames + count
        eventually(lambda: self.status(name).frames >= target)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics").data.decode())
        samples = [sample for family in families for sample in family.samples]
        (value,) = (
            each.value for each in samples if (each.name, each.labels) == (f"streamer_{name}", labels)
        )
        return value


class Served(Client):
    def __init__(self, feeds, engines=None, port=None, token=""):
        super().__init__(port or free_ports(1)[0], token)
        self.supervisor = Supervisor(feeds_file(**feeds))
        self.monitors = {monitor.name: monitor for monitor in self.supervisor.monitors}
        for feed in self.supervisor.feeds:
            feed.engine = (engines or {}).get(feed.monitor.name) or StandInEngine(strength=1)
        self._stack = ExitStack()
        self._stack.enter_context(WebServer(self.supervisor.monitors, "127.0.0.1", self.port).running())
        thread = threading.Thread(target=self.supervisor.run)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(self.supervisor.stop)

    def reset(self):
        for monitor in self.monitors.values():
            monitor.job.controls = monitor.first_controls
        return self

    def kill(self):
        self._stack.close()
