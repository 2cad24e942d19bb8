"""Windows and half-lives in time: accuracy, and that no way of cutting the data shows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnorm
from fastnorm._kernels import dispatch
from fastnorm._windows import window_transform

from ..exact import moving, moving_error
from ..helpers import assert_same_bits, peak_bytes, recorded_jobs, recorded_warnings
from ..scaling.sweep import around, size
from .test_window_kernels import BOUND, assert_close_to, gappy, hard_series, layouts, standardized

pytestmark = pytest.mark.filterwarnings("ignore:feature.*held infinities")

KINDS = [{"window": 25}, {"window": 600}, {"window": 30_000}, {"halflife": 200}]


def uneven(rng, n):
    """Seconds, about ten apart, with ties, bursts and long gaps, on both sides of 1970."""
    gaps = rng.choice([0, 1, 7, 20, 3000], n, p=[0.2, 0.2, 0.3, 0.298, 0.002])
    return gaps.cumsum() - 5000


def in_time(X, times, **options):
    for name in {"window", "halflife"} & options.keys():
        options[name] = np.timedelta64(options[name], "s")
    return standardized(X, time=np.asarray(times).astype("M8[s]"), **options)


def assert_exact(x, times, **options):
    found = in_time(x, times, return_stats=True, **options)
    assert_close_to(found, moving(x, times=times, **options))


@pytest.fixture
def jobs(monkeypatch):
    """The jobs for windows in time that have been made."""
    return recorded_jobs(monkeypatch, window_transform, "TimeWindowJob")


@pytest.mark.parametrize("window", [1, 7, 8, 100, 1500, 10**9])
@pytest.mark.parametrize(("lag", "ddof"), [(0, 0), (1, 1)])
def test_a_window_is_exact(rng, window, lag, ddof):
    assert_exact(gappy(rng, 2500), uneven(rng, 2500), window=window, lag=lag, ddof=ddof)


@pytest.mark.parametrize("halflife", [4, 75, 3000, 10**9])
@pytest.mark.parametrize(("lag", "ddof"), [(0, 0), (1, 1), (200, 0.5)])
def test_a_halflife_is_exact(rng, halflife, lag, ddof):
    assert_exact(gappy(rng, 1000), uneven(rng, 1000), halflife=halflife, lag=lag, ddof=ddof)


@given(st.data())
def test_any_short_series(data):
    value = st.sampled_from([0.0, 0.1, 0.7, 1e9, 1e9 + 1, -3e12, 1e200, 1e-200, np.nan, np.inf])
    rows = data.draw(st.lists(st.tuples(value, st.integers(-20, 20)), min_size=1, max_size=40))
    x, times = np.array([x for x, _ in rows]), sorted(time for _, time in rows)
    options = {
        "window": data.draw(st.integers(1, 50)),
        "min_periods": data.draw(st.integers(1, 4)),
        "ddof": data.draw(st.integers(0, 1)),
        "lag": data.draw(st.integers(0, 1)),
        "epsilon": data.draw(st.sampled_from([0, 0, 0.5])),
    }
    with recorded_warnings():  # a score may overflow
        assert_exact(x, times, **options)


@pytest.mark.parametrize("kind", [{"window": 150_000}, {"halflife": 150_000}], ids=str)
def test_long_windows_on_hard_series(rng, kind):
    steps, times = range(0, 40_000, 37), uneven(rng, 40_000)
    for x in hard_series(rng, 40_000).values():
        exact = moving(x, times=times, steps=steps, **kind)[0]
        assert moving_error(in_time(x, times, **kind)[steps], exact) < BOUND


def test_a_window_of_a_million_rows_does_not_drift():
    x = np.tile([0.1, 0.7, 0.7, 0.3], 700_000) + 1e6
    expected = moving(x[:4], steps=[3])[0]  # whole periods have the statistics of one
    assert abs(in_time(x, np.arange(len(x)), window=10**6)[3::4] - expected).max() < BOUND


def test_times_as_far_apart_as_they_can_be():
    times = np.array([-(2**63) + 1, -(2**63) + 2, 0, 2**63 - 2, 2**63 - 1])
    x, centuries = np.array([1.0, 2, 4, 8, 16]), np.timedelta64(200_000, "D")
    for name in ("window", "halflife"):
        for length in (centuries, 2 * centuries):
            nanoseconds = int(length.astype("i8")) * 86_400 * 10**9
            found = standardized(x, time=times.view("M8[ns]"), **{name: length})
            assert moving_error(found, moving(x, times=times, **{name: nanoseconds})[0]) < BOUND


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("unit", [1e-290, 1e160, 3e307])
def test_values_whose_squares_float64_cannot_hold(rng, jobs, kind, unit):
    x, times = rng.normal(size=1500), uneven(rng, 1500)
    x[::50] = np.nan
    in_time(x, times, **kind)
    assert_exact(x * unit, times, **kind)
    assert "halflife" in kind or (jobs[-1].redone and not jobs[0].redone)


@pytest.mark.parametrize("window", [25, 600, 9000])
@pytest.mark.parametrize("spoiler", [3e12, 1e300, 1e-300, np.inf, None])
def test_what_has_left_leaves_no_trace(rng, window, spoiler):
    x, times = rng.normal(size=3000), uneven(rng, 3000)
    clean = in_time(x, times, window=window)
    for at in (1, 100, 1111):
        left = np.count_nonzero(times >= times[at - 1] + window)
        if spoiler is None:  # The rows are dropped.
            found = in_time(x[at:], times[at:], window=window)
        else:
            found = in_time(np.r_[np.full(at, spoiler), x[at:]], times, window=window)
        assert left and np.array_equal(found[-left:], clean[-left:], equal_nan=True)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("lag", [0, 1])
def test_later_rows_change_no_bit(rng, kind, lag):
    x, times = gappy(rng, 5000), uneven(rng, 5000)
    whole = in_time(x, times, lag=lag, **kind)
    for end in (1, 2, *around(size("FLAT_STEPS") * size("STEP_LANES")), 1000, 4097):
        for later in ([], np.full(500, 1e300)):
            its_times = np.r_[times[:end], np.full(len(later), times[end - 1])]
            changed = in_time(np.r_[x[:end], later], its_times, lag=lag, **kind)
            assert_same_bits(changed[:end], whole[:end])


@pytest.mark.parametrize("ties", around(size("SAMPLED_ROWS"), 2 * size("SAMPLED_ROWS"), 5000))
def test_a_burst_between_two_sampled_rows(rng, ties):
    times = np.r_[np.arange(2000) * 9, np.full(ties, 18_000), 18_001 + np.arange(300) * 9]
    x = rng.normal(size=len(times))
    for lag in (0, 1):
        exact = moving(x, 10, times=times, lag=lag, min_periods=1)[0]
        assert moving_error(in_time(x, times, window=10, lag=lag, min_periods=1), exact) < BOUND


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("width", [1, 3, 17, 70])
def test_layouts_and_threads_change_no_bit(rng, jobs, kind, width):
    X = gappy(rng, 3000 + 60_000 // width, width)
    times, options = uneven(rng, len(X)), kind | {"lag": width % 2}
    fastnorm.set_num_threads(1)
    expected = np.column_stack([in_time(column.copy(), times, **options) for column in X.T])
    for threads, data in zip((1, 2, 3, 5, 2, 3), layouts(X), strict=True):
        fastnorm.set_num_threads(threads)
        assert_same_bits(in_time(data, times, out=data, **options).astype("f8"), expected)
    assert "halflife" in kind or width > 3 or jobs[-1].striped


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_instruction_set_gives_the_same_bits(rng, simd, kind):
    X, times = gappy(rng, 2000, 21), uneven(rng, 2000)
    result = in_time(X, times, return_stats=True, **kind)
    dispatch.use("baseline")
    assert_same_bits(result, in_time(X, times, return_stats=True, **kind))


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("arranged", ["in runs", "by time", "newest first", "shuffled"])
@pytest.mark.parametrize(("width", "order"), [(1, "C"), (3, "F"), (20, "C")])
def test_each_group_is_as_if_alone_and_sorted(rng, kind, arranged, width, order):
    fastnorm.set_num_threads(3)
    lengths = [40_000 // width, 1, 2, 900, *rng.integers(1, 300, 40)]
    by = rng.permutation(len(lengths)).repeat(lengths)
    times = np.concatenate([uneven(rng, length) for length in lengths])
    rows = {
        "in runs": np.arange(len(by)),
        "by time": times.argsort(),
        "newest first": times.argsort()[::-1],
        "shuffled": rng.permutation(len(by)),
    }[arranged]
    by, times, X = by[rows], times[rows], np.array(gappy(rng, len(by), width), order=order)
    options, expected = kind | {"lag": width % 2}, np.empty_like(X)
    for label in np.unique(by):
        own = sorted(np.flatnonzero(by == label), key=times.__getitem__)
        expected[own] = in_time(X[own], times[own], **options)
    assert_same_bits(in_time(X, times, by=by, out=X, **options), expected)


def test_masks_types_and_events(rng):
    X = np.ma.MaskedArray(rng.integers(0, 99, (600, 3), "i2"), rng.random((600, 3)) < 0.1)
    times = uneven(rng, 600)
    expected = in_time(X.astype("f8").filled(np.nan), times, window=99, clip=1.5)
    found = in_time(X, times, window=99, clip=1.5, dtype="f4")
    assert_same_bits(found.filled(np.nan), expected.astype("f4"))
    with pytest.warns(RuntimeWarning, match="overflowed the result type"):
        assert in_time(np.float16([1, 1.001, 1000]), [0, 1, 2], window=9, lag=1)[-1] == np.inf
    with pytest.warns(RuntimeWarning, match="held integers beyond 2"):
        in_time(2**60 + np.arange(9), range(9), window=3)
    with pytest.warns(RuntimeWarning, match="feature 1 held infinities"):
        in_time([[1, 2], [3, np.inf]], [0, 1], window=3)
    with recorded_warnings() as caught:  # A jump from a flat window is no overflow.
        assert in_time([5, 5, 4], [0, 1, 2], window=9, lag=1)[-1] == -np.inf
    assert not caught


def test_long_windows_are_stacked_for_one_feature_at_a_time(rng):
    fastnorm.set_num_threads(1)
    window = size("STACKED_ROWS")
    X, times = rng.random((3 * window, 16)), np.arange(3 * window).view("M8[s]")
    duration = np.timedelta64(window, "s")
    assert peak_bytes(lambda: standardized(X, duration, time=times, out=X)) < 150 * window
