from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastnorm

from ..helpers import assert_close_stats, peak_bytes

BUILDERS = {
    "pandas nullable": lambda table: table.to_pandas(
        types_mapper={
            pa.float32(): pd.Float32Dtype(),
            pa.int64(): pd.Int64Dtype(),
            pa.bool_(): pd.BooleanDtype(),
        }.get
    ),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda table: table.to_pandas(),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
    "arrow in chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "arrow batch": lambda table: table.to_batches()[0],
}


@pytest.fixture(params=BUILDERS)
def frame(request):
    return lambda **columns: BUILDERS[request.param](pa.table(columns))


def as_arrow(frame):
    return pa.Table.from_pandas(frame) if isinstance(frame, pd.DataFrame) else pa.table(frame)


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_kind_order_nulls_and_types_come_back(frame, method):
    X = frame(
        z=pa.array([1, None, 3], pa.float32()), id=["p", "q", None], a=[None, 10, 30], b=[4.0, 4, 4]
    )
    Z, scaler = fastnorm.fit_and_transform(X, method=method, columns=["b", "a", "z"])
    assert type(Z) is type(X) and scaler.feature_names == ("b", "a", "z")
    table = as_arrow(Z)
    assert list(table.to_pydict().items()) == [
        ("z", [-1, None, 1]),
        ("id", ["p", "q", None]),
        ("a", [None, -1, 1]),
        ("b", [0] * 3),
    ]
    assert [table[name].type for name in "za"] == [pa.float32(), pa.float64()]
    assert as_arrow(scaler.inverse_transform(Z)).to_pydict() == as_arrow(X).to_pydict()


def test_pandas_keeps_its_index_labels_and_nullable_types():
    X = pd.DataFrame(
        {
            0: pd.array([True, None, False]),
            5: pd.array([1, 2, 3], "Int8"),
            "c": [1.0, 2, 4],
            "d": list("xyz"),
        }
    )
    X.index, X.columns.name, X.attrs["unit"] = pd.Index(list("aab"), name="key"), "field", "kg"
    before, Z = X.copy(), fastnorm.minmax_scale(X, columns=[0, 5, "c"])
    expected = X.copy()
    expected[0], expected[5], expected["c"] = (
        pd.array([1, None, 0], "Float64"),
        pd.array([0, 0.5, 1]),
        [0, 1 / 3, 1],
    )
    pd.testing.assert_frame_equal(Z, expected)
    assert Z.attrs == X.attrs
    Z.iloc[0] = [None, None, 9.0, "changed"]
    pd.testing.assert_frame_equal(X, before)


def test_nan_and_null_stay_apart():
    Z = fastnorm.standardize(pl.Series("x", [1, None, np.nan, 3], pl.Float64))
    assert Z.name == "x" and Z.is_null().to_list() == [False, True, False, False] and np.isnan(Z[2])


def test_decimals_and_large_integers():
    decimals = pl.DataFrame({"x": ["1.5", "2.5"]}).cast(pl.Decimal(5, 1))
    assert fastnorm.standardize(decimals)["x"].to_list() == [-1, 1]
    with pytest.warns(RuntimeWarning, match="'t' held integers"):
        fastnorm.fit(pl.DataFrame({"t": [2**60, None, 2**60 + 1]}))


def test_features_are_matched_by_name(frame):
    scaler = fastnorm.fit(frame(a=[0.0, 2], b=[10.0, 30]))
    swapped = frame(b=[1.0, 0], extra=[7, 8], a=[-1.0, 0])
    assert as_arrow(scaler.inverse_transform(swapped)).to_pydict() == {
        "b": [30, 20],
        "extra": [7, 8],
        "a": [0, 1],
    }
    for Z in (scaler.select(["a"]).transform(swapped), scaler.transform(swapped, columns=["a"])):
        assert as_arrow(Z).to_pydict() == {"b": [1, 0], "extra": [7, 8], "a": [-2, -1]}
    assert scaler.transform([2, 10]).tolist() == [1, -1]


