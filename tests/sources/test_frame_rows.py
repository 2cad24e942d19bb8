"""One row is the serving case: it gets the numbers that it has in the whole, or is refused."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastnorm

from ..helpers import skip_before

AB = pd.DataFrame({"a": [1.0, 3], "b": [10.0, 30]})
LABELS = {
    "text": lambda n: pd.Index(["columns", "b", "c", "d"][:n]),
    "integers": pd.RangeIndex,
    "other integers": lambda n: pd.Index([2, 0, 7, 1][:n]),
    "levels": lambda n: pd.MultiIndex.from_product([["t", "u"], ["hi", 0]])[:n],
}


def numbers(series):
    return np.array([np.nan if pd.isna(value) else value for value in series], float)


@settings(max_examples=120)
@given(st.data())
@pytest.mark.filterwarnings("ignore:feature")
def test_every_row_and_column_agrees_with_the_whole(data):
    rows, columns = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 4))
    cells = st.lists(st.none() | st.integers(-9, 9), min_size=rows, max_size=rows)
    types = st.sampled_from(["float64", "float64", "Int64", "Float64", "double[pyarrow]"])
    X = pd.DataFrame(
        {i: pd.Series(data.draw(cells), dtype=data.draw(types)) for i in range(columns)}
    )
    X.index, X.columns = (LABELS[data.draw(st.sampled_from([*LABELS]))](n) for n in X.shape)
    Z, scaler = fastnorm.fit_and_transform(X)
    for index in [*range(rows), *(np.s_[:, i] for i in range(columns))]:
        part = X.iloc[index]
        try:
            result = scaler.transform(part)
        except ValueError as error:
            assert "ambiguous" in str(error) and "df.iloc[[0]]" in str(error)
            assert set(part.index) == set(X.columns) and part.name in set(X.columns)
            continue
        assert_array_equal(numbers(result), numbers(Z.iloc[index]))
        assert result.name == part.name and result.index.equals(part.index)


def test_a_headerless_table():
    X = pd.DataFrame([[1.0, 10], [3, 30], [5, 50]])
    Z, scaler = fastnorm.fit_and_transform(X)
    pd.testing.assert_series_equal(scaler.transform(X.iloc[2]), Z.iloc[2])
    pd.testing.assert_series_equal(scaler.transform(X[0]), Z[0])
    with pytest.raises(ValueError, match=r"ambiguous.*df.iloc\[\[0\]\].*df\[\[0\]\]"):
        scaler.transform(X.iloc[0])


def test_rows_by_hand():
    scaler = fastnorm.fit(AB)
    result = scaler.transform(pd.Series({"b": 30.0, "a": 1.0}))
    assert result.to_dict() == {"b": 1, "a": -1} and result.name is None
    assert_array_equal(numbers(scaler.transform(pd.Series({"a": 1.0, "b": pd.NA}))), [-1, np.nan])
    with pytest.raises(ValueError, match="missing column 'a', 'b'"):
        scaler.transform(pd.Series({"B": 30.0, "A": 1.0}))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_one_record_with_a_null(make):
    Z = fastnorm.fit(AB).transform(make([{"a": 1.0, "b": None}]))
    Z = pa.Table.from_pandas(Z) if make is pd.DataFrame else pa.table(Z)
    assert Z.to_pylist() == [{"a": -1, "b": None}]


def test_select_by_a_label_with_levels():
    scaler = fastnorm.fit(
        AB.set_axis(pd.MultiIndex.from_tuples([("t", "lo"), ("t", "hi")]), axis=1)
    )
    assert scaler.select([("t", "hi")]).center.tolist() == [20]


@pytest.mark.parametrize("index", [None, [0, 1, 4]])
def test_an_arrow_table_converts_back_to_pandas(index):
    X = pd.DataFrame({"n": pd.array([1, None, 4], "Int64"), "x": [0, 1, 2]}, index)
    result = fastnorm.minmax_scale(pa.Table.from_pandas(X)).to_pandas()
    pd.testing.assert_frame_equal(result, fastnorm.minmax_scale(X))
    assert result.index.equals(X.index) and result["x"].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("bits", [32, 64, 128, 256])
def test_arrow_decimals(bits):
    if bits < 128:
        skip_before(pa, "19", "has no narrow decimals")
    values = [decimal.Decimal("1.5"), None, decimal.Decimal("2.5")]
    X = pa.table({"x": pa.array(values, getattr(pa, f"decimal{bits}")(5, 1))})
    assert fastnorm.standardize(X)["x"].to_pylist() == [-1, None, 1]


def test_pandas_sparse_columns():
    X = pd.DataFrame({"x": pd.arrays.SparseArray([0.0, 0, 2, 2], fill_value=0)})
    assert fastnorm.standardize(X)["x"].tolist() == [-1, -1, 1, 1]
