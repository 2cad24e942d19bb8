"""Groups whose examples lie in runs have jobs of their own. These must agree with the twin, and
with the jobs that take labels in any order."""

import itertools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._groups import group_moments, grouped_transform, numbering
from fastnorm._groups.numbering import find_runs

from .. import twin
from ..exact import Exact
from ..helpers import assert_close_stats, assert_same_bits, recorded_warnings
from ..scaling import sweep

BY_RUNS = {"RunMomentsJob", "RunTransformJob"}
INTERLEAVED = {"GroupMomentsJob", "GroupTransformJob"}
MEASURING = {"RunMomentsJob", "GroupMomentsJob"}
TRANSFORMING = {"RunTransformJob", "GroupTransformJob"}


@pytest.fixture
def jobs(monkeypatch):
    """A function that tells which kinds of job were made since it was last called. Fits keep a
    table of moments, however small their groups; test_small_groups.py has the other way."""
    monkeypatch.setattr(group_moments, "SMALL_GROUP", 0)
    made = Counter()

    def counted(job):
        return lambda *arguments, **kwargs: made.update([job.__name__]) or job(*arguments, **kwargs)

    for module, names in (group_moments, MEASURING), (grouped_transform, TRANSFORMING):
        for name in names:
            monkeypatch.setattr(module, name, counted(getattr(module, name)))
    return lambda: {name for name in [*made] if made.pop(name)}


@pytest.fixture
def as_interleaved(monkeypatch):
    """Makes a call as if its labels had no runs."""

    def call(function, *arguments, **kwargs):
        with monkeypatch.context() as patch:
            patch.setattr(numbering, "find_runs", lambda labels: (labels, None))
            return function(*arguments, **kwargs)

    return call


@pytest.mark.parametrize("repeats", [False, True], ids=["a run each", "groups come back"])
@pytest.mark.parametrize("name", sweep.RUN_LENGTHS)
def test_every_length_type_and_layout(rng, jobs, as_interleaved, name, repeats, simd):
    lengths = np.array(sweep.RUN_LENGTHS[name])
    by = (rng.permutation(len(lengths)) if not repeats else np.arange(len(lengths)) % 3).repeat(
        lengths
    )
    layouts = ["C", "Fortran", "sliced", "strided", "stacked"]
    cases = itertools.product([1, 3, 40] if len(by) < 20_000 else [1, 3], layouts)
    for (features, layout), method in zip(cases, itertools.cycle(["standard", "minmax"])):
        dtype = rng.choice([*sweep.TYPES, *[np.dtype("f4"), np.dtype("f8")] * 9])
        X, axis = sweep.LAYOUTS[layout](len(by), features, dtype)
        X[...] = rng.uniform(0, 2 if dtype.kind == "b" else 99, X.shape).astype(
            "i8" if dtype.kind == "b" else "f8"
        )
        if dtype.kind == "f" and rng.random() < 0.5:
            X[rng.random(X.shape) < 0.01] = np.nan
        kwargs = {"axis": axis, "by": by}
        jobs()
        with recorded_warnings():  # a short run may have no valid value
            actual, grouped = fastnorm.stats(X, **kwargs), fastnorm.fit(X, method=method, **kwargs)
            Z = grouped.transform(X, by)
            back = grouped.inverse_transform(
                Z, by, out=sweep.LAYOUTS[layout](len(by), features, "f4")[0]
            )
            assert jobs() == BY_RUNS
            assert_close_stats(actual, as_interleaved(fastnorm.stats, X, **kwargs))
            assert_same_bits(Z, as_interleaved(grouped.transform, X, by))
            assert_array_equal(back, as_interleaved(grouped.inverse_transform, Z, by, dtype="f4"))
            assert jobs() == INTERLEAVED
        label = by[np.cumsum(lengths)[lengths.argmax()] - 1]
        expected, _ = twin.fit_and_transform(X.compress(by == label, axis), axis, method)
        tolerance = 1e-12 if Z.itemsize == 8 else 1e-6 if Z.itemsize == 4 else 2e-2
        assert_allclose(Z.compress(by == label, axis).astype(float), expected, tolerance, tolerance)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("length", sweep.around(sweep.size("MIN_RUN")))
