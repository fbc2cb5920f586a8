"""A file played at its own pace, and the settings of shape on a live job."""

import time
from pathlib import Path

import av
import numpy as np
import pytest

import streamer
from tests.support.clips import Sound, StandInEngine, numbers, pictures, times, write_clip
from tests.support.rig import Job

pytestmark = pytest.mark.usefixtures("here", "brisk")


def test_a_file_plays_at_its_own_pace_and_then_the_job_ends(kept):
    write_clip("clip.mp4")
    stamps, arrivals = times("clip.mp4"), []
    engine = StandInEngine(on_frame=lambda frame: arrivals.append(time.monotonic()))
    summary = kept(Job("clip.mp4", engine=engine, web=True, port=0)).ended()
    assert summary.frames + summary.dropped == len(stamps)
    assert arrivals[-1] - arrivals[0] > 0.5 * stamps[-1]


def test_a_loop_starts_over_while_time_and_sound_run_on(kept):
    write_clip("clip.mp4", sounds=[Sound()])
    length = len(times("clip.mp4"))
    job = kept(Job("clip.mp4", loop=True, also="out.mp4"))
    job.gets_more(2 * length + 2)
    job.finish()
    assert (np.diff(numbers("out.mp4")) < -length / 2).sum() >= 2
    assert np.median(np.diff(times("out.mp4"))) == pytest.approx(np.diff(times("clip.mp4"))[0], abs=0.002)
    with av.open("out.mp4") as file:
        assert max(sound.time for sound in file.decode(audio=0)) > 2 * times("clip.mp4")[-1]


def test_the_network_and_the_outputs_get_the_new_shape_and_rate(kept):
    write_clip("clip.mp4")
    seen = []
    engine = StandInEngine(on_frame=lambda frame: seen.append(frame))
    shape = {"crop": "32x48+0+0", "size": "16x24", "mirror": True, "fps": 5}
    job = kept(Job("clip.mp4", engine=engine, loop=True, also="out.mp4", **shape))
    job.gets_more(6)
    job.finish()
    assert {(frame.width, frame.height) for frame in (*seen, *pictures("out.mp4"))} == {(16, 24)}
    assert float(seen[5].time - seen[0].time) == pytest.approx(1, abs=0.2)
    # The left half of the clip's picture spells the low four bits of its number, now from the right.
    low_bits = sum(1 << bit for bit in range(4) if seen[1].planes[0][12, 14 - 4 * bit] > 130)
    assert low_bits == round((seen[1].time - seen[0].time) / np.diff(times("clip.mp4"))[0]) % 16


@pytest.mark.parametrize(
    ("destination", "settings", "message"),
    [
        ("out.mp4", {"loop": True}, "may lose frames"),
        (None, {"web": True, "crop": "64x48+2+0"}, "outside the picture"),
        (None, {"loop": True, "also": "clip.mp4"}, "is the input"),
        (None, {"web": True, "resume": True}, "not for a file that is played"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_played(destination, settings, message):
    write_clip("clip.mp4")
    with pytest.raises(streamer.UsageError, match=message):
        streamer.enhance("clip.mp4", destination, **settings)
    assert [path.name for path in Path().iterdir()] == ["clip.mp4"]
