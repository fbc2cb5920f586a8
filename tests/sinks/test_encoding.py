"""Opening an encoder leaves the process as it was."""

import os
import sys

import pytest

from streamer import enhance
from tests.support.clips import numbered, write_clip


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduling policies")
def test_av1_leaves_no_thread_at_another_priority(stand_in, here, monkeypatch):
    """SVT-AV1 changes the policy only for root. For anyone else, a change that needs no rights stands in."""
    before, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
    changes, policies = [], set()

    def read_and_change(thread):  # the last call before the encoder opens
        os.sched_setscheduler(thread, os.SCHED_BATCH, parameters)
        changes.append(os.sched_getscheduler(thread))
        return parameters

    monkeypatch.setattr(os, "sched_getparam", read_and_change)
    stand_in.on_frame = lambda frame: policies.add(os.sched_getscheduler(0))
    enhance(write_clip("in.mp4", numbered(3)), "out.mp4", codec="av1")
    assert changes == [os.SCHED_BATCH]
    assert policies == {before} and os.sched_getscheduler(0) == before
