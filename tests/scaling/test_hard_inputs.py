"""Inputs that break other normalizers, each as a row and as a column, in both memory orders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from ..helpers import assert_close_stats, peak_bytes

pytestmark = pytest.mark.usefixtures("simd")

Z3 = [-1.2247, 0, 1.2247]
nan = np.nan


class Layout:
    def __init__(self, axis, order):
        self.axis, self.order = axis, order

    def table(self, values, dtype=None):
        """Two copies of one feature."""
        return np.array(np.stack([values, values], 1 - self.axis), dtype, order=self.order)

    def feature(self, table):
        return table.take(1, 1 - self.axis)


@pytest.fixture(params=[(0, "C"), (0, "F"), (1, "C"), (1, "F")], ids=str)
def layout(request):
    return Layout(*request.param)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1e-18, 2e-18, 3e-18], "f8", Z3),
        ([1000] * 3 + [1000 + np.spacing(np.float32(1000))], "f4", [-0.5774] * 3 + [1.7321]),
        (1e12 + np.array([0, 1, 2, 5]), "f8", [-1.0690, -0.5345, 0, 1.6036]),
        ([-6e4, 6e4, 6e4, 6e4], "f2", np.float16([-1.732] + [0.57735] * 3)),
        ([1e200, 2e200, 3e200], "f8", Z3),
        ([1e-200, 2e-200, 3e-200], "f8", Z3),
        ([-1e-200, 0, 1e-200], "f8", Z3),
        ([1, 2, 3], ">f8", Z3),
    ],
)
@pytest.mark.parametrize("copies", [1, 300])
def test_standardize(layout, values, dtype, expected, copies):
    Z = fastnorm.standardize(layout.table(np.tile(values, copies), dtype), axis=layout.axis)
    assert_allclose(layout.feature(Z), np.tile(expected, copies), atol=5e-5)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [([1e-7, 2e-7, 3e-7], "f4", 0.5), ([1, 2, 6], "f8", 0.2), ([-100, 0, 100], "i1", 0.5)],
)
def test_minmax(layout, values, dtype, expected):
    Z = fastnorm.minmax_scale(layout.table(values, dtype), axis=layout.axis)
    assert layout.feature(Z).tolist() == [0, pytest.approx(expected), 1]


@pytest.mark.parametrize("n", [3, 100, 70_000])
@pytest.mark.parametrize("value", [0.1, 0, 1e308, 1e-320])
def test_constants(layout, value, n):
    Z, scaler = fastnorm.fit_and_transform(
        layout.table([value] * n), axis=layout.axis, epsilon=1e-8
    )
    assert not Z.any() and scaler.constant.all() and (scaler.scale == 1).all()


def test_constant_in_training_only(layout):
    scaler = fastnorm.fit(layout.table([0.0, 0, 0]), axis=layout.axis)
    assert_array_equal(scaler.transform(layout.table([2.0])), 2)


def test_long_float32_sums(layout):
    stats = fastnorm.stats(layout.table([300.25, 300.75] * 100_000, "f4"), axis=layout.axis)
    assert stats.mean.tolist() == [300.5] * 2 and stats.std().tolist() == [0.25] * 2


def test_an_all_missing_batch(layout):
    a, b, c = (
        fastnorm.stats(layout.table(x), axis=layout.axis) for x in ([1, 3], [nan, nan], [5, 7])
    )
    total = a + b + c
    assert (total.count[0], total.missing[0], total.min[0], total.max[0]) == (4, 2, 1, 7)
    assert_allclose(total.std(), 5**0.5)


@pytest.mark.parametrize("in_place", [False, True])
def test_masked_values(layout, in_place):
    X = np.ma.MaskedArray(layout.table([1, 2, 3, 1e9]), layout.table([False] * 3 + [True]))
    Z = fastnorm.standardize(X, axis=layout.axis, out=X if in_place else None)
    assert_allclose(layout.feature(Z.data), [*Z3, 1e9], atol=5e-5)
    assert layout.feature(Z.mask).tolist() == [False] * 3 + [True]
    assert in_place or not np.shares_memory(Z.mask, X.mask)


@pytest.mark.parametrize("method", ["standard", "minmax"])
@pytest.mark.parametrize("copies", [1, 300])
def test_weighted_constant(layout, method, copies):
    X, weights = layout.table([0.1, 0.1, 9] * copies), [0.3, 0.7, 0] * copies
    scaler = fastnorm.fit(X, axis=layout.axis, method=method, weights=weights)
    assert scaler.constant.all() and (scaler.scale == 1).all() and (scaler.center == 0.1).all()


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1, 1], "negative"),
        ([1, nan, 1], "finite"),
        ([1, np.inf, 1], "finite"),
        ([0, 0, 0], "all zero"),
        ([1, 1], "shape"),
        ([1e308] * 3, "too large"),
    ],
)
def test_bad_weights(layout, weights, cause):
    with pytest.raises(ValueError, match=cause):
        fastnorm.fit(layout.table([1.0, 2, 3]), axis=layout.axis, weights=weights)


def test_odd_strides(layout, rng):
    records = np.zeros((40, 50), [("flag", "u1"), ("value", "f8")], layout.order)
    records["value"] = rng.normal(size=(40, 50))
    windows = np.lib.stride_tricks.sliding_window_view(rng.normal(size=60_000), 1200)[::608]
    for X in (records["value"], records["value"].copy("K")[::-1, ::2], windows):
        expected = (X - X.mean(layout.axis, keepdims=True)) / X.std(layout.axis, keepdims=True)
        assert_allclose(fastnorm.standardize(X, axis=layout.axis), expected, atol=1e-13)


def test_in_place_on_integers(layout):
    X = layout.table([1, 2, 3], "i4")
    with pytest.raises(TypeError, match="int32"):
        fastnorm.standardize(X, axis=layout.axis, out=X)
    assert layout.feature(X).tolist() == [1, 2, 3]


def test_read_only(layout, tmp_path):
    np.save(tmp_path / "x.npy", layout.table([1.0, 2, 3]))
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_allclose(layout.feature(fastnorm.fit(X, axis=layout.axis).transform(X)), Z3, atol=5e-5)
    with pytest.raises(ValueError, match="read-only"):
        fastnorm.standardize(X, axis=layout.axis, out=X)


def test_a_subset(layout, rng):
    X = np.array(rng.normal(9, 2, (5, 5)), order=layout.order)
    Z, scaler = fastnorm.fit_and_transform(X, axis=layout.axis)
    restored = scaler.select([4]).inverse_transform(Z.take(4, 1 - layout.axis))
    assert_allclose(restored, X.take(4, 1 - layout.axis))


@pytest.mark.parametrize("rows", [1, 7, 100])
def test_chunking(layout, rng, rows):
    X = layout.table(rng.normal(1e6, 1, 100))
    chunks = np.split(X, range(rows, 100, rows), layout.axis)
    whole = fastnorm.stats(X, axis=layout.axis)
    assert_close_stats(fastnorm.stats_from_batches(chunks, axis=layout.axis), whole)


@pytest.mark.parametrize("method", ["standard", "minmax", "robust"])
@pytest.mark.parametrize("dtype", ["i8", "u8", ">i8"])
def test_huge_integers_warn_only_where_rounding_may_show(layout, method, dtype):
    def scale(offsets):
        X = layout.table(1_700_000_000_000_000_001 + np.array(offsets), dtype)
        Z, scaler = fastnorm.fit_and_transform(X, axis=layout.axis, method=method)
        assert_array_equal(
            Z, fastnorm.fit_and_transform(X.astype("f8"), axis=layout.axis, method=method)[0]
        )
        return X, scaler

    X, scaler = scale([0, 10**13 + 7, 10**14 + 3])
    scaler.transform(X)
    with pytest.warns(RuntimeWarning, match=r"2\*\*53"):
        scale([0, 1, 2])
    with pytest.warns(RuntimeWarning, match=r"2\*\*53"):
        X, scaler = scale([0, 10**6, 3 * 10**6 + 1])
    with pytest.warns(RuntimeWarning, match=r"2\*\*53"):
        scaler.transform(X)


@pytest.mark.parametrize("dtype", ["u1", "f2", ">f4", "?"])
def test_no_full_size_copy(dtype):
    fastnorm.set_num_threads(2)
    X = np.ones((100, 100, 200, 3), dtype)[:, ::-1, ::2]
    X[0] = 0
    out, masked = np.empty(X.shape, "f4"), np.ma.MaskedArray(X, np.zeros(X.shape, bool))
    assert peak_bytes(lambda: fastnorm.standardize(X, axis=(0, 1, 2), out=out)) < X.size / 2
    assert peak_bytes(lambda: fastnorm.stats(masked, axis=(0, 1, 2))) < X.size / 2


def test_more_than_two_billion_elements():
    n = 2**31 + 4096
    X = np.zeros(n, np.uint8)  # pages that are only read take no memory
    X[-2048:] = 200
    stats = fastnorm.stats(X)
    assert (stats.count, stats.max) == (n, 200) and stats.mean == pytest.approx(
        200 * 2048 / n, rel=1e-14
    )
    assert_allclose(
        fastnorm.fit(X.reshape(-1, 4096), method="maxabs").scale, [1] * 2048 + [200] * 2048
    )


@pytest.mark.parametrize("repeats", [1, 30, 30_000])
def test_the_sign_of_zero_is_the_formulas(layout, repeats):
    X = layout.table([-0.0, 0.0, 1.0] * repeats)
    for options in ({}, {"clip": 5}, {"clip": True}, {"feature_range": (0, 1)}):
        scaler = fastnorm.Scaler([0, 0], 1, axis=layout.axis, **options)
        expected = 0.0 + X * 1.0 if "feature_range" in options else (X - 0.0) / 1.0
        assert_array_equal(np.signbit(scaler.transform(X)), np.signbit(expected))
    assert not np.signbit(fastnorm.minmax_scale(X, axis=layout.axis)).any()


@pytest.mark.parametrize("step", ["center", "scale"])
def test_a_result_without_one_step_can_overflow(step):
    """Only a full z-score is bounded by the root of the number of examples."""
    x = np.array([1e5, 1e5 + 1]) if step == "center" else np.array([-1e5, 1e5])
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert np.isinf(fastnorm.standardize(x, dtype="f2", **{step: False})).all()
