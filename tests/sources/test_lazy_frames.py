from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import fastnorm
from fastnorm._sources.lazy_frames import lazy_source as lazy
from fastnorm._sources.opening import open_source
from fastnorm._sources.source import ReadOptions

from ..helpers import assert_close_stats

COLUMNS = ["n", "^x.*$", "f"]
OPENERS = {"polars": pl.scan_parquet, "dask": dd.read_parquet, "arrow": pyarrow.dataset.dataset}


@pytest.fixture
def frame(rng):
    n = 40_000
    columns = {"id": np.arange(n).astype(str), "f": rng.standard_normal(n, "f4")}
    columns |= {"^x.*$": rng.normal(1e9, 3, n), "n": pd.array(rng.integers(0, 99, n), "Int64")}
    frame = pd.DataFrame(columns)
    frame.loc[::7, "n"] = None
    return frame


@pytest.fixture
def folder(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(lazy, "BATCH_VALUES", 1)
    for index, part in enumerate([frame[:100], frame[100:100], frame[100:]]):
        part.to_parquet(tmp_path / f"{index}.parquet", index=False, row_group_size=9000)
    return str(tmp_path)


@pytest.mark.parametrize("library", OPENERS)
def test_columns_of_mixed_types(frame, folder, library):
    X = OPENERS[library](folder)
    found, expected = (fastnorm.fit(x, columns=COLUMNS, method="robust") for x in (X, frame))
    assert found.to_dict() == expected.to_dict()
    report = fastnorm.report(X, reference=fastnorm.stats(frame, columns=COLUMNS))
    assert_allclose(report.std_ratio, 1)
    with pytest.raises(TypeError, match="'id' is not numeric"):
        fastnorm.fit(X)


@pytest.mark.parametrize("library", OPENERS)
def test_only_the_columns_needed_are_read(frame, tmp_path, library):
    frame.to_parquet(path := tmp_path / "damaged.parquet", index=False)
    with path.open("r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 5000)  # in the first column
    with pytest.raises(OSError):
        pd.read_parquet(path)
    found = fastnorm.stats(OPENERS[library](str(path)), columns=COLUMNS)
    assert_close_stats(found, fastnorm.stats(frame, columns=COLUMNS))


@pytest.mark.parametrize("method", ["standard", "minmax"])
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_gives_the_bits_of_the_eager_transform(frame, folder, method, engine, passes):
    scaler, X = fastnorm.fit(frame, columns=COLUMNS, method=method), pl.scan_parquet(folder)
    eager = scaler.transform(X.collect())
    passes()
    Z = scaler.transform(X)
    assert type(Z) is pl.LazyFrame and passes() == 0
    for then in (
        lambda Z: Z,
        lambda Z: Z.filter(pl.col("f") > 0.6).select("n", "id"),
        lambda Z: Z.tail(3),
    ):
        assert_frame_equal(then(Z).collect(engine=engine), then(eager), check_exact=True)
    restored = scaler.inverse_transform(Z).collect(engine=engine)
    assert_frame_equal(restored, scaler.inverse_transform(eager), check_exact=True)


def test_dask_on_a_cluster(frame, folder, client):
    X = dd.read_parquet(folder)
    for method in ("standard", "robust"):
        Z, scaler = fastnorm.fit_and_transform(X, columns=COLUMNS, method=method)
        eager = scaler.transform(X.compute())
        assert_allclose(scaler.scale, fastnorm.fit(frame, columns=COLUMNS, method=method).scale)
        assert isinstance(Z, dd.DataFrame) and Z.dtypes.equals(eager.dtypes)
        for then in (lambda Z: Z, lambda Z: Z[Z["f"] > 0.6][["n", "id"]]):
            pd.testing.assert_frame_equal(then(Z).compute(), then(eager), check_exact=True)
    turned = scaler.transform(X[list(X.columns[::-1])]).compute()
    pd.testing.assert_frame_equal(turned, eager.iloc[:, ::-1])
    pd.testing.assert_series_equal(scaler.transform(X["f"]).compute(), eager["f"])


def test_a_transform_reads_nothing(frame):
    def unreadable(_):
        raise AssertionError("the data was read")

    scaler = fastnorm.fit(frame, columns=COLUMNS)
    for X in (
        dd.from_map(unreadable, [0], meta=frame[:0]),
        pl.from_pandas(frame).lazy().map_batches(unreadable),
    ):
        assert type(scaler.transform(X)) is type(X)


def test_refusals(frame, folder):
    scaler = fastnorm.fit(frame, columns=COLUMNS)
    with pytest.raises(ValueError, match="missing column 'f'"):
        scaler.transform(pl.scan_parquet(folder).drop("f"))
    for method in ("standard", "robust"):
        with pytest.raises(ValueError, match="no examples"):
            fastnorm.fit(pl.scan_parquet(folder).head(0), columns="f", method=method)


def test_a_query_that_fails_midway(tmp_path, monkeypatch):
    (path := tmp_path / "data.csv").write_text("x\n" + "1\n" * 500_000 + "bad\n")
    with pytest.raises(pl.exceptions.ComputeError, match="bad"):
        fastnorm.fit(pl.scan_csv(path))
    monkeypatch.setattr(pl, "__version__", "1.36.1")  # which would swallow that error
    with pytest.raises(TypeError, match="needs polars 1.37"):
        fastnorm.fit(pl.scan_csv(path))


def with_scan_options(path, **options):
    options = pyarrow.dataset.ParquetFragmentScanOptions(**options)
    form = pyarrow.dataset.ParquetFileFormat(default_fragment_scan_options=options)
    return pyarrow.dataset.dataset(path, format=form)


def test_a_data_set_that_verifies_checksums(tmp_path):
    plain = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    pyarrow.parquet.write_table(
        pyarrow.table({"x": np.ones(1000)}), path := tmp_path / "x", **plain
    )
    assert fastnorm.stats(with_scan_options(path, page_checksum_verification=True)).mean == 1
    with path.open("r+b") as file:
        file.seek(4000)
        file.write(b"\x40" * 16)
    with pytest.raises(OSError, match="checksum"):
        fastnorm.stats(with_scan_options(path, page_checksum_verification=True))


def test_an_encrypted_data_set(tmp_path):
    from pyarrow.parquet import encryption

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, master):
            return key.hex()

        def unwrap_key(self, wrapped, master):
            return bytes.fromhex(wrapped)

    access = encryption.CryptoFactory(lambda _: Keys()), encryption.KmsConnectionConfig()
    keys = encryption.EncryptionConfiguration(footer_key="f", column_keys={"c": ["x"]})
    written = pyarrow.dataset.ParquetFileFormat().make_write_options(
        encryption_config=pyarrow.dataset.ParquetEncryptionConfig(*access, keys)
    )
    table = pyarrow.table({"x": [1.0, 3]})
    pyarrow.dataset.write_dataset(table, tmp_path, format="parquet", file_options=written)
    read = pyarrow.dataset.ParquetDecryptionConfig(*access, encryption.DecryptionConfiguration())
    assert fastnorm.stats(with_scan_options(tmp_path, decryption_config=read)).mean == 2


def test_a_scan_does_not_buffer_whole_files(folder):
    X = pyarrow.dataset.dataset(folder)
    seen = {
        X.format.default_fragment_scan_options.pre_buffer
        for _ in open_source(X, ReadOptions(columns="f")).batches()
    }
    assert seen == {False} and X.format.default_fragment_scan_options.pre_buffer


@pytest.mark.parametrize("second", ["f8", "i4"])
@pytest.mark.parametrize(
    "held",
    [
        pd.DataFrame,
        pl.from_pandas,
        lambda X: pl.from_pandas(X).lazy(),
        partial(dd.from_pandas, npartitions=2),
    ],
)
def test_one_feature_over_all_values_is_updated_by_every_column(held, second):
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": np.array([3, 5, 90], second)})
    start = fastnorm.stats([1.0, 7], axis=None)
    assert_close_stats(
        start.updated(held(frame)), fastnorm.stats([1, 7, 1, 2, 4, 3, 5, 90], axis=None)
    )
    for weights in ([1, 2, 3], np.ones((3, 2))):
        with pytest.raises((TypeError, ValueError), match="one axis only|must name a column"):
            start.updated(held(frame), weights)


def test_an_error_does_not_call_a_lazy_frame_empty():
    with pytest.raises(ValueError, match="a frame's rows are its examples"):
        fastnorm.fit(pl.LazyFrame({"a": [1.0, 2], "b": [3.0, 5]}), axis=1)


@pytest.mark.parametrize("by", [None, "key"])
@pytest.mark.parametrize("scaled", [["c", "^a$", "b"], ["c", "^a$", "b", "key"]])
def test_a_query_may_go_on_after_the_transform(rng, tmp_path, scaled, by):
    columns = {"^a$": rng.normal(size=500), "key": np.arange(500) % 5, "b": np.arange(500)}
    table = pl.DataFrame(columns | {"c": rng.random(500, "f4")})
    table.write_parquet(path := tmp_path / "table.parquet")
    scaler = fastnorm.fit(table, columns=[name for name in scaled if name != by], by=by)
    found, expected = scaler.transform(pl.scan_parquet(path)), scaler.transform(table).lazy()
    assert found.collect_schema() == expected.collect_schema()
    queries = [
        lambda frame: frame,
        lambda frame: frame.select("c", "b"),
        lambda frame: frame.select(pl.nth(0)).slice(100, 7),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.filter(pl.col("b") > 0).select("key"),
        lambda frame: frame.filter(pl.col("key") == 0),
        lambda frame: frame.head(0),
    ]
    for query in queries:
        for engine in ("in-memory", "streaming"):
            result = query(found).collect(engine=engine)
            assert_frame_equal(result, query(expected).collect(), check_exact=True)
    if "key" not in scaler.feature_names:  # The scan itself can then skip rows.
        assert "SELECTION" in found.filter(pl.col("key") == 0).explain()
