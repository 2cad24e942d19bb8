import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from ..helpers import assert_close_stats, assert_same_bits, peak_bytes

pytestmark = pytest.mark.usefixtures("simd")

nan, inf = np.nan, np.inf


@pytest.fixture
def X(rng):
    return rng.normal(5, 2, (54, 13))


def test_a_list():
    expected = [-1.5811, 0.0791, 0.6325, 1.1859, 1.1859, -1.0277, -0.4743]
    assert_allclose(fastnorm.standardize([1, 4, 5, 6, 6, 2, 3]), expected, atol=5e-5)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_new_result_has_the_order_of_the_input(X, order):
    assert fastnorm.standardize(np.array(X, order=order)).flags[order]


@pytest.mark.parametrize("rows", [64_000, 256_000])
def test_in_place_needs_little_memory(rows):
    fastnorm.set_num_threads(2)
    X = np.ones((rows, 100), np.float32)
    assert peak_bytes(lambda: fastnorm.standardize(X, out=X)) < 0.02 * 256_000 * 100 * 4


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        ([], ValueError, "empty"),
        (np.empty((0, 3)), ValueError, "empty"),
        (np.empty((3, 0)), ValueError, "empty"),
        (3.0, ValueError, "single value"),
        ([[1, 2], [3]], ValueError, "ragged"),
        ([np.ones((2, 2))] * 2, ValueError, "np.stack.*stats_from_batches"),
        (iter([1, 2]), TypeError, "stats_from_batches"),
        ([1j, 2], TypeError, "complex"),
        (["1", "2"], TypeError, "text"),
        ([1, None], TypeError, "objects"),
        (np.arange(3).astype("M8[s]"), TypeError, "dates"),
    ],
)
def test_bad_data(data, error, cause):
    for call in (fastnorm.fit, fastnorm.standardize):
        with pytest.raises(error, match=cause):
            call(data)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"axis": 2}, ValueError, "axis 2 is out of range"),
        ({"axis": (0, -2)}, ValueError, "twice"),
        ({"axis": ()}, ValueError, "at least one"),
        ({"axis": 0.0}, TypeError, "axis must be"),
        ({"axis": True}, TypeError, "axis must be"),
        ({"method": "zscore"}, ValueError, "'standard'"),
        ({"clip": True}, ValueError, "option of 'minmax' and 'maxabs'"),
        ({"dof": 1}, TypeError, "unexpected keyword argument 'dof'.*takes ddof"),
        ({"ddof": -1}, ValueError, "ddof"),
        ({"epsilon": nan}, ValueError, "epsilon"),
        ({"epsilon": "1"}, TypeError, "epsilon"),
        ({"method": "minmax", "feature_range": (1, 1)}, ValueError, "low < high"),
        ({"method": "minmax", "feature_range": (0, inf)}, ValueError, "finite"),
        ({"method": "minmax", "feature_range": None}, TypeError, "pair"),
        ({"method": "minmax", "clip": "no"}, TypeError, "clip"),
        ({"method": "robust", "quantile_range": (50, 101)}, ValueError, "quantile_range"),
        ({"method": "robust", "weights": np.ones(54)}, ValueError, "no weights"),
        ({"dtype": "f4"}, TypeError, "only one"),
        ({"dtype": int}, TypeError, "dtype must be"),
        ({"columns": [0]}, TypeError, "data frames"),
    ],
)
def test_bad_arguments_leave_the_data_alone(X, arguments, error, cause):
    before = X.copy()
    with pytest.raises(error, match=cause):
        fastnorm.fit_and_transform(X, out=X, **arguments)
    assert_same_bits(X, before)


@pytest.mark.parametrize(
    ("make_out", "error", "cause"),
    [
        (lambda base: base[1:], ValueError, "partly overlaps"),
        (lambda base: base[:-1].T, ValueError, "partly overlaps"),
        (lambda base: base[-2::-1], ValueError, "partly overlaps"),
        (lambda base: base[:-1].view("f4")[:, ::2], ValueError, "partly overlaps"),
        (lambda base: np.empty((4, 5)), ValueError, "shape"),
        (lambda base: np.broadcast_to(0.0, (4, 4)), ValueError, "read-only"),
        (
            lambda base: np.lib.stride_tricks.as_strided(np.ones(9), (4, 4), (8, 8)),
            ValueError,
            "itself",
        ),
        (lambda base: base[:-1].tolist(), TypeError, "list"),
    ],
)
def test_unusable_out(rng, make_out, error, cause):
    base = rng.normal(size=(5, 4))
    before = base.copy()
    with pytest.raises(error, match=cause):
        fastnorm.standardize(base[:-1], out=make_out(base))
    assert_same_bits(base, before)


def test_out_may_interleave_with_the_data_or_be_another_view_of_it(X):
    expected = fastnorm.standardize(X[:, 1::2])
    assert_array_equal(fastnorm.standardize(X[:, 1::2], out=X[:, :12:2]), expected)
    assert_array_equal(fastnorm.standardize(X[:, 1::2], out=X[:, 1::2]), expected)


