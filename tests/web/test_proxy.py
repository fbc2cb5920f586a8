"""The page and its stream behind nginx with TLS, set up as the docs say."""

import re
import ssl
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest
from selenium.webdriver import Keys

from tests.support.rig import PATIENCE, Process, certificate, eventually, free_ports, is_listening, program
from tests.support.served import TOKEN

DOCS = Path(__file__).parents[2] / "docs" / "page.md"
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:PORT ssl; ssl_certificate box.crt; ssl_certificate_key box.key;
        LOCATION
    }
}
"""


@pytest.fixture
def proxy(locked, kept, here):
    """Starts one without the lines that hold `left_out`, and returns its port."""

    def start(left_out="nothing"):
        certificate("box")
        documented = re.search(r"```nginx\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)[1]
        location = re.sub(f".*{left_out}.*", "", documented).replace(":8480", f":{locked.port}")
        (port,) = free_ports(1)
        Path("nginx.conf").write_text(CONFIG.replace("PORT", str(port)).replace("LOCATION", location))
        kept(Process([program("nginx"), "-p", here, "-c", "nginx.conf", "-e", "stderr"]))
        eventually(lambda: is_listening(port))
        return port

    return start


def test_one_signs_in_watches_and_adjusts_through_it(browser, proxy, locked):
    browser.get(f"https://box.test:{proxy()}/streamer/?token=mistyped")
    browser.one("#token").send_keys(TOKEN, Keys.ENTER)
    browser.shows_pictures(1)
    browser.one("[name=warmth]").send_keys(Keys.END)
    eventually(lambda: locked.status("porch").warmth == 1)
    assert "/streamer/feeds/porch.mjpeg" in browser.one(".mjpeg").get_attribute("href")


def test_the_stream_passes_through_it(proxy):
    url = f"https://127.0.0.1:{proxy()}/streamer/feeds/porch.mjpeg"
    request = Request(url, headers={"Authorization": f"Bearer {TOKEN}"})
    with urlopen(request, timeout=PATIENCE, context=ssl.create_default_context(cafile="box.crt")) as stream:
        assert stream.read(10_000).count(b"--frame\r\n") > 3


def test_the_page_names_a_proxy_that_blocks_websockets(chromium, proxy):
    chromium.get(f"https://box.test:{proxy(left_out='Upgrade')}/streamer/?token={quote(TOKEN)}")
    eventually(lambda: chromium.texts("#overall") == ["A proxy may be blocking WebSockets"])
