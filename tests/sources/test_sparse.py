import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastnorm

from .. import strategies, twin
from ..exact import Exact
from ..helpers import assert_close_stats, assert_same_bits, peak_bytes, skip_before

CLASSES = [
    getattr(sparse, f"{f}_{kind}") for f in ("csr", "csc", "coo") for kind in ("array", "matrix")
]


def arrays_of(X):
    return [X.data, X.row, X.col] if X.format == "coo" else [X.data, X.indices, X.indptr]


@st.composite
def matrices(draw):
    """With stored zeros, unsorted indices and duplicates."""
    rng, kind = draw(strategies.generators), draw(st.sampled_from(CLASSES))
    shape = [draw(st.sampled_from([1, 2, 7, 40, 300])) for _ in range(2)]
    stored = int(np.prod(shape) * draw(st.sampled_from([0, 0.05, 0.6, 1])))
    places = rng.choice(np.prod(shape), stored, replace=draw(st.booleans()))
    values = rng.integers(draw(st.sampled_from([-3, 0])), 9, stored)
    values = values.astype(draw(st.sampled_from(["f8", "f8", "f4", "i4"])))
    if values.dtype.kind == "f":
        values[rng.random(stored) < 0.05] = draw(st.sampled_from([0.5, np.nan, np.inf]))
    rows, columns = np.unravel_index(places, shape)
    X = kind(sparse.coo_array((values, (rows, columns)), shape))
    if X.format != "coo":
        lines, within = (rows, columns) if X.format == "csr" else (columns, rows)
        order, index_type = np.argsort(lines, kind="stable"), draw(st.sampled_from(["i4", "i8"]))
        starts = np.searchsorted(lines[order], range(len(X.indptr)))
        X = kind((values[order], within[order], starts), shape)
        X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    return X


@given(matrices(), st.sampled_from([0, 1, None]), strategies.methods, st.data())
@pytest.mark.filterwarnings("ignore:feature")
def test_sparse_data_is_its_dense_twin(X, axis, method_and_options, data):
    (method, options), dense, before = (
        method_and_options,
        X.toarray(),
        [array.copy() for array in arrays_of(X)],
    )
    weights = None
    if axis is not None and not twin.by_quantiles(method, **options):
        weights = data.draw(strategies.weights_for(X.shape, axis, options.get("ddof")))
    given = {"axis": axis, "weights": weights}
    assert_close_stats(fastnorm.stats(X, **given), fastnorm.stats(dense, **given))
    expected, constant = twin.fit_and_transform(dense, axis, method, weights, **options)
    out = np.ones(X.shape, order=data.draw(st.sampled_from("CF")))
    Z, scaler = fastnorm.fit_and_transform(X, method=method, out=out, **given, **options)
    assert Z is out
    assert_allclose(Z, expected, rtol=1e-12, atol=1e-12)
    assert_array_equal(scaler.constant, constant)

    options = {"method": "maxabs"} if "max" in method else {"method": method, "center": False}
    Z, scaler = fastnorm.fit_and_transform(X, **given, **options)
    assert type(Z) is type(X) and not any(map(np.shares_memory, arrays_of(Z), arrays_of(X)))
    assert_array_equal(Z.toarray(), scaler.transform(dense), strict=True)
    assert_array_equal(scaler.inverse_transform(Z).toarray(), scaler.inverse_transform(Z.toarray()))
    for actual, original in zip(arrays_of(X), before, strict=True):
        assert_same_bits(actual, original)
    if X.dtype.kind == "f":
        assert scaler.transform(X, out=X) is X
        assert_array_equal(X.toarray(), Z.toarray())


