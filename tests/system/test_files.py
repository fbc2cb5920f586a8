"""A file takes its name only when it is complete."""

import pytest

from streamer.system.files import completed
from tests.support.clips import contents


def test_the_old_file_stays_until_the_new_one_is_done(tmp_path):
    path = tmp_path / "a.bin"
    path.write_bytes(b"old")
    with completed(path) as temporary:
        temporary.write_bytes(b"new")
        assert path.read_bytes() == b"old" and temporary.suffix == ".bin"
    assert contents(tmp_path) == {"a.bin": b"new"}


def test_an_interruption_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), completed(tmp_path / "a.bin") as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}
