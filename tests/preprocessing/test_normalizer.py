"""Normalizer and normalize beside the real scikit-learn."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sklearn
from fastnorm import preprocessing as ours
from sklearn import preprocessing as theirs

from .comparing import assert_alike, assert_same_behaviour, flags, outcome, tables, tolerance_for

NORMS = {"l1": 7, "l2": 5, "max": 4}  # of [3, -4]
each_norm = pytest.mark.parametrize("norm", NORMS)
norms = st.sampled_from([*NORMS, *NORMS, "l3"])


@given(st.data())
def test_the_class_behaves_as_the_original(data):
    parameters = {"norm": data.draw(norms), "copy": data.draw(flags)}
    a, b = ours.Normalizer(**parameters), theirs.Normalizer(**parameters)
    train, test = data.draw(tables(4)), data.draw(tables(data.draw(st.sampled_from([4, 4, 3]))))
    tolerance = tolerance_for(train, test)
    assert_same_behaviour(a.transform, b.transform, train, tolerance)
    call = data.draw(st.sampled_from(["fit", "fit_transform"]))
    if assert_same_behaviour(getattr(a, call), getattr(b, call), train, tolerance):
        copy = data.draw(st.sampled_from([None, True, False]))
        calls = [lambda X, s=s: s.transform(X, copy=copy) for s in (a, b)]
        if np.shape(test())[1] == 4 or np.isfinite(np.asarray(test(), float)).all():
            assert_same_behaviour(*calls, test, tolerance)


@given(st.data())
def test_the_function_behaves_as_the_original(data):
    options = {"norm": data.draw(norms), "copy": data.draw(flags)}
    options["axis"], make = data.draw(st.sampled_from([0, 1, 1, 2])), data.draw(tables(5))
    calls = [lambda X, m=m: m.normalize(X, **options) for m in (ours, theirs)]
    if options["axis"] == 0:  # the original returns a view of what it wrote in place
        calls = [lambda X, call=call: call(X)[...] for call in calls]
    if assert_same_behaviour(*calls, make, tolerance_for(make)):
        found, expected = (m.normalize(make(), return_norm=True, **options) for m in (ours, theirs))
        assert_alike(found[1], expected[1], tolerance_for(make))


@pytest.mark.parametrize(
    "X", [3.0, "text", None, [1.0, 2], [[]], [["a"]], np.ones((2, 2), complex)]
)
def test_what_is_no_table(X):
    for call in (lambda m: m.normalize, lambda m: m.Normalizer().transform):
        found, expected = (outcome(call(module), X)[0] for module in (ours, theirs))
        assert isinstance(found, tuple) and found == expected


@each_norm
@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("dtype", "unit"),
    [("f4", 1e20), ("f4", 1e-25), ("f4", 2.0**-149), ("f2", 100), ("f2", 2.0**-24)]
    + [("f8", unit) for unit in (1e-17, 1e-140, 1e-160, 5e-324, 1e150, 4e307)],
)
def test_norms_neither_overflow_nor_underflow(dtype, unit, kind, norm, simd):
    if dtype == "f2" and kind is sparse.csr_array:
        dtype = "f4"
    X = kind(np.array([[3, -4], [3 * unit, -4 * unit], [0, 0]], dtype))
    for copy in (True, False):
        Z = ours.normalize(X, norm, copy=copy)
        expected = np.array([[3, -4], [3, -4], [0, 0]]) / NORMS[norm]
        if kind is not sparse.csr_array and NORMS[norm] * unit < 10 * float(np.finfo(dtype).eps):
            expected[1] = X[1]  # the original leaves it alone too
        assert_allclose(Z.toarray() if sparse.issparse(Z) else Z, expected, 2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_the_largest_value_becomes_exactly_one(dtype, rng):
    assert (ours.normalize(rng.lognormal(size=(9999, 3)).astype(dtype), "max").max(1) == 1).all()


@each_norm
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("copy", [True, False])
def test_sparse_data_runs_on_the_kernels(copy, dtype, kind, norm, rng, passes):
    dense = (rng.integers(-9, 9, (300, 90)) * (rng.random((300, 90)) < 0.4)).astype(dtype)
    dense[[0, 7, -1]] = dense[:, -1] = 0
    for call in (
        lambda m, X: m.normalize(X, norm, copy=copy),
        lambda m, X: m.normalize(X, norm, copy=copy, axis=0),
        lambda m, X: m.Normalizer(norm, copy=copy).fit_transform(X),
    ):
        X, Y = kind(dense), kind(dense)
        found, expected = call(ours, X), call(theirs, Y)
        assert passes() >= 2  # the indices are checked first
        assert type(found) is type(expected)
        assert_alike(found.toarray(), expected.toarray(), 1e-6)
        assert_alike(X.toarray(), Y.toarray(), 1e-6)
        assert not (copy and np.shares_memory(found.indices, getattr(X, "indices", dense)))


def test_the_norms_of_sparse_data():
    X = sparse.csr_array(np.float32([[3, -4], [0, 0]]))
    found, expected = (m.normalize(X, "max", return_norm=True)[1] for m in (ours, theirs))
    assert_array_equal(found, expected, strict=True)
    with pytest.raises(NotImplementedError, match="return_norm"):
        ours.normalize(X, return_norm=True)


def test_sparse_duplicates_are_summed_and_nothing_stored_is_fine():
    X = sparse.csr_array(([1.0, 4, 2], [0, 1, 0], [0, 3]), shape=(1, 2))
    assert_allclose(ours.normalize(X).toarray(), [[0.6, 0.8]])
    assert ours.normalize(sparse.csr_array((3, 2))).nnz == 0


@each_norm
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array])
def test_bad_values_are_found_before_anything_changes(kind, dtype, bad, norm, rng):
    dense = rng.normal(size=(500, 300)).astype(dtype)
    dense[-1, 21] = bad
    for call in (
        lambda m: partial(m.normalize, norm=norm, copy=False),
        lambda m: partial(m.normalize, norm=norm),
        lambda m: m.Normalizer(norm, copy=False).transform,
        lambda m: m.Normalizer(norm, copy=False).fit_transform,
    ):
        found, _, X = outcome(call(ours), kind(dense.copy()))
        assert isinstance(found, tuple) and found == outcome(call(theirs), kind(dense.copy()))[0]
        assert_array_equal(X.toarray() if sparse.issparse(X) else X, dense)


def test_assume_finite_spoils_only_the_bad_row():
    with sklearn.config_context(assume_finite=True):
        Z = ours.normalize(np.array([[3.0, 4], [np.nan, 1]]), copy=False)
    assert_allclose(Z, [[0.6, 0.8], [np.nan, np.nan]])


def test_dense_data_runs_on_the_kernels(rng, passes):
    ours.Normalizer(copy=False).fit_transform(X := rng.random((9, 3)))
    ours.Normalizer().transform(X.tolist())
    assert passes() == 3


@each_norm
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_row_of_rounding_noise_is_left_alone(norm, dtype):
    R = np.array([[0.1] * 7, range(7)], dtype)
    R -= R.mean(1, keepdims=True)
    Z, norms = ours.normalize(R, norm, return_norm=True)
    assert R[0].any() and (Z[0] == R[0]).all() and norms[0] == 1
    assert_allclose(Z, theirs.normalize(R, norm), 1e-6)