@pytest.mark.parametrize("kind", ["csr", "csc"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [30, 100_000])
def test_accuracy_and_threads(rng, kind, weighted, n):
    normal, two = rng.normal(size=n), rng.choice([0.1, 0.7], n)
    columns = [normal + 1e12, two + 1e12, np.r_[0, normal[1:] + 1e9], two * (normal > 1), two]
    dense = np.column_stack([*columns, normal * 1e200, (two + 3) * 1e-200])
    X, weights = (
        sparse.csr_array(dense).asformat(kind),
        rng.lognormal(0, 2, n) if weighted else None,
    )
    fits = []
    for threads in (1, 3):
        fastnorm.set_num_threads(threads)
        fits.append(fastnorm.fit(X, weights=weights))
    assert fits[0].to_dict() == fits[1].to_dict()
    for x, z in zip(dense.T, fits[0].transform(dense).T, strict=True):
        assert Exact(x, weights).error_in_eps(z, 50) <= 8


def test_nothing_is_made_dense_unasked():
    X = sparse.csr_array([[0.0, 1], [2, 0]])
    for out in (None, X):
        with pytest.raises(ValueError, match="center=False.*out="):
            fastnorm.standardize(X, out=out)
    assert X.toarray().tolist() == [[0, 1], [2, 0]]
    assert fastnorm.minmax_scale(X).toarray().tolist() == [[0, 1], [1, 0]]
    assert fastnorm.standardize(X, clip=0.5, out=np.empty((2, 2))).tolist() == [
        [-0.5, 0.5],
        [0.5, -0.5],
    ]
    data = X.data
    assert fastnorm.standardize(X, center=False, out=X).data is data and data.tolist() == [2, 2]


@pytest.mark.parametrize("method", ["standard", "maxabs", "robust"])
def test_cost_grows_with_the_stored_values(method):
    n = 200_000
    X = sparse.eye_array(n, format="csr")
    options = {} if method == "maxabs" else {"center": False}
    assert peak_bytes(lambda: fastnorm.fit_and_transform(X, method=method, **options)) < 500 * n
    assert "200,000 features" in str(fastnorm.report(X))


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
@pytest.mark.parametrize("bad", [-1, 50, 2**31 - 1])
@pytest.mark.parametrize(("which", "place"), [(1, 0), (1, 33), (1, -1), (2, 0), (2, 9), (2, -1)])
def test_indices_out_of_range(kind, bad, which, place):
    X = sparse.csr_array(np.ones((50, 50))).asformat(kind)
    arrays_of(X)[which][place] = (
        bad if kind == "coo" or which == 1 else -1 if bad < 0 else 2**31 - 1
    )
    calls = [
        fastnorm.stats,
        lambda X: fastnorm.fit(X, method="robust", axis=1),
        lambda X: fastnorm.Scaler(np.zeros(50), 2).transform(X, out=X),
        lambda X: fastnorm.standardize(X, out=np.empty((50, 50))),
        fastnorm.preprocessing.MaxAbsScaler(copy=False).fit_transform,
    ]
    for call in calls:
        with pytest.raises(ValueError, match="out of range"):
            call(X)
    assert (X.data == 1).all()


def test_refusals():
    X = sparse.csr_array(np.eye(3))
    for call, error, cause in [
        (lambda: fastnorm.fit(X.astype(complex)), TypeError, "complex"),
        (lambda: fastnorm.minmax_scale(X, out=X.copy()), TypeError, "the data itself"),
        (lambda: fastnorm.minmax_scale(X, dtype="f2"), TypeError, "float16"),
        (lambda: fastnorm.zscore(X), TypeError, "toarray"),
        (lambda: fastnorm.fit(np.eye(4)).transform(X), ValueError, "4 features"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_the_block_size_is_kept():
    X = sparse.bsr_array(np.arange(24.0).reshape(4, 6), blocksize=(1, 3))
    Z, scaler = fastnorm.fit_and_transform(X, method="maxabs")
    assert Z.blocksize == (1, 3)
    assert_array_equal(Z.toarray(), X.toarray() / scaler.scale)


@pytest.mark.parametrize("form", ["csr", "coo", "dok"])
def test_one_dimension_is_read_as_a_dense_row_is(form):
    if form == "csr":
        skip_before(scipy, "1.14", "has no CSR array of one dimension")
    X = np.array([[0.0, 2, 8], [3, 0, 4]])
    row, scaler = sparse.coo_array(X[1]).asformat(form), fastnorm.fit(X, method="maxabs")
    Z = scaler.transform(row)
    assert type(Z) is type(row) and Z.toarray().tolist() == [1, 0, 0.5]
    assert fastnorm.fit(X).transform(row, out=np.empty(3)).tolist() == [1, -1, -1]
    assert_close_stats(fastnorm.stats(row), fastnorm.stats(X[1]))
    assert_close_stats(fastnorm.stats(X[:1]).updated(row), fastnorm.stats(X))
    assert fastnorm.fit(row, method="robust").center == 3
