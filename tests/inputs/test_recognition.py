"""What a thing is taken for: masks are kept, and what is no array is refused at once."""

import array
import collections
import pathlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

ENTRY_POINTS = [
    fastnorm.stats,
    fastnorm.fit,
    fastnorm.standardize,
    fastnorm.report,
    fastnorm.zscore,
    fastnorm.fit_normalizer,
    fastnorm.Scaler(0, 1, axis=None).transform,
    lambda X: fastnorm.transform_inputs(X, {"mu": 0, "sigma": 1, "epsilon": 0}),
]


def test_astropy_masks():
    Masked = pytest.importorskip("astropy.utils.masked").Masked
    X = Masked([1.0, 3, 900], mask=[0, 0, 1])
    assert fastnorm.stats(X).mean == 2 == fastnorm.fit_normalizer(X, axis=0)["mu"]
    assert fastnorm.zscore(X).tolist() == fastnorm.standardize(X).tolist() == [-1, 1, None]
    assert fastnorm.standardize(X, out=X) is X
    assert X.unmasked.tolist() == [-1, 1, 900] and X.mask.tolist() == [False, False, True]


@pytest.mark.parametrize("call", [fastnorm.standardize, fastnorm.zscore])
def test_masks_inside_lists(call):
    assert call([1.0, np.ma.masked, 3.0]).tolist() == [-1, None, 1]
    rows = [np.ma.array([1.0, 5], mask=[0, 0]), np.ma.array([3.0, 99], mask=[0, 1]), [2, 7]]
    assert call(rows)[:, 1].tolist() == [-1, None, 1]


def test_a_shared_mask_is_left_alone():
    shared = np.array([True, False])
    other, out = np.ma.array([5.0, 6], mask=shared), np.ma.array(np.zeros(2), mask=shared)
    assert fastnorm.standardize([1, 3], out=out).tolist() == [-1, 1]
    assert other.tolist() == [None, 6]


@pytest.mark.parametrize("call", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("thing", "hint"),
    [
        ("data.csv", "str.*open the file"),
        (pathlib.Path("data.npy"), "Path.*open the file"),
        ({"a": [1, 2]}, r"dict.*\[key\]"),
        ({1, 2}, "set.*list"),
        (object(), "object.*pass an array"),
    ],
)
def test_what_is_no_array_is_named(call, thing, hint):
    with pytest.raises(TypeError, match=hint):
        call(thing)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", ENTRY_POINTS)
def test_an_object_whose_rows_are_like_itself(call):
    anndata, sparse = pytest.importorskip("anndata"), pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match="AnnData"):
        call(anndata.AnnData(sparse.csr_matrix((10_000, 2000))))


def test_array_protocols_and_sequences():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return np.array([1.0, 3])

    for X in (Wrapper(), range(1, 4, 2), collections.deque([1, 3]), array.array("i", [1, 3])):
        assert fastnorm.standardize(X).tolist() == fastnorm.zscore(X).tolist() == [-1, 1]


def test_labelled_numbers_are_paired_by_label():
    center, scale = pd.Series({"a": 2.0, "b": 20.0}), pd.Series({"b": 10.0, "a": 1.0})
    assert fastnorm.Scaler(center, scale).transform([3, 30]).tolist() == [1, 1]
    named = fastnorm.Scaler(center, scale, feature_names=["b", "a"])
    assert (named.center.tolist(), named.scale.tolist()) == ([20, 2], [10, 1])
    with pytest.raises(ValueError, match="'b', 'c'"):
        fastnorm.Scaler(center, pd.Series({"a": 1.0, "c": 1.0}))


def test_single_numbers_for_images_name_the_mend():
    with pytest.raises(ValueError, match="axis=None"):
        fastnorm.Scaler(0.1, 0.5, axis=(0, 1, 2)).transform(np.ones((2, 4, 4, 3)))


def test_batches_with_targets():
    x = np.array([10.0, 20, 30, 40])
    Pair = collections.namedtuple("Pair", "x y")
    for make, key in [(Pair, 0), (Pair, "x"), (lambda x, y: {"x": x}, "x"), (Pair, lambda b: b.x)]:
        batches = [make(part, 0 * part) for part in np.split(x, 2)]
        assert fastnorm.stats_from_batches(batches, key=key).mean == 25
    with pytest.raises(ValueError, match="key="):
        fastnorm.stats_from_batches([(np.ones((4, 3)), np.zeros(4))])
    with pytest.raises(ValueError, match="batch 0.*key='z'"):
        fastnorm.stats_from_batches([{"x": x}], key="z")
    for batch in [(x, x), [x, x], (x, 1), ([1, 2], [3, 4]), (pd.Series(x), pd.Series(x))]:
        with pytest.raises(ValueError, match="several parts.*key=0"):
            fastnorm.stats_from_batches([batch])
    assert_array_equal(fastnorm.stats_from_batches([(x, 3 * x)], key=np.stack).mean, 2 * x)
    assert_array_equal(fastnorm.stats_from_batches([[(1, 2), (3, 4)], [[5, 6]]]).mean, [3, 4])


def test_a_report_tells_rounding_from_spread():
    report = fastnorm.report(np.c_[[0.3, 0.1 + 0.2] * 2, [1, 2, 3, 4]])
    assert (
        "only by rounding" in str(report) and "need scaling:" not in str(report).split("hardly")[0]
    )
    assert report.scale_ratio == 1
    assert "rounding" not in str(fastnorm.report([2.0**42, 2.0**42 + 1]))


def test_bfloat16_rounds_once_to_nearest_even(simd):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    every = np.arange(0x7F80, dtype=np.uint16).view(bfloat16)
    identity, wide = fastnorm.Scaler(0, 1), every.astype("f8")
    assert_array_equal(identity.transform(every, dtype="f8"), wide)
    ties, below = (wide[1:] + wide[:-1]) / 2, np.arange(0x7F7F)
    for values, bits in [
        (np.nextafter(ties, 0), below),
        (np.nextafter(ties, np.inf), below + 1),
        (ties, below + below % 2),
        (-wide, np.arange(0x7F80) + 0x8000),
    ]:
        assert_array_equal(identity.transform(values, dtype=bfloat16).view("u2"), bits)
    with pytest.warns(RuntimeWarning, match="overflowed"):
        found = identity.transform([3.4e38, np.nan], dtype=bfloat16)
    assert_array_equal(found.astype("f8"), [np.inf, np.nan])


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_bfloat16_arrays(rng, method):
    X = rng.normal(5, 2, (300, 7)).astype(pytest.importorskip("ml_dtypes").bfloat16)
    for by in (None, np.arange(300) % 3):
        Z, _ = fastnorm.fit_and_transform(X, method=method, by=by)
        expected, _ = fastnorm.fit_and_transform(X.astype("f8"), method=method, by=by)
        assert Z.dtype == X.dtype
        assert_allclose(Z.astype("f8"), expected, rtol=2**-8)


def test_masked_bfloat16():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    X = np.ma.MaskedArray(np.array([1, 900, 3], bfloat16), [False, True, False])
    for Z in (fastnorm.standardize(X), fastnorm.fit(X).transform(X), fastnorm.zscore(X)):
        assert Z.mask.tolist() == [False, True, False] and Z.data[::2].tolist() == [-1, 1]


def test_long_double_is_taken_only_where_it_is_float64():
    X = np.array([1, 3], np.longdouble)
    if X.itemsize == 8:
        assert fastnorm.standardize(X).tolist() == [-1, 1]
    else:
        with pytest.raises(TypeError, match="long double"):
            fastnorm.standardize(X)
