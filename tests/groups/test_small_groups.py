"""Many small groups are fitted without a table of moments, and wide rows are transformed group by
group. Both must agree with NumPy, and with the ways that take any groups."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._groups import group_moments

from ..exact import Exact
from ..helpers import assert_same_bits, recorded_jobs, recorded_warnings
from ..scaling import sweep


@pytest.fixture
def small_fits(monkeypatch):
    """Lists the jobs for small groups that have been made."""
    return recorded_jobs(monkeypatch, group_moments, "SmallGroupsFitJob")


def by_pandas(X, by, method):
    each = pd.DataFrame(np.ma.filled(X.astype(float), np.nan)).groupby(by)
    if method == "standard":
        return each.mean(), each.std(ddof=0)
    return each.min(), each.max() - each.min()


@pytest.mark.parametrize("shuffled", [False, True], ids=["in runs", "shuffled"])
@pytest.mark.parametrize(
    ("groups", "features", "longest"),
    [(4200, 1, 12), (4200, 1, 60), (1500, 3, 70), (110, 40, 300), (4, 1100, 9), (2, 2100, 90)],
)
def test_every_layout_beside_pandas(rng, small_fits, groups, features, longest, shuffled, simd):
    lengths = rng.integers(4, longest, groups)
    lengths[groups // 2] += 256 * (groups > 100)  # One is much longer than its neighbours.
    by = rng.permutation(groups).repeat(lengths)
    by = rng.permutation(by) if shuffled else by
    layouts = ["C", "Fortran", "sliced", "strided", "stacked"]
    types = itertools.cycle(["f8", "f4", "f4", "f8", ">f8", "i4"])
    for layout, method in zip(layouts * 2, ["standard"] * 6 + ["minmax"] * 4, strict=True):
        X, axis = sweep.LAYOUTS[layout](len(by), features, np.dtype(next(types)))
        X[...] = rng.uniform(0, 1e6, X.shape)
        if X.dtype.kind == "f" and rng.random() < 0.5:
            X[rng.random(X.shape) < 0.001] = np.nan
        small_fits.clear()
        grouped = fastnorm.fit(X, axis=axis, by=by, method=method)
        assert len(small_fits) == 1
        center, scale = by_pandas(np.moveaxis(X, axis, 0).reshape(len(by), -1), by, method)
        assert_allclose(grouped.center.reshape(groups, -1), center, 1e-13)
        assert_allclose(grouped.scale.reshape(groups, -1), scale, 1e-11)
        assert_same_bits(grouped.pooled.scale, fastnorm.fit(X, axis=axis, method=method).scale)


@pytest.mark.parametrize("length", [10, 30])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_accuracy_beside_very_different_neighbours(rng, small_fits, dtype, length):
    wide = dtype == "f8"
    offsets = np.resize([0, 1e12 if wide else 1e4, -4e12 if wide else -1e5, 3, 3, 0], 4200)
    units = np.resize([1, 1, 1, 1e200 if wide else 1e30, 1e-200 if wide else 1e-30, 1], 4200)
    by = np.arange(4200).repeat(length)
    x = ((rng.normal(size=len(by)) + offsets[by]) * units[by]).astype(dtype)
    z = fastnorm.standardize(x, by=by)
    assert small_fits
    for label in (*range(12), *range(4194, 4200)):
        assert Exact(x[by == label]).error_in_eps(z[by == label], 40) <= (8 if wide else 1)


@pytest.mark.parametrize("options", [{}, {"ddof": 1}, {"center": False}, {"scale": False}])
@pytest.mark.parametrize("length", [6, 30])
def test_odd_groups_fare_as_with_a_table(rng, small_fits, monkeypatch, options, length):
    by = np.r_[np.arange(2500).repeat(length), 2500]
    X = np.ma.masked_greater(np.asfortranarray(rng.normal(size=(len(by), 2))), 3)
    X[by == 7, 0], X[by == 8, 1], X[100, 0] = 5, np.nan, np.inf
    results = []
    for most in (256, 0):
        monkeypatch.setattr(group_moments, "SMALL_GROUP", most)
        for data in (X, X.data):
            with recorded_warnings() as caught:
                grouped = fastnorm.fit(data, by=by, **options)
            results.append((grouped, [str(warning.message) for warning in caught]))
    assert len(small_fits) == 2
    for (small, warned), (tabled, expected) in zip(results[:2], results[2:], strict=True):
        assert warned == expected and len(warned) == 1
        assert_array_equal(small.constant, tabled.constant)
        assert_allclose([small.center, small.scale], [tabled.center, tabled.scale], 1e-14, 1e-15)


def test_threads_change_no_bit(rng, small_fits):
    by = np.arange(20_000).repeat(rng.integers(2, 60, 20_000))
    x, results = rng.normal(7, 1, len(by)), []
    x[rng.integers(0, len(x), 50)] = np.nan
    for threads in (1, 2, 5):
        fastnorm.set_num_threads(threads)
        results.append(fastnorm.standardize(x, by=by))
        assert_same_bits(results[-1], results[0])
    assert len(small_fits) == 3


@pytest.mark.parametrize("rows", [3000, 5000])
def test_the_columns_of_a_frame(rng, small_fits, rows):
    X, by = rng.normal(size=(rows, 20)), rng.permutation(rows) % 300
    frame = pl.DataFrame(X).with_columns(key=by)
    assert_allclose(fastnorm.fit(frame, by="key").scale, by_pandas(X, by, "standard")[1], 1e-12)
    assert small_fits


@pytest.mark.parametrize("features", [*sweep.around(sweep.size("LONG_ROW")), 1030])
@pytest.mark.parametrize("length", [1, *sweep.around(sweep.size("MIN_RUN"))])
def test_each_row_gets_the_bits_of_its_own_scaler(rng, features, length, simd):
    by = rng.integers(0, 7, 300).repeat(length)
    for X in (rng.normal(3, 1, (len(by), features)).astype("f4"), rng.normal(size=len(by))):
        grouped = fastnorm.fit(X, by=by, winsorize=(5, 95))
        masked = np.ma.masked_greater(X, 4)
        Z, Z_of_masked = grouped.transform(X, pd.Series(by)), grouped.transform(masked, by)
        for label in range(7):
            assert_same_bits(Z[by == label], grouped[label].transform(X[by == label]))
        assert_array_equal(Z_of_masked.data, np.where(masked.mask, X, Z))
