import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import fastnorm

from .. import strategies
from ..helpers import recorded_warnings, skip_before

pytestmark = pytest.mark.usefixtures("simd")


def outcome(function, a, **arguments):
    with recorded_warnings() as caught:
        try:
            z = function(a, **arguments)
        except ValueError as error:
            return type(error), None
    return z, any("Precision loss occurred" in str(warning.message) for warning in caught)


def assert_as_scipy(a, **arguments):
    skip_before(scipy, "1.16", "has other result types and warnings")
    (found, warned), (expected, expected_warned) = (
        outcome(f, a, **arguments) for f in (fastnorm.zscore, stats.zscore)
    )
    assert type(found) is type(expected)
    if isinstance(expected, type):
        assert found is expected
        return
    assert (found.dtype, found.shape, warned) == (expected.dtype, expected.shape, expected_warned)
    tolerance = 1e-3 if found.dtype.char in "fF" else 1e-9
    assert_allclose(
        np.ma.filled(found, 77), np.ma.filled(expected, 77), rtol=tolerance, atol=tolerance
    )


@given(st.data())
def test_matches_scipy(data):
    shape, axis = data.draw(strategies.shapes_and_axes(3000, 60))
    a = data.draw(strategies.arrays(shape, ["f8", "f8", "f4", "i2", "?", "g"], masks=False))
    ddof, policy = (
        data.draw(st.sampled_from([0, 1, 0.5, 5])),
        data.draw(st.sampled_from(["propagate", "omit", "raise"])),
    )
    assert_as_scipy(a, axis=axis, ddof=ddof, nan_policy=policy)


@pytest.mark.parametrize(
    ("a", "arguments"),
    [
        ([0.1] * 3, {}),
        ([0.0] * 3, {}),
        ([5], {}),
        ([1, 1, 1 + 2**-52], {}),
        ([2, 2, np.nan], {"nan_policy": "omit"}),
        ([], {}),
        (np.ones((0, 3)), {"axis": 1}),
        (3.0, {"axis": None}),
        ([1, 2], {"axis": 1}),
        ([1, 2], {"ddof": -1}),
        ([1, 2], {"nan_policy": "skip"}),
        ([1 + 2j, 3, 1j], {"ddof": 1}),
        (np.complex64([1 + 2j, 3, np.nan]), {"nan_policy": "omit"}),
        (np.array([1, 2, 4], ">f8"), {}),
        (pd.DataFrame({"a": [1, 2, 4], "b": [0.5, 0, 9]}), {}),
        (pd.Series([1, 2, 4]), {}),
        (np.ma.masked_equal([[1, 2], [3, 9], [4, 0], [7, 3]], 9), {}),
        (np.ma.masked_invalid([1, np.nan, 2, 5]), {}),
        (np.ma.MaskedArray([1.0, 2, 4]), {}),
    ],
)
def test_corners(a, arguments):
    assert_as_scipy(a, **arguments)


def test_ddof_counts_only_unmasked_values():
    z = fastnorm.zscore(np.ma.masked_equal([1.0, 2, 3, 9], 9), ddof=1)
    assert z.tolist() == [-1, 0, 1, None]


def test_a_masked_constant_keeps_its_mask():
    with pytest.warns(RuntimeWarning, match="Precision loss"):
        z = fastnorm.zscore(np.ma.masked_equal([2.0, 2, 9], 9))
    assert z.mask.tolist() == [False, False, True] and np.isnan(z.data[:2]).all()
