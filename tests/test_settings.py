"""Config files as people save them."""

from pathlib import Path

import pytest

from streamer import UsageError
from streamer.settings import Settings
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("here")
TEXT = "# très sombre\nstrength: 0.5\npreset: slow\nstart: 1:30\n"


def loaded(data, **given):
    Path("mine.yaml").write_bytes(data)
    return Settings.load("mine.yaml", **given)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        f"---\n{TEXT}\n\n".encode(),
        TEXT.replace("0.5", "'0.5'").replace("1:30", '"00:01:30"').encode(),
    ],
)
def test_ways_of_saving_make_no_difference(data):
    assert loaded(data) == Settings(strength=0.5, preset="slow", start=90)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("strenght: 1", "did you mean 'strength'"),
        ("crf: 1\ncrf: 2", "line 2: 'crf' is set twice"),
        ("crf: 1\n\tpreset: slow", "line 2"),
        ("crf: 1\nstrength: 0,5", "line 2: strength.*0,5"),
        ("crf: no", "should be a number"),
        ("crf: .nan", "finite"),
        ("crf: 2024-13-45", "mine.yaml"),
        ("- crf", "name: value"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UsageError, match=message):
        loaded(text.encode())


def test_a_leading_zero_is_not_octal():
    assert loaded(b"crf: 020\nstart: 010") == Settings(crf=20, start=10)


def test_a_config_runs_no_code():
    with pytest.raises(UsageError, match="line 1"):
        loaded(b"crf: !!python/object/apply:os.mkdir [made]")
    assert not Path("made").exists()


def test_given_settings_win_over_the_file():
    assert loaded(TEXT.encode(), strength=1, start="1:02:03.5") == Settings(preset="slow", start=3723.5)


def test_every_option_is_in_the_manual():
    manual = (ROOT / "docs/usage.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"`--{name.replace('_', '-')}" not in manual] == []