def test_statistics_merge_by_name(frame):
    first, second = frame(a=[0.0, 2], b=[10.0, 30]), frame(b=[5.0, 6], a=[7.0, 9])
    whole = fastnorm.stats([[0, 10], [2, 30], [7, 5], [9, 6]])
    assert_close_stats(fastnorm.stats(first) + fastnorm.stats(second), whole)
    assert_close_stats(
        fastnorm.stats_from_batches([first, first[:0], second], columns=iter("ab")), whole
    )
    with pytest.raises(ValueError, match=r"batch 1.*'b', 'c'"):
        fastnorm.stats_from_batches([first, frame(a=[1, 2], c=[1, 2])])


def test_errors_name_the_column(frame):
    X = frame(a=[1.0, 2], weight=["70", "80"])
    with pytest.raises(TypeError, match="'weight' is not numeric"):
        fastnorm.standardize(X)
    with pytest.raises(TypeError, match="'weight' is not numeric"):
        fastnorm.fit(frame(weight=[1, 2])).transform(X)
    with pytest.raises(ValueError, match="missing column 'b'"):
        fastnorm.fit(frame(a=[1, 2], b=[1, 2])).transform(X)
    with pytest.raises(ValueError, match="'a' is duplicated"):
        fastnorm.fit(X, columns=["a", "a"])
    with pytest.raises(ValueError, match="rows are its examples"):
        fastnorm.fit(X, columns="a", axis=1)


def test_duplicated_columns():
    for X in (pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"])):
        with pytest.raises(ValueError, match="'a' is duplicated"):
            fastnorm.fit(X)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])])
def test_series(make):
    Z, scaler = fastnorm.fit_and_transform(make([1.0, 3]))
    assert type(Z) is type(make([0.0])) and np.asarray(Z).tolist() == [-1, 1]
    assert scaler.center.shape == () and scaler.feature_names is None


def test_a_series_is_a_named_column_or_a_pandas_row():
    X = pd.DataFrame({"a": [0.0, 2], "b": [10.0, 30]}, index=["p", "q"])
    Z, scaler = fastnorm.fit_and_transform(X)
    pd.testing.assert_series_equal(scaler.transform(X["b"]), Z["b"])
    pd.testing.assert_series_equal(scaler.transform(X.loc["q", ["b", "a"]]), Z.loc["q", ["b", "a"]])
    pd.testing.assert_series_equal(fastnorm.fit(X["b"]).transform(X)["b"], Z["b"])
    with pytest.raises(ValueError, match="no feature named 'c'"):
        scaler.transform(X["b"].rename("c"))


def test_a_scaler_without_names_goes_by_position(frame):
    X = frame(a=[0.0, 2], b=[10.0, 30])
    assert as_arrow(fastnorm.Scaler([0, 10], 2).transform(X)).to_pydict() == {
        "a": [0, 1],
        "b": [0, 10],
    }
    assert as_arrow(fastnorm.Scaler(0, 2, axis=None).transform(X)).to_pydict() == {
        "a": [0, 1],
        "b": [5, 15],
    }
    with pytest.raises(ValueError, match="3 features"):
        fastnorm.Scaler([0] * 3, 1).transform(X)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_read_where_they_lie(make):
    fastnorm.set_num_threads(2)
    X = make({f"c{i}": np.arange(500_000.0) for i in range(8)})
    fastnorm.fit(X)  # imports
    assert peak_bytes(lambda: fastnorm.fit(X)) < 500_000 * 8  # less than one column
    assert peak_bytes(lambda: fastnorm.standardize(X)) < 9 * 500_000 * 8


@pytest.mark.parametrize("rows", [3, 9000, 40_000])
@pytest.mark.parametrize(
    "chosen", [slice(None), slice(None, None, -1), slice(1, 9), slice(0, None, 2)]
)
def test_wide_frames_of_mixed_types(frame, rng, rows, chosen, passes):
    types = rng.choice(["f8", "f8", "f4", "i8", "u1"], 24)
    columns = {f"c{i}": rng.integers(0, 99, rows).astype(t) for i, t in enumerate(types)}
    X, names = frame(**columns), list(columns)[chosen]
    Z, scaler = fastnorm.fit_and_transform(X, columns=names, method="minmax")
    assert rows > 3 or passes() <= 4  # a job for each type
    for result in (as_arrow(Z), as_arrow(scaler.transform(X))):
        for name, x in columns.items():
            scaled = (x - x.min()) / (np.ptp(x) or 1) if name in names else x
            assert_allclose(result[name], scaled, rtol=1e-6)
            assert result[name].to_numpy().dtype == scaled.dtype
    assert as_arrow(X).equals(as_arrow(frame(**columns)))


