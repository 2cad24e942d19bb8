"""Dates, times, periods, intervals and floats as group labels, from every library."""

import json
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastnorm

X, Z = np.array([10.0, 1, 100, 30, 3, 300]), [-1] * 3 + [1] * 3


def twice(later, earlier):
    """With a missing label as the third group."""
    return [later, earlier, None] * 2


def arrows(labels, *types):
    return [pa.array(labels, kind) for kind in types]


def polars(labels, *types):
    return [pl.Series(labels).cast(kind) for kind in types]


DAYS = twice(date(2024, 2, 29), date(1969, 12, 31))
MIDNIGHTS = [day and datetime.combine(day, time()) for day in DAYS]
MOMENTS = twice(datetime(2024, 3, 1, 9, 30, 0, 5000), datetime(2024, 3, 1))
INSTANTS = [moment and moment.replace(tzinfo=UTC) for moment in MOMENTS]
CLOCK = twice(time(17, 0, 1), time(0))
SPANS = twice(timedelta(days=2, milliseconds=1), timedelta(hours=-1))
FINE = twice(pd.Timestamp("2024-01-01 00:00:00.000000002"), pd.Timestamp(2024, 1, 1, nanosecond=1))
MONTHS = twice(pd.Period("2024-02"), pd.Period("1960-12"))
BINS = twice(pd.Interval(0.5, np.inf), pd.Interval(-1.0, 0.5))
WEEKS = twice(*pd.interval_range(pd.Timestamp("2024-01-01"), periods=2, freq="7D")[::-1])
FLOATS = twice(0.3, -0.1)

# The labels as they come back, and the same ones in many containers.
FORMS = {
    "dates": (
        DAYS,
        MIDNIGHTS,
        *(np.array(DAYS, f"M8[{unit}]") for unit in ("D", "h", "s", "ns")),
        np.array(DAYS, ">M8[s]"),
        pd.DatetimeIndex(DAYS),
        pd.Series(DAYS, dtype="M8[ms]"),
        pd.Series(pd.DatetimeIndex(DAYS), dtype="category"),
        pd.Series(DAYS, dtype="date32[pyarrow]"),
        pd.DatetimeIndex(DAYS).to_period("D"),
        list(pd.DatetimeIndex(DAYS)),
        *polars(DAYS, pl.Date, pl.Datetime("ms"), pl.Datetime("ns")),
        *arrows(DAYS, pa.date32(), pa.date64()),
        *arrows(MIDNIGHTS, pa.timestamp("s")),
    ),
    "times": (
        MOMENTS,
        np.array(MOMENTS, "M8[ms]"),
        pd.Series(MOMENTS),
        *polars(MOMENTS, pl.Datetime("us")),
        *arrows(MOMENTS, pa.timestamp("ns")),
    ),
    "times with a zone": (
        INSTANTS,
        pd.Series(INSTANTS).dt.tz_convert("Asia/Tokyo"),
        list(pd.DatetimeIndex(INSTANTS).tz_convert("America/Lima")),
        pl.Series(INSTANTS).dt.convert_time_zone("Europe/Oslo"),
        *arrows(INSTANTS, pa.timestamp("ms", "+02:00")),
    ),
    "nanoseconds": (FINE, pd.Series(FINE), pl.from_pandas(pd.Series(FINE))),
    "times of day": (CLOCK, pl.Series(CLOCK), *arrows(CLOCK, pa.time32("s"), pa.time64("ns"))),
    "durations": (
        SPANS,
        np.array(SPANS, "m8[ms]"),
        pd.Series(SPANS),
        pl.Series(SPANS),
        pa.array(SPANS),
    ),
    "periods": (MONTHS, pd.PeriodIndex(MONTHS), pa.array(pd.Series(MONTHS, dtype="period[M]"))),
    "intervals": (
        BINS,
        pd.arrays.IntervalArray(BINS),
        pd.cut([1, 0, -5] * 2, [-1, 0.5, np.inf]),
    ),
    "intervals of dates": (WEEKS, pd.IntervalIndex(WEEKS)),
    "floats": (
        FLOATS,
        *(np.array(FLOATS, dtype) for dtype in ("f8", "f4", "f2")),
        *(pd.Series(FLOATS, dtype=dtype) for dtype in ("f4", "Float32", "float[pyarrow]")),
        *polars(FLOATS, pl.Float32, pl.Float64),
        [label and Decimal(str(label)) for label in FLOATS],
    ),
    "infinities": (twice(np.inf, -np.inf), np.array(twice(np.inf, -np.inf), "f4")),
}


