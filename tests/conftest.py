import importlib.util
import signal

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastnorm
from fastnorm._kernels import dispatch
from fastnorm._kernels.runtime import job

from . import wine
from .helpers import recorded_warnings

*LESSER, BEST = dispatch.available()

matplotlib.use("agg")
job.poison_memory(True)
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
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=40)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a library is missing")
    parser.addoption(
        "--sweep", choices=["quick", "wide", "whole"], default="quick", help="see test_sweep.py"
    )


def pytest_itemcollected(item):
    if "client" in item.fixturenames:
        item.add_marker("slow")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for library in marker.args:
            if not importlib.util.find_spec(library):
                pytest.skip(f"could not import {library!r}")


def _fail_if_skipped(report, config):
    wants_a_library = report.skipped and "could not import" in str(report.longrepr)
    if wants_a_library and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(params=[*(pytest.param(name, marks=pytest.mark.slow) for name in LESSER), BEST])
def simd(request):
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
    last = job.jobs_run()

    def since():
        nonlocal last
        before, last = last, job.jobs_run()
        return last - before

    return since


@pytest.fixture
def client():
    """Two worker processes on loopback. They end with the test, as even an idle scheduler
    allocates, and the tests of memory would count that."""
    distributed = pytest.importorskip("distributed")
    wine.skip_cluster()
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "env": {"FASTNORM_NUM_THREADS": "8"},
    }
    with recorded_warnings():
        started = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with started, started.get_client() as connected:
        yield connected
