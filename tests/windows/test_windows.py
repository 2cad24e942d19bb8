"""standardize_rolling and standardize_ewm, as a user calls them."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm import standardize_ewm, standardize_rolling

from ..helpers import assert_same_bits

NAN = np.nan
BOTH = pytest.mark.parametrize("call", [standardize_rolling, standardize_ewm])


@pytest.fixture
def table(rng):
    X = rng.normal(size=(600, 3))
    return pd.DataFrame(np.where(rng.random(X.shape) < 0.02, NAN, X), columns=[*"abc"])


@pytest.mark.parametrize("lag", [0, 1, 4])
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("kind", ["rolling", "some periods", "expanding", "ewm"])
def test_against_pandas(table, kind, ddof, lag):
    ours, past = {
        "rolling": (partial(standardize_rolling, table, 20), table.rolling(20)),
        "some periods": (
            partial(standardize_rolling, table, 200, min_periods=5),
            table.rolling(200, min_periods=5),
        ),
        "expanding": (partial(standardize_rolling, table, None), table.expanding(2)),
        "ewm": (partial(standardize_ewm, table, 9.5), table.ewm(halflife=9.5, min_periods=2)),
    }[kind]
    center = past.mean().shift(lag)
    scale = (past.std(bias=not ddof) if kind == "ewm" else past.std(ddof)).shift(lag)
    found = ours(ddof=ddof, lag=lag, return_stats=True)
    for own, expected in zip(found, ((table - center) / scale, center, scale), strict=True):
        pd.testing.assert_frame_equal(own, expected, rtol=1e-10, atol=1e-12)
    pd.testing.assert_frame_equal(ours(ddof=ddof, lag=lag, scale=False), table - center, atol=1e-12)


def test_groups_against_pandas_and_polars(table, rng):
    panel = table.dropna().assign(g=lambda own: rng.choice([*"xyz"], len(own)))
    expected = panel.groupby("g").transform(
        lambda v: (v - v.rolling(9).mean()) / v.rolling(9).std()
    )
    found = standardize_rolling(panel, 9, by="g", ddof=1)
    pd.testing.assert_frame_equal(found, expected.assign(g=panel.g), atol=1e-11)
    by_level = standardize_rolling(panel.set_index("g"), 9, by="g", ddof=1)
    assert_same_bits(by_level, found[[*"abc"]])
    frame, own = pl.DataFrame(panel.to_dict("list")), pl.exclude("g")
    expected = frame.with_columns(((own - own.rolling_mean(9)) / own.rolling_std(9)).over("g"))
    found = standardize_rolling(frame, 9, by="g", ddof=1)
    assert found.null_count().equals(expected.null_count()) and found["g"].equals(frame["g"])
    assert_allclose(found.drop("g"), expected.drop("g"), atol=1e-11)


@pytest.mark.parametrize(
    "x",
    [[3e12, 1, 2, 4, 7], np.float32([30000, 1, 2, 4, 7]), 1e9 + np.array([1, 2, 4, 7])],
    ids=["spike", "float32 spike", "offset"],
)
def test_where_running_sums_fail(x):
    scale = standardize_rolling(x, 3, ddof=1, return_stats=True)[2]
    assert scale[-1] == pytest.approx(
        np.std([2, 4, 7], ddof=1), rel=2 * float(np.finfo(scale.dtype).eps)
    )


def test_an_offset_changes_no_fading_score():
    x = np.array([1.0, 2, 4, 7])
    assert_same_bits(standardize_ewm(x + 1e9, 1), standardize_ewm(x, 1))


@BOTH
@pytest.mark.parametrize("at", [0, 4])
def test_infinities_pass_through_with_a_warning(call, at):
    X = np.arange(24.0).reshape(6, 2, 2).transpose(0, 2, 1) ** 2
    X[at, 0, 1] = -np.inf
    with pytest.warns(RuntimeWarning, match=r"^feature \(0, 1\) held infinities") as caught:
        Z, *_ = call(X, 3, min_periods=2, return_stats=True)
        clipped = call(X, 3, min_periods=2, clip=0.5)
    assert len(caught) == 2 and caught[0].filename == __file__
    expected = call(np.where(np.isinf(X), NAN, X), 3, min_periods=2)
    assert_array_equal(Z, np.where(np.isinf(X), X, expected))
    assert_array_equal(clipped, Z.clip(-0.5, 0.5))


def test_a_window_without_spread():
    inf = np.inf
    assert_array_equal(standardize_rolling([5, 5, 5, 8], 2, lag=1), [NAN, NAN, 0, inf])
    assert_array_equal(standardize_rolling([1, 4, -9], 1, lag=1), [NAN, inf, -inf])
    assert_array_equal(standardize_rolling([1, 4, -9], 1, lag=1, clip=5), [NAN, 5, -5])
    assert_array_equal(standardize_rolling([1, 4, 4], 1, lag=1, epsilon=0.5), [NAN, 6, 0])
    assert_array_equal(standardize_rolling([1, 4, -9], 1, lag=1, scale=False), [NAN, 3, -13])
    for call in (standardize_rolling, standardize_ewm):
        for unit in (1, 100, 1e-200, 1e200):
            z, _, scale = call(np.r_[[100] * 5, 100.5] * unit, 5, lag=1, return_stats=True)
            assert (z[-1], scale[-1]) == (inf, 0)


def test_a_window_without_a_divisor_is_missing():
    assert_array_equal(standardize_rolling([5, 7], 2, min_periods=1, ddof=1), [NAN, 0.5**0.5])
    assert np.isnan(standardize_ewm([5, 7], 2, min_periods=1, ddof=1, lag=1)).all()


@BOTH
@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_the_returns_of_steady_growth_are_flat(call, lag, unit):
    prices = 100 * 1.01 ** np.arange(300)
    returns = (prices[1:] / prices[:-1] - 1) * unit
    assert np.ptp(returns) and not call(returns, 20, lag=lag)[20:].any()


@pytest.mark.parametrize(
    ("out", "dtype", "expected"), [(None, None, "f4"), ("f8", None, "f8"), (None, "f2", "f2")]
)
def test_the_statistics_of_float16(out, dtype, expected):
    out = out and np.empty(3, out)
    x = np.float16([1001, 1002.5, 1004])
    _, center, scale = standardize_rolling(x, 2, out=out, dtype=dtype, return_stats=True)
    assert center.dtype == scale.dtype == expected and center[1] == np.array(1001.75, expected)


def test_too_few_for_ddof_is_missing():
    assert np.isnan(standardize_rolling([1, 2, 4, 8], None, ddof=3)).tolist() == [1, 1, 1, 0]
    # The effective numbers of values are 1, 1.8, 2.3 and 2.6.
    assert np.isnan(standardize_ewm([1, 2, 4, 8], 1, ddof=2.5)).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("size", [4, 200, 259, 10**6, 10**30])
def test_a_window_or_a_lag_longer_than_the_data(size):
    assert np.isnan(standardize_rolling([1, 2, 4], size)).all()
    assert np.isnan(standardize_rolling([1, 2, 4], 2, lag=size)).all()
    assert np.isnan(standardize_ewm([1, 2, 4], 2, lag=size, min_periods=size)).all()
    assert_allclose(standardize_rolling([1, 3, 2], size, min_periods=2), [NAN, 1, 0], atol=1e-15)


@BOTH
def test_no_examples(call):
    assert call(np.empty((0, 3), "f4"), 5).shape == (0, 3)
    assert call(np.empty(0), 5, by=[]).shape == (0,)
    empty = pl.DataFrame(schema={"g": pl.String, "a": pl.Float64})
    assert call(empty, 5, by="g").equals(empty)


def test_overflow_and_rounding_warn():
    x = np.float16([1, 1.001, 1000])
    with pytest.warns(RuntimeWarning, match="overflowed the result type"):
        assert standardize_rolling(x, 2, lag=1)[-1] == np.inf
    assert standardize_rolling(x, 2, lag=1, clip=5)[-1] == 5
    with pytest.warns(RuntimeWarning, match="feature 1 held integers beyond 2"):
        standardize_rolling(2**60 + np.arange(9)[:, None] * [10**10 + 1, 1], 3)


@pytest.mark.parametrize(
    ("x", "lag"),
    [
        (2**62 + np.array([400, 2048, 0]), 0),
        (2**62 + np.array([400, 2048, 0, 1024]), 1),
        (np.array([2**62 + 400, 2**62 + 2048, 2**62, 5]), 1),
        (2**62 + np.array([0, 0, 0, 1]), 1),
    ],
)
def test_rounding_warns_wherever_it_lies_in_the_window(x, lag):
    with pytest.warns(RuntimeWarning, match="held integers beyond 2"):
        standardize_rolling(x, 3, lag=lag)


def test_arrow_fields_that_get_nulls_allow_them(tmp_path):
    import pyarrow.parquet

    field = pa.field("a", pa.float64(), nullable=False)
    found = standardize_rolling(pa.table([[1.0, 3, 2]], schema=pa.schema([field])), 2)
    lists = pa.chunked_array([[[1.0], [3]], [[2.0]]], pa.list_(field, 1))
    found = found.append_column("lists", standardize_rolling(lists, 2))
    pyarrow.parquet.write_table(found, tmp_path / "z.parquet")
    back = pyarrow.parquet.read_table(tmp_path / "z.parquet").to_pydict()
    assert back == {"a": [None, 1, -1], "lists": [[None], [1], [-1]]}


def test_the_stats_are_of_the_kind_of_the_data_whatever_out_is():
    torch = pytest.importorskip("torch")
    out = torch.zeros(2, dtype=torch.bfloat16)
    Z, center, _ = standardize_rolling(np.array([1, 3]), 2, out=out, return_stats=True)
    assert Z is out and Z[1] == 1
    assert_array_equal(center, np.array([NAN, 2]), strict=True)


@BOTH
@pytest.mark.parametrize("by", [None, [0, 0, 0]])
def test_an_error_after_the_write_says_so(call, by):
    x = np.array([1, 3, np.inf])
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning) as caught:
        call(x, 2, out=x, by=by)
    assert caught.value.scaler is None and "wholly transformed" in caught.value.__notes__[0]
    assert np.isnan(x[0])


@BOTH
def test_stats_in_place_give_the_data_back(call, rng):
    X = rng.normal(50, 5, (4, 300)).astype("f4")
    own = X.copy()
    Z, center, scale = call(own, 30, axis=1, lag=1, out=own, return_stats=True)
    assert Z is own and center.dtype == scale.dtype == np.float32
    assert_allclose((Z * scale + center)[:, 30:], X[:, 30:], rtol=1e-6)


@BOTH
@pytest.mark.parametrize("by", [None, np.arange(300) % 2])
def test_masked_arrays(call, rng, by):
    X = np.ma.MaskedArray(rng.normal(size=(300, 5)), rng.random((300, 5)) < 0.1)
    X.data[X.mask], options = 1e30, {"min_periods": 2, "clip": 2, "by": by, "return_stats": True}
    z, center, _ = call(X.filled(NAN), 9, **options)
    for out in (None, X):
        found = call(X, 9, out=out, **options)
        assert_array_equal(found[0].mask, X.mask)
        assert_array_equal(found[0].data, np.where(X.mask, 1e30, z))
        assert_array_equal(found[1].data, center)
        assert not np.ma.is_masked(found[1])


@BOTH
def test_tensors(call, rng):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(rng.normal(size=(2, 50, 3))).to(torch.bfloat16)
    expected = call(x.double().numpy(), 5, axis=1, return_stats=True)
    found = call(x, 5, axis=1, out=x, return_stats=True)
    assert found[0] is x and x._version and {own.dtype for own in found[1:]} == {torch.float32}
    assert_allclose(torch.stack(found).double(), expected, rtol=2**-8)


@BOTH
def test_data_arrays(call, rng):
    days = pd.date_range("2020-01-01", periods=90)
    heat = xr.DataArray(rng.normal(size=(4, 90)), {"time": days}, ("place", "time"), "heat")
    for by, labels in ((None, None), ("time.weekday", [day.weekday() for day in days])):
        found = call(heat, 5, dim="time", by=by, return_stats=True)
        expected = call(heat.values, 5, axis=1, by=labels, return_stats=True)
        for own, values in zip(found, expected, strict=True):
            xr.testing.assert_identical(own, heat.copy(data=values))
    assert call(heat, 5, dim="time", by=by, out=heat) is heat
    assert_same_bits(heat, expected[0])


VALUES = [1, 3, None, 3, 7]
HOLDERS = {
    "Polars series": lambda values: pl.Series("a", values, pl.Float64),
    "Polars integers": lambda values: pl.DataFrame({"a": values, "b": values}),
    "Arrow array": lambda values: pa.array(values, pa.float64()),
    "Arrow table": lambda values: pa.table({"a": pa.chunked_array([values[:2], values[2:]])}),
    "pandas nullable": lambda values: pd.Series(values, dtype="Int64"),
    "pandas Arrow": lambda values: pd.DataFrame({"a": values}, dtype="double[pyarrow]"),
}


def listed(data):
    if isinstance(data, pd.Series | pd.DataFrame):
        return pa.array(pd.DataFrame(data).iloc[:, 0].array).to_pylist()
    column = data["a"] if hasattr(data, "columns") else data
    return column.to_list() if isinstance(column, pl.Series) else column.to_pylist()


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_missing_result_is_null_where_there_are_nulls(holder):
    data = HOLDERS[holder](VALUES)
    found = standardize_rolling(data, 3, min_periods=2, return_stats=True)
    assert {type(own) for own in found} == {type(data)}
    assert [*map(listed, found)] == [
        [None, 1, None, 0, 1],
        [None, 2, 2, 3, 5],
        [None, 1, 1, 0, 2],
    ]
    assert listed(data) == VALUES


@pytest.mark.parametrize("rows", [5, 40_000])
@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_nan_stays_nan_beside_nulls(rng, make, rows):
    X = rng.normal(size=(3, rows))
    X[1, 1] = NAN
    found = standardize_rolling(
        make({name: own.copy() for name, own in zip("abc", X, strict=True)}), 2
    )
    assert [pl.Series(found[name]).null_count() for name in "abc"] == [1, 2, 1]
    assert_array_equal(
        [found[name].to_numpy() for name in "abc"], standardize_rolling(X, 2, axis=1)
    )


@pytest.mark.parametrize("library", ["Polars", "Arrow"])
def test_a_series_of_lists(library, monkeypatch):
    monkeypatch.setattr("fastnorm._sources.stores.regions.PIECE_BYTES", 1)
    rows, kind = [[1, 10], [3, 30], None, [3, 70]], pa.list_(pa.float64(), 2)
    lists = pa.chunked_array([rows[:2], rows[2:]], kind)
    data = pl.from_arrow(lists, rechunk=False) if library == "Polars" else lists
    Z, center, _ = standardize_rolling(data, 3, min_periods=2, return_stats=True)
    assert listed(Z) == [[None, None], [1, 1], None, [0, 1]]
    assert listed(center) == [[None, None], [2, 20], [2, 20], [3, 50]]


def test_columns_leaves_the_others(table):
    frame = table.assign(day=pd.date_range("2020-01-01", periods=len(table)))
    found = standardize_ewm(frame, 5, columns=["c", "a"], dtype="f4")
    expected = frame.assign(**{n: standardize_ewm(frame[n].values, 5, dtype="f4") for n in "ac"})
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 0}, ValueError, "window must be at least 1, got 0"),
        ({"window": 2.5}, TypeError, "window must be a whole number of examples, got 2.5"),
        ({"window": True}, TypeError, "window must be a whole number"),
        ({"window": [3]}, TypeError, "window must be a whole number"),
        ({"window": pd.offsets.Day(3)}, TypeError, "whole number of examples"),
        ({"halflife": None}, TypeError, "halflife must be a number"),
        *(({"halflife": h}, ValueError, "positive and finite") for h in (0, -1, NAN, np.inf)),
        ({"window": 3, "lag": -1}, ValueError, "would look ahead"),
        ({"halflife": 3, "lag": 0.5}, TypeError, "lag must be a whole number"),
        ({"window": 3, "min_periods": 4}, ValueError, "a window holds only 3"),
        ({"halflife": 3, "min_periods": 0}, ValueError, "min_periods must be at least 1"),
        ({"window": 1, "ddof": 1}, ValueError, "ddof must be less than the window"),
        ({"halflife": 1, "ddof": 3}, ValueError, "which for this halflife is 3, got 3"),
        ({"window": 3, "ddof": -1}, ValueError, "ddof must be finite and not negative"),
        *(({"window": 3, "clip": c}, ValueError, "False or a positive") for c in (True, 0, NAN)),
        ({"window": 3, "min_periods": np.timedelta64(2, "D")}, TypeError, "whole number"),
        ({"window": 3, "scale": 0}, TypeError, "scale must be True or False"),
        ({"window": 3, "return_stats": 1}, TypeError, "return_stats must be True or False"),
        ({"window": 3, "axis": None}, ValueError, "moves along one axis"),
        ({"window": 3, "axis": (0, 1)}, ValueError, "moves along one axis"),
        ({"window": 3, "axis": 2}, ValueError, "out of range"),
        ({"window": 3, "by": [0, 1]}, ValueError, "by has 2 labels"),
        ({"window": 3, "dtype": "f4"}, TypeError, "pass only one"),
    ],
)
def test_bad_options_come_before_the_first_write(options, error, message):
    X = np.arange(10.0).reshape(5, 2)
    call = standardize_ewm if "halflife" in options else standardize_rolling
    with pytest.raises(error, match=message) as caught:
        call(X, out=X, **options)
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert_array_equal(X.ravel(), range(10))


@BOTH
def test_data_that_is_not_in_memory_is_refused_with_a_mend_that_works(call, tmp_path):
    import dask.array
    import dask.dataframe
    import h5py
    import pyarrow.dataset
    import scipy.sparse
    import zarr

    X = np.arange(12.0).reshape(6, 2) ** 2
    np.save(tmp_path / "x.npy", X)
    mapped, frame = np.load(tmp_path / "x.npy", "r+"), pd.DataFrame(X, columns=["a", "b"])
    with h5py.File(tmp_path / "x.h5", "w") as file:
        for name, data in [
            ("a memory map", mapped),
            ("an HDF5 data set", file.create_dataset("x", data=X)),
            ("a Zarr array", zarr.array(X)),
            ("a Dask array", dask.array.from_array(X)),
            ("a Dask array", xr.DataArray(X).chunk()),
            ("a Dask frame", dask.dataframe.from_pandas(frame, 2)),
            ("a Polars LazyFrame", pl.LazyFrame(X)),
            ("a PyArrow data set", pyarrow.dataset.dataset(pa.table(frame))),
            ("an Arrow stream", pa.table(frame).to_reader()),
            ("a sparse matrix", scipy.sparse.csr_array(X)),
        ]:
            how = {"dim": "dim_0"} if isinstance(data, xr.DataArray) else {}
            with pytest.raises(TypeError, match=f"X is {name}, .* in memory: pass ") as caught:
                call(data, 3, **how)
            hint = str(caught.value).partition(": pass ")[2].partition(", which")[0]
            loaded = eval(hint, {"X": data, "np": np, "pyarrow": pa})
            assert_array_equal(np.asarray(call(loaded, 3, **how), float), call(X, 3))
    with pytest.raises(TypeError, match="X is an iterator, .* pass np.concatenate"):
        call(iter([X, X]), 3)
    with pytest.raises(TypeError, match="out is of type memmap"):
        call(X, 3, out=mapped)


@BOTH
def test_a_plain_array_needs_no_source(call, monkeypatch, rng):
    X = rng.normal(size=(3, 50))
    expected = call(X.tolist(), 5, axis=-1)
    monkeypatch.delattr(fastnorm._engine.windowing, "open_source")
    assert_same_bits(call(X, 5, axis=-1), expected)
