"""Every type × layout × size × entry point × method, on fresh data, against the twin.

`--sweep quick` runs some cases of every shape, on the best instruction set. `--sweep wide` runs the
rest too, on all of them, and adds masks and weights. Large shapes would take hours, so they take
turns (see `cases_of`), unless the option is `--sweep whole`."""

import itertools
import re
import warnings
from functools import cache, partial

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnorm
from fastnorm._kernels import dispatch
from fastnorm._kernels.arrays import dense
from fastnorm._kernels.runtime import job
from fastnorm._kernels.scaling.scaling_jobs import FitJob
from fastnorm._methods import METHODS
from fastnorm._scaling.moments import piece_of
from fastnorm._scaling.parameters import FitSpec, Formula

from .. import strategies, twin
from ..helpers import ROOT
from . import sweep

LARGE, HUGE = 2**15, 2**19  # values; a quarter as many with masks or weights, which are slower
QUICK_STEP = 17  # between the cases of a quick sweep; a prime, so that it meets every method
EXTRAS = ["plain", "masked", "weighted", "masked and weighted"]
FITS = [*METHODS, *twin.VARIANTS]
IN_TURN = ["mad", *twin.VARIANTS]  # they write as the others do, so each case has one entry point


def called(entry, X, mask, options, layout):
    with warnings.catch_warnings():
        if options["method"] == "mad" or "quantile_range" in options:
            # Among few values, such a scale can be so small that it passes for noise, or that
            # float16 overflows.
            warnings.filterwarnings("ignore", ".*(differ only by rounding noise|overflowed the)")
        return entry(X if mask is None else np.ma.MaskedArray(X, mask.copy()), options, layout)


def fits_for(extras):
    return [name for name in FITS if "weighted" not in extras or not twin.by_quantiles(name)]


def one_call(X, options, layout):
    return fastnorm.fit_and_transform(X, **options)[0]


def two_calls(X, options, layout):
    return fastnorm.fit(X, **options).transform(X)


def into_out(X, options, layout):
    out, _ = layout("f8" if X.dtype == "f4" else "f4")
    out[...] = 1e30
    out = np.ma.MaskedArray(out) if np.ma.isMA(X) else out
    assert fastnorm.fit_and_transform(X, out=out, **options)[0] is out
    return out


def in_place(X, options, layout):
    if X.dtype.kind in "iub":
        with pytest.raises(TypeError, match="out must be float"):
            fastnorm.fit_and_transform(X, out=X, **options)
        return None
    assert fastnorm.fit_and_transform(X, out=X, **options)[0] is X
    return X


ENTRIES = [one_call, two_calls, into_out, in_place]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_sweep:
        is_quick = metafunc.config.getoption("--sweep") == "quick"
        metafunc.parametrize("extras", EXTRAS[:1] if is_quick else EXTRAS)


