import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._engine.fitted import Fitted

from .. import strategies, twin
from ..exact import Exact
from ..helpers import assert_same_bits, peak_bytes
from ..scaling.sweep import STORAGES


@given(st.data())
@pytest.mark.filterwarnings("ignore:feature")
def test_each_group_is_its_own_twin(data):
    shape, _ = data.draw(strategies.shapes_and_axes(20_000))
    axis = (
        int(np.argmax(shape))
        if np.prod(shape) > 3000
        else data.draw(st.integers(0, len(shape) - 1))
    )
    X, (method, options) = data.draw(strategies.arrays(shape)), data.draw(strategies.methods)
    by = data.draw(strategies.generators).choice(
        [-5, 0, 3, 10**12], shape[axis], p=[0.6, 0.3, 0.09, 0.01]
    )
    weights = (
        None
        if twin.by_quantiles(method, **options)
        else data.draw(strategies.weights_for(shape, axis, options.get("ddof")))
    )
    out = data.draw(strategies.layouts(shape, "f8"))
    kwargs = {"axis": axis, "method": method, "weights": weights, **options}
    Z, grouped = fastnorm.fit_and_transform(X, by=by, out=np.ma.array(out), **kwargs)
    assert grouped.groups == tuple(np.unique(by))
    pooled = fastnorm.fit(X, **kwargs)
    for label in grouped:
        part, part_weights = (
            X.compress(by == label, axis),
            None if weights is None else weights[by == label],
        )
        expected, constant = twin.fit_and_transform(
            part, axis, method, part_weights, pooled.scale, **options
        )
        assert_allclose(twin.as_float(Z.compress(by == label, axis)), expected, 1e-12, 1e-12)
        assert_array_equal(grouped[label].constant, constant)
        for dtype in ("f4", "f8"):
            whole = grouped.transform(X, by, dtype=dtype).compress(by == label, axis)
            assert_array_equal(
                twin.as_float(whole), twin.as_float(grouped[label].transform(part, dtype=dtype))
            )
    assert_allclose(grouped.pooled.scale, pooled.scale, rtol=1e-13)
    assert_allclose(
        grouped.pooled.center / pooled.scale, pooled.center / pooled.scale, 1e-13, 1e-13
    )


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("arranged", [np.sort, np.asarray])
@pytest.mark.parametrize("n", [60, 300_000])
def test_accuracy_and_threads(rng, order, arranged, n):
    by = arranged(rng.integers(0, 5, n))
    offset, unit = np.array([[0, 1e12, -4e12, 3, 3], [1, 1, 1, 1e200, 1e-200]])[:, by, None]
    X = np.array(
        (np.c_[rng.normal(size=n), rng.choice([0.1, 0.7], n)] + offset) * unit, order=order
    )
    fastnorm.set_num_threads(1)
    Z = fastnorm.standardize(X, by=by)
    fastnorm.set_num_threads(3)
    assert_same_bits(fastnorm.standardize(X, by=by), Z)
    for label, feature in np.ndindex(5, 2):
        assert Exact(X[by == label, feature]).error_in_eps(Z[by == label, feature], 40) <= 8


@pytest.mark.parametrize("order", ["C", "F"])
def test_many_groups_on_threads(rng, order):
    X, by = np.array(rng.normal(9, 2, (200_000, 4)), order=order), rng.integers(0, 40_000, 200_000)
    by_group = pd.DataFrame(X).groupby(by)
    expected = ((X - by_group.transform("mean")) / by_group.transform("std", ddof=0)).fillna(0)
    fastnorm.set_num_threads(3)
    Z, grouped = fastnorm.fit_and_transform(X, by=by)
    assert_allclose(Z, expected, atol=1e-8)
    assert_allclose(grouped.inverse_transform(Z, by), X, rtol=1e-13)
    fastnorm.set_num_threads(1)
    assert_same_bits(fastnorm.standardize(X, by=by), Z)


