"""Every kind of data × method × call gives what the same values give in memory, or the refusal
that the docs promise. The kinds are in kinds.py, and a new method is a line of METHODS."""

import ast
import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm import _methods
from fastnorm._core.events import Event
from fastnorm._sources.lazy_frames import lazy_source as lazy
from fastnorm._sources.stores import regions

from .. import twin
from ..helpers import ROOT, assert_close_stats, assert_strictly_close, recorded_warnings
from .kinds import FRAMES, NAMES, SOURCES, SPARSE, STREAMS, XARRAY, Folder

METHODS = [
    {"method": "standard"},
    {"method": "standard", "center": False, "ddof": 1, "clip": 2.0},
    {"method": "minmax"},
    {"method": "minmax", "feature_range": (-1, 2), "clip": True},
    {"method": "maxabs"},
    {"method": "robust"},
    {"method": "robust", "center": False, "quantile_range": (10, 95)},
    {"method": "mad"},
    {"method": "minmax", "quantile_range": (1, 99.8)},
    {"method": "standard", "winsorize": (5, 90), "center": False},
]
ROWS, SOME = 300, [3, 1]

every_method = pytest.mark.parametrize(
    "how", METHODS, ids=lambda how: " ".join(map(str, [how["method"], *list(how)[1:]]))
)


all_but_streams = pytest.mark.parametrize(
    "kind", [name for name, source in SOURCES.items() if source.row is not STREAMS], indirect=True
)
with_names = pytest.mark.parametrize(
    "kind", [name for name, source in SOURCES.items() if source.row.is_named], indirect=True
)
frames = pytest.mark.parametrize(
    "kind", [name for name, source in SOURCES.items() if source.row is FRAMES], indirect=True
)


def needs(how):
    """The column of the README's table that a fit goes by."""
    return "quantiles" if twin.by_quantiles(**how) else "moments"


