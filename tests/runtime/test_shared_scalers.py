"""Many Python threads on one scaler. Only `make test-free-threaded` runs them truly at once."""

import copy
import itertools
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastnorm
from fastnorm import preprocessing

from ..helpers import assert_same_bits, run_python

THREADS, FEATURES = 8, 12
LABELS = np.array(["a", "b", "c"])
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

pytestmark = pytest.mark.filterwarnings("ignore:feature.*held infinities")


def batches(rng, rows, types=("f8", "f4", "f2", ">f8", "u1", "i8")):
    for count, dtype, order in itertools.product(rows, types, "CF"):
        yield rng.uniform(1, 99, (count, FEATURES)).astype(dtype, order=order)


def labels_of(X):
    return np.resize(LABELS, len(X))


def in_place(scaler, X):
    X = X.astype("f4")
    return scaler.transform(X, out=X)


def with_infinity(scaler, X):
    X = X.astype("f8")
    X[-1] = np.inf
    return scaler.transform(X)


def as_frame(scaler, X):
    return scaler.transform(pd.DataFrame(X.astype("f4")))


# How to fit what the threads share, and the calls that they make with it.
SHARED = {
    "scaler": (
        fastnorm.fit,
        [fastnorm.Scaler.transform, fastnorm.Scaler.inverse_transform, in_place, as_frame],
    ),
    "winsorizing": (
        partial(fastnorm.fit, winsorize=(5, 95)),
        [fastnorm.Scaler.transform, with_infinity],
    ),
    "grouped": (
        lambda X: fastnorm.fit(X, by=labels_of(X)),
        [
            lambda grouped, X: grouped.transform(X, by=labels_of(X)),
            lambda grouped, X: grouped.transform(X[0], by=LABELS[len(X) % 3]),
            lambda grouped, X: grouped["b"].transform(X),
        ],
    ),
    "textbook": (
        partial(fastnorm.fit_normalizer, axis=0),
        [
            lambda normalizer, X: fastnorm.transform_inputs(X, normalizer),
            lambda normalizer, X: fastnorm.transform_inputs(X, normalizer | {"epsilon": 2.0}),
        ],
    ),
    "stats": (fastnorm.stats, [lambda total, X: fastnorm.fit(total.updated(X)).transform(X)]),
    "data": (
        np.copy,
        [
            lambda data, X: fastnorm.fit(data, method="robust").transform(X),
            lambda data, X: fastnorm.standardize_ewm(data, len(X)),
        ],
    ),
    **{
        name: (getattr(preprocessing, name)().fit, [lambda scaler, X: scaler.transform(X)])
        for name in ("StandardScaler", "PowerTransformer", "QuantileTransformer")
    },
}


@pytest.mark.parametrize("name", SHARED)
def test_threads_get_the_bits_that_one_does(rng, name, request):
    fit, calls = SHARED[name]
    shared = fit(rng.uniform(1, 99, (2000, FEATURES)))
    cases = list(itertools.product(calls, batches(rng, [1, 2, 70, 1500, 12_000])))
    fastnorm.set_num_threads(1)
    alone = copy.deepcopy(shared)  # so that the threads are the first to use theirs
    expected = [call(alone, X) for call, X in cases]
    small = [i for i, (_, X) in enumerate(cases) if len(X) < 100]
    start = threading.Barrier(THREADS)

    def work(seed):
        order = np.random.default_rng(seed).permutation([*range(len(cases)), *small * 3])
        start.wait()
        for i in order:
            call, X = cases[i]
            for _ in range(2):  # the second may find the plan that the first has left
                assert_same_bits(call(shared, X), expected[i])

    fastnorm.set_num_threads(3)
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    assert not (IS_FREE_THREADED and sys._is_gil_enabled())


@pytest.mark.parametrize("form", ["sparse", "sparse groups", "groups"])
def test_tasks_that_set_the_same_flags(rng, form):
    """Duplicates and infinities lie all over the data, so every task of a job meets some."""
    rows, each = 20_000, 30
    values, indices = rng.normal(size=rows * each), rng.integers(500, size=rows * each)
    values[::1000] = np.inf
    X = sparse.csr_array((values, indices, each * np.arange(rows + 1)))
    X, by = values.reshape(rows, each) if form == "groups" else X, np.arange(rows) % 3
    call = partial(fastnorm.standardize, center=False, by=by if "groups" in form else None)
    fastnorm.set_num_threads(1)
    expected = call(X)
    fastnorm.set_num_threads(3)
    with ThreadPoolExecutor(3) as pool:
        for Z in pool.map(call, [X] * 3):
            assert_same_bits(Z.data, expected.data)


def test_threads_may_make_the_very_first_calls():
    """They all find the pool not yet started, and the saving modules not yet imported."""
    code = """
        import pickle, threading, numpy as np, fastnorm
        from concurrent.futures import ThreadPoolExecutor
        X, start = np.random.default_rng(0).normal(size=(50_000, 20)), threading.Barrier(8)
        def work(_):
            start.wait()
            return pickle.loads(pickle.dumps(fastnorm.fit(X))).transform(X).tobytes()
        with ThreadPoolExecutor(8) as pool:
            print(set(pool.map(work, range(8))) == {fastnorm.fit(X).transform(X).tobytes()})
    """
    assert run_python(code, FASTNORM_NUM_THREADS="4") == "True"


@pytest.mark.skipif(not IS_FREE_THREADED, reason="this Python has a GIL")
def test_no_compiled_module_turns_the_gil_on():
    code = """
        import importlib, pkgutil, sys, fastnorm
        from fastnorm._kernels import dispatch
        for module in pkgutil.walk_packages(fastnorm._kernels.__path__, 'fastnorm._kernels.'):
            if '_loops_' not in module.name:
                importlib.import_module(module.name)
        for name in dispatch.available():
            dispatch.use(name)
        print(sys._is_gil_enabled())
    """
    assert run_python(code, PYTHON_GIL="") == "False"