def test_a_mask_is_never_dropped(X):
    with pytest.raises(TypeError, match="masked"):
        fastnorm.standardize(np.ma.masked_less(X, 3), out=np.empty_like(X))
    assert fastnorm.stats([np.ma.masked_less(row, 3) for row in X]).missing.sum() == (X < 3).sum()


def test_weights_may_be_a_column_of_the_data(rng):
    X = np.asfortranarray(rng.uniform(1, 2, (20_000, 40)))
    expected, _ = fastnorm.fit_and_transform(X, weights=X[:, 0].copy())
    assert_array_equal(fastnorm.fit_and_transform(X, weights=X[:, 0], out=X)[0], expected)


def test_whole_weights_count_as_copies(X, rng):
    weights = rng.integers(0, 4, len(X))
    weighted, copies = fastnorm.stats(X, weights=weights), np.repeat(X, weights, 0)
    assert_allclose(weighted.var(ddof=1), copies.var(0, ddof=1))
    assert_array_equal(weighted.min, copies.min(0))
    assert (weighted.count == len(X)).all() and (weighted.weight_sum == len(copies)).all()


def test_one_warning_names_every_kind_of_trouble():
    X = np.array([[1, inf, nan, -1e308], [2, 1, nan, 1e308], [4, 2, nan, 0]])
    with pytest.warns(RuntimeWarning) as caught:
        Z, scaler = fastnorm.fit_and_transform(X, method="minmax", dtype="f4")
    (warning,) = caught
    assert warning.filename == __file__
    for part in ("feature 1 held inf", "features 2, 3 could not be fitted"):
        assert part in str(warning.message)
    assert_array_equal(Z[:, 1], [inf, 0, 1])
    assert scaler.constant.tolist() == [False, False, True, True]
    assert np.isnan([scaler.center[2:], scaler.scale[2:]]).all() and np.isnan(Z[:, 2:]).all()


def test_too_few_values_for_ddof():
    for data in ([[5e9, 1], [nan, 3]], fastnorm.stats([[5e9, 1], [nan, 3]])):
        scaler = fastnorm.fit(data, ddof=1, epsilon=0.5)
        assert (scaler.center[0], scaler.scale[0], scaler.constant.tolist()) == (5e9, 1, [1, 0])
    assert fastnorm.standardize([3.0], ddof=1).tolist() == [0]
    with pytest.warns(RuntimeWarning, match="^feature 0 could not be fitted.*ddof"):
        assert np.isnan(fastnorm.standardize([3.0, 5], ddof=2)).all()
    grouped = fastnorm.fit([3, 5, 0, 10, 20], by=[0, 0, 1, 1, 1], ddof=2)
    assert (grouped[0].center, grouped[0].scale) == (4, grouped.pooled.scale)


def test_clip_takes_infinities_to_the_ends_and_leaves_the_inverse_alone():
    scaler = fastnorm.fit([0, 10], method="minmax", feature_range=(2, 4), clip=True)
    with pytest.warns(RuntimeWarning, match="infinities"):
        assert_array_equal(scaler.transform([-inf, -1, 5, nan, 11, inf]), [2, 2, 3, nan, 4, 4])
    assert scaler.inverse_transform([6]) == 20


