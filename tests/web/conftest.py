"""One camera and one of each browser serve all these tests."""

from contextlib import ExitStack, chdir

import pytest

from tests.support.browser import Chromium, Firefox
from tests.support.rig import Camera, Server
from tests.support.served import TOKEN, Served


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """It has a camera at the path "in". A test that needs one to kill takes another path."""
    with ExitStack() as stack:
        server = Server(tmp_path_factory.mktemp("server"))
        stack.callback(server.kill)
        stack.callback(Camera(server).kill)
        yield server


def _lasting(server, folder, names, token=""):
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.setenv("STREAMER_TOKEN", token)
        served = Served(dict.fromkeys(names, server.url("in")), token=token)
    try:
        served.reaches("live", *names)
        yield served
    finally:
        served.kill()


@pytest.fixture(scope="module")
def _house(server, tmp_path_factory):
    yield from _lasting(server, tmp_path_factory.mktemp("house"), ["porch", "yard"])


@pytest.fixture(scope="module")
def _locked(server, tmp_path_factory):
    yield from _lasting(server, tmp_path_factory.mktemp("locked"), ["porch"], TOKEN)


@pytest.fixture
def house(_house):
    """The live feeds "porch" and "yard"."""
    return _house.reset()


@pytest.fixture
def locked(_locked):
    """The live feed "porch", behind TOKEN."""
    return _locked.reset()


@pytest.fixture(scope="package")
def _chromium(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("downloads")) as browser:
        yield browser


@pytest.fixture(scope="package")
def _firefox(tmp_path_factory):
    with Firefox(tmp_path_factory.mktemp("downloads")) as browser:
        yield browser


def _fresh(browser):
    browser.resize(1000, 700)
    yield browser
    browser.execute_script("try { localStorage.clear() } catch {}")
    browser.get("about:blank")


@pytest.fixture
def chromium(_chromium):
    yield from _fresh(_chromium)


@pytest.fixture
def firefox(_firefox):
    yield from _fresh(_firefox)


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def phone(chromium):
    chromium.resize(360, 640, is_phone=True)
    return chromium


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("streamer.media.retries.LONGEST_PAUSE", 0.2)