class Kind:
    """Calls the library as a user of one kind of data would."""

    def __init__(self, source, folder):
        self.source, self.row, self.folder = source, source.row, folder
        self.naming = {"dim": "example"} if self.row is XARRAY else {}
        self.labels = NAMES if self.row.is_named else list(range(len(NAMES)))

    def of(self, X):
        return self.source.make(X.copy(), self.folder)

    def given(self, X, **arguments):
        """The data, and `by` or `weights` as this kind takes them: a lazy frame, as columns."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        if self.row.has_order:
            return self.of(X), arguments
        return self.source.make(X, self.folder, **arguments), {name: name for name in arguments}

    def stats(self, data, by=None, **how):
        if self.row is not STREAMS:
            return fastnorm.stats(data, by=by, **self.naming, **how)
        if by is None:
            return fastnorm.stats_from_batches(data, **how)
        labels = iter(by)
        pairs = ((batch, np.array([*islice(labels, len(batch))])) for batch in data)
        return fastnorm.stats_from_batches(pairs, key=0, by=1, **how)

    def fit(self, data, by=None, **how):
        if self.row is STREAMS:
            return fastnorm.fit(self.stats(data, by), **how)
        return fastnorm.fit(data, by=by, **self.naming, **how)

    def fit_and_transform(self, data, **how):
        return fastnorm.fit_and_transform(data, **self.naming, **how)

    def values(self, result, data):
        assert isinstance(result, self.source.gives or type(data))
        return self.row.read(result)

    def refuses(self, what, call):
        """Whether the README says that this is not offered. If so, the call must say so too."""
        if what in self.row.refuses:
            with pytest.raises((TypeError, ValueError), match=self.row.refuses[what]):
                call()
        return what in self.row.refuses

    def stays_dense(self, scaler, call):
        """Whether the result would have no zeros left. If so, sparse data must refuse."""
        plain = scaler if isinstance(scaler, fastnorm.Scaler) else scaler.pooled
        if is_refused := self.row is SPARSE and plain.transform(np.zeros(plain.scale.shape)).any():
            with pytest.raises(ValueError, match="the result would be dense"):
                call()
        return is_refused

    def scaler(self, X, by=None, **how):
        """Fitted on this kind, or on the array where this kind cannot be."""
        what, (data, given) = needs(how) + " by groups" * (by is not None), self.given(X, by=by)
        if self.refuses(what, lambda: self.fit(data, **given, **how)):
            return fastnorm.fit(X, by=by, **how)
        return self.fit(data, **given, **how)


@pytest.fixture(params=SOURCES)
def kind(request, tmp_path, monkeypatch):
    for name in ("PIECE_BYTES", "MAPPED_PIECE_BYTES"):  # so that small data has several pieces
        monkeypatch.setattr(regions, name, 2000)
    monkeypatch.setattr(lazy, "BATCH_VALUES", 1)
    monkeypatch.setattr(lazy, "MIN_BATCH_ROWS", 90)
    with Folder(tmp_path) as folder:
        yield Kind(SOURCES[request.param], folder)


def drawn(rng, dtype="f8"):
    """Features of different sizes, with zeros, and with missing values if the type has them."""
    X = rng.uniform(1, [9, 50, 120, 250], (ROWS, 4)) * (rng.random((ROWS, 4)) < 0.8)
    if np.dtype(dtype).kind == "f":
        X[rng.random(X.shape) < [0, 0.05, 0.05, 0.1]] = np.nan
    return X.astype(dtype)


def assert_close(found, expected):
    tolerance = 8 * np.finfo(expected.dtype).eps
    assert_strictly_close(found, expected, tolerance, tolerance)


def assert_same_fit(found, expected, features=slice(None)):
    assert_close(found.center, expected.center[..., features])
    assert_close(found.scale, expected.scale[..., features])
    assert (found.bounds is None) == (expected.bounds is None)
    if found.bounds is not None:
        assert_array_equal(found.bounds, expected.bounds[..., features])
    assert_array_equal(found.constant, expected.constant[..., features])


def test_the_suite_covers_the_readme_and_every_method():
    section = (ROOT / "README.md").read_text().partition("## What it takes")[2].partition("##")[0]
    table = [line.split(" | ") for line in re.findall(r"(?m)^\| (.*) \|$", section)[1:]]
    rows = {source.row.title: source.row for source in SOURCES.values()}.values()
    for (title, _, *cells), row in zip(table, rows, strict=True):
        assert title.startswith(row.title)
        offers = dict(zip(["quantiles", "transform", "out", "by"], cells, strict=True))
        refusals = ("no", "an error", "one batch at a time")
        refused = {what for what, cell in offers.items() if cell in refusals}
        assert refused == set(row.refuses) - {"quantiles by groups"} and offers["by"] == "yes"
    assert {how["method"] for how in METHODS} == set(_methods.METHODS)
    assert set(WARNINGS) == set(Event)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_statistics(kind, rng, dtype):
    X, weights = drawn(rng, dtype), rng.integers(0, 4, ROWS) / 2
    assert_close_stats(found := kind.stats(kind.of(X)), fastnorm.stats(X))
    assert found.feature_names == (tuple(NAMES) if kind.row.is_named else None)
    if kind.row is not STREAMS:
        data, given = kind.given(X, weights=weights)
        found = kind.stats(data, **given)
        assert_close_stats(found, fastnorm.stats(X, weights=weights))
        assert_close_stats(fastnorm.report(kind.of(X), **kind.naming).stats, fastnorm.stats(X))


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_percentiles(kind, rng, dtype):
    X, q, by = drawn(rng, dtype), [99.8, 1, 50, 25, 0], labels_for(rng, "shuffled")
    if kind.row is STREAMS:
        with pytest.raises(TypeError, match="stats_from_batches"):
            fastnorm.percentiles(kind.of(X), q)
        return
    found = fastnorm.percentiles(kind.of(X), q, **kind.naming)
    assert_strictly_close(found, np.nanpercentile(X.astype("f8"), q, 0), 1e-13)
    assert_array_equal(found, fastnorm.percentiles(X, q))

    def by_groups():
        data, given = kind.given(X, by=by)
        return fastnorm.percentiles(data, q, **given, **kind.naming)

    if not kind.refuses("quantiles by groups", by_groups):
        expected = [fastnorm.percentiles(X[by == label], q) for label in "pqr"]
        assert_array_equal(by_groups(), np.stack(expected, 1))


@every_method
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_fit_transform_and_inverse(kind, rng, how, dtype):
    X, later = drawn(rng, dtype), drawn(rng, dtype)
    scaler, data = kind.scaler(X, **how), kind.of(later)
    assert_same_fit(scaler, expected := fastnorm.fit(X, **how))
    if needs(how) == "quantiles":
        assert_array_equal([scaler.center, scaler.scale], [expected.center, expected.scale])
    for call in (scaler.transform, scaler.inverse_transform):
        if kind.refuses("transform", lambda call=call: call(data)):
            continue
        if not kind.stays_dense(scaler, lambda call=call: call(data)):
            assert_array_equal(kind.values(call(data), data), call(later), strict=True)


@every_method
@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_one_call(kind, rng, how, dtype):
    X = drawn(rng, dtype)
    data, expected = kind.of(X), fastnorm.fit(X, **how)

    def call():
        return kind.fit_and_transform(data, **how)

    if not kind.refuses("transform", call) and not kind.stays_dense(expected, call):
        Z, scaler = call()
        assert_close(kind.values(Z, data), twin.fit_and_transform(X, 0, **how)[0])
        assert_same_fit(scaler, expected)
        assert isinstance(data, list) or np.array_equal(kind.row.read(data), X, equal_nan=True)


@every_method
def test_some_of_the_features(kind, rng, how):
    X = drawn(rng)
    scaler, data, labels = kind.scaler(X, **how), kind.of(X), [kind.labels[i] for i in SOME]
    chosen, expected = scaler.select(labels), scaler.transform(X)[:, SOME]
    assert_same_fit(chosen, scaler, SOME)
    if kind.row.is_named:  # the other columns pass through
        fitted = kind.fit(data, columns=labels, **how)
        assert_same_fit(fitted, scaler, SOME)
        assert fitted.feature_names == tuple(labels)
        X[:, SOME], expected = expected, X
        calls = [lambda: chosen.transform(data), lambda: scaler.transform(data, columns=labels)]
    elif kind.row is XARRAY:
        calls = [lambda: scaler.transform(data[:, SOME])]
    else:
        calls = [lambda: chosen.transform(kind.of(X[:, SOME]))]
    for call in calls:
        if not kind.refuses("transform", call) and not kind.stays_dense(chosen, call):
            assert_array_equal(kind.values(call(), data), expected)


@every_method
def test_out(kind, rng, how):
    X = drawn(rng)
    scaler, data = kind.scaler(X, **how), kind.of(X)
    expected, out = scaler.transform(X), np.full(X.shape, 7, "f4")
    if kind.refuses("out", lambda: scaler.transform(data, out=out)):
        assert (out == 7).all()
        return
    if np.ma.isMA(data):
        with pytest.raises(TypeError, match="masked"):
            scaler.transform(data, out=out)
        out = np.ma.MaskedArray(out)
    assert scaler.transform(data, out=out) is out
    assert_close(np.ma.filled(out, np.nan), expected.astype("f4"))

    def in_place():
        return kind.fit_and_transform(data, out=data, **how)[0]

    if not kind.source.takes_results:
        with pytest.raises(TypeError, match="out must be"):
            in_place()
    elif not kind.stays_dense(scaler, in_place):
        assert in_place() is data
        assert_close(Z := kind.row.read(data).copy(), expected)
        assert scaler.inverse_transform(data, out=data) is data
        assert_array_equal(kind.row.read(data), scaler.inverse_transform(Z))


def labels_for(rng, order):
    """Some pieces lack some of the groups."""
    by = np.r_[rng.choice(list("qr"), ROWS // 3), rng.choice(list("pqr"), ROWS - ROWS // 3)]
    return np.sort(by)[::-1] if order == "in runs" else by


either_order = pytest.mark.parametrize("order", ["shuffled", "in runs"])


@either_order
@pytest.mark.parametrize("is_weighted", [False, True])
def test_statistics_of_groups(kind, rng, order, is_weighted):
    X, by = drawn(rng), labels_for(rng, order)
    weights = rng.integers(0, 4, ROWS) / 2 if is_weighted and kind.row is not STREAMS else None
    data, given = kind.given(X, by=by, weights=weights)
    found = kind.stats(data, **given)
    assert found.groups == tuple("pqr")
    assert_close_stats(found.pooled, fastnorm.stats(X, weights=weights))
    for label in found:
        own = None if weights is None else weights[by == label]
        assert_close_stats(found[label], fastnorm.stats(X[by == label], weights=own))


@every_method
@pytest.mark.parametrize(("dtype", "order"), [("f8", "shuffled"), ("u1", "in runs")])
def test_groups(kind, rng, how, dtype, order):
    X, by = drawn(rng, dtype), labels_for(rng, order)
    (data, given), expected = kind.given(X, by=by), np.empty(X.shape)
    grouped = kind.scaler(X, by=by, **how)
    assert_same_fit(grouped, fastnorm.fit(X, by=by, **how))
    if kind.refuses("transform", lambda: grouped.transform(data, **given)):
        return
    if kind.stays_dense(grouped, lambda: grouped.transform(data, **given)):
        return
    for label in "pqr":
        expected[by == label] = twin.fit_and_transform(X[by == label], 0, **how)[0]
    if f"{needs(how)} by groups" not in kind.row.refuses:
        assert_close(kind.values(kind.fit_and_transform(data, **given, **how)[0], data), expected)
    for call in (grouped.transform, grouped.inverse_transform):
        assert_array_equal(kind.values(call(data, **given), data), call(X, by))
        if grouped.feature_names:
            expected = np.where(np.isin(range(4), SOME), call(X, by), X)
            found = call(data, **given, columns=[NAMES[i] for i in SOME])
            assert_array_equal(kind.values(found, data), expected)


@either_order
def test_groups_into_out(kind, rng, order):
    """An unseen label, however late, comes before the first write."""
    X, by = drawn(rng), labels_for(rng, order)
    (data, given), grouped = kind.given(X, by=by), fastnorm.fit(X, by=by, center=False)
    if kind.refuses("out", lambda: grouped.transform(data, **given, out=np.empty(X.shape))):
        return
    grouped, by = kind.fit(data, by=by, center=False), np.r_[by[:-1], ["new"]]
    out = data if kind.source.takes_results else X.copy()
    read = kind.row.read if out is data else np.asarray
    with pytest.raises(ValueError, match="'new' was not seen"):
        grouped.transform(data, by, out=out)
    assert_array_equal(read(out), X)
    assert grouped.transform(data, by, "pooled", out=out) is out
    assert_array_equal(read(out)[:-1], grouped.transform(X[:-1], by[:-1]))
    assert_array_equal(read(out)[-1], grouped.pooled.transform(X[-1]))


@either_order
@with_names
def test_a_column_gives_the_groups(kind, rng, order):
    """Here by floats, of which some are missing."""
    X, by = drawn(rng), labels_for(rng, order)
    X[:, 0] = np.select([by == "p", by == "q"], [0.1, 2.5], np.nan)
    data, plain = kind.of(X), fastnorm.fit(X[:, 1:], by=by)
    assert_same_fit(grouped := kind.fit(data, by="a"), plain)
    assert (grouped.groups, grouped.by) == ((0.1, 2.5, None), ("a",))
    if kind.refuses("transform", lambda: grouped.transform(data)):
        return
    assert_close(kind.values(grouped.transform(data), data)[:, 1:], plain.transform(X[:, 1:], by))
    found = kind.values(grouped.select("c").transform(data), data)
    assert_close(found, np.c_[X[:, :2], plain.transform(X[:, 1:], by)[:, 1], X[:, 3]])
    X[-1, 0] = 7
    if kind.row.is_lazy:
        result = grouped.transform(data := kind.of(X))
    with pytest.raises(Exception, match="group 7 was not seen"):
        kind.values(result, data) if kind.row.is_lazy else grouped.transform(kind.of(X))


@with_names
def test_a_function_selects_the_columns(kind, rng):
    """It gets the data itself. The column of the labels is not scaled, though it was selected."""
    X, seen = drawn(rng), []
    X[:, 0] = rng.integers(0, 3, ROWS)
    data = kind.of(X)
    grouped = kind.fit(data, by="a", columns=lambda frame: seen.append(frame) or ["d", "a", "b"])
    assert grouped.feature_names == ("d", "b") and seen[0] is data
    assert_same_fit(grouped, fastnorm.fit(X[:, SOME], by=X[:, 0]))


@with_names
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
@pytest.mark.parametrize(
    "call",
    [
        partial(fastnorm.standardize, ddof=0, clip=1.2),
        partial(fastnorm.standardize, winsorize=(10, 90)),
        partial(fastnorm.minmax_scale, feature_range=(-1, 2)),
    ],
    ids=["standard", "winsorized", "minmax"],
)
def test_each_row_on_its_own(kind, rng, dtype, call):
    X = drawn(rng, dtype)
    data = kind.of(X)
    if kind.row is not FRAMES:
        with pytest.raises(ValueError, match="on a frame in memory"):
            call(data, axis=1)
        return
    assert_close(kind.values(call(data, axis=1), data), call(X, axis=1))
    found = kind.values(call(data, axis=-1, columns=["c", "a", "b"]), data)
    assert_close(found[:, :3], call(X[:, :3], axis=1))
    assert_array_equal(found[:, 3], X[:, 3])


@with_names
@every_method
@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_where_with_a_bool_for_each_row(kind, rng, how, dtype):
    X, kept = drawn(rng, dtype), rng.random(ROWS) < 0.7
    data, given = kind.given(X, where=kept)
    assert_same_fit(scaler := kind.fit(data, **given, **how), fastnorm.fit(X[kept], **how))
    if not kind.refuses("transform", lambda: scaler.transform(data, **given)):
        expected = np.where(kept[:, None], scaler.transform(X), X)
        assert_array_equal(kind.values(scaler.transform(data, **given), data), expected)


@frames
@every_method
@pytest.mark.parametrize("grouped", [False, True])
def test_where_as_a_frame(kind, rng, how, grouped):
    """Its columns are in another order, and it has one more."""
    X, kept = drawn(rng), rng.random((ROWS, 4)) < 0.8
    by = labels_for(rng, "shuffled") if grouped else None
    data, where = kind.of(X), pd.DataFrame(kept, columns=NAMES).assign(e="text").iloc[:, ::-1]
    if not isinstance(data, pd.DataFrame):
        where = pl.from_pandas(where) if isinstance(data, pl.DataFrame) else pa.table(where)
    Z, scaler = kind.fit_and_transform(data, where=where, by=by, **how)
    expected, with_gaps = fastnorm.fit_and_transform(np.where(kept, X, np.nan), by=by, **how)
    assert_same_fit(scaler, with_gaps)
    assert_close(kind.values(Z, data), np.where(kept, expected, X))


@with_names
def test_a_key_of_a_name_and_labels(kind, rng):
    X, labels = drawn(rng), labels_for(rng, "shuffled")
    X[:, 0] = rng.integers(0, 3, ROWS)
    data, by = kind.of(X), ["a", labels]
    if kind.row is not FRAMES:
        with pytest.raises(TypeError, match="by= must name a column"):
            kind.fit(data, by=by)
        return
    pairs = list(zip(X[:, 0], labels, strict=True))
    assert_same_fit(grouped := kind.fit(data, by=by), plain := fastnorm.fit(X[:, 1:], by=pairs))
    assert (grouped.groups, grouped.by) == (plain.groups, None)
    expected = np.c_[X[:, 0], plain.transform(X[:, 1:], pairs)]
    assert_close(kind.values(grouped.transform(data, by), data), expected)


@with_names
@every_method
@pytest.mark.parametrize("grouped", [False, True])
def test_one_feature_serves_any_named_columns(kind, rng, how, grouped):
    X, by = drawn(rng), labels_for(rng, "shuffled") if grouped else None
    target = fastnorm.fit(pd.Series(rng.normal(50, 9, ROWS), name="sold"), by=by, **how)
    (data, given), labels = kind.given(X, by=by), {} if by is None else {"by": by}
    for call in (target.transform, target.inverse_transform):
        on_columns = partial(call, data, **given, columns=["d", "b"])
        if not kind.refuses("transform", on_columns):
            expected = X.copy()
            for column in SOME:
                expected[:, column] = call(X[:, column], **labels)
            assert_array_equal(kind.values(on_columns(), data), expected)


@every_method
@pytest.mark.parametrize("grouped", [False, True])
def test_scores_have_no_unit(kind, rng, how, grouped):
    """With a feature that is nearly always zero, one without values, and a group of one row."""
    X, later = drawn(rng), drawn(rng)
    X[1:-1, 1], X[[0, -1], 1], X[:, 3] = 0, (-4, 9), np.nan
    by = np.r_[labels_for(rng, "shuffled")[:-1], ["s"]] if grouped else None
    with recorded_warnings():
        scalers = [kind.scaler(X * unit, by=by, **how) for unit in (1, 1000)]
    data, given = kind.given(later * 1000, by=by)
    labels = {} if by is None else {"by": by}
    expected = scalers[0].transform(later, **labels)
    assert np.isnan(expected[:, 3]).all()
    assert_allclose(scalers[1].transform(later * 1000, **labels), expected, 1e-11, 1e-11)
    if kind.row is SPARSE:
        given["out"] = np.empty(X.shape)
    if not kind.refuses("transform", lambda: scalers[1].transform(data, **given)):
        Z = scalers[1].transform(data, **given)
        assert_allclose(Z if "out" in given else kind.values(Z, data), expected, 1e-11, 1e-11)


@pytest.mark.parametrize("name", ["by", "weights"])
@all_but_streams
def test_an_argument_with_an_index(kind, rng, name):
    """It is aligned where the rows have labels, and refused where they have no order."""
    X, argument = drawn(rng), pd.Series(rng.integers(0, 4, ROWS)).sample(frac=1, random_state=0)
    data = kind.of(X)
    if not kind.row.has_order:
        with pytest.raises(TypeError, match=f"{name}= must name a column"):
            kind.stats(data, **{name: argument})
        return
    if kind.row is XARRAY:
        data = data.assign_coords(example=range(ROWS))
    is_labelled = kind.row is XARRAY or isinstance(data, pd.DataFrame)
    in_order = (argument.sort_index() if is_labelled else argument).to_numpy()
    expected = fastnorm.stats(X, **{name: in_order}).mean
    assert_allclose(kind.stats(data, **{name: argument}).mean, expected, 1e-14)


@all_but_streams
def test_shares_are_refused_with_ddof_before_the_first_write(kind, rng):
    X, weights = drawn(rng), np.r_[np.ones(ROWS - 1), 0.5]
    data, given = kind.given(X, weights=weights)
    with pytest.raises(ValueError, match="between 0 and 1"):
        kind.fit(data, **given, ddof=1)
    if "out" not in kind.row.refuses and kind.source.takes_results:
        with pytest.raises(ValueError, match="between 0 and 1"):
            kind.fit_and_transform(data, **given, ddof=1, center=False, out=data)
        assert_array_equal(kind.row.read(data), X)


HOLD_FLOAT16 = ["array", "masked array", "tensor", "pandas", "Arrow table", "Arrow lists", "xarray"]


@pytest.mark.parametrize(
    "kind", [*HOLD_FLOAT16, "memory map", "HDF5", "Zarr", "Dask array"], indirect=True
)
def test_the_inverse_of_float16_is_float32(kind, rng):
    scaler, Z = fastnorm.fit(drawn(rng) * 1e4), rng.normal(size=(ROWS, 4)).astype("f2")
    found = kind.values(scaler.inverse_transform(data := kind.of(Z)), data)
    assert_array_equal(found, scaler.inverse_transform(Z.astype("f4")), strict=True)


def with_values(value, dtype="f8"):
    """In two features, far enough apart to lie in different pieces."""

    def change(X):
        X = np.nan_to_num(X).astype(dtype)
        X[2, 1] = X[-2, 3] = value
        return X

    return change


def with_features(column, dtype="f8"):
    def change(X):
        X = np.nan_to_num(X).astype(dtype)
        X[:, SOME] = np.array(column)[:, None]
        return X

    return change


LARGE_INTEGERS = with_features(2**60 + 10_001 * np.arange(ROWS), "i8")


class Cause(NamedTuple):
    words: str
    change: Callable  # brings it about in features 1 and 3
    methods: list  # whose fit it befalls


WARNINGS = {
    Event.HAS_INFINITY: Cause("held infinities", with_values(-np.inf), METHODS),
    Event.OVERFLOWED: Cause("overflowed the result type", with_values(1e300), []),
    Event.ROUNDED: Cause("held integers beyond 2**53", LARGE_INTEGERS, [METHODS[0], METHODS[2]]),
    Event.NOT_FITTED: Cause(
        "could not be fitted (no valid", with_features([np.nan] * ROWS), METHODS
    ),
}


def warned(kind, event, call, at_most=1):
    """The call's result. It must warn of features 1 and 3, and of nothing else."""
    with recorded_warnings() as caught:
        result = call()
    pattern, named = rf"features? ([^;]*?) {re.escape(WARNINGS[event].words)}[^;]*", set()
    for warning in caught:
        assert warning.category is RuntimeWarning
        found = re.fullmatch(pattern, str(warning.message))
        assert found, warning.message
        named.update(ast.literal_eval(f"[{found[1]}]"))
    assert len(caught) <= at_most
    assert named == {kind.labels[i] for i in SOME}
    return result


