"""The CUDA lane's ordering: on stand-in streams everywhere, and on a real card where there is one."""

import itertools
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pytest
import torch

from streamer import StreamerError, UsageError
from streamer.enhancement import runners
from streamer.enhancement.engine import BATCH, Engine
from streamer.enhancement.feed import Feed
from streamer.enhancement.lanes import FRAMES_IN_FLIGHT, BlockingLane, CudaLane
from streamer.enhancement.planner import Planner
from streamer.enhancement.runners import CompilingRunner, GraphRunner, Runner
from streamer.media.frame import Colour
from streamer.models.devices import choose_device
from streamer.models.storage import load_weights
from streamer.settings import PictureSettings
from tests.support import lazy_cuda
from tests.support.footage import enhanced, largest_difference, padded, scene, through, video_of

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


def submit(lane, frame, work=halve):
    return lane.submit(frame, lane.stage(frame), work)


def through_lane(device, frames):
    lane = CudaLane(device)
    return [result for frame in frames for result in submit(lane, frame)] + lane.drain()


def test_frames_come_back_whole_and_in_order_as_their_format_changes(device):
    frames = different_frames(8) + different_frames(2, (33, 17)) + different_frames(5, colour=Colour(bits=10))
    results = through_lane(device, frames)
    assert largest_difference(results, halved(frames)) == 0
    assert [result.time for result in results] == [frame.time for frame in frames]


def test_several_frames_are_in_flight(device):
    lane = CudaLane(device)
    returned = [len(submit(lane, frame)) for frame in different_frames(9)]
    assert returned == [0] * FRAMES_IN_FLIGHT + [1] * (9 - FRAMES_IN_FLIGHT)
    assert len(lane.drain()) == FRAMES_IN_FLIGHT


@needs_cuda
def test_what_is_on_the_card_is_held_until_the_download_and_no_longer():
    def work(planes):
        results = halve(planes)
        watched.extend(map(weakref.ref, [*planes, *results]))
        return results

    lane, watched = CudaLane(torch.device("cuda")), []
    for frame in different_frames(FRAMES_IN_FLIGHT):
        submit(lane, frame, work)
    assert all(reference() is not None for reference in watched)
    lane.drain()
    assert all(reference() is None for reference in watched)


@pytest.mark.parametrize(
    ("kind", "method", "calls_per_frame", "dropped"),
    [
        (lazy_cuda.Stream, "wait_stream", 2, 0),
        (lazy_cuda.Stream, "wait_stream", 2, 1),
        (lazy_cuda.Event, "synchronize", 1, 0),
        (lazy_cuda.Event, "record", 1, 0),
    ],
)
def test_the_stand_ins_notice_any_missing_wait(kind, method, calls_per_frame, dropped, monkeypatch):
    lazy_cuda.install(monkeypatch)
    real, calls = getattr(kind, method), itertools.cycle(range(calls_per_frame))
    monkeypatch.setattr(kind, method, lambda *args: None if next(calls) == dropped else real(*args))
    frames = different_frames(6)
    assert largest_difference(through_lane(torch.device("cpu"), frames), halved(frames)) > 0


def dark_then_lit_then_dark(**how):
    return video_of(
        [scene(size=(64, 48)) * light for light in (0.1, 0.1, 0.11, 0.1, 1, 0.2, 0.2)], noise=1, **how
    )


def eventful():
    """Cuts, daylight, bars that come and go, and a change of size and of depth."""
    dim = [np.roll(scene(size=(64, 48)), shift, axis=1) * (0.1 + shift / 500) for shift in range(7)]
    barred = [np.pad(picture[6:-6], ((6, 6), (0, 0), (0, 0))) for picture in dim]
    frames = [
        *dark_then_lit_then_dark(),
        *video_of(dim + barred[:3] + dim[:2] + barred[3:]),
        *video_of([picture[:33, :47] for picture in dim], noise=1, colour=Colour(bits=10)),
    ]
    return [replace(frame, time=Fraction(index, 30)) for index, frame in enumerate(frames)]


def open_feed(model, mode, device, runner=None, batch=1):
    planner = Planner(strength=1, smoothing=1, denoise=1, every_frame=True)
    # The stand-ins cannot put off a graph that puts off its own work.
    lane = BlockingLane(device) if runner and device.type == "cpu" else CudaLane(device)
    network = load_weights(model)[0].to(device)
    return Feed(network, planner, lane, runner or Runner(), is_native=mode == "native", batch=batch)


def assert_matches_the_cpu(feed, frames, device, **settings):
    expected, results = enhanced(frames, refresh="every", **settings), through(feed, frames)
    assert [result.time for result in results] == [frame.time for frame in frames]
    # Recent cards convolve with 10-bit mantissas, which can tip a second code.
    assert largest_difference(results, expected) <= (2 if device.type == "cuda" else 1)