def test_runs_are_found_if_they_are_long_enough(dtype, length):
    labels = (np.arange(20_000) % 100 - 3).astype(dtype).repeat(length)
    actual, starts = find_runs(labels)
    if length < sweep.size("MIN_RUN"):
        assert actual is labels and starts is None
    else:
        assert_array_equal(actual, labels[::length], strict=True)
        assert_array_equal(starts, np.arange(20_001) * length)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [20, 200, 300, 70_000])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_accuracy_beside_very_different_neighbours(rng, jobs, dtype, length, shape):
    wide = dtype == "f8"
    offsets = np.array([0, 1e12 if wide else 1e4, -4e12 if wide else -1e5, 3, 3, 0])
    units = np.array([1, 1, 1, 1e200 if wide else 1e30, 1e-200 if wide else 1e-30, 1])
    by = np.arange(6).repeat(length)
    X = ((rng.normal(size=(*shape, len(by))) + offsets[by]) * units[by]).T.astype(dtype, order="C")
    Z = fastnorm.standardize(X, by=by)
    assert jobs() == BY_RUNS
    for label in range(6):
        x, z = (array[by == label].reshape(length, -1)[:, -1] for array in (X, Z))
        assert Exact(x).error_in_eps(z, 40) <= (8 if wide else 1)


@pytest.mark.parametrize("groups", [3, 5000])
@pytest.mark.parametrize("features", [1, 5])
def test_threads_change_no_bit(rng, jobs, groups, features):
    by = (np.arange(5000) % groups).repeat(rng.integers(1, 200, 5000))
    X, results = rng.normal(7, 1, (len(by), features)), []
    for threads in (1, 2, 5):
        fastnorm.set_num_threads(threads)
        results.append(fastnorm.standardize(X, by=by))
        assert_same_bits(results[-1], results[0])
    assert jobs() == BY_RUNS


@pytest.mark.parametrize("count", sweep.around(sweep.size("CACHED_GROUPS") - 1, 32, 1024))
@pytest.mark.parametrize("order", "CF")
def test_many_shuffled_groups_and_their_pool(rng, jobs, count, order):
    by = rng.permutation(np.arange(count).repeat(40))
    X = np.array(rng.normal(by[:, None] + [0, 1e3, -7], [1, 2, 3]), order=order)
    Z, grouped = fastnorm.fit_and_transform(X, by=by)
    assert jobs() == INTERLEAVED
    by_group = X[by.argsort(kind="stable")].reshape(count, 40, 3)
    assert_allclose(Z, (X - by_group.mean(1)[by]) / by_group.std(1)[by], atol=1e-11)
    assert_allclose([grouped.pooled.center, grouped.pooled.scale], [X.mean(0), X.std(0)], 1e-12)


def test_in_place_with_an_overflow_and_infinities(jobs):
    by, x = np.arange(3).repeat(40), np.tile([1, 3], 60).astype("f4")
    grouped = fastnorm.fit(x * np.array([1, 1e-30, 1], "f4")[by], by=by)
    x[50], x[100] = 1e30, -np.inf
    with pytest.warns(RuntimeWarning, match="held infinities.*overflowed"):
        grouped.transform(x, by, out=x)
    assert jobs() == BY_RUNS
    assert (x[50], x[100]) == (np.inf, -np.inf) and x[:40].tolist() == [-1, 1] * 20


def test_what_the_runs_cannot_take_is_treated_as_interleaved(rng, jobs):
    by, x = np.arange(3).repeat(40), rng.normal(size=120)
    weighted = fastnorm.stats(x, by=by, weights=(w := rng.random(120)))
    assert jobs() == {"GroupMomentsJob"}
    assert_allclose(weighted.mean, np.average(x.reshape(3, 40), 1, w.reshape(3, 40)))
    Z = fastnorm.standardize(masked := np.ma.masked_greater(x, 1), by=by)
    assert jobs() == {"RunMomentsJob", "GroupTransformJob"}
    assert_allclose(Z[:40].compressed(), fastnorm.standardize(masked[:40].compressed()))
