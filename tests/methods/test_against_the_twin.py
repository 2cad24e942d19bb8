import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnorm

from .. import strategies, twin
from ..helpers import assert_close_stats, assert_same_bits, recorded_warnings

pytestmark = [pytest.mark.usefixtures("simd"), pytest.mark.filterwarnings("ignore:feature")]


@given(st.data())
def test_stats_match_the_twin(data):
    shape, axis = data.draw(strategies.shapes_and_axes())
    X, weights = data.draw(strategies.arrays(shape)), data.draw(strategies.weights_for(shape, axis))
    found, expected = fastnorm.stats(X, axis=axis, weights=weights), twin.stats(X, axis, weights)
    for name in ("count", "missing", "weight_sum", "min", "max"):
        np.testing.assert_array_equal(getattr(found, name), expected[name])
    np.testing.assert_allclose(found.std(), expected["std"], rtol=1e-14)
    size = np.nan_to_num(abs(expected["mean"]) + expected["std"]) + 1e-300
    np.testing.assert_allclose(found.mean / size, expected["mean"] / size, rtol=0, atol=1e-13)


@given(st.data())
def test_scaling_matches_the_twin(data):
    shape, axis = data.draw(strategies.shapes_and_axes())
    X, (method, options) = data.draw(strategies.arrays(shape)), data.draw(strategies.methods)
    weights = (
        None
        if twin.by_quantiles(method, **options)
        else data.draw(strategies.weights_for(shape, axis, options.get("ddof")))
    )
    expected, constant = twin.fit_and_transform(X, axis, method, weights, **options)
    original, out = X.copy(), None
    target = data.draw(st.sampled_from(["new", "same", "other"]))
    if target == "same" and X.dtype.kind == "f":
        out = X
    elif target == "other":
        out = data.draw(strategies.layouts(shape, data.draw(st.sampled_from(strategies.FLOATS))))
        out = np.ma.MaskedArray(out) if np.ma.isMA(X) else out

    Z, scaler = fastnorm.fit_and_transform(
        X, axis=axis, method=method, weights=weights, out=out, **options
    )

    assert Z is out or (
        out is None and Z.dtype.char == (X.dtype.char if X.dtype.kind == "f" else "d")
    )
    tolerance = max(1e-12, float(np.finfo(Z.dtype).eps))
    with np.errstate(over="ignore"):
        expected = np.where(np.isinf(expected.astype(Z.dtype)), expected.astype(Z.dtype), expected)
    np.testing.assert_allclose(twin.as_float(Z), expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(scaler.constant, constant)
    np.testing.assert_array_equal(np.ma.getmaskarray(Z), np.ma.getmaskarray(original))
    if out is not X:
        assert_same_bits(X, original)
    again = scaler.transform(original, dtype=Z.dtype)
    np.testing.assert_array_equal(twin.as_float(again), twin.as_float(Z))


@given(st.data())
def test_the_inverse_undoes_the_transform(data):
    shape, axis = data.draw(strategies.shapes_and_axes())
    X, (method, options) = data.draw(strategies.arrays(shape)), data.draw(strategies.methods)
    options = {name: value for name, value in options.items() if name not in ("clip", "winsorize")}
    Z, scaler = fastnorm.fit_and_transform(X, axis=axis, method=method, dtype="f8", **options)
    expected = twin.as_float(X).copy()
    for index, scale in zip(twin.features_of(expected, axis)[0], scaler.scale.flat, strict=True):
        expected[index] = np.nan if np.isnan(scale) else expected[index]  # it could not be fitted
    size = abs(expected[np.isfinite(expected)]).max(initial=1)
    restored = scaler.inverse_transform(Z, out=Z if data.draw(st.booleans()) else None)
    np.testing.assert_allclose(twin.as_float(restored), expected, rtol=0, atol=1e-14 * size)


@given(st.data())
def test_any_split_merges_to_the_whole(data):
    shape, axis = data.draw(strategies.shapes_and_axes())
    X = data.draw(strategies.arrays(shape, strategies.FLOATS))
    along = 0 if axis is None else np.atleast_1d(axis)[0]
    cuts = sorted(data.draw(st.lists(st.integers(0, shape[along]), max_size=6)))
    parts, whole = np.split(X, cuts, along), fastnorm.stats(X, axis=axis)
    assert_close_stats(sum(fastnorm.stats(part, axis=axis) for part in parts[::-1]), whole)
    assert_close_stats(fastnorm.stats_from_batches(iter(parts), axis=axis), whole)


@given(st.data())
def test_infinities_are_named_in_one_warning(data):
    shape, axis = data.draw(strategies.shapes_and_axes(most_features=8))
    X = data.draw(strategies.arrays(shape, strategies.FLOATS))
    values = twin.as_float(X)
    indices, features = twin.features_of(values, axis)
    labels = list(np.ndindex(features)) if len(features) > 1 else range(len(indices))
    held = [label for label, at in zip(labels, indices, strict=True) if np.isinf(values[at]).any()]
    scaler = fastnorm.Scaler(np.zeros(features), 1.0, axis=axis)
    for call in (
        scaler.transform,
        scaler.inverse_transform,
        lambda X: fastnorm.stats(X, axis=axis),
    ):
        with recorded_warnings() as caught:
            call(X)
        assert len(caught) == bool(held)
        assert not held or f" {', '.join(map(repr, held))} held infinities" in str(
            caught[0].message
        )
