"""Who is let in, and how a browser signs in."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import av
import pytest
from selenium.webdriver import Keys

from streamer.web.access import read_token
from tests.support.browser import NO_SITE_DATA
from tests.support.rig import SIZE, eventually
from tests.support.served import AT_ONCE, PAGES, TOKEN, Served

pytestmark = pytest.mark.usefixtures("here")

STREAMS = ["/feeds/porch.jpg", "/feeds/porch.mjpeg", "/feeds/porch.ws", "/feeds.ws"]
ESCAPED = quote(TOKEN, safe="")


def test_other_hosts_and_origins_are_refused_on_every_route(house):
    own = f"127.0.0.1:{house.port}"
    strangers = [
        *({"Host": host} for host in ("other.test", "127.0.0.1.other.test", "localhost.other.test:80")),
        *({"Origin": origin} for origin in ("http://other.test", "null", "http://127.0.0.1:9")),
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]
    for headers in strangers:
        assert {house.ask(path, headers=headers).code for path in PAGES + STREAMS} == {403}
        assert house.ask("/feeds/porch.json", "PATCH", '{"strength": 0}', headers).code == 403
    assert house.status("porch").strength == 1
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in [{"Host": "LocalHost"}, {"Host": "[::1]:80"}, {"Origin": f"http://{own}"}, link]:
        assert house.ask("/", headers=headers).code == 200


def test_a_token_is_needed_on_every_route(locked):
    def basic(login):
        return f"Basic {base64.b64encode(login.encode()).decode()}"

    for wrong in ["", "Bearer ", f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic !é", basic(f"{TOKEN}:")]:
        answers = [locked.ask(path, headers={"Authorization": wrong}) for path in [*PAGES, *STREAMS, "/x"]]
        assert {answer.code for answer in answers} == {401}
    assert locked.ask("/feeds/porch.json?token=%ff", "PATCH", '{"strength": 0}').code == 401
    for path in PAGES + STREAMS[:2]:
        assert locked.ask(f"{path}?token={quote(TOKEN, safe='+')}", headers={"Host": "box.test"}).code == 200
        assert locked.ask(path, headers={"Authorization": f"Bearer {TOKEN}"}).code == 200
    stranger = {"Authorization": basic(f":{TOKEN}"), "Origin": "http://other.test"}
    assert locked.ask("/feeds/porch.jpg", headers=stranger).code == 403
    url = f"http://me:{ESCAPED}@127.0.0.1:{locked.port}/feeds/porch.mjpeg"
    with av.open(url, options=AT_ONCE) as stream:
        assert next(stream.decode(video=0)).width == SIZE[0]


def test_a_token_works_as_it_is_pasted_and_is_in_no_public_file(locked):
    assert locked.ask(f"/feeds/porch.jpg?token={TOKEN}").code == 200
    for path in ("/page.js", "/page.css", "/icon.svg"):
        answer = locked.ask(path)
        assert answer.code == 200 and b"of-16" not in answer.data
    assert locked.ask("/index.html").code == 401


def test_a_wrong_token_is_told_from_none(locked):
    none, wrong = locked.ask("/health"), locked.ask("/health?token=other")
    assert none.data.startswith(b"This server needs its token")
    assert none.headers["WWW-Authenticate"].startswith("Basic")
    assert wrong.data.startswith(b"That token is wrong")


@pytest.mark.parametrize(("token", "notes"), [(TOKEN, ["% as %25, / as %2F"]), ("plain_token-of-16+", [])])
def test_a_token_that_an_address_cannot_hold_is_pointed_out(token, notes, monkeypatch, caplog):
    monkeypatch.setenv("STREAMER_TOKEN", f"{token}\r")
    assert read_token("127.0.0.1") == token
    assert [message.partition("token's ")[2] for message in caplog.messages] == notes


def test_the_page_works_with_the_token_as_a_password(browser, locked):
    browser.get(f"http://me:mistyped@other.test:{locked.port}/")
    assert browser.texts("[role=alert]") == ["That token is wrong."]
    browser.visit(f"http://me:{ESCAPED}@login.test:{locked.port}/")
    browser.one("[name=strength]").send_keys(Keys.HOME)
    eventually(lambda: locked.status("porch").strength == 0)
    stream = browser.one(".mjpeg").get_attribute("href")
    assert locked.ask(stream.partition(str(locked.port))[2]).code == 200


def test_the_page_works_with_site_data_blocked(chromium, locked):
    chromium.visit(f"http://{NO_SITE_DATA}:{locked.port}/?token={TOKEN}")
    assert chromium.execute_script("try { localStorage } catch ({ name }) { return name }") == "SecurityError"
    chromium.drag(".handle", 100)
    assert chromium.middle(".handle")[0] > 0.4 * chromium.box(".view")["width"]


def test_after_a_restart_with_another_token_the_page_asks_for_it(browser, server, kept, monkeypatch):
    feeds, other = {"porch": server.url("in")}, "another/token&of+16"
    monkeypatch.setenv("STREAMER_TOKEN", TOKEN)
    served = kept(Served(feeds))
    browser.visit(f"{served.url}/?token={ESCAPED}")
    served.kill()
    eventually(lambda: browser.texts("#overall, .notice") == ["The server does not answer", "No connection"])
    assert browser.one("#overall").is_displayed()
    monkeypatch.setenv("STREAMER_TOKEN", other)
    kept(Served(feeds, port=served.port))
    eventually(lambda: browser.texts("[role=alert]") == ["That token is wrong."])
    assert not browser.all("script")  # so nothing wipes the form
    browser.one("#token").send_keys(other, Keys.ENTER)
    browser.shows_pictures(1)


ATTEMPTS = """
const [root, query, done] = arguments;
const settles = (thing, event) => new Promise((resolve) => {
  thing[event] = () => resolve(true);
  thing.onerror = () => resolve(false);
});
const fetched = (...request) => fetch(...request).then((answer) => answer.ok, () => false);
Promise.all([
  settles(Object.assign(new Image(), { src: `${root}/feeds/porch.jpg${query}` }), "onload"),
  settles(new WebSocket(`${root.replace("http", "ws")}/feeds/porch.ws${query}`), "onopen"),
  settles(new WebSocket(`${root.replace("http", "ws")}/feeds.ws${query}`), "onopen"),
  fetched(`${root}/feeds/porch.jpg${query}`),
  fetched(`${root}/feeds/porch.json${query}`, { method: "PATCH", body: '{"strength": 0}' }),
]).then(done);
"""


@pytest.mark.parametrize(("host", "feeds"), [("127.0.0.1", "house"), ("box.test", "locked")])
def test_another_site_gets_no_picture_and_changes_nothing(host, feeds, chromium, request):
    """It is even given the token, in place of a login that the browser remembers."""
    served = request.getfixturevalue(feeds)
    root, query = f"http://{host}:{served.port}", f"?token={ESCAPED}"
    Path("index.html").write_text("Another site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as other:
        threading.Thread(target=other.serve_forever, args=[0.05]).start()
        try:
            for site in ("other.test", host):
                chromium.get(f"http://{site}:{other.server_port}/")
                assert chromium.execute_async_script(ATTEMPTS, root, query) == [False] * 5
        finally:
            other.shutdown()
    assert served.status("porch").strength == 1
    chromium.get(root + query)
    assert chromium.execute_async_script(ATTEMPTS, root, query) == [True] * 5
