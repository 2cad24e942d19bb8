"""Leaving out a step, clipping to a number, and the ways to carry a scaler elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from ..helpers import assert_close_stats, assert_same_bits


@pytest.fixture
def X(rng):
    return rng.lognormal(1, 1, (200, 5))


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_steps_can_be_left_out(X, method):
    low, median, high = np.percentile(X, [25, 50, 75], 0)
    center, scale = (X.mean(0), X.std(0)) if method == "standard" else (median, high - low)
    for options, expected in [
        ({"center": False}, X / scale),
        ({"scale": False}, X - center),
        ({"center": False, "scale": False}, X),
        ({"clip": 1.5}, np.clip((X - center) / scale, -1.5, 1.5)),
    ]:
        Z, scaler = fastnorm.fit_and_transform(X, method=method, **options)
        assert_allclose(Z, expected, atol=1e-13)
        assert_same_bits(fastnorm.from_dict(scaler.to_dict()).transform(X), Z)


def test_without_centring_a_result_can_overflow():
    with pytest.warns(RuntimeWarning, match="overflowed"):
        fastnorm.standardize([1e50, 2e50], scale=False, dtype="f4")


@pytest.mark.parametrize("clip", [0, -1, np.inf, np.nan, "3"])
def test_bad_clips(X, clip):
    with pytest.raises((ValueError, TypeError), match="clip"):
        fastnorm.standardize(X, clip=clip)


def test_a_number_to_clip_to_leaves_the_inverse_alone():
    scaler = fastnorm.Scaler(10, 2, clip=3)
    assert scaler.clip == 3 and scaler.transform([0, 12, 20]).tolist() == [-3, 1, 3]
    assert scaler.inverse_transform([5]) == 20


def test_weights_broadcast_along_an_example_axis(rng):
    X, weights = rng.normal(size=(6, 4, 3)), rng.random((1, 4))
    full = np.broadcast_to(weights, (6, 4))
    mean = np.average(X, (0, 1), np.broadcast_to(full[..., None], X.shape))
    assert_allclose(fastnorm.standardize(X, axis=(0, 1), weights=weights, scale=False), X - mean)


def test_with_axis(rng):
    images = rng.normal(5, 2, (4, 6, 7, 3))
    Z, scaler = fastnorm.fit_and_transform(images, axis=(0, 1, 2), method="minmax")
    moved = scaler.with_axis((0, 2, 3)).transform(images.transpose(0, 3, 1, 2))
    assert_array_equal(moved, Z.transpose(0, 3, 1, 2))
    assert_array_equal(scaler.with_axis(0).transform(images[0, 0]), Z[0, 0])
    with pytest.raises(ValueError, match="axis=None"):
        scaler.with_axis(None)


def test_dicts_are_plain_and_checked(X, tmp_path):
    for saved in (fastnorm.fit(X), fastnorm.stats(X), fastnorm.fit(X, by=np.arange(200) % 2)):
        saved.save(tmp_path / "saved.json")
        state = saved.to_dict()
        assert state == json.loads((tmp_path / "saved.json").read_text())
        assert fastnorm.from_dict(state).to_dict() == state
        for damage in ({"shape": [4]}, {"version": 9}, {"format": []}, {"more": 1}, {"axis": "0"}):
            with pytest.raises(ValueError):
                fastnorm.from_dict(state | damage)
    with pytest.raises(ValueError, match="not finite"):
        fastnorm.from_dict(fastnorm.fit(X).to_dict() | {"center": [np.nan] * 5})
    with pytest.raises(TypeError, match="dict"):
        fastnorm.from_dict("scaler.json")


def test_updated(X, rng):
    first, weights = fastnorm.stats(X[:3]), rng.random(len(X))
    frame, total = pd.DataFrame(X, columns=list("abcde")), first
    for row in X[3:50]:
        total = total.updated(row)
    assert_close_stats(total.updated(X[50:]), fastnorm.stats(X))
    assert first.count.tolist() == [3] * 5
    named = fastnorm.stats(frame[:3]).updated(frame.iloc[3]).updated(frame.iloc[4:, ::-1])
    assert_close_stats(named, fastnorm.stats(X))
    weighted = fastnorm.stats(X[:9], weights=weights[:9]).updated(X[9], weights[9])
    assert_close_stats(weighted.updated(X[10:], weights[10:]), fastnorm.stats(X, weights=weights))
    with pytest.raises(ValueError, match="5 features"):
        first.updated(X[0, :4])
    with pytest.warns(RuntimeWarning, match="feature 1 held inf"):
        assert first.updated(np.array([1, np.inf, 1, 1, 1])).missing.tolist() == [0, 1, 0, 0, 0]