def test_interleaved_pandas_blocks_keep_their_order():
    X = pd.DataFrame({"a": [0.0, 1], "n": [0, 0], "c": [1.0, 0]})
    X["b"], X["n"] = [5.0, 5], [7.0, 3]
    assert fastnorm.minmax_scale(X).to_numpy().tolist() == [[0, 1, 1, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize("rows", [5, 6000, 9000])
def test_any_choice_from_pandas_blocks(rng, rows):
    """Long and short runs of one block are worked on in another order than they lie."""
    for _ in range(20):
        X = pd.DataFrame(rng.normal(size=(rows, 16))).add_prefix("c").assign(n=np.arange(rows))
        X = X.iloc[:, rng.permutation(17)] if rng.random() < 0.5 else X
        names = [name for name in X if rng.random() < 0.7]
        expected = X.assign(**{n: (X[n] - X[n].mean()) / X[n].std(ddof=0) for n in names})
        Z = fastnorm.standardize(X, columns=names)
        assert sorted(at for block in Z._mgr.blocks for at in block.mgr_locs) == list(range(17))
        assert_allclose(Z.to_numpy(), expected.to_numpy(), atol=1e-12)
        pd.testing.assert_frame_equal(Z, expected, atol=1e-12)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_polars_column_without_a_name(lazy):
    X = pl.DataFrame({"id": list("pq"), "": [1.0, 3], "column_1": [4.0, 2]})
    Z = fastnorm.standardize(X.lazy() if lazy else X, columns=["", "column_1"]).lazy().collect()
    assert Z.to_dict(as_series=False) == {"id": ["p", "q"], "": [-1, 1], "column_1": [1, -1]}


@pytest.mark.parametrize("columns", ["a", ["a"], ["a", "b"]])
def test_pandas_attrs_and_flags_are_kept_as_pandas_keeps_them(columns):
    X = pd.DataFrame({"a": [1.0, 3], "b": [4, 2]}).set_flags(allows_duplicate_labels=False)
    X.attrs["history"] = ["read"]
    Z = fastnorm.standardize(X := X[columns])
    assert Z.attrs == X.attrs and not Z.flags.allows_duplicate_labels
    Z.attrs["history"].append("scaled")
    assert X.attrs == {"history": ["read"]}


@pytest.mark.parametrize("kind", [pa.decimal128(5, 2), pa.decimal128(38, 18)])
def test_a_decimal_is_its_nearest_float(frame, kind):
    decimals = [Decimal(cents) / 100 for cents in range(-300, 300)]
    Z = fastnorm.Scaler([0], 1).transform(frame(x=pa.array(decimals, kind)))
    assert as_arrow(Z)["x"].to_pylist() == [float(x) for x in decimals]


def test_a_column_of_blank_cells_passes_through(frame):
    scaler = fastnorm.fit(frame(a=[1.0, 3], b=[10.0, 30]))
    for X in (frame(a=[3], b=pa.array([None], pa.string())), pl.read_csv(b"a,b\n3,\n")):
        assert as_arrow(scaler.transform(X)).to_pydict() == {"a": [1], "b": [None]}


@pytest.mark.parametrize("scale", [fastnorm.standardize, fastnorm.Scaler(2, 1).transform])
def test_as_a_polars_expression(scale):
    result = pl.DataFrame({"a": [1, 3]}).select(pl.col("a").map_batches(scale, pl.Float64))
    assert result["a"].to_list() == [-1, 1]


def test_float16_from_nullable_integers():
    X = pd.DataFrame({"a": pd.array([1, None, 3], "Int64")})
    table = fastnorm.standardize(pa.Table.from_pandas(X), dtype="f2")
    expected = np.float16([-1, np.nan, 1])
    for Z in (table.to_pandas(), fastnorm.standardize(X, dtype="f2")):
        np.testing.assert_array_equal(Z["a"], expected, strict=True)
    np.testing.assert_array_equal(fastnorm.standardize(X["a"], dtype="f2"), expected, strict=True)


def mixed_frame(rng, rows):
    columns = {
        "text": rng.choice(["p", "q"], rows),
        "b": rng.normal(size=rows),
        "when": pd.date_range("2020", periods=rows, freq="s", tz="UTC"),
        "a": rng.integers(0, 9, rows),
        "kept": rng.normal(size=rows),
        "day": pd.date_range("2020", periods=rows, freq="s"),
        "c": pd.array(rng.integers(0, 9, rows)),
        "kind": pd.Categorical(rng.integers(0, 3, rows)),
    }
    return pd.DataFrame(columns, index=np.arange(rows) // 2).rename_axis(columns="name")


@pytest.mark.parametrize("rows", [20, 90_000])  # so that the others are copied, or shared
def test_the_other_columns_come_back_whole_and_independent(rng, rows):
    frame = mixed_frame(rng, rows)
    before, expected = frame.copy(deep=True), frame.copy(deep=True)
    for name in "cab":
        expected[name] = ((frame[name] - frame[name].mean()) / frame[name].std(ddof=0)).array
    result = fastnorm.standardize(frame, columns=list("cab"))
    pd.testing.assert_frame_equal(result, expected, rtol=1e-12)
    is_shared = np.shares_memory(result["kept"].to_numpy(), frame["kept"].to_numpy())
    assert is_shared == (rows > 20 and not pd.__version__.startswith("2."))
    result.iloc[0, 4], result.columns.name = 99, "other"
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[1, 4] = 99
    assert result.iloc[1, 4] != 99


@pytest.mark.parametrize("rows", [10, 200_000])
def test_a_subclass_gives_a_plain_frame_at_any_size(rows):
    class Subclass(pd.DataFrame):
        _constructor = property(lambda self: Subclass)

    frame = Subclass({"kept": np.ones(rows), "a": np.arange(rows)})
    assert type(fastnorm.standardize(frame, columns=["a"])) is pd.DataFrame


def test_a_refused_type_names_a_column_that_was_chosen():
    X = pd.DataFrame(np.ones((2, 2), complex), columns=["a", "b"])
    with pytest.raises(TypeError, match="column 'b'.*complex"):
        fastnorm.fit(X, columns=["b"])


@pytest.mark.parametrize("rows", [6, 3000, 20_000])
@pytest.mark.parametrize("with_nan", [False, True])
def test_polars_keeps_nulls_and_nan_apart(rng, rows, with_nan):
    X = rng.normal(size=(rows, 20))
    is_null = np.add.outer(np.arange(rows), np.arange(20)) % 6 == 0
    frame = pl.DataFrame(np.where(is_null, np.nan, X), orient="row").fill_nan(None)
    if with_nan:
        X[1, 3] = frame[1, 3] = np.nan
    Z = fastnorm.standardize(frame)
    np.testing.assert_array_equal(Z.select(pl.all().is_null()).to_numpy(), is_null)
    X[is_null] = np.nan
    np.testing.assert_allclose(Z.to_numpy(), (X - np.nanmean(X, 0)) / np.nanstd(X, 0), atol=1e-13)


@pytest.mark.parametrize("rows", [6, 20_000])
@pytest.mark.parametrize("dtype", [pl.Int32, pl.Float64, pl.Decimal(9, 1)])
def test_polars_names_that_look_like_patterns(dtype, rows):
    values = pl.Series([1, None, 3, 5, 8, 2] * (rows // 6)).cast(dtype)
    plain = pl.DataFrame({"x": values, "key": ["a", "b"] * (len(values) // 2)})
    odd = plain.clone()
    odd.columns = ["^x$", "^k$"]
    for call in (fastnorm.standardize, partial(fastnorm.standardize_rolling, window=2)):
        found, expected = call(odd, by="^k$"), call(plain, by="key")
        assert found.columns == odd.columns and found.rows() == expected.rows()
