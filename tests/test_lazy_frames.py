import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import fastnorm
from fastnorm._sources.frames import lazy

from .helpers import assert_close_stats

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
def test_every_method_from_parquet(frame, folder, library, rng):
    X, weights = OPENERS[library](folder), rng.random(len(frame))
    for own in (None, weights):
        found, expected = (fastnorm.stats(x, columns=COLUMNS, weights=own) for x in (X, frame))
        assert_close_stats(found, expected)
    for method in ("standard", "minmax", "maxabs", "robust"):
        found, expected = (fastnorm.fit(x, columns=COLUMNS, method=method) for x in (X, frame))
        assert_allclose(found.scale, expected.scale, rtol=1e-14)
        assert method == "standard" or found.to_dict() == expected.to_dict()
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
    with pytest.raises(TypeError, match="only be measured"):
        scaler.transform(pyarrow.dataset.dataset(folder))
    with pytest.raises(ValueError, match="missing column 'f'"):
        scaler.transform(pl.scan_parquet(folder).drop("f"))
    for method in ("standard", "robust"):
        with pytest.raises(ValueError, match="no examples"):
            fastnorm.fit(pl.scan_parquet(folder).head(0), columns="f", method=method)
