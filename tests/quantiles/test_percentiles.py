import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from .. import strategies, twin


@pytest.mark.filterwarnings("ignore:feature")
@given(st.data())
def test_against_exact_arithmetic(data):
    shape, axis = data.draw(strategies.shapes_and_axes())
    X = data.draw(strategies.arrays(shape))
    q = data.draw(st.lists(st.floats(0, 100), min_size=1, max_size=7))
    values, result = twin.as_float(X), fastnorm.percentiles(X, q, axis=axis)
    indices, features = twin.features_of(values, axis)
    assert result.shape == (len(q), *features) and result.dtype == np.float64
    for index, column in zip(indices, result.reshape(len(q), -1).T, strict=True):
        ordered = np.sort(values[index][np.isfinite(values[index])])
        if not ordered.size:
            assert np.isnan(column).all()
            continue
        expected = [float(twin.quantile(ordered, percent)) for percent in q]
        assert_allclose(column, expected, 1e-15, 1e-15 * ordered.size * np.ptp(ordered))


@pytest.mark.parametrize("q", [50, [50], [], [[1, 2, 3], [99, 98, 97]], range(101)], ids=str)
@pytest.mark.parametrize("axis", [0, -1, (0, 2), None], ids=str)
def test_the_shape_is_that_of_numpy(rng, q, axis):
    X = rng.normal(size=(30, 4, 5)).astype("f4")
    result, expected = fastnorm.percentiles(X, q, axis=axis), np.percentile(X.astype("f8"), q, axis)
    assert type(result) is type(expected) and result.shape == expected.shape
    assert_allclose(result, expected, 0, 1e-13)


def test_infinities_are_missing_and_named():
    frame = pd.DataFrame({"a": [1, np.inf, 3, np.nan], "b": np.nan, "k": list("ppqq")})
    with pytest.warns(RuntimeWarning, match="^feature 'a' held infinities[^;]*$"):
        assert_array_equal(fastnorm.percentiles(frame, 50, columns=["b", "a"]), [np.nan, 2])
    with pytest.warns(RuntimeWarning, match="^feature 'a' held infinities[^;]*$"):
        assert_array_equal(fastnorm.percentiles(frame, 50, by="k"), [[1, np.nan], [3, np.nan]])


@pytest.mark.parametrize(
    ("X", "q", "error", "words"),
    [
        ([1, 2], -1, ValueError, "from 0 to 100, got -1"),
        ([1, 2], [50, 100.5], ValueError, "from 0 to 100, got 100.5"),
        ([1, 2], np.nan, ValueError, "from 0 to 100, got nan"),
        ([1, 2], np.zeros(102), ValueError, "limit is 101"),
        ([1, 2], "50", TypeError, "list of numbers, got str"),
        ([1, 2], iter([50]), TypeError, "list of numbers, got list_iterator"),
        ([1, 2], True, TypeError, "bools"),
        (np.ones((0, 3)), 50, ValueError, "no examples"),
        (fastnorm.stats([1, 2]), 50, TypeError, "pass the data"),
    ],
)
def test_bad_input(X, q, error, words):
    with pytest.raises(error, match=words):
        fastnorm.percentiles(X, q)