@pytest.mark.parametrize(
    ("event", "how"),
    [
        pytest.param(event, how, id=f"{event.name} {METHODS.index(how)}")
        for event, cause in WARNINGS.items()
        for how in cause.methods
    ],
)
def test_warnings_of_a_fit(kind, rng, event, how):
    X = WARNINGS[event].change(drawn(rng))
    with recorded_warnings():
        Z, expected = fastnorm.fit_and_transform(X, **how)
        if kind.refuses(needs(how), lambda: kind.fit(kind.of(X), **how)):
            return
    data = kind.of(X)
    assert_same_fit(warned(kind, event, lambda: kind.fit(data, **how)), expected)
    if "transform" not in kind.row.refuses:
        dense = {"out": np.empty(X.shape)} if kind.row is SPARSE else {}
        found, _ = warned(kind, event, lambda: kind.fit_and_transform(data, **how, **dense))
        with recorded_warnings() as again:
            assert_close(found if dense else kind.values(found, data), Z)
        assert not again


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("event", [Event.HAS_INFINITY, Event.OVERFLOWED], ids=lambda e: e.name)
@pytest.mark.parametrize("how", [METHODS[2], METHODS[4], METHODS[6]], ids=lambda how: how["method"])
def test_warnings_of_a_transform(kind, rng, how, event, inverse):
    """Lazy data warns when it is computed, once for each piece."""
    scaler, X = kind.scaler(drawn(rng), **how), WARNINGS[event].change(drawn(rng))
    call, data = scaler.inverse_transform if inverse else scaler.transform, kind.of(X)
    if kind.refuses("transform", lambda: call(data)):
        return
    with recorded_warnings():
        expected = call(X, dtype="f4")
    at_most = len(SOME) if kind.row.is_lazy else 1
    found = warned(kind, event, lambda: kind.values(call(data, dtype="f4"), data), at_most)
    assert_array_equal(found, expected, strict=True)


@either_order
@pytest.mark.parametrize("event", [Event.HAS_INFINITY, Event.ROUNDED], ids=lambda e: e.name)
def test_warnings_by_groups(kind, rng, event, order):
    X, by = WARNINGS[event].change(drawn(rng)), labels_for(rng, order)
    (data, given), center = kind.given(X, by=by), event is Event.ROUNDED
    grouped = warned(kind, event, lambda: kind.fit(data, **given, center=center))
    if "transform" not in kind.row.refuses and event is Event.HAS_INFINITY:
        at_most = len(SOME) if kind.row.is_lazy else 1
        warned(kind, event, lambda: kind.values(grouped.transform(data, **given), data), at_most)