@pytest.mark.parametrize("model", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mode", ["guided", "native"])
def test_the_whole_enhancement_matches_the_cpu(device, model, mode):
    feed = open_feed(model, mode, device)
    assert_matches_the_cpu(feed, dark_then_lit_then_dark(), device, model=model, mode=mode)


@pytest.mark.parametrize(
    ("model", "mode", "batch"), [("dadnet", "guided", 5), ("fcanet", "guided", 1), ("dadnet", "native", 1)]
)
def test_graphs_and_batches_match_the_cpu_whatever_happens(device, model, mode, batch):
    feed = open_feed(model, mode, device, GraphRunner(device), batch)
    assert_matches_the_cpu(feed, eventful(), device, model=model, mode=mode)


def test_a_refused_frame_leaves_no_trace_in_the_next(device, monkeypatch):
    feed = open_feed("dadnet", "guided", device)
    with monkeypatch.context() as patch, pytest.raises(StreamerError, match="would fit"):
        patch.setattr("streamer.models.memory.free_bytes", lambda _: 1000)
        feed.submit(video_of([scene(size=(128, 96)) / 9])[0])
    assert_matches_the_cpu(feed, dark_then_lit_then_dark(), device)


def test_the_network_sees_a_whole_batch_at_once(device):
    feed, batches = open_feed("dadnet", "guided", device, batch=4), []
    feed._network.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    assert len(through(feed, video_of([scene(size=(64, 48)) / 9] * 10))) == 10
    assert batches == [4, 4, 4]


@pytest.mark.parametrize(
    ("model", "mode", "bits"), [("dadnet", "guided", 10), ("dadnet", "native", 8), ("fcanet", "native", 8)]
)
def test_acceleration_matches_the_cpu_and_compiles_each_step_once(device, model, mode, bits, monkeypatch):
    graphs = []
    if device.type == "cpu":  # the same tracing, without the minutes that generating code takes
        compile_with(monkeypatch, lambda graph, _: graphs.append(graph) or graph)
        monkeypatch.setattr(runners, "MOST_GRAPHS", 0)  # the compiler does not run inside a stand-in
    frames = dark_then_lit_then_dark(colour=Colour(bits=bits))
    feed = open_feed(model, mode, device, CompilingRunner(device))
    expected = enhanced(frames, model=model, mode=mode, refresh="every")
    assert largest_difference(through(feed, frames), expected) <= 2
    assert device.type == "cuda" or len(graphs) == {"guided": 1, "native": 3}[mode]


def compile_with(monkeypatch, backend):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend=backend))
    monkeypatch.setattr(runners, "_compiled", cache(runners._compiled.__wrapped__))
    torch.compiler.reset()


def test_a_compiler_that_fails_is_a_plain_error(device, monkeypatch):
    def backend(graph, inputs):
        raise FileNotFoundError("no C compiler")

    compile_with(monkeypatch, backend)
    with pytest.raises(StreamerError, match="leave out --accelerate"):
        CompilingRunner(device).large(lambda values: values + 1, torch.ones(1, device=device))


def test_a_graph_is_captured_once_and_takes_new_tensors_and_numbers(device, monkeypatch):
    calls, runner = [], GraphRunner(device)

    def step(values, gain):
        calls.append(len(values))
        return values * gain

    monkeypatch.setattr(runners, "MOST_GRAPHS", 1)
    results = [
        runner.small(step, torch.full((size,), 2.0 + n, device=device), 1.0 + n)
        for n, size in enumerate([1, 1, 1, 2, 2, 2])
    ]
    assert [result[0].item() for result in results] == [2, 6, 12, 20, 30, 42]
    assert calls == [1, 1, 2, 2, 2]  # plainly, to capture, and then past the limit on graphs


@pytest.mark.parametrize("model", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mode", ["guided", "native"])
def test_no_tensor_is_left_on_the_host(model, mode):
    """The meta device holds no data, and like CUDA it refuses to mix with the CPU."""

    class ShapesOnly(BlockingLane):
        def submit(self, frame, staged, work):
            return work([plane.to("meta") for plane in staged()])

    frame, planner = (
        dark_then_lit_then_dark()[0],
        Planner(strength=1, smoothing=1, denoise=1, every_frame=True),
    )
    planes = Feed(
        load_weights(model)[0].to("meta"), planner, ShapesOnly(None), Runner(), is_native=mode == "native"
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
@pytest.mark.parametrize(("accelerate", "runner"), [(False, Runner), (True, CompilingRunner)])
def test_a_files_frames_go_through_the_card(accelerate, runner):
    engine = Engine(PictureSettings(accelerate=accelerate))
    feed = engine.open_feed(can_wait=True)
    assert "cuda" in engine.description
    assert ("accelerated" in engine.description) == accelerate
    assert type(feed._runner) is runner
    frames = video_of([scene(size=(64, 48)) * (0.1 + step / 999) for step in range(4 * BATCH)], noise=1)
    assert_matches_the_cpu(feed, frames, torch.device("cuda"))


@needs_cuda
def test_feeds_on_several_threads_capture_and_replay_without_disturbing_each_other():
    def enhance(_):
        return through(open_feed("dadnet", "guided", device, GraphRunner(device)), frames)

    device, frames = torch.device("cuda"), eventful()
    alone = enhance(None)
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(enhance, range(8)):
            assert largest_difference(results, alone) <= 1


def test_enhancement_needs_no_codecs_and_no_training_code():
    program = """
import sys
sys.modules.update(dict.fromkeys(["av", "cv2", "kornia", "streamer.models.training"]))
import numpy, streamer
assert streamer.Enhancer()(numpy.full((32, 32, 3), 20, numpy.uint8)).mean() > 40
"""
    subprocess.run([sys.executable, "-c", program], check=True)
