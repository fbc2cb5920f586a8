"""The page in real browsers, by mouse and keyboard, on feeds from a real server."""

import base64
import re
import shlex

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from streamer.cli.parser import parse
from streamer.settings import Controls
from tests.support.clips import LIFT, write_clip
from tests.support.paced_camera import picture
from tests.support.rig import Camera, eventually
from tests.support.served import Served, frame_number, grey

pytestmark = pytest.mark.usefixtures("here")

DRAWN = "return [...document.querySelectorAll('.after')].map((canvas) => canvas.toDataURL())"


def shows_lift(browser, codes):
    """The right of the picture is so much brighter than its left."""

    def lift():
        pixels = browser.seen(".view")
        row = pixels[len(pixels) * 9 // 10]
        return (row[len(row) * 6 // 10] - row[len(row) * 2 // 10]) * 219 / 255

    eventually(lambda: abs(lift() - codes) < 3)


def all_move(browser):
    first = np.array(browser.execute_script(DRAWN))
    eventually(lambda: (np.array(browser.execute_script(DRAWN)) != first).all())


def snapshot(browser):
    """Returns what was on the screen at the click, and the file."""
    click = "document.querySelector('.snapshot').click();"
    drawn = browser.execute_script(click + DRAWN)[0]
    (path,) = eventually(lambda: [each for each in browser.downloads.glob("*.jpg") if each.stat().st_size])
    saved = grey(path.read_bytes())
    path.unlink()
    return grey(base64.b64decode(drawn.partition(",")[2])), saved, path.name


def test_the_wipe_is_dragged_within_the_picture_and_remembered(browser, house):
    browser.visit(house.url, 2)
    shows_lift(browser, LIFT)
    view = browser.box(".view")
    assert view["width"] == pytest.approx(view["height"] * 160 / 96, abs=1)
    assert view["width"] < browser.box(".stage")["width"] - 20
    browser.drag(".handle", round(0.7 * view["width"]) + 10)
    assert browser.middle(".handle")[0] == pytest.approx(view["right"], abs=1) and not browser.all(".large")
    shows_lift(browser, 0)
    browser.visit(house.url, 2)
    assert browser.value(".wipe") == 100


def test_a_feed_is_enlarged_zoomed_panned_and_left(browser, house):
    browser.visit(house.url, 2)
    browser.all(".enlarge")[1].click()
    eventually(lambda: browser.texts(".large h2") == ["yard"])
    eventually(lambda: house.monitors["porch"].preview.viewers == 0)
    fitted, stage = browser.box(".large .after"), browser.box(".large .stage")
    assert fitted["width"] == pytest.approx(stage["width"], abs=1) and stage["height"] > 600

    pointer = ScrollOrigin.from_viewport(500, 380)
    ActionChains(browser).scroll_from_origin(pointer, 0, -300).perform()
    zoomed = eventually(
        lambda: (box := browser.box(".large .after"))["width"] > 1.9 * fitted["width"] and box
    )
    assert (500 - zoomed["x"]) / zoomed["width"] == pytest.approx(500 / fitted["width"], abs=0.01)
    browser.drag(".large .view", 40)
    browser.press(Keys.LEFT)
    assert browser.box(".large .after")["x"] == pytest.approx(zoomed["x"] + 100, abs=2)
    assert browser.box(".large .before canvas") == browser.box(".large .after")
    browser.one(".large .zoom-out").click()
    assert browser.box(".large .after") == fitted

    browser.back()
    eventually(lambda: not browser.all(".large") and browser.focused == browser.all(".enlarge")[1])
    browser.press(Keys.ENTER)
    eventually(lambda: browser.all(".large"))
    browser.press(Keys.ESCAPE)
    browser.shows_pictures(2)


def test_a_snapshot_is_the_frame_on_the_screen_named_by_feed_and_time(browser, house):
    browser.visit(house.url, 2)
    drawn, saved, name = snapshot(browser)
    assert frame_number(saved) == frame_number(drawn)
    assert re.fullmatch(r"porch \d{4}-\d\d-\d\d \d\d-\d\d-\d\d\.jpg", name)
    assert browser.current_url == f"{house.url}/"
    all_move(browser)


def test_a_small_picture_is_saved_and_enlarged_at_full_resolution(phone, server, kept):
    write_clip("wide.mp4", [picture(index, (640, 360)) for index in range(16)])
    served = kept(Served({"porch": {"source": "wide.mp4", "loop": True}, "yard": server.url("in")}))
    phone.visit(served.url, 2)
    drawn, saved, _ = snapshot(phone)
    assert (drawn.shape, saved.shape) == ((270, 480), (360, 640))
    assert frame_number(saved) == frame_number(drawn)
    phone.one(".after").click()
    eventually(lambda: phone.one(".large .after").get_property("width") == 640)


def test_the_controls_are_those_of_the_settings_and_are_copied_as_a_command(browser, house):
    browser.visit(f"{house.url}/#porch")
    assert browser.texts(".large .help") == [
        field.description[0].upper() + field.description[1:] for field in Controls.model_fields.values()
    ]
    browser.drag("[name=strength]", 0)
    shows_lift(browser, LIFT / 2)
    for name, keys in {"exposure": Keys.HOME, "saturation": Keys.END, "warmth": Keys.LEFT * 3}.items():
        browser.one(f"[name={name}]").send_keys(keys)
    browser.one("[name=white_balance]").send_keys("Off")
    wanted = Controls(strength=0.5, exposure=-3, saturation=2, warmth=-0.15, white_balance="off")
    eventually(lambda: house.monitors["porch"].job.controls == wanted)
    assert house.monitors["yard"].job.controls == Controls()

    eventually(lambda: "--white-balance" in browser.texts(".command")[0])
    browser.one(".copy").click()
    options = vars(parse(shlex.split(browser.pasted())[1:])[1])
    assert Controls.parse({name: options[name] for name in Controls.model_fields}) == wanted


def test_another_viewers_change_shows_and_reset_restores_the_files_values(chromium, server, kept):
    served = kept(Served({"porch": {"source": server.url("in"), "strength": 0.6}}))
    chromium.get_log("browser")
    chromium.visit(served.url)
    served.ask("/feeds/porch.json", "PATCH", '{"strength": 0.23, "exposure": 1}')
    eventually(lambda: chromium.texts(".value")[:2] == ["0.23", "+1.00"])
    chromium.one(".reset").click()
    eventually(lambda: chromium.texts(".value")[:2] == ["0.60", "0.00"])
    assert served.status("porch").flags == "--strength 0.6"
    assert chromium.get_log("browser") == []


def test_tab_reaches_every_control_in_order_in_a_small_window(browser, house):
    browser.resize(700, 450)
    browser.visit(house.url)
    names = []
    for _ in range(16):
        browser.press(Keys.TAB)
        names.append(browser.focused.accessible_name)
        if names[-1] == "Adjust":
            browser.press(Keys.SPACE)
    card = ["Enlarge", "Before and after", "Snapshot", "Adjust"]
    controls = ["Strength", "Exposure", "Saturation", "Warmth", "White balance"]
    assert names == [*card, *controls, "Copy command", "Reset", "Stream", *card]


def test_a_camera_that_drops_never_passes_for_live_and_takes_no_focus(chromium, server, kept):
    camera = kept(Camera(server, "gate"))
    served = kept(Served({"gate": server.url("gate")}))
    chromium.visit(served.url)
    eventually(lambda: float(chromium.texts(".fps")[0].removesuffix(" fps")) > 0)
    assert chromium.texts(".delay")[0].endswith(" ms") and chromium.texts(".dropped")[0].isdecimal()
    chromium.press(Keys.TAB)
    camera.kill()
    eventually(lambda: chromium.texts(".state, .notice") == ["Down", "No signal"])
    assert chromium.texts(".problems")[0].startswith("The source")
    drawn, saved, _ = snapshot(chromium)
    assert 50 < drawn.max() < 200 and 50 < saved.max() < 200  # the last picture, with no white lettering
    camera.start()
    chromium.shows_pictures(1)
    assert chromium.focused == chromium.one(".wipe")


def test_a_comparison_has_no_wipe_and_an_ended_feed_says_so(chromium, server, kept):
    write_clip("short.mp4", 3)
    served = kept(Served({"both": {"source": server.url("in"), "compare": True}, "short": "short.mp4"}))
    chromium.visit(served.url)
    eventually(lambda: chromium.texts(".notice") == ["", "Ended"])
    assert chromium.one(".after").get_property("width") == 320 and not chromium.one(".handle").is_displayed()


def test_the_page_stays_live_while_streams_hold_every_connection(browser, house):
    browser.visit(house.url, 2)
    browser.execute_script("window.held = [...'123456'].map((each) => fetch(`feeds/yard.mjpeg?${each}`))")
    eventually(lambda: house.monitors["yard"].preview.viewers == 7)
    browser.execute_script("fetch('health').then(() => (window.isAnswered = true))")
    browser.one(".adjust").click()
    browser.one("[name=strength]").send_keys(Keys.HOME)
    eventually(lambda: browser.texts(".command")[0].endswith("--strength 0.0"))
    all_move(browser)
    assert browser.texts("#overall") == ["2 of 2 live"] and not browser.execute_script(
        "return window.isAnswered"
    )


def test_many_feeds_of_any_name_all_move_and_those_out_of_view_rest(chromium, server, kept):
    names = ["<img src=x onerror=\"document.title='run'\">", "a/b?c#d {setup}", "W" * 80, "__proto__", *"efg"]
    served = kept(Served(dict.fromkeys(names, server.url("in"))))
    chromium.resize(1800, 800)
    chromium.visit(served.url, len(names))
    assert chromium.texts("h2") == names and chromium.title == "streamer"
    all_move(chromium)
    chromium.all(".enlarge")[1].click()
    eventually(lambda: chromium.texts(".large h2") == [names[1]])
    chromium.one(".large [name=strength]").send_keys(Keys.HOME)
    eventually(lambda: [served.status(name).strength for name in names[:3]] == [1, 0, 1])

    chromium.resize(320, 640, is_phone=True)
    chromium.get(served.url)
    eventually(lambda: [served.monitors[name].preview.viewers for name in (names[0], "g")] == [1, 0])
    assert chromium.execute_script("return document.documentElement.scrollWidth") == 320
    chromium.execute_script("scrollTo(0, 1e5)")
    eventually(lambda: [served.monitors[name].preview.viewers for name in (names[0], "g")] == [0, 1])


def test_feeds_come_and_go_and_the_others_keep_their_focus(chromium, house):
    chromium.visit(house.url, 2)
    wipe, listed = chromium.all(".wipe")[1], house.supervisor.monitors
    wipe.send_keys(Keys.END)
    porch = listed.pop(0)
    try:
        eventually(lambda: chromium.texts("h2") == ["yard"] and porch.preview.viewers == 0)
        assert house.ask("/feeds/porch.json").code == 404
    finally:
        listed.insert(0, porch)
    chromium.shows_pictures(2)
    assert chromium.texts("h2") == ["porch", "yard"] and chromium.focused == wipe
