"""The CUDA lane's ordering: on stand-in streams everywhere, and on a real card where there is one."""

import itertools
import subprocess
import sys
import weakref
from dataclasses import replace
from functools import cache, partial

import lazy_cuda
import pytest
import torch
from footage import enhanced, largest_difference, padded, scene, through, video_of

from streamer import StreamerError, UsageError
from streamer.enhancement import runners
from streamer.enhancement.engine import Engine
from streamer.enhancement.feed import Feed
from streamer.enhancement.lanes import FRAMES_IN_FLIGHT, BlockingLane, CudaLane
from streamer.enhancement.planner import Planner
from streamer.enhancement.runners import AcceleratedRunner, Runner
from streamer.frame import Colour
from streamer.models.devices import choose_device
from streamer.models.storage import load_weights
from streamer.settings import Settings

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no NVIDIA card")


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    if request.param == "cuda":
        return torch.device("cuda")
    lazy_cuda.install(monkeypatch)
    return torch.device("cpu")


def halve(planes):
    if planes[0].is_cuda:
        torch.cuda._sleep(20_000_000)  # cycles: let the host run ahead
    return [(plane.int() // 2).to(plane.dtype) for plane in planes]


def halved(frames):
    return [replace(frame, planes=tuple(plane // 2 for plane in frame.planes)) for frame in frames]


def different_frames(count, size=(64, 48), **how):
    return [padded(frame) for frame in video_of([scene(seed, size) for seed in range(count)], **how)]


def through_lane(device, frames):
    lane = CudaLane(device)
    return [result for frame in frames for result in lane.submit(frame, halve)] + lane.drain()


def test_frames_come_back_whole_and_in_order_as_their_format_changes(device):
    frames = different_frames(8) + different_frames(2, (33, 17)) + different_frames(5, colour=Colour(bits=10))
    results = through_lane(device, frames)
    assert largest_difference(results, halved(frames)) == 0
    assert [result.time for result in results] == [frame.time for frame in frames]


def test_several_frames_are_in_flight_on_buffers_made_once(device):
    lane, buffers = CudaLane(device), []

    def work(planes):
        buffers.append(planes[0])
        return halve(planes)

    returned = [len(lane.submit(frame, work)) for frame in different_frames(9)]
    assert returned == [0] * FRAMES_IN_FLIGHT + [1] * (9 - FRAMES_IN_FLIGHT)
    assert len({buffer.data_ptr() for buffer in buffers}) == FRAMES_IN_FLIGHT
    assert len(lane.drain()) == FRAMES_IN_FLIGHT


def test_results_are_held_until_they_are_downloaded(device):
    class Results(list):
        """Unlike a plain list, this can be watched through a weak reference."""

    def work(planes):
        watched.append(weakref.ref(results := Results(halve(planes))))
        return results

    lane, watched = CudaLane(device), []
    for frame in different_frames(FRAMES_IN_FLIGHT):
        lane.submit(frame, work)
    assert all(reference() is not None for reference in watched)
    lane.drain()


def test_an_untouched_frame_does_not_overtake(device):
    lane, (first, second) = CudaLane(device), different_frames(2)
    results = lane.submit(first, halve) + lane.submit(second, None)
    assert largest_difference(results, [*halved([first]), second]) == 0


@pytest.mark.parametrize(
    ("kind", "method", "calls_per_frame", "dropped"),
    [
        (lazy_cuda.Stream, "wait_event", 2, 0),
        (lazy_cuda.Stream, "wait_event", 2, 1),
        (lazy_cuda.Event, "synchronize", 1, 0),
        *((lazy_cuda.Event, "record", 3, dropped) for dropped in range(3)),
    ],
)
def test_the_stand_ins_notice_any_missing_wait(kind, method, calls_per_frame, dropped, monkeypatch):
    lazy_cuda.install(monkeypatch)
    real, calls = getattr(kind, method), itertools.cycle(range(calls_per_frame))
    monkeypatch.setattr(kind, method, lambda *args: None if next(calls) == dropped else real(*args))
    frames = different_frames(6)
    assert largest_difference(through_lane(torch.device("cpu"), frames), halved(frames)) > 0


def dark_then_lit_then_dark():
    return video_of([scene(size=(64, 48)) * light for light in (0.1, 0.1, 0.11, 0.1, 1, 0.2, 0.2)], noise=1)


def open_feed(model, mode, device):
    planner = Planner(strength=1, smoothing=1, denoise=1, every_frame=True)
    return Feed(
        load_weights(model)[0].to(device), planner, CudaLane(device), Runner(), is_native=mode == "native"
    )


@pytest.mark.parametrize("model", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mode", ["guided", "native"])
def test_the_whole_enhancement_matches_the_cpu(device, model, mode):
    frames = dark_then_lit_then_dark()
    expected = enhanced(frames, model=model, mode=mode, refresh="every")
    # Recent cards convolve with 10-bit mantissas, which can tip a second code.
    allowed = 2 if device.type == "cuda" else 1
    assert largest_difference(through(open_feed(model, mode, device), frames), expected) <= allowed


@pytest.mark.parametrize(
    ("model", "mode"), [("dadnet", "guided"), ("dadnet", "native"), ("fcanet", "native")]
)
def test_acceleration_matches_the_cpu_and_compiles_each_step_once(device, model, mode, monkeypatch):
    graphs = []
    if device.type == "cpu":  # the same tracing, without the minutes that generating code takes
        backend = partial(
            torch.compile, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph
        )
        monkeypatch.setattr(runners, "_compiled", cache(backend))
        torch.compiler.reset()
    frames = dark_then_lit_then_dark()
    planner = Planner(strength=1, smoothing=1, denoise=1, every_frame=True)
    network, runner = load_weights(model)[0].to(device), AcceleratedRunner(device)
    feed = Feed(network, planner, BlockingLane(device), runner, is_native=mode == "native")
    assert (
        largest_difference(through(feed, frames), enhanced(frames, model=model, mode=mode, refresh="every"))
        <= 2
    )
    assert len(runner._graphs) == 3  # the network, the fit and the guards
    assert device.type == "cuda" or len(graphs) == {"guided": 2, "native": 3}[mode]


def test_a_compiler_that_fails_is_a_plain_error(monkeypatch):
    def backend(graph, inputs):
        raise FileNotFoundError("no C compiler")

    monkeypatch.setattr(runners, "_compiled", partial(torch.compile, backend=backend))
    with pytest.raises(StreamerError, match="leave out --accelerate"):
        AcceleratedRunner(torch.device("cpu")).large(lambda values: values + 1, torch.ones(1))


def test_a_graph_is_captured_once_and_takes_new_tensors_and_numbers(device, monkeypatch):
    calls, runner = [], AcceleratedRunner(device)

    def step(values, gain):
        calls.append(values.shape)
        return values * gain

    monkeypatch.setattr(runners, "MOST_GRAPHS", 1)
    results = [
        runner.small(step, torch.full((size,), 2.0 + n, device=device), 1.0 + n)
        for n, size in enumerate([1, 1, 1, 2])
    ]
    assert [result.tolist() for result in results] == [[2], [6], [12], [20, 20]]
    assert calls == [(1,), (1,), (2,)]  # to warm up, to capture, and past the limit on graphs


@pytest.mark.parametrize("model", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mode", ["guided", "native"])
def test_no_tensor_is_left_on_the_host(model, mode):
    """The meta device holds no data, and like CUDA it refuses to mix with the CPU."""

    class ShapesOnly:
        def submit(self, frame, work):
            return work([torch.from_numpy(plane).to("meta") for plane in frame.planes])

    frame, planner = (
        dark_then_lit_then_dark()[0],
        Planner(strength=1, smoothing=1, denoise=1, every_frame=True),
    )
    planes = Feed(
        load_weights(model)[0].to("meta"), planner, ShapesOnly(), Runner(), is_native=mode == "native"
    ).submit(frame)
    assert [(plane.shape, plane.dtype) for plane in planes] == [(p.shape, torch.uint8) for p in frame.planes]


def test_auto_takes_a_card_unless_torch_has_no_kernels_for_it(monkeypatch):
    def refuse(size, device):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    assert choose_device("auto") == torch.device("cuda")
    monkeypatch.setattr(torch, "ones", refuse)
    assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(UsageError, match="no kernel image"):
        choose_device("cuda")


@needs_cuda
@pytest.mark.parametrize("accelerate", [False, True])
def test_default_settings_keep_frames_in_flight_on_the_card(accelerate):
    engine, (first, *rest) = Engine(Settings(accelerate=accelerate)), dark_then_lit_then_dark()
    feed = engine.open_feed()
    assert "cuda" in engine.description
    assert ("accelerated" in engine.description) == accelerate
    assert feed.submit(first) == []
    assert largest_difference(through(feed, rest), enhanced([first, *rest], refresh="every")) <= 2


def test_enhancement_needs_no_codecs_and_no_training_code():
    program = """
import sys
sys.modules.update(dict.fromkeys(["av", "cv2", "kornia", "streamer.models.training"]))
import numpy, streamer
assert streamer.Enhancer()(numpy.full((32, 32, 3), 20, numpy.uint8)).mean() > 40
"""
    subprocess.run([sys.executable, "-c", program], check=True)
