"""Polars keeps each column in memory of its own, and one job reads many of them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastnorm
from fastnorm._core.pieces import Columns, Examples, Piece, Values
from fastnorm._core.types import ALL
from fastnorm._methods import METHODS
from fastnorm._scaling.moments import measure

from .. import twin
from ..helpers import peak_bytes

LONG = pytest.param((140_000, 3), marks=pytest.mark.slow)


def frame_of(X):
    return pl.DataFrame({f"c{j}": column.copy() for j, column in enumerate(X.T)})


@pytest.mark.parametrize("shape", [(3, 2), (20, 15), (2047, 17), (2048, 17), LONG], ids=str)
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i8", "?"])
@pytest.mark.parametrize("method", METHODS)
def test_against_the_twin(rng, shape, dtype, method):
    X = (rng.uniform(-0.4, 1, shape).clip(0) * rng.uniform(20, 200, shape[1])).astype(dtype)
    weights = None if twin.by_quantiles(method) else rng.integers(1, 4, len(X))
    for how in ({}, {"weights": weights}):
        expected, _ = twin.fit_and_transform(X, 0, method, how.get("weights"))
        Z, scaler = fastnorm.fit_and_transform(frame_of(X), method=method, **how)
        for found in (Z, scaler.transform(frame_of(X))):
            assert_allclose(found.to_numpy(), expected, atol=1e-6 if dtype == "f4" else 1e-11)


@pytest.mark.parametrize("method", ["standard", "robust"])
@pytest.mark.parametrize("groups", [3, 3000])
def test_groups_and_one_scaler_for_all_columns(rng, method, groups):
    X, labels = rng.normal(np.arange(5), 2, (30_000, 5)), rng.integers(groups, size=30_000)
    found, expected = (
        fastnorm.fit_and_transform(own, by=labels, method=method)[0] for own in (frame_of(X), X)
    )
    assert_allclose(found.to_numpy(), expected, atol=1e-11)
    shared = fastnorm.fit(X, axis=None, method=method)
    assert_allclose(shared.transform(frame_of(X)).to_numpy(), shared.transform(X), atol=1e-14)


def test_one_job_reads_them_without_a_copy(rng, passes):
    X = rng.normal(size=(100_000, 12))
    frame = frame_of(X)
    assert_allclose(fastnorm.stats(frame).mean, X.mean(0), atol=1e-14)
    assert passes() == 1
    assert peak_bytes(lambda: fastnorm.stats(frame)) < X.nbytes / 4


def test_columns_that_are_laid_out_differently(rng):
    X = rng.normal(size=(500, 3))
    for odd in (X[:, 1], X[:, 1].astype(">f8"), X[::-1, 1].copy()[::-1]):
        columns = Columns([X[:, 0].copy(), odd, X[:, 2].copy()])
        found = measure(Piece(Values(columns), Examples((0,)), ALL, lambda: 1))
        assert_allclose(found.mean, X.mean(0), atol=1e-14)


def test_a_lazy_query_with_batches_of_any_size(rng):
    X = rng.normal(5, 2, (300_000, 20))
    parts = np.split(X, [0, 1, 7, 500, 280_000])
    found = fastnorm.stats(pl.concat([frame_of(part).lazy() for part in parts]))
    assert (found.count == len(X)).all()
    assert_allclose(found.std(), X.std(0), rtol=1e-12)
