"""The page on a phone: Chromium, with touch emulated."""

import pytest

from streamer.web import sockets
from tests.support.rig import eventually


@pytest.mark.parametrize("drift", [0, -30])
def test_a_scroll_that_starts_on_a_slider_is_only_a_scroll(drift, phone, house, monkeypatch):
    changes = []
    monkeypatch.setattr(sockets, "adjust", lambda feed, change: changes.append(change))
    phone.visit(house.url, 2)
    phone.one(".adjust").click()
    for grip in ("[name=strength]", ".handle"):
        scrolled = phone.execute_script("return scrollY")
        phone.swipe(phone.middle(grip), (drift, -80))
        eventually(lambda: phone.execute_script("return scrollY") > scrolled)  # noqa: B023
        phone.execute_script("scrollTo(0, 0)")
    phone.execute_script("document.querySelector('.reset').click()")  # which is sent after any other change
    eventually(lambda: changes)
    assert changes == [house.monitors["porch"].first_controls.model_dump()]
    assert phone.value(".wipe") == 30


def test_a_finger_drags_a_slider_and_the_wipe(phone, house):
    phone.visit(house.url, 2)
    phone.one(".adjust").click()
    phone.swipe(phone.middle("[name=strength]"), (-60, 5))
    eventually(lambda: 0.2 < house.status("porch").strength < 0.4)
    start = phone.middle(".handle")
    phone.swipe(start, (100, 5))
    assert phone.middle(".handle")[0] == pytest.approx(start[0] + 100, abs=2)
    assert not phone.all(".large")


def test_a_pinch_enlarges_and_zooms_and_leaves_the_wipe(phone, house):
    phone.visit(house.url, 2)
    phone.swipe(phone.middle(".handle"), (-30, 0), (30, 0))
    eventually(lambda: phone.texts(".large h2") == ["porch"])
    phone.press("0")
    fitted = phone.box(".after")
    phone.swipe(phone.middle(".handle"), (-40, 0), (40, 0))
    zoomed = phone.box(".after")
    assert zoomed["width"] == pytest.approx(3 * fitted["width"], rel=0.02)
    phone.swipe((300, 150), (-50, 0))
    assert phone.box(".after")["x"] == pytest.approx(zoomed["x"] - 50, abs=2)
    assert phone.value(".wipe") == 30 and phone.execute_script("return visualViewport.scale") == 1


@pytest.mark.parametrize("size", [(320, 568), (740, 340)])
def test_a_large_feed_fills_the_screen_and_its_buttons_fit_a_finger(size, phone, house):
    phone.resize(*size, is_phone=True)
    phone.visit(f"{house.url}/#porch")
    page = "return [document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert tuple(phone.execute_script(page)) == size
    stage = phone.box(".stage")
    assert stage["width"] == size[0] and stage["height"] > 0.7 * size[1]
    for button in (".enlarge", ".zoom-in", ".snapshot", ".adjust"):
        box = phone.box(button)
        assert min(box["width"], box["height"]) >= 44 and box["right"] <= size[0] and box["bottom"] <= size[1]
