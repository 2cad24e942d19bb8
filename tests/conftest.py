import signal

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastnorm
from fastnorm._core import dispatch, engine

matplotlib.use("agg")
# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile("seeded")


@pytest.fixture(params=dispatch.available())
def simd(request, monkeypatch):
    """Runs a test on each instruction set. The name comes from the compiled module itself."""
    before = dispatch.active()
    dispatch.use(request.param)
    assert fastnorm.info()["simd"] == request.param
    yield request.param
    dispatch.use(before)


@pytest.fixture(autouse=True)
def _restore_threads():
    before = fastnorm.get_num_threads()
    yield
    fastnorm.set_num_threads(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def passes():
    """A function that tells how many jobs the kernels have run since it was last called."""
    last = engine.jobs_run()

    def since():
        nonlocal last
        before, last = last, engine.jobs_run()
        return last - before

    return since
