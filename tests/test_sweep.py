"""Every type × layout × size × entry point × method, against the twin.

`--sweep plain` runs on the best instruction set. `--sweep wide` runs on all, and adds masks and
weights. In both, the largest shapes take turns at the entry points and methods; with
`--sweep whole` they take them all."""

import itertools
import re
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnorm
from fastnorm._core import dispatch, engine
from fastnorm._core.options import OPTIONS, read_options
from fastnorm._core.types import PLAIN
from fastnorm._kernels.jobs import job, routes
from fastnorm._kernels.jobs.measure import FitJob

from . import strategies, sweep, twin
from .helpers import ROOT

# Beyond so many values, calls in a row get one draw in other orders, or take turns.
FRESH_VALUES, WHOLE_VALUES = 2**13, 2**17


def one_call(X, how, layout):
    return fastnorm.fit_and_transform(X, **how)[0]


def two_calls(X, how, layout):
    return fastnorm.fit(X, **how).transform(X)


def into_out(X, how, layout):
    out, _ = layout("f8" if X.dtype == "f4" else "f4")
    out[...] = 1e30
    out = np.ma.MaskedArray(out) if np.ma.isMA(X) else out
    assert fastnorm.fit_and_transform(X, out=out, **how)[0] is out
    return out


def in_place(X, how, layout):
    if X.dtype.kind in "iub":
        with pytest.raises(TypeError, match="out must be float"):
            fastnorm.fit_and_transform(X, out=X, **how)
        return None
    assert fastnorm.fit_and_transform(X, out=X, **how)[0] is X
    return X


ENTRIES = [one_call, two_calls, into_out, in_place]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_sweep:
        is_plain = metafunc.config.getoption("--sweep") == "plain"
        extras = ["plain"] if is_plain else ["plain", "masked", "weighted", "masked and weighted"]
        metafunc.parametrize("extras", extras)
        names = dispatch.available()
        metafunc.parametrize("instructions", names[-1:] if is_plain else names)


