"""Groups and sparse data warn of integers beyond 2**53 just where a plain array does."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastnorm

from ..helpers import recorded_warnings

N, BY = 200, np.arange(200) % 2
COLUMNS = {
    "small": np.arange(N),
    "rounded": 2**60 + np.arange(N) * 10_001,
    "wide apart": 2**60 + np.arange(N) * (2**50 + 1),
    "constant": np.full(N, 2**60 + 1),
    "negative": -(2**60) - np.arange(N),
    "a few zeros": np.where(np.arange(N) < 8, 0, 2**60 + np.arange(N)),
}
X = np.column_stack([*COLUMNS.values()])
every_method = pytest.mark.parametrize("method", ["standard", "minmax", "maxabs", "robust"])


def warnings_of(call, *arguments, **options):
    with recorded_warnings() as caught:
        call(*arguments, **options)
    return [str(warning.message) for warning in caught]


@every_method
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, pd.DataFrame])
def test_groups(method, container):
    with recorded_warnings():
        plain = fastnorm.fit(container(X), method=method)
        grouped = fastnorm.fit(container(X), method=method, by=BY)
    expected = warnings_of(fastnorm.fit, container(X), method=method)
    assert bool(expected) == (method != "maxabs")
    assert warnings_of(fastnorm.fit, container(X), method=method, by=BY) == expected
    assert warnings_of(fastnorm.fit_and_transform, container(X), method=method, by=BY) == expected
    assert warnings_of(grouped.transform, container(X), BY) == warnings_of(
        plain.transform, container(X)
    )
    assert not warnings_of(grouped.inverse_transform, container(X), BY)


def test_rounding_within_one_group_alone():
    x = np.where(BY, COLUMNS["rounded"], COLUMNS["small"])
    assert not warnings_of(fastnorm.fit, x, method="robust")
    assert "beyond 2**53" in warnings_of(fastnorm.fit, x, method="robust", by=BY)[0]
    x[1] = 0
    assert not warnings_of(fastnorm.fit, np.ma.MaskedArray(x, x > 2**60), method="robust", by=BY)


@every_method
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("axis", [0, 1])
def test_sparse_fits(method, container, axis):
    data = X.T if axis else X
    expected = warnings_of(fastnorm.fit, data, method=method, axis=axis)
    assert bool(expected) == (method != "maxabs")
    assert warnings_of(fastnorm.fit, container(data), method=method, axis=axis) == expected


def test_a_sparse_transform_that_clips_zero_to_zero():
    with recorded_warnings():
        scaler = fastnorm.fit(X[:, :4], method="minmax", clip=True)
    expected = warnings_of(scaler.transform, X[:, :4])
    assert expected and warnings_of(scaler.transform, sparse.csr_array(X[:, :4])) == expected