@pytest.mark.parametrize("kind", FORMS)
def test_every_form_serves_every_other_through_a_file(kind, tmp_path):
    plain, *_ = forms = FORMS[kind]
    for form in forms:
        actual, fitted = fastnorm.fit_and_transform(X, by=form)
        fitted.save(tmp_path / "scaler.json")
        loaded = fastnorm.load(tmp_path / "scaler.json")
        assert actual.tolist() == Z
        assert repr(loaded.groups) == repr(pickle.loads(pickle.dumps(fitted)).groups)
        if not isinstance(form, pd.PeriodIndex) or kind == "periods":
            assert repr(loaded.groups) == repr(fitted.groups) == repr((plain[1], plain[0], None))
        assert loaded[plain[0]].center == 20 and plain[1] in loaded
        for other in forms:
            assert loaded.transform(X, other).tolist() == Z


@pytest.mark.parametrize("kind", FORMS)
def test_in_runs_and_beside_another_key(kind):
    labels = pd.Series(FORMS[kind][0][:3]).repeat(40)
    frame = pd.DataFrame({"k": labels, "j": [0] * 20 + [1] * 80 + [0] * 20, "v": [1, 3] * 60})
    for by in ("k", ["k", "j"]):
        grouped = fastnorm.from_dict(fastnorm.fit(frame, by=by, columns="v").to_dict())
        assert len(grouped) == (3 if by == "k" else 5)
        assert grouped.transform(frame).v.tolist() == [-1, 1] * 60


def test_fitted_on_pandas_timestamps_and_served_with_polars_dates(tmp_path):
    panel = pd.DataFrame({"date": pd.to_datetime(["2024-01-02", "2024-01-03"] * 2), "v": X[:4]})
    fastnorm.fit(panel, by="date").save(tmp_path / "scaler.json")
    today = pl.DataFrame({"v": [30.0, 55], "date": [date(2024, 1, 3), date(2024, 1, 2)]})
    assert fastnorm.load(tmp_path / "scaler.json").transform(today)["v"].to_list() == [1, 0]


def test_index_levels():
    index = pd.MultiIndex.from_product([DAYS[:2], list("abc")], names=["date", "ticker"])
    panel = pd.DataFrame({"v": X, "sector": [0, 0, 1] * 2}, index)
    for by in ("date", "ticker", ["sector", "date"], ["date", "sector"]):
        expected = panel.v - panel.groupby(by).v.transform("mean")
        actual, grouped = fastnorm.fit_and_transform(panel, by=by, columns="v", scale=False)
        assert actual.v.equals(expected) and actual.index.equals(index)
        assert grouped.transform(panel.reset_index()).v.tolist() == expected.tolist()
        assert grouped.transform(panel.swaplevel()).v.tolist() == expected.tolist()
    assert fastnorm.standardize(panel.v, by="ticker").tolist() == Z
    assert fastnorm.standardize(panel.v.droplevel(0), by="ticker").tolist() == Z


def test_the_two_zeros_and_all_nans_are_one_label_each():
    labels = np.array([0.0, np.nan, 0.5, -0.0, -np.nan, 0.5])
    for by in (labels, pl.Series(labels), pa.array(labels), labels.tolist()):
        assert fastnorm.fit(X, by=by).groups == (0, 0.5, None)


def test_labels_that_are_text_stay_text():
    state = fastnorm.fit(X, by=["2024-01-02", "2024-01-01", "0.5"] * 2).to_dict()
    assert "group_types" not in state
    assert fastnorm.from_dict(state).groups == ("0.5", "2024-01-01", "2024-01-02")


@pytest.mark.parametrize(
    ("fitted", "served"),
    [
        (DAYS, "2024-02-29"),
        (["2024-02-29"] * 6, DAYS[0]),
        (MOMENTS, INSTANTS[0]),
        (MONTHS, pd.Period("2024Q1")),
        (FLOATS, 0.1 + 0.2),
        (FLOATS, "0.3"),
    ],
)
def test_a_label_that_changed_its_type_is_never_pooled(fitted, served):
    with pytest.raises(ValueError, match="changed their type"):
        fastnorm.fit(X, by=fitted).transform([1.0], by=[served], unseen="pooled")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"group_types": [["date"]]}, "a type for each label"),
        ({"group_types": [["date", "planet", None]]}, "no label of type 'planet'"),
        ({"groups": [["2024-02-30", "2024-01-01", None]]}, "no label of type 'date'"),
        ({"groups": [[5, "2024-01-01", None]]}, "no label of type 'date'"),
        ({"groups": [["2024-01-01", "2024-01-01", None]]}, "a label twice"),
    ],
)
def test_a_file_with_bad_labels(change, cause, tmp_path):
    (path := tmp_path / "bad.json").write_text(
        json.dumps(fastnorm.fit(X, by=DAYS).to_dict() | change)
    )
    with pytest.raises(ValueError, match=cause):
        fastnorm.load(path)


def test_whole_long_doubles_are_exact():
    first = 2 ** np.finfo(np.longdouble).nmant
    labels = np.longdouble(2) ** np.finfo(np.longdouble).nmant + np.arange(2)
    assert fastnorm.stats([1, 2], by=labels).groups == (first, first + 1)


def test_bfloat16_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="cannot be bfloat16"):
        fastnorm.stats([1, 2], by=torch.tensor([1, 2], dtype=torch.bfloat16))