def drawn(rng, X, axis, method, extras):
    """New values for X, with a mask and weights or None; and the twin's answer."""
    axes = np.atleast_1d(axis)
    first = tuple(0 if a in axes else slice(None) for a in range(X.ndim))  # always usable
    values = np.empty_like(X, float)
    rng.random(out=values)
    if X.dtype.kind in "iu":
        limits = np.iinfo(X.dtype.newbyteorder("="))
        low, high = max(limits.min, -(2**50)), min(limits.max, 2**50)
        values = values * (high - low) + low
    elif X.dtype.kind == "b":
        values = values < 0.4
    else:
        values = values * rng.uniform(5, 9) + rng.uniform(-9, 9)
        if rng.random() < 0.3:
            kept = values[first].copy()
            values.flat[rng.integers(X.size, size=1 + X.size // 300)], values[first] = np.nan, kept
    values, mask, weights = values.astype(X.dtype), None, None
    data = values.astype(float)
    if "masked" in extras:
        mask = np.empty_like(values, bool)
        mask[...], mask[first] = rng.integers(5, size=X.shape, dtype="u1") == 0, False
        data[mask] = np.nan
    if "weighted" in extras:
        weights = rng.integers(4, size=[X.shape[a] for a in axes]) / 2
        weights.flat[0] = 1.5
    return values, mask, weights, twin.at_once(data, axis, method, weights)


def reordered(case, axis):
    """The same examples, each one place on."""
    values, mask, weights, expected = case
    last = np.max(axis)
    values, mask, expected = (
        x if x is None else np.roll(x, 1, last) for x in (values, mask, expected)
    )
    return values, mask, weights if weights is None else np.roll(weights, 1, -1), expected


def check(Z, values, mask, expected):
    assert np.array_equal(np.ma.getmask(Z), False if mask is None else mask)
    Z, missing = np.asarray(Z), np.isnan(expected)
    tolerance = max(float(ml_dtypes.finfo(Z.dtype.newbyteorder("=")).eps), 1e-11)
    reach = max(1, np.fmax.reduce(expected, None), -np.fmin.reduce(expected, None))
    right = abs(Z.astype(float, copy=False) - expected) <= tolerance * reach
    assert np.count_nonzero(right) + np.count_nonzero(missing) == Z.size
    if missing.any():  # they pass through
        assert np.array_equal(Z[missing], values[missing].astype(Z.dtype), equal_nan=True)


@pytest.mark.parametrize("shape", sweep.SHAPES, ids=lambda shape: "{}x{}".format(*shape))
def test_sweep(shape, extras, instructions, request, passes):
    request.addfinalizer(partial(dispatch.use, dispatch.active()))
    dispatch.use(instructions)
    assert fastnorm.info()["simd"] == instructions
    fastnorm.set_num_threads(sweep.THREADS)
    rng, size, wrong, calls = np.random.default_rng(shape), np.prod(shape), [], 0
    methods = [name for name in OPTIONS if name != "robust" or "weighted" not in extras]
    takes_turns = size > WHOLE_VALUES and request.config.getoption("--sweep") != "whole"
    for (row, dtype), (column, name) in itertools.product(
        enumerate(sweep.TYPES), enumerate(sweep.LAYOUTS)
    ):

        def layout(dtype, name=name):
            return sweep.LAYOUTS[name](*shape, dtype)

        X, axis = layout(dtype)
        entries = ENTRIES[: 3 if dtype.kind in "iub" and takes_turns else 4]
        entries = [entries[(row // 2 + column) % len(entries)]] if takes_turns else entries
        for method in [methods[(row + column) % len(methods)]] if takes_turns else methods:
            case = None
            for entry in entries:
                is_fresh = case is None or size <= FRESH_VALUES
                case = drawn(rng, X, axis, method, extras) if is_fresh else reordered(case, axis)
                X[...], mask, weights, expected = case
                how = {"axis": axis, "method": method, "weights": weights}
                Z = entry(X if mask is None else np.ma.MaskedArray(X, mask), how, layout)
                try:
                    if Z is not None:
                        calls += 1
                        check(Z, case[0], mask, expected)
                except AssertionError:
                    wrong.append(f"{dtype} {name} {entry.__name__} {method}")
    assert not wrong, f"{len(wrong)} of {calls} are wrong: {wrong[:20]}"
    assert passes() >= calls > 0


@pytest.mark.parametrize("method", OPTIONS)
@pytest.mark.parametrize("layout", sweep.LAYOUTS)
def test_the_two_twins_agree(rng, method, layout):
    X, axis = sweep.LAYOUTS[layout](9, 4, "f8")
    extras = "masked" if method == "robust" else "masked and weighted"
    values, mask, weights, found = drawn(rng, X, axis, method, extras)
    expected, _ = twin.fit_and_transform(np.ma.MaskedArray(values, mask), axis, method, weights)
    np.testing.assert_allclose(found, expected, 1e-13, 1e-13)


def test_every_threshold_has_its_sizes():
    assert set(routes.THRESHOLDS) == sweep.USED
    enums = "".join(
        re.findall(r"(?s)cdef enum:\n.*?\n\n", (ROOT / "src/jobs/plan.pxd").read_text())
    )
    assert set(re.findall(r"(\w+) = ", enums)) - {"MAX_AXES"} < sweep.USED


def route_of(X, axis, out):
    axes = range(X.ndim) if axis is None else np.atleast_1d(axis) % X.ndim
    bits, (spec, _) = engine.axis_bits(tuple(map(int, axes))), read_options("standard", {})
    planned = FitJob(X, None, None, bits, spec, out, PLAIN, False, lambda: sweep.THREADS)
    return routes.route_of(planned)


def test_the_sweep_reaches_every_pair_of_choices_that_random_shapes_do():
    """The fault to fear is where two short cuts meet."""
    reached = set()
    for shape, layout in itertools.product(sweep.SHAPES, sweep.LAYOUTS.values()):
        for dtype, result in [("f8", "f8"), ("f8", "f4"), ("u1", "f4"), ("f2", "f2")]:
            route = route_of(*layout(*shape, dtype), layout(*shape, result)[0])
            reached.update(itertools.combinations(route.items(), 2))

    @given(st.data())
    @settings(max_examples=500)
    def is_reached(data):
        shape, axis = data.draw(strategies.shapes_and_axes(2_000_000))
        X = data.draw(strategies.layouts(shape, data.draw(st.sampled_from(["f8", "f4", "u1"]))))
        route = route_of(X, axis, np.empty_like(X, "f8"))
        assert set(itertools.combinations(route.items(), 2)) <= reached

    is_reached()


def test_scratch_is_poisoned_before_each_job():
    marked = np.full((300, 3), 77, "i2")  # converted by way of a buffer
    for is_on in (False, True):
        job.poison_memory(is_on)
        fastnorm.stats(marked)
        assert 77 in job.scratch_left().view("f4")
        fastnorm.stats(np.ones(3))
        left = job.scratch_left().view("f4")
        assert (77 in left) != is_on
    assert (left > 1e16).mean() > 0.9
