import gc
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.clips import StandInEngine
from tests.support.rig import Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """Walking all that the suite imports stalls every thread for long enough to cost a live job frames."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def stand_in(monkeypatch):
    """Jobs run with this in place of the network. It starts at strength 0."""
    engine = StandInEngine()
    monkeypatch.setattr("streamer.jobs.worker.Worker.engine", engine)
    monkeypatch.setattr("streamer.jobs.frames.load_engine", lambda settings: engine)
    monkeypatch.setattr("streamer.jobs.live.job.load_engine", lambda settings: engine)
    return engine


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rare_collection():
    """In a quiet job, hours can pass before Python looks at its old reference cycles."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def brisk(monkeypatch):
    """Live jobs in this process report and try again sooner."""
    monkeypatch.setattr("streamer.jobs.live.job.REVIEW_SECONDS", 0.1)
    monkeypatch.setattr("streamer.jobs.live.supervisor.REVIEW_SECONDS", 0.1)
    monkeypatch.setattr("streamer.media.retries.LONGEST_PAUSE", 0.2)


@pytest.fixture
def kept():
    """Hands back what it is given, and kills it after the test."""
    with ExitStack() as stack:

        def keep(thing):
            stack.callback(thing.kill)
            return thing

        yield keep


@pytest.fixture
def server(kept, tmp_path_factory):
    return kept(Server(tmp_path_factory.mktemp("server")))
