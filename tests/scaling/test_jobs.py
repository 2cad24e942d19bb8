"""The jobs' own interface, where it offers more than the public calls use."""

from types import SimpleNamespace

import numpy as np
import pytest

from fastnorm._kernels.quantiles.quantile_jobs import (
    BracketJob,
    QuantileJob,
    interpolate,
    quantile_ranks,
)
from fastnorm._kernels.scaling.scaling_jobs import (
    DenseMomentsJob,
    merge_into,
    merge_tables,
    parameters_from_widths,
)
from fastnorm._quantiles import brackets
from fastnorm._scaling.moments import measure, piece_of
from fastnorm._scaling.parameters import FitSpec


def moments_of(X):
    return measure(piece_of(X)).table


def unaligned(array):
    copy = np.empty(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def test_a_job_tells_its_outcome():
    outcome = SimpleNamespace(written=False)
    DenseMomentsJob(piece_of(np.ones(3)), sums=True, extremes=True).run(outcome)
    assert outcome.written is True


@pytest.mark.parametrize("count", [1, 3, 300])
def test_quantiles_of_any_percents(rng, count):
    X, percents = rng.normal(size=(501, 4)), rng.uniform(0, 100, count)
    X[:7, 1], X[:, 3] = np.inf, np.nan
    job = QuantileJob(piece_of(X), percents=percents, centers=None)
    job.run()
    below, rise = np.split(job.table[1:], 2)
    ordered = np.sort(np.where(np.isfinite(X), X, np.nan), 0).T
    expected = np.nanpercentile(ordered[:3], percents, 1)
    np.testing.assert_allclose((below + rise)[:, :3], expected, atol=1e-12)
    assert np.isnan(below[:, 3]).all() and job.table[0].tolist() == [0, 7, 0, 0]

    counts = np.isfinite(X).sum(0).astype(float)
    neighbours = np.take_along_axis(ordered, quantile_ranks(percents, counts), 1)
    table = interpolate(percents, counts, neighbours)
    np.testing.assert_array_equal(table[1:], job.table[1:])
    assert not table[0].any()


@pytest.mark.parametrize("stored", [np.copy, np.asfortranarray, unaligned])
def test_merging_into_some_columns(rng, stored):
    first, part = moments_of(rng.normal(size=(9, 5))), moments_of(rng.normal(size=(4, 2)))
    total, expected, columns = stored(first), first.copy(), np.array([3, 0], np.int64)
    expected[:, columns] = merge_tables(first[:, columns], part)
    merge_into(total, columns, stored(part))
    np.testing.assert_array_equal(total, expected)
    with pytest.raises(IndexError, match="no column 5"):
        merge_into(total, columns + 2, part)


def test_settling_centers_and_widths():
    rows = np.array([[1, 1e-20, 2, 0], [5, 0, 0, 1], [np.nan, 0, np.nan, 0]]).T
    rows.flags.writeable = False
    found = SimpleNamespace(infinities=rows[3])
    parameters, constant, events = parameters_from_widths(
        found, FitSpec(), center=rows[0], remainder=rows[1], width=rows[2]
    )
    np.testing.assert_array_equal(parameters.T, [[1, 1e-20, 2], [5, 0, 1], [np.nan, 0, np.nan]])
    assert constant.tolist() == [False, True, True]
    assert events.any(0).tolist() == [False, True, True]


def test_too_many_brackets():
    bounds = np.zeros((1, brackets.MAX_BRACKETS + 1, 2))
    with pytest.raises(ValueError, match="1 to 5 brackets"):
        BracketJob(
            piece_of(np.ones(3)),
            rows=None,
            bounds=bounds,
            binned=None,
            by_bits=False,
            centers=None,
            into=None,
        )


def test_an_unknown_rule_is_refused():
    with pytest.raises(ValueError, match="no rule 17"):
        measure(piece_of(np.ones(3))).fit(FitSpec(17))
