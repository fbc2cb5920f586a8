"""A folder keeps its tree, goes on past a bad file, and is done only once."""

import os
from pathlib import Path

import pytest
from PIL import Image

from streamer import enhance
from streamer.cli import main
from streamer.jobs.folder import Folder
from tests.support.clips import contents, numbers, quadrants, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() in (".png", ".jpg"):
            Image.fromarray(quadrants()).save(path)
        elif path.suffix == ".txt":
            path.write_text("notes")
        else:
            write_clip(path, 3)


def test_the_tree_and_names_are_kept_and_the_rest_is_skipped():
    make("in/a.JPG", "in/b/c d.png", "in/b/clip.MOV", "in/b/clip.avi", "in/notes.txt", "in/.cache/e.png")
    summary = enhance("in", "out")
    assert sorted(map(Path, contents(Path("out")))) == sorted(
        map(Path, ["a.JPG", "b/c d.png", "b/clip.MOV", "b/clip.avi.mp4"])
    )
    assert numbers("out/b/clip.avi.mp4") == [0, 1, 2]
    assert (len(summary.done), len(summary.not_media), summary.failed) == (4, 1, {})


def test_a_bad_file_is_reported_and_a_second_run_does_only_what_is_left(capsys):
    make("in/a.png", "in/z.mp4")
    Path("in/m.mp4").write_text("not a video")
    assert main(["in", "out"]) == 1
    report = capsys.readouterr().err
    assert "m.mp4 is not a video" in report and "2 files enhanced" in report and "1 failed" in report
    stamps = {path: path.stat().st_ino for path in Path("out").iterdir()}
    make("in/m.mp4")
    assert main(["in", "out"]) == 0
    assert "1 file enhanced" in capsys.readouterr().err
    assert len(stamps) == 2 and all(path.stat().st_ino == stamp for path, stamp in stamps.items())
    assert len(enhance("in", "out", overwrite=True).done) == 3


def test_two_inputs_never_share_an_output():
    make("in/a.avi", "in/a.avi.mp4")
    for overwrite in (False, False, True):
        assert list(map(Path, enhance("in", "out", overwrite=overwrite).failed)) == [Path("in/a.avi.mp4")]


def test_an_output_folder_inside_the_input_is_not_read():
    make("in/a.png")
    enhance("in", "in/lit")
    assert enhance("in", "in/lit").done == []
    assert len(contents(Path("in"))) == 2


def test_an_output_never_lands_on_another_input():
    make("top/in/a.png", "top/in/in/a.png")
    before = contents(Path("top/in"))
    summary = enhance("top/in", "top", overwrite=True)
    assert "is an input" in next(iter(summary.failed.values()))
    assert contents(Path("top/in")) == before


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_linked_folders_are_followed_once():
    make("in/a.png", "elsewhere/b.png")
    Path("in/loop").symlink_to(Path("in").resolve())
    Path("in/more").symlink_to(Path("elsewhere").resolve())
    enhance("in", "out")
    assert sorted(contents(Path("out"))) == ["a.png", "more/b.png"]


def test_files_whose_names_could_clash_are_never_handed_out_together():
    make("in/a.mp4", "in/a.partial.mp4", "in/A.mp4", "in/b.mp4")
    rounds = []

    def enhance_each(outputs):
        rounds.append([source.name for source in outputs])
        return iter(())

    Folder(Path("in"), Path("out")).enhance(enhance_each, overwrite=False)
    assert "b.mp4" in rounds[0] and rounds[-1] == ["a.partial.mp4"]
    assert all(sum(name != "b.mp4" for name in names) == 1 for names in rounds)