class TestScaler:
    def test_is_immutable(self, X):
        scaler = fastnorm.fit(X)
        for name in ("center", "axis", "other"):
            with pytest.raises(AttributeError, match="immutable"):
                setattr(scaler, name, 0)
        for array in (scaler.center, scaler.scale, scaler.constant):
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.setflags(write=True)

    def test_from_numbers(self):
        center = np.array([1.0, 2])
        scaler = fastnorm.Scaler(center, [2, 4], feature_range=(-1, 1), feature_names=["a", "b"])
        center[:] = 0
        assert scaler.transform([[3, 2]]).tolist() == [[1, -1]]
        assert (scaler.method, scaler.axis, scaler.feature_names) == ("custom", 0, ("a", "b"))
        with pytest.raises(ValueError, match="WRITEABLE"):
            scaler.center.setflags(write=True)

    @pytest.mark.parametrize(
        ("center", "scale", "arguments", "cause"),
        [
            ([0, 1], [1, 0], {}, "positive"),
            ([nan], [1], {}, "finite"),
            ([0, 1], [1, 1, 1], {}, "same shape"),
            ([0, 1], 1, {"axis": None}, "axis=None"),
            ([0, 1], 1, {"axis": 2}, "out of range"),
            ([0, 1], 1, {"clip": True}, "feature_range"),
            ([0, 1], 1, {"feature_names": ["a"]}, "1 feature_names"),
            ([0, 1], 1, {"feature_names": ["a", "a"]}, "duplicates"),
        ],
    )
    def test_from_bad_numbers(self, center, scale, arguments, cause):
        with pytest.raises(ValueError, match=cause):
            fastnorm.Scaler(center, scale, **arguments)

    @pytest.mark.parametrize("axis", [0, 1, (0, 2, 3), (0, 1, 2), (1, 3), None])
    def test_one_example(self, rng, axis):
        images = rng.normal(size=(4, 3, 5, 6))
        Z, scaler = fastnorm.fit_and_transform(images, axis=axis)
        first = 0 if axis is None else np.min(axis)
        assert_array_equal(scaler.transform(images.take(2, first)), Z.take(2, first))

    def test_wrong_shapes(self, X):
        with pytest.raises(
            ValueError, match=r"13 features along axis 1, got shape \(54, 13\): pass X.T"
        ):
            fastnorm.fit(X.T, axis=1).transform(X)
        for wrong in (X[:, :12], X[:, 0], X[None], X[:, :1]):
            with pytest.raises(ValueError, match="fitted on 13 features"):
                fastnorm.fit(X).transform(wrong)

    def test_no_examples_transform_to_none(self, X):
        assert fastnorm.fit(X).transform(X[:0]).shape == (0, 13)

    @pytest.mark.parametrize("chosen", [[2, 12], [2, -1], np.isin(range(13), [2, 12]), ["c", "m"]])
    def test_select(self, X, chosen):
        scaler = fastnorm.Scaler(X.mean(0), X.std(0), feature_names=list("abcdefghijklm"))
        part = scaler.select(chosen)
        assert part.feature_names == ("c", "m")
        assert_array_equal(part.transform(X[:, [2, 12]]), scaler.transform(X)[:, [2, 12]])

    def test_select_among_pixels(self, rng):
        images, mask = rng.normal(size=(9, 4, 5)), rng.random((4, 5)) < 0.5
        Z, scaler = fastnorm.fit_and_transform(images)
        assert_array_equal(scaler.select(mask).transform(images[:, mask]), Z[:, mask])

    @pytest.mark.parametrize(
        ("chosen", "cause"),
        [([13], "out of range"), ([], "at least one"), ([True], "mask"), (["a"], "no names")],
    )
    def test_bad_selections(self, X, chosen, cause):
        with pytest.raises(ValueError, match=cause):
            fastnorm.fit(X).select(chosen)


class TestStats:
    @pytest.mark.parametrize("method", ["standard", "minmax", "maxabs"])
    def test_fit_from_stats_is_fit_from_data(self, X, method):
        scaler = fastnorm.fit(fastnorm.stats(X, axis=1), method=method)
        assert_array_equal(
            scaler.transform(X), fastnorm.fit_and_transform(X, axis=1, method=method)[0]
        )

    def test_no_examples(self, X):
        empty = fastnorm.stats(X[:0])
        assert not empty.count.any() and np.isnan([empty.mean, empty.std(), empty.min]).all()
        assert_close_stats(empty + fastnorm.stats(X), fastnorm.stats(X))
        with pytest.raises(ValueError, match="no examples"):
            fastnorm.fit(empty)

    def test_what_stats_cannot_do(self, X):
        found = fastnorm.stats(X)
        with pytest.raises(ValueError, match="robust"):
            fastnorm.fit(found, method="robust")
        with pytest.raises(ValueError, match="weights"):
            fastnorm.fit(found, weights=np.ones(54))
        with pytest.raises(ValueError, match="along axis 0"):
            fastnorm.fit(found, axis=1)
        with pytest.raises(ValueError, match="features differ"):
            found + fastnorm.stats(X[:, 1:])
        with pytest.raises(TypeError):
            found + 1

    def test_batches(self, X):
        batches = [[], X[:0], X[:1], np.full((3, 13), nan), X[1:].tolist()]
        assert_close_stats(
            fastnorm.stats_from_batches(batches), fastnorm.stats(np.r_[X, batches[3]])
        )
        with pytest.raises(ValueError, match=r"batch 2 .*13 features.*12 features"):
            fastnorm.stats_from_batches([X, X, X[:, 1:]])
        with pytest.raises(ValueError, match="no batches"):
            fastnorm.stats_from_batches([])
        with pytest.raises(TypeError, match="one array"):
            fastnorm.stats_from_batches(X)


@pytest.mark.parametrize(
    "kind", ["sorted", "reversed", "equal", "two-valued", "organ pipe", "random"]
)
def test_robust_on_orders_that_defeat_simple_selection(rng, kind):
    ramp = np.arange(300_001.0)
    x = {
        "sorted": ramp,
        "reversed": ramp[::-1],
        "equal": 0 * ramp,
        "two-valued": ramp % 2,
        "organ pipe": np.r_[ramp, ramp[::-1]],
        "random": rng.normal(size=300_000),
    }[kind]
    scaler, (low, median, high) = fastnorm.fit(x, method="robust"), np.percentile(x, [25, 50, 75])
    assert_allclose([scaler.center, scaler.scale], [median, high - low or 1], rtol=1e-14)