def cases_of(size, extras, turn):
    """Types, layouts, methods and lists of entry points. A large shape has every type in every
    layout, each with one method and entry point. A huge one has each type in one layout. The
    largest keep to the first four layouts, as the others multiply their size."""
    methods = fits_for(extras)
    size *= 1 if extras == "plain" else 4
    for (row, dtype), (column, layout) in itertools.product(
        enumerate(sweep.TYPES, turn), enumerate(sweep.LAYOUTS)
    ):
        entries = ENTRIES[:-1] if dtype.kind in "iub" else ENTRIES
        entry = [entries[(row // 3 + column) % len(entries)]]
        if size <= LARGE:
            yield from (
                (dtype, layout, fit, entry if fit in IN_TURN else ENTRIES) for fit in methods
            )
        elif size <= HUGE or column == row % (len(sweep.LAYOUTS) if size <= 4 * HUGE else 4):
            yield dtype, layout, methods[(row // 2 + column) % len(methods)], entry


def drawn(rng, times, X, axis, method, extras):
    """So many new sets of values for X, of masks and of the twin's answers; and weights."""
    axes, shape = np.atleast_1d(axis) + 1, (times, *X.shape)
    first = tuple(0 if a in axes else slice(None) for a in range(len(shape)))  # always valid
    values = rng.random(shape)
    if X.dtype.kind in "iu":
        limits = np.iinfo(X.dtype.newbyteorder("="))
        low, high = max(limits.min, -(2**50)), min(limits.max, 2**50)
        values = values * (high - low) + low
    elif X.dtype.kind == "b":
        values = values < 0.4
    else:
        values = values * rng.uniform(5, 9) + rng.uniform(-9, 9)
        if rng.random() < 0.3:
            kept, places = values[first].copy(), rng.integers(X.size, size=1 + X.size // 300)
            values.reshape(times, -1)[:, places], values[first] = np.nan, kept
    values, masks, weights = values.astype(X.dtype), [None] * times, None
    data = values.astype(float)
    if "masked" in extras:
        masks = rng.integers(5, size=shape, dtype="u1") == 0
        masks[first] = False
        data[masks] = np.nan
    if "weighted" in extras:
        weights = rng.integers(4, size=[shape[a] for a in axes]) / 2
        weights.flat[0] = 1.5
    expected = twin.at_once(data, axes, method, weights)
    if weights is not None and X.dtype.type is np.float16:
        # An example of no weight is outside the fit, and can land beyond the range of float16.
        beyond = abs(expected) > np.finfo(np.float16).max
        values[beyond] = expected[beyond] = np.nan
    return zip(values, masks, expected, strict=True), weights


@cache
def tolerance_of(dtype):
    return max(float(ml_dtypes.finfo(dtype.newbyteorder("=")).eps), 1e-11)


def is_right(Z, values, mask, expected):
    if np.ma.isMA(Z) != (mask is not None):
        return False
    if mask is not None and not np.array_equal(np.ma.getmaskarray(Z), mask):
        return False
    Z, missing = np.asarray(Z), np.isnan(expected)
    reach = max(1, np.fmax.reduce(expected, None), -np.fmin.reduce(expected, None))
    close = abs(Z.astype(float, copy=False) - expected) <= tolerance_of(Z.dtype) * reach
    if reach > ml_dtypes.finfo(Z.dtype.newbyteorder("=")).max:
        with np.errstate(over="ignore"):
            close |= np.isinf(Z) & (expected.astype(Z.dtype) == Z)
    if not missing.any():
        return close.all()
    passed_through = np.array_equal(Z[missing], values[missing].astype(Z.dtype), equal_nan=True)
    return passed_through and (close | missing).all()


@pytest.mark.parametrize("shape", sweep.SHAPES, ids=lambda shape: "{}x{}".format(*shape))
def test_sweep(shape, extras, request, passes):
    request.addfinalizer(partial(dispatch.use, dispatch.active()))
    fastnorm.set_num_threads(sweep.THREADS)
    extent = request.config.getoption("--sweep")
    instruction_sets = dispatch.available()[-1 if extent == "quick" else 0 :]
    turn = sweep.SHAPES.index(shape) + EXTRAS.index(extras)
    rng, wrong, calls = np.random.default_rng(turn), [], 0
    cases = list(cases_of(np.prod(shape) * (extent != "whole"), extras, turn))
    step = min(QUICK_STEP, len(cases)) if extent == "quick" else 1
    for dtype, name, method, entries in cases[turn % step :: step]:
        layout = partial(sweep.LAYOUTS[name], *shape)
        X, axis = layout(dtype)
        draws, weights = drawn(rng, len(entries), X, axis, method, extras)
        options = {"axis": axis, "weights": weights, **twin.options_of(method)}
        for instructions, (entry, (values, mask, expected)) in itertools.product(
            instruction_sets, zip(entries, draws, strict=True)
        ):
            dispatch.use(instructions)
            X[...] = values
            Z = called(entry, X, mask, options, layout)
            calls += Z is not None
            if Z is not None and not is_right(Z, values, mask, expected):
                wrong.append(f"{instructions} {dtype} {name} {entry.__name__} {method}")
    assert not wrong, f"{len(wrong)} of {calls} are wrong: {wrong[:20]}"
    assert passes() >= calls > 0 and fastnorm.info()["simd"] == instruction_sets[-1]


@pytest.mark.parametrize("extras", EXTRAS)
@pytest.mark.parametrize("shape", sweep.SHORT_AXES, ids=str)
def test_short_axes_in_every_role(shape, extras, simd):
    """Each axis holds examples or features in turn. Types, methods and entry points take turns."""
    rng, wrong, routes_taken = np.random.default_rng(len(extras)), [], set()
    methods = fits_for(extras)
    for axis, name in itertools.product(sweep.AXES, sweep.STORAGES):
        layout = partial(sweep.stored, name, shape, axis)
        dtype = rng.choice([*sweep.TYPES, *[np.dtype("f4"), np.dtype("f8")] * 5])
        (X, _), method, entry = layout(dtype), rng.choice(methods), rng.choice(ENTRIES)
        [(values, mask, expected)], weights = drawn(rng, 1, X, axis, method, extras)
        X[...] = values
        routes_taken |= {key for key, taken in route_of(X, axis, layout("f4")[0]).items() if taken}
        options = {"axis": axis, "weights": weights, **twin.options_of(method)}
        Z = called(entry, X, mask, options, layout)
        if Z is not None and not is_right(Z, values, mask, expected):
            wrong.append(f"{dtype} {name} {axis} {entry.__name__} {method}")
    assert not wrong
    assert routes_taken > {
        "reading a short axis",
        "writing a short axis",
        "a short axis of features",
    }


def test_runs_that_are_longer_for_writing_than_for_reading(rng):
    """The weights keep the axes apart for reading. That gives wide tiles, and a run of each of
    their features would overflow the buffer for writing."""
    X, axis = rng.normal(size=(600, 3, 82))[..., :81].reshape(600, 3, 3, 3, 3, 3), (1, 2, 3, 4, 5)
    weights = np.asfortranarray(rng.uniform(1, 2, X.shape[1:]))
    expected, _ = twin.fit_and_transform(X, axis, "standard", weights)
    out = np.empty(X.shape, ">f8")
    fastnorm.standardize(X, axis=axis, weights=weights, out=out)
    np.testing.assert_allclose(out, expected, atol=1e-13)


@pytest.mark.parametrize("method", FITS)
@pytest.mark.parametrize("layout", sweep.LAYOUTS)
def test_the_two_twins_agree(rng, method, layout):
    X, axis = sweep.LAYOUTS[layout](9, 4, "f8")
    draws, weights = drawn(rng, 2, X, axis, method, EXTRAS[1 if twin.by_quantiles(method) else 3])
    for values, mask, actual in draws:
        X = np.ma.MaskedArray(values, mask)
        expected, _ = twin.fit_and_transform(X, axis, weights=weights, **twin.options_of(method))
        np.testing.assert_allclose(actual, expected, 1e-13, 1e-13)


def test_every_threshold_has_its_sizes():
    for header in ("src/arrays/grid.pxd", "src/arrays/plan.pxd", "src/runtime/loop_table.pxd"):
        enums = "".join(re.findall(r"(?s)cdef enum:\n.*?\n\n", (ROOT / header).read_text()))
        assert set() < set(re.findall(r"(\w+) = ", enums)) - {"MAX_AXES", "BRACKETS"} < sweep.USED


def route_of(X, axis, out):
    axes = range(X.ndim) if axis is None else np.atleast_1d(axis) % X.ndim
    piece = piece_of(X, tuple(map(int, axes)))
    planned = FitJob(piece, spec=FitSpec(), out=out, formula=Formula())
    return dense.route_of(planned)


def test_the_sweep_reaches_every_pair_of_choices_that_random_shapes_do():
    """The fault to fear is where two short cuts meet."""
    reached = set()
    layouts = [partial(make, *shape) for shape in sweep.SHAPES for make in sweep.LAYOUTS.values()]
    for case in itertools.product(sweep.STORAGES, sweep.SHORT_AXES, sweep.AXES):
        layouts.append(partial(sweep.stored, *case))
    for layout in layouts:
        for dtype, result in [("f8", "f8"), ("f8", "f4"), ("u1", "f4"), ("f2", "f2")]:
            X, axis = layout(dtype)
            for out in (layout(result)[0], np.empty_like(X, result)):
                reached.update(itertools.combinations(route_of(X, axis, out).items(), 2))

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
