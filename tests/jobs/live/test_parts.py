"""The arithmetic of a live job, on made-up times: clocks, backlog, load, retries and addresses."""

import numpy as np
import pytest

from streamer.errors import Rejected, Unavailable, UsageError
from streamer.jobs.live.throttle import Throttle
from streamer.media.address import Address
from streamer.media.retries import Retries
from streamer.sources.live_clock import MOST_BACKLOG, SLACK, Backlog, LiveClock, SoundClock


def placed(stamps, arrivals):
    clock = LiveClock()
    return np.array([clock.place(stamp, arrival) for stamp, arrival in zip(stamps, arrivals, strict=True)])


def test_network_jitter_does_not_reach_the_frames():
    stamps = np.arange(300) / 30
    arrivals = np.maximum.accumulate(100 + stamps + np.random.default_rng(0).uniform(0, 0.2, 300))
    assert np.median(abs(np.diff(placed(stamps, arrivals)) - 1 / 30)) < 0.0001


@pytest.mark.parametrize(("speed", "most"), [(0.9998, 0.001), (1.0002, 0.001), (0.3, SLACK + 0.001)])
def test_a_wrong_clock_never_drifts_from_ours(speed, most):
    arrivals = 100.0 + np.arange(86400)
    assert abs(arrivals - placed(arrivals * speed, arrivals)).max() <= most


@pytest.mark.parametrize("jump", [-5000, 5000])
def test_a_clock_that_is_reset_leaves_no_mark(jump):
    arrivals = 100 + np.arange(20) / 10
    assert placed(arrivals + jump * (arrivals > 101), arrivals) == pytest.approx(arrivals)


@pytest.mark.parametrize("zero", [0, 5000], ids=["one clock", "unrelated clocks"])
def test_bundled_sound_stays_whole_and_in_step(zero):
    picture_clock = LiveClock()
    picture_clock.place(0, arrival=100)
    clock, length, bundle = SoundClock(picture_clock), 0.02, 35
    assert clock.place(None, length, 100) is None
    starts = [
        clock.place(
            None if n % bundle else zero + n * length, length, 100 + (n // bundle + 1) * bundle * length
        )
        for n in range(4 * bundle)
    ]
    assert starts[bundle:] == pytest.approx(100 + np.arange(bundle, 4 * bundle) * length, abs=0.025)


@pytest.mark.parametrize(("cost", "skips"), [(0.03, False), (0.1, True)])
def test_slow_decoding_skips_to_keyframes_and_stays_current(cost, skips):
    backlog, now, admitted = Backlog(), 0.0, []
    for index in range(1000):
        now = max(now, index / 25)
        admitted.append(backlog.admits(index / 25, is_keyframe=index % 25 == 0))
        if admitted[-1]:
            assert now - index / 25 <= MOST_BACKLOG + 0.001 and (index % 25 == 0 or admitted[-2])
            backlog.spend(cost)
            now += cost
    assert sum(admitted) > 200 and all(admitted) != skips


def test_the_network_rests_before_any_frame_is_dropped_and_returns_to_full_rate():
    throttle, busy, patiences = Throttle(now=0), 0, []
    for second, share in enumerate([0.3, 0.5, *[0.9] * 5, *[0.2] * 20], 1):
        busy += share
        patiences.append(throttle.update(second, busy, dropped=0))
    assert patiences[:8] == [1, 1, 2, 4, 8, 8, 8, 8] and patiences[-1] == 1


def test_retries_back_off_and_say_each_reason_once(caplog):
    retries = Retries("it", waits=False)
    retries.succeeded()
    pauses = [retries.failed(Unavailable("gone")) for _ in range(6)]
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1, 1] and retries.failed(Rejected("no")) >= 30
    assert caplog.messages == ["gone; trying again", "no; trying again"]


@pytest.mark.parametrize(
    ("typed", "url", "name"),
    [
        ("RTSP://me:a@b!#:%@cam:554/x", "rtsp://me:a%40b%21%23%3A%25@cam:554/x", "rtsp://cam:554/x"),
        ("rtsp://me:a%2Fb@[::1]/x", "rtsp://me:a%2Fb@[::1]/x", "rtsp://[::1]/x"),
        ("rtsp://me:{KEY}@cam", "rtsp://me:a%2F%2541@cam", "rtsp://cam"),
        ("rtsp://me:a{KEY}@cam", "rtsp://me:a%7BKEY%7D@cam", "rtsp://cam"),
        ("http://cam/v.cgi?pwd={KEY}", "http://cam/v.cgi?pwd=a%2F%2541", "http://cam/v.cgi"),
        ("rtsp://cam/user=me&password=a", "rtsp://cam/user=me&password=a", "rtsp://cam/..."),
        ("rtsp://cam/My Stream", "rtsp://cam/My%20Stream", "rtsp://cam/..."),
        ("rtsps://nvr/aB3dEf7hIjK1mNoP", "rtsps://nvr/aB3dEf7hIjK1mNoP", "rtsps://nvr/..."),
        ("rtmp://hub/key", "rtmp://hub/key", "rtmp://hub/..."),
        ("rtmp://hub/live/{STREAM}", "rtmp://hub/live/123:abc?s=1&t=2", "rtmp://hub/..."),
        ("rtmp://me:a!%25b@hub/a%40b?pass={KEY}", "rtmp://me:a!%b@hub/a@b?pass=a%2F%2541", "rtmp://hub/..."),
        ("rtmp://hub/live/key", "rtmp://hub/live/key", "rtmp://hub/..."),
    ],
)
def test_an_address_is_escaped_for_ffmpeg_and_shown_without_secrets(typed, url, name, monkeypatch):
    monkeypatch.setenv("KEY", "a/%41")
    monkeypatch.setenv("STREAM", "123:abc?s=1&t=2\r\n")
    address = Address.parse(typed)
    assert (address.url, str(address)) == (url, name)


@pytest.mark.parametrize(
    "typed", ["rtmp://me:a%2Fb@hub/live", "rtmp://me:a#b@hub/live", "rtmp://hub/live/a b"]
)
def test_what_rtmp_would_cut_short_is_refused(typed):
    with pytest.raises(UsageError, match="cannot hold"):
        Address.parse(typed)
