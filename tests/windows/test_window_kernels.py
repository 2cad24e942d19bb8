"""The kernels of the moving windows: accuracy, and that no way of cutting the data shows."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnorm
from fastnorm._kernels import dispatch
from fastnorm._kernels.windows.window_jobs import WindowJob
from fastnorm._scaling.moments import piece_of
from fastnorm._windows import window_options as windows
from fastnorm._windows.window_options import Quantity

from ..exact import moving, moving_error
from ..helpers import assert_same_bits, peak_bytes, recorded_warnings
from ..scaling.sweep import TYPES, around, size

pytestmark = pytest.mark.filterwarnings("ignore:feature.*held infinities")

PANE, STEP_LANES, CYCLE = size("PANE"), size("STEP_LANES"), size("CYCLE")
WINDOWS = around(2, size("CACHED_STEPS") // 2, PANE, 2 * PANE, 1000)
WIDTHS = around(2, size("LANE_MULTIPLE"), STEP_LANES // 2, STEP_LANES, size("SERIES_TILE"))
REACHES = around(size("LONG_REACH"))
KINDS = [{"window": 3}, {"window": 60}, {"window": 700}, {"window": None}, {"halflife": 20}]
BOUND = 1e-11


def standardized(X, window=None, halflife=None, **options):
    if halflife:
        return fastnorm.standardize_ewm(X, halflife, **options)
    return fastnorm.standardize_rolling(X, window, **options)


def job_on(X, window=None, halflife=None):
    """Run a job on X, and return the job."""
    options = {"min_periods": None, "ddof": 0, "epsilon": 0, "lag": 0, "scale": True, "clip": False}
    make = windows.exponential_window if halflife else windows.rolling_window
    moving_window, out = make(halflife or window, **options), np.empty_like(X)
    job = WindowJob(
        piece_of(X), series=None, window=moving_window, quantity=Quantity.SCORES, out=out
    )
    job.run()
    return job


def gappy(rng, *shape):
    X = rng.normal(size=shape).cumsum(0) + 1e6
    return np.where(rng.random(shape) < 0.03, rng.choice([np.nan, np.inf, -np.inf], shape), X)


def assert_exact(x, **options):
    assert_close_to(standardized(x, return_stats=True, **options), moving(x, **options))


def assert_close_to(found, exact):
    (z, center, scale), (exact_z, exact_center, exact_scale) = found, exact
    assert moving_error(z, exact_z) <= BOUND
    np.testing.assert_allclose(scale, exact_scale, rtol=BOUND)
    assert np.array_equal(np.isnan(center), np.isnan(exact_center))
    tolerance = BOUND * exact_scale + 2 * np.finfo(float).eps * abs(exact_center)
    assert not (abs(center - exact_center) > tolerance).any()


def test_an_option_that_cannot_be_hashed(rng):
    x = rng.normal(size=20)
    assert_same_bits(standardized(x, np.array(3), clip=np.array(1.0)), standardized(x, 3, clip=1))


def test_python_knows_the_pane():
    assert windows.PANE == PANE


@pytest.mark.parametrize("window", [*WINDOWS, None])
@pytest.mark.parametrize("lag", [0, 1, 300])
def test_rolling_is_exact(rng, window, lag):
    ddof = int(lag == 1 and window != 1)
    x = gappy(rng, 2500)
    assert_exact(x, window=window, lag=lag, ddof=ddof, min_periods=(window or 2) // 2 + 1)


@pytest.mark.parametrize("halflife", [0.1, 1, 7.5, 300, 1e9])
@pytest.mark.parametrize(("lag", "ddof"), [(0, 0), (0, 1), (1, 0), (1, 1), (200, 0.5)])
def test_exponential_weights_are_exact(rng, halflife, lag, ddof):
    assert_exact(gappy(rng, 1500), halflife=halflife, lag=lag, ddof=ddof)


@given(st.data())
def test_any_short_series(data):
    value = st.sampled_from([0.0, 0.1, 0.7, 1e9, 1e9 + 1, -3e12, 1e200, 1e-200, np.nan, np.inf])
    x = np.array(data.draw(st.lists(value, min_size=1, max_size=40)))
    window = data.draw(st.none() | st.integers(2, 50))
    least, ddof = data.draw(st.integers(1, window or 5)), data.draw(st.integers(0, 1))
    lag, epsilon = data.draw(st.integers(0, 1)), data.draw(st.sampled_from([0, 0, 0.5]))
    with recorded_warnings():  # a score may overflow
        assert_exact(x, window=window, min_periods=least, ddof=ddof, lag=lag, epsilon=epsilon)


def hard_series(rng, n):
    noise, steps = rng.normal(size=n), np.arange(n)
    return {
        "far from zero": noise + 1e12,
        "two values": rng.choice([0.1, 0.7], n),
        "a ramp": steps * 0.1 + 1e9,
        "spikes": np.where(steps % 10_007 == 9_999, 1e12, noise),
        "flat, with a jump at the edge of some panes": np.where(steps % 12_800 == 0, 7.3, 0.1),
    }


@pytest.mark.parametrize(
    "kind", [{"window": 10_000}, {"window": None}, {"halflife": 10_000}, {"window": 100}], ids=str
)
def test_long_windows_on_hard_series(rng, kind):
    steps = range(0, 40_000, 37)
    for x in hard_series(rng, 40_000).values():
        assert (
            moving_error(standardized(x, **kind)[steps], moving(x, steps=steps, **kind)[0]) < BOUND
        )


def test_an_expanding_window_does_not_drift():
    x = np.tile([0.1, 0.7, 0.7, 0.3], 2_500_000) + 1e6
    expected = moving(x[:4], steps=[3])[0]  # whole periods have the statistics of one
    assert abs(standardized(x)[3::4] - expected).max() < BOUND


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_float32_is_within_an_eps(rng, kind):
    x = np.float32(rng.normal(size=3000) + 30_000)
    z = standardized(x, **kind)
    assert z.dtype == np.float32
    assert moving_error(z, moving(x, **kind)[0]) <= np.finfo("f4").eps


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("unit", [1e-290, 1e-160, 1e160, 3e307])
def test_values_whose_squares_float64_cannot_hold(rng, kind, unit):
    x = rng.normal(size=1500)
    assert job_on(x * unit, **kind).redone and not job_on(x, **kind).redone
    x[::50] = np.nan
    assert_exact(x * unit, min_periods=2, **kind)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_the_largest_floats_of_both_signs(rng, kind):
    x = rng.normal(size=1000)
    x[[10, 11, 500]] = np.finfo(float).max * np.array([1, -1, 1])
    assert moving_error(standardized(x, **kind), moving(x, **kind)[0]) <= BOUND


def test_a_long_gap_keeps_what_came_before():
    x = np.r_[1, 2, 4, np.full(20_000, np.nan), 7]
    assert standardized(x, halflife=1, lag=1)[-1] == pytest.approx(
        moving([1, 2, 4, 7], halflife=1, lag=1)[0][-1], rel=1e-14
    )


@pytest.mark.parametrize("unit", [1e-130, 1e-100, 1e-30, 1, 1e200])
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("filler", [np.nan, 0], ids=["a gap", "flat"])
@pytest.mark.slow
def test_a_decayed_spread_does_not_pass_for_none(unit, ddof, filler):
    for halflife, half_lives in itertools.product((0.125, 1), (100, 500, 800, 980)):
        between = np.full(int(halflife * half_lives), filler)
        for after in ([7, 9], [0, 9]):  # away from the earlier mean, and on it
            x = np.r_[2, -(0.5 ** (1 / halflife)) * 2, between, after] * unit
            assert_exact(x, halflife=halflife, ddof=ddof, lag=1)


@pytest.mark.parametrize("window", [3, 60, 129, 700])
@pytest.mark.parametrize("spoiler", [3e12, 1e300, 1e-300, np.inf, np.nan])
def test_what_has_left_leaves_no_trace(rng, window, spoiler):
    x = rng.normal(size=3000)
    clean = standardized(x, window)
    for at in (0, window - 1, window, 1111):
        spoiled = np.r_[np.full(at + 1, spoiler), x[at + 1 :]]
        assert_same_bits(standardized(spoiled, window)[at + window :], clean[at + window :])


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("lag", [0, 1])
def test_later_values_change_no_bit(rng, kind, lag):
    x = gappy(rng, 9000)
    whole = standardized(x, lag=lag, min_periods=2, **kind)
    for end in (1, 2, 61, 127, 128, 129, 1000, 8193):
        for later in ([], np.full(500, 1e300), np.full(500, np.nan)):
            changed = standardized(np.r_[x[:end], later], lag=lag, min_periods=2, **kind)
            assert_same_bits(changed[:end], whole[:end])


@pytest.mark.parametrize("window", [3, 60, 700])
@pytest.mark.parametrize("level", [0.7, 1e9 + 0.1, -1e300, 1e-300])
def test_a_flat_window_gives_exactly_zero(rng, window, level):
    x = np.r_[rng.normal(size=77), np.full(2000, level)]
    z, center, scale = standardized(x, window, ddof=1, return_stats=True)
    flat = slice(77 + window - 1, None)
    assert_same_bits(z[flat], np.zeros_like(z[flat]))
    assert (center[flat] == level).all() and (scale[flat] == 0).all()
    assert not standardized(x[77:], halflife=window)[1:].any()


def alone(X, **options):
    """Each column as a series of its own, on one thread."""
    threads = fastnorm.get_num_threads()
    fastnorm.set_num_threads(1)
    columns = [standardized(np.array(column, "f8"), **options) for column in X.T]
    fastnorm.set_num_threads(threads)
    return np.column_stack(columns)


def layouts(X):
    yield from (X.copy(), X.copy("F"), X[::-1].copy()[::-1], X[:, ::-1].copy("F")[:, ::-1])
    yield np.repeat(X, 2, axis=1)[:, ::2]
    yield X.astype(X.dtype.newbyteorder()) if X.dtype.kind != "V" else X.copy()


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("lag", [0, 5])
def test_every_layout_and_width_gives_the_same_bits(rng, kind, lag):
    options = kind | {"lag": lag, "min_periods": 3}
    for rows in (1, 50, *around(STEP_LANES * PANE)):
        X = gappy(rng, rows, max(WIDTHS))
        expected = alone(X, **options)
        for width in WIDTHS:
            for data in layouts(X[:, :width]):
                assert_same_bits(standardized(data, **options), expected[:, :width])
                standardized(data, out=data, **options)
                assert_same_bits(data.astype("f8"), expected[:, :width])


@pytest.mark.parametrize("window", REACHES)
def test_long_trails_in_place(rng, window):
    X = gappy(rng, 7000, 20)
    expected = alone(X, window=window, min_periods=9)
    assert_same_bits(standardized(X, window, min_periods=9, out=X), expected)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("grouped", [False, True])
def test_every_type(rng, dtype, grouped):
    X = rng.integers(0, 2 if dtype.kind == "b" else 100, (400, 19)).astype(dtype)
    by = np.arange(400) % 3 if grouped else None
    expected = alone(X, window=20, by=by)
    for data, result in itertools.product(layouts(X), ("f2", "f4", ">f4", "f8")):
        assert_same_bits(standardized(data, 20, by=by, dtype=result), expected.astype(result))


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_any_rank_and_axis(rng, kind):
    X = gappy(rng, 800, 3, 1, 5, 7)
    expected = alone(X.reshape(800, -1), min_periods=2, **kind).reshape(X.shape)
    for order in itertools.islice(itertools.permutations(range(5)), 0, None, 7):
        for data in (X.transpose(order), X.transpose(order).copy()):
            result = standardized(data, axis=order.index(0) - 5, min_periods=2, **kind)
            assert_same_bits(result, expected.transpose(order))


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("width", [1, 3, 20])
def test_threads_share_a_series_and_change_no_bit(rng, kind, width):
    X = gappy(rng, max(600_000 // width, 5 * CYCLE * PANE) + 7, width)
    for lag in (0, 3):
        expected = alone(X, lag=lag, min_periods=2, **kind)
        for threads in (2, 3, 5):
            fastnorm.set_num_threads(threads)
            assert job_on(X, **kind).striped == 1
            data = X.copy()
            assert_same_bits(standardized(data, lag=lag, min_periods=2, out=data, **kind), expected)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_instruction_set_gives_the_same_bits(rng, simd, kind):
    X = gappy(rng, 2000, 21)
    result = standardized(X, min_periods=2, return_stats=True, **kind)
    dispatch.use("baseline")
    expected = standardized(X, min_periods=2, return_stats=True, **kind)
    assert_same_bits(result, expected)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("arranged", ["shuffled", "in runs", "in split runs", "equal runs"])
@pytest.mark.parametrize(("width", "order"), [(1, "C"), (3, "C"), (3, "F"), (70, "C")])
def test_each_group_is_as_if_alone(rng, kind, arranged, width, order):
    fastnorm.set_num_threads(3)
    lengths = [200_000 // width, 1, 2, 900, *rng.integers(1, 300, 80)]
    by = rng.permutation(len(lengths)).repeat(750 if arranged == "equal runs" else lengths)
    by = rng.permutation(by) if arranged == "shuffled" else by
    by = np.roll(by, -500) if arranged == "in split runs" else by
    X = np.array(gappy(rng, len(by), width), order=order)
    options, expected = kind | {"min_periods": 2, "lag": width % 2}, np.empty_like(X)
    for label in np.unique(by):
        expected[by == label] = standardized(X[by == label], **options)
    assert_same_bits(standardized(X, by=by, out=X, **options), expected)


@pytest.mark.parametrize(
    "kind",
    [*KINDS, {"window": 10_000}, {"window": 10**12}, {"halflife": 9, "lag": 10**12}],
    ids=str,
)
@pytest.mark.parametrize("shape", [(4_000_000,), (200_000, 20)], ids=str)
def test_in_place_takes_a_few_windows(rng, kind, shape):
    fastnorm.set_num_threads(2)
    X = rng.random(shape)
    standardized(X, out=X, min_periods=2, **kind)  # the kernels keep their scratch
    # A window that nothing leaves needs no copy of its values, only summaries.
    window = X[: min(kind.get("window") or 0, len(X) // 20)].nbytes
    # The lesser of two, as the interpreter now and then grows a table of its own.
    peak = min(peak_bytes(lambda: standardized(X, out=X, min_periods=2, **kind)) for _ in range(2))
    assert peak < 2 * (3 * window + 200_000)