def test_the_data_is_not_copied(rng):
    fastnorm.set_num_threads(2)
    X, by = rng.normal(size=(500_000, 10)), rng.integers(0, 100, 500_000)
    assert peak_bytes(lambda: fastnorm.standardize(X, by=by, out=X)) < X.nbytes / 10


TEXT = ["b", None, "a", "b", None, "a"]


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        (TEXT, ("a", "b", None)),
        *((pd.Series(TEXT, dtype=t), ("a", "b", None)) for t in (object, "string", "category")),
        *((pl.Series(TEXT, dtype=t), ("a", "b", None)) for t in (pl.String, pl.Categorical)),
        (pa.array(TEXT), ("a", "b", None)),
        (pa.chunked_array([TEXT[:2], TEXT[2:]]).dictionary_encode(), ("a", "b", None)),
        (np.array(["b", "c", "a"] * 2), ("a", "b", "c")),
        ([1, "1", True] * 2, (True, 1, "1")),
        ([7, np.nan, 2, 7.0, None, 2], (2, 7, None)),
        *((pd.Series([7, None, 2] * 2, dtype=t), (2, 7, None)) for t in ("Int64", float)),
        (pl.Series([7, None, 2] * 2), (2, 7, None)),
        (pl.Series([True, None, False] * 2), (False, True, None)),
        (np.ma.masked_equal([7, 0, 2] * 2, 0), (2, 7, None)),
        (np.array([2**64 - 1, 2**64 - 2, 5] * 2, "u8"), (5, 2**64 - 2, 2**64 - 1)),
        (np.array([127, -128, 0] * 2, "i1"), (-128, 0, 127)),
    ],
)
def test_labels_keep_their_types(by, groups, tmp_path):
    x = np.array([1.0, 10, 100, 3, 30, 300])
    Z, grouped = fastnorm.fit_and_transform(x, by=by)
    grouped.save(tmp_path / "groups.json")
    for actual in (
        grouped,
        fastnorm.load(tmp_path / "groups.json"),
        pickle.loads(pickle.dumps(grouped)),
    ):
        assert repr(actual.groups) == repr(groups)
        assert actual.transform(x, by).tolist() == Z.tolist() == [-1] * 3 + [1] * 3


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("method", ["minmax", "robust"])
def test_frames_name_their_groups(make, method):
    columns = {"store": list("nnnnss"), "x": [1.0, 3, 10, 30, 5, 7], "month": [1, 1, 2, 2, 1, 1]}
    X = make(columns | {"y": [6, 4, 60, 40, 9, 8]})
    Z, grouped = fastnorm.fit_and_transform(X, by=["store", "month"], method=method)
    low = -1 if method == "robust" else 0
    expected = columns | {"x": [low, 1] * 3, "y": [1, low] * 3}
    assert (grouped.by, grouped.feature_names) == (("store", "month"), ("x", "y"))
    assert grouped.groups == (("n", 1), ("n", 2), ("s", 1)) and grouped.scale.shape == (3, 2)
    for actual in (Z, fastnorm.from_dict(grouped.to_dict()).transform(X)):
        assert type(actual) is type(X)
        assert {name: np.asarray(actual[name]).tolist() for name in expected} == expected
    assert np.asarray(grouped.inverse_transform(Z[:2])["x"]).tolist() == [1, 3]
    assert grouped["s", 1].transform([7, 8]).tolist() == [1, low]


def test_unseen_labels():
    grouped, x = fastnorm.fit([0, 2, 10, 12], by=list("aabb"), method="minmax"), np.array([2.0, 6])
    with pytest.raises(ValueError, match="'west' was not seen"):
        grouped.transform(x, by=["a", "west"], out=x)
    assert x.tolist() == [2, 6]
    assert grouped.transform(x, by=["a", "west"], unseen="pooled").tolist() == [1, 0.5]
    assert "a" in grouped and "west" not in grouped and len(grouped) == 2
    with pytest.raises(KeyError, match="west"):
        grouped["west"]
    with pytest.raises(AttributeError, match="immutable"):
        grouped.groups = ()


