"""An output that lacks some of what was read never gets its name."""

from pathlib import Path

import pytest

from streamer import StreamerError, enhance
from streamer.sinks.muxing import Muxer
from tests.support.clips import Sound, write_clip


def seconds(packet):
    return packet.pts * packet.time_base


def squeezed(packets):
    for packet in packets:
        packet.pts = packet.dts = packet.pts // 2
        yield packet


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(
    ("track", "spoil", "cause"),
    [
        ("video", lambda packets: [p for p in packets if seconds(p) < 1.95], "49 frames of 50"),
        ("video", squeezed, "lasts 0.98 s in place of 1.96 s"),
        ("audio", lambda packets: [p for p in packets if seconds(p) < 1], "sound track 1 spans"),
        ("audio", lambda packets: [], "sound track 1 is empty"),
    ],
)
def test_a_loss_in_the_writer_is_named(track, spoil, cause, suffix, monkeypatch, stand_in, here):
    mux = Muxer.mux
    monkeypatch.setattr(
        Muxer, "mux", lambda self, to, data: mux(self, to, spoil(data) if to.type == track else data)
    )
    with pytest.raises(StreamerError, match=cause):
        enhance(write_clip("in.mkv", 50, sounds=[Sound()]), f"out.{suffix}")
    assert Path(f"out.partial.{suffix}").exists() and not Path(f"out.{suffix}").exists()
