"""The page in a real Chromium, on feeds from a real server."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.support.browser import Browser
from tests.support.clips import LIFT
from tests.support.rig import Camera, eventually
from tests.support.served import TOKEN, Served, grey

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.resize(1000, 700)
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")


@pytest.fixture
def camera(server, kept):
    return kept(Camera(server))


@pytest.fixture
def served(server, camera, kept):
    return kept(Served({"porch": server.url("in")}))


def visit(browser, url, pictures=1):
    browser.get(url)
    eventually(lambda: len(browser.all(".comparable")) == pictures)


def lifts(browser):
    """As seen on the screen: how many codes the right of the picture is brighter than its left."""
    pixels = grey(browser.all(".stage")[0].screenshot_as_png).astype(int)
    row = pixels[len(pixels) * 9 // 10]
    return (row[len(row) * 6 // 10] - row[len(row) * 2 // 10]) * 219 / 255


def shows_lift(browser, codes):
    return eventually(lambda: abs(lifts(browser) - codes) < 3)


def test_the_wipe_is_dragged_and_remembered(browser, served):
    visit(browser, served.url)
    shows_lift(browser, LIFT)
    (stage,) = browser.all(".stage")
    width = stage.size["width"]
    drag = ActionChains(browser).move_to_element_with_offset(stage, -0.2 * width, 0).click_and_hold()
    drag.move_by_offset(0.5 * width, 0).release().perform()
    shows_lift(browser, 0)
    visit(browser, served.url)
    assert float(browser.all(".wipe")[0].get_property("value")) == pytest.approx(80, abs=1)
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("name", ["wipe", "strength"])
def test_a_finger_moves_a_slider_but_not_when_it_scrolls(name, browser, served):
    browser.resize(360, 390, is_phone=True)
    visit(browser, served.url)
    (slider,) = browser.all(f".{name}")
    browser.swipe(slider, 60, 0)
    eventually(lambda: 60 < float(slider.get_property("value")) < 95)
    chosen = slider.get_property("value")
    browser.swipe(slider, 0, -100)
    eventually(lambda: browser.execute_script("return scrollY") > 0)
    assert slider.get_property("value") == chosen
    eventually(lambda: served.status("porch").strength == (int(chosen) / 100 if name == "strength" else 1))


def test_the_keyboard_reaches_everything(browser, served):
    visit(browser, served.url)
    names = []

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    def tab():
        press(Keys.TAB)
        names.append(browser.switch_to.active_element.accessible_name)

    tab()
    press(Keys.HOME)
    shows_lift(browser, 0)
    press(Keys.PAGE_UP * 4)
    shows_lift(browser, LIFT)
    tab()
    press(Keys.LEFT * 50)
    eventually(lambda: served.status("porch").strength == 0.5)
    shows_lift(browser, LIFT / 2)
    tab()
    tab()
    assert names == ["Before and after", "Strength", "Snapshot", "Stream"]
    served.ask("/feeds/porch.json", "PATCH", '{"strength": 0.2}')
    eventually(lambda: browser.texts(".percent") == ["20%"])


def test_a_picture_that_has_stopped_never_passes_for_live(browser, served, camera):
    visit(browser, served.url)
    eventually(lambda: float(browser.texts(".fps")[0].removesuffix(" fps")) > 0)
    assert browser.texts(".state")[0].startswith("Live") and browser.texts(".delay")[0].endswith(" ms")
    assert browser.texts(".dropped")[0].isdecimal()
    camera.kill()
    eventually(lambda: browser.texts(".state, .notice") == ["Down", "No signal"])
    assert browser.texts(".problems")[0].startswith("The source")
    camera.start()
    eventually(lambda: browser.all(".comparable"))
    served.kill()
    eventually(lambda: browser.texts("#overall, .notice") == ["The server does not answer", "No connection"])


def test_more_feeds_than_connections_all_move_and_those_out_of_view_rest(browser, server, camera, kept):
    names = ["<img src=x onerror=\"document.title='run'\">", "a/b?c#d {query}", "W" * 80, *"defgh"]
    served = kept(Served(dict.fromkeys(names, server.url("in"))))
    browser.resize(1700, 900)
    visit(browser, served.url, len(names))
    assert browser.texts("h2") == names and browser.title == "streamer"

    def drawn():
        return np.array(
            browser.execute_script("return [...document.querySelectorAll('.after')].map(c => c.toDataURL())")
        )

    first = drawn()
    eventually(lambda: (drawn() != first).all())
    browser.all(".strength")[1].send_keys(Keys.HOME)
    eventually(lambda: [served.status(name).strength for name in names[:3]] == [1, 0, 1])

    browser.resize(320, 640, is_phone=True)
    eventually(lambda: [served.monitors[name].preview.viewers for name in (names[0], "h")] == [1, 0])
    assert browser.execute_script("return document.documentElement.scrollWidth") == 320
    browser.execute_script("scrollTo(0, 1e5)")
    eventually(lambda: [served.monitors[name].preview.viewers for name in (names[0], "h")] == [0, 1])


@pytest.mark.parametrize(
    "form", ["http://box.test:{port}/?token={token}", "http://me:{token}@box.test:{port}/"]
)
def test_the_page_works_with_a_token(form, browser, server, camera, kept, monkeypatch):
    monkeypatch.setenv("STREAMER_TOKEN", TOKEN)
    served = kept(Served({"porch": server.url("in")}))
    visit(browser, form.format(port=served.port, token=quote(TOKEN, safe="")))
    browser.all(".strength")[0].send_keys(Keys.HOME)
    eventually(lambda: served.monitors["porch"].status.strength == 0)
    browser.all(".jpg")[0].click()
    eventually(lambda: browser.execute_script("return document.contentType") == "image/jpeg")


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
  fetched(`${root}/feeds/porch.jpg${query}`),
  fetched(`${root}/feeds/porch.json${query}`, { method: "PATCH", body: '{"strength": 0}' }),
]).then(done);
"""


@pytest.mark.parametrize(("host", "token"), [("127.0.0.1", ""), ("box.test", TOKEN)])
def test_another_site_gets_no_picture_and_changes_nothing(
    host, token, browser, server, camera, kept, monkeypatch
):
    """It is even given the token, in place of a login that the browser remembers."""
    monkeypatch.setenv("STREAMER_TOKEN", token)
    served = kept(Served({"porch": server.url("in")}))
    monitor, root, query = served.monitors["porch"], f"http://{host}:{served.port}", f"?token={quote(token)}"
    eventually(lambda: monitor.status.is_healthy)
    Path("index.html").write_text("Another site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            for site in ("other.test", host):
                browser.get(f"http://{site}:{other.server_port}/")
                assert browser.execute_async_script(ATTEMPTS, root, query) == [False] * 4
        finally:
            other.shutdown()
    assert monitor.status.strength == 1
    browser.get(root + query)
    assert browser.execute_async_script(ATTEMPTS, root, query) == [True] * 4