def test_one_example():
    frame = pd.DataFrame({"g": list("aabb"), "x": [0.0, 2, 10, 30], "y": [1.0, 2, 3, 4]})
    grouped = fastnorm.fit(frame, by="g")
    assert grouped.transform(frame.iloc[2]).to_dict() == {"g": "b", "x": -1, "y": -1}
    assert grouped.transform([30, 3], by="b").tolist() == [1, -1]


def test_warnings_name_the_feature():
    with pytest.warns(RuntimeWarning, match="feature 1 held inf"):
        fastnorm.standardize([[1, 1], [2, np.inf], [3, 2]], by=[0, 0, 0])
    with pytest.warns(RuntimeWarning, match=r"2\*\*53"):
        fastnorm.fit(np.array([2**60, 2**60 + 10**6, 1, 2]), by=[0, 0, 1, 1])


def test_refusals():
    X, frame = np.ones((4, 2)), pd.DataFrame({"g": [1, 2], "x": [1.0, 2]})
    for call, error, cause in [
        (lambda: fastnorm.fit(X, by=[1, 2]), ValueError, "2 labels.*4 examples"),
        (lambda: fastnorm.fit(X, by=[1j] * 4), TypeError, "must be numbers, text"),
        (lambda: fastnorm.fit(X, by="store"), TypeError, "one label for each"),
        (lambda: fastnorm.fit(X, by=[1] * 2, axis=None), ValueError, "shape of the example axes"),
        (lambda: fastnorm.fit(fastnorm.stats(X), by=[1] * 4), ValueError, "finished Stats"),
        (lambda: fastnorm.fit(frame, by="store"), ValueError, "missing column 'store'"),
        (lambda: fastnorm.fit(frame, by="g", columns=["g"]), ValueError, "'g' is in by="),
        (lambda: fastnorm.fit(X, by=[1] * 4).transform(X), TypeError, "by="),
        (lambda: fastnorm.fit(frame, by="g").transform(frame, unseen="skip"), ValueError, "unseen"),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.parametrize("dtype", ["f4", "f8", ">i2"])
def test_many_groups_in_fortran_order(rng, dtype):
    X, labels = rng.normal(0, 99, (30_000, 5)).astype(dtype, order="F"), np.arange(30_000) % 3000
    parts = X.astype("f8").reshape(10, 3000, 5)
    expected = ((parts - parts.mean(0)) / parts.std(0)).reshape(X.shape)
    np.testing.assert_allclose(fastnorm.standardize(X, by=labels), expected, atol=5e-7)


def test_a_forecast_is_inverted_directly(rng):
    ids = np.array(["c", "a", "b"])
    history = pd.DataFrame({"id": ids.repeat(30), "price": rng.random(90), "sold": rng.random(90)})
    grouped, by_group = fastnorm.fit(history, by="id"), history.groupby("id", sort=False)
    mean, std = by_group.mean().to_numpy(), by_group.std(ddof=0).to_numpy()
    sold = grouped.select("sold")
    assert (sold.feature_names, sold.groups, sold.by) == (("sold",), grouped.groups, ("id",))
    for shape in [(3,), (3, 1), (3, 2), (3, 40), (3, 7, 5)]:
        z = rng.normal(size=shape)
        expected = (z.T * std[:, 1] + mean[:, 1]).T
        for layout in (z, np.asfortranarray(z)):
            assert_allclose(sold.inverse_transform(layout, ids), expected)
    z = rng.normal(size=(3, 24, 2))
    assert_allclose(grouped.inverse_transform(z, ids), z * std[:, None] + mean[:, None])
    with pytest.raises(ValueError, match="lie along the first"):
        grouped.inverse_transform(z, ids.repeat(8))


@pytest.mark.parametrize("axis", [(0, 1), (0, 2), (1, 2), (0, 2, 3), None], ids=str)
@pytest.mark.parametrize("method", ["standard", "robust"])
@pytest.mark.parametrize("shape", [(6, 4, 3, 2), (9, 40, 35, 3)], ids=str)
def test_several_example_axes(rng, axis, method, shape):
    axes = range(4) if axis is None else axis
    examples = [shape[at] for at in axes]
    partial = [examples[0], 1, *examples[2:]]
    for labelled in (examples, examples[:1], partial):
        by = rng.permutation(np.prod(labelled)).reshape(labelled) % 3
        flat = np.broadcast_to(
            by.reshape(by.shape + (1,) * (len(axes) - by.ndim)), examples
        ).ravel()
        for storage in STORAGES.values():
            X = storage(shape, "f8")
            X[...] = rng.normal(5, 2, shape)
            Z, grouped = fastnorm.fit_and_transform(X, axis=axis, by=by, method=method)
            x, z = (np.moveaxis(a, axes, range(len(axes))).reshape(len(flat), -1) for a in (X, Z))
            for label in range(3):
                expected, _ = twin.fit_and_transform(x[flat == label], 0, method)
                assert_allclose(z[flat == label], expected, atol=1e-13)
            assert_same_bits(fastnorm.from_dict(grouped.to_dict()).transform(X, by), Z)


@pytest.mark.parametrize("kwargs", [{}, {"method": "minmax", "clip": True}], ids=str)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_one_row_takes_the_short_cut(rng, monkeypatch, kwargs, dtype):
    X = rng.normal(50, 9, (60, 5)).astype(dtype)
    for labels in ([3, 1, 2], ["c", "a", "b"], np.array(["2024", "2001", "2020"], "M8[D]")):
        by = np.tile(labels, 20)
        grouped = fastnorm.fit(X, by=by, **kwargs)
        for call in (grouped.transform, grouped.inverse_transform):
            expected = call(X, by)
            with monkeypatch.context() as patch:
                patch.delattr(Fitted, "write")
                for row in range(3):
                    assert_same_bits(call(X[row], labels[row]), expected[row])
                    assert_same_bits(call(X[row], by[row]), expected[row])
                    assert_same_bits(call(X[[row]], by[[row]]), expected[[row]])


def test_one_row_with_a_label_that_is_not_there():
    grouped, x = (
        fastnorm.fit([[0, 0], [2, 4], [4, 8], [6, 12]], by=[0, 0, 1, 1]),
        np.array([3.0, 6]),
    )
    assert grouped.transform(x, 2, "pooled").tolist() == [0, 0]
    for label, cause in [(2, "not seen"), (True, "changed their type"), ("1", "changed their")]:
        with pytest.raises(ValueError, match=cause):
            grouped.transform(x, label, out=x)
    assert x.tolist() == [3, 6]


def test_one_row_with_a_key_of_two_parts():
    X, by = np.array([[0.0, 0], [2, 4], [4, 8], [6, 12]]), [("a", 1)] * 2 + [("b", 1)] * 2
    grouped, x = fastnorm.fit(X, by=by), np.array([3.0, 6])
    assert grouped.transform(x, ("a", 1)).tolist() == [2, 2]
    assert grouped.transform(x, ("z", 1), "pooled").tolist() == [0, 0]
    assert grouped.transform(X, tuple(by))[:, 0].tolist() == [-1, 1, -1, 1]
    assert fastnorm.stats(X, by=by).updated(x, by=("z", 1)).groups[-1] == ("z", 1)


def test_a_list_of_series_is_refused_beside_an_array():
    frame = pd.DataFrame({"g": [1, 2], "h": [1, 2], "x": [1.0, 2]})
    for by in ([frame.g, frame.h], ["g", frame.h], (pl.Series([1, 2]),)):
        with pytest.raises(TypeError, match="list of series"):
            fastnorm.stats(frame.to_numpy(), by=by)
