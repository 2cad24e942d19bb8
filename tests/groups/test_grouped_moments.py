"""Grouped moments are a reduction: any cut of the examples and features merges to the whole."""

import pickle
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnorm._core.pieces import Examples, Piece, Values
from fastnorm._groups.group_totals import GroupedMoments
from fastnorm._groups.labels import LazyLabels


@pytest.mark.parametrize("is_weighted", [False, True])
def test_pieces_merge(rng, is_weighted):
    X, codes = rng.normal(1e6, 1, (500, 5)), np.sort(rng.integers(0, 4, 500))
    mask, weights = rng.random(X.shape) < 0.1, rng.uniform(1, 2, 500) if is_weighted else None
    examples = Examples((0,), weights, LazyLabels(codes, list("abcd")))
    reduction = GroupedMoments(5)
    total, cuts = reduction.empty(), [*pairwise([0, 1, 1, 90, 300, 500])][::-1]
    for (start, stop), columns in product(cuts, [[3, 0], [1, 2, 4]]):
        rows = slice(start, stop)
        values = Values(X, mask).part((rows, columns))
        piece = Piece(values, examples.take((rows,)), np.array(columns), lambda: 1)
        total = reduction.merge(total, pickle.loads(pickle.dumps(reduction.of(piece))))
    totals = total[1].finished()
    actual = totals.moments
    assert totals.labels == list("abcd") and totals.examples.tolist() == [*np.bincount(codes), 500]
    overall = 1e6 + np.ma.average(np.ma.MaskedArray(X - 1e6, mask), 0, weights)
    assert_allclose(actual.mean[20:], overall, 1e-15)
    for group, feature in product(range(4), range(5)):
        rows_of_group, at = (codes == group) & ~mask[:, feature], 5 * group + feature
        x, w = X[rows_of_group, feature] - 1e6, weights[rows_of_group] if is_weighted else None
        mean = np.average(x, weights=w)
        assert_allclose(actual.mean[at], 1e6 + mean, 1e-15)
        assert_allclose(actual.variance()[at], np.average((x - mean) ** 2, weights=w), 1e-13)
        assert_array_equal(
            [actual.count[at], actual.max[at]],
            [rows_of_group.sum(), X[rows_of_group, feature].max()],
        )
