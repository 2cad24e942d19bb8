"""time=, and windows and half-lives that are durations, as a user calls them."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fastnorm import standardize_ewm, standardize_rolling

from ..helpers import assert_same_bits

NAN = np.nan
BOTH = pytest.mark.parametrize("call", [standardize_rolling, standardize_ewm])
DAYS = np.array([7, 0, 3, 3, 12, 1, 8, 30, 31])  # in no order, with a tie
VALUES = np.array([5.0, 1, 4, 9, 2, 7, 3, 8, 6])
DATES = pd.DatetimeIndex((np.datetime64("2024-10-20") + DAYS.astype("m8[D]")).astype("M8[ns]"))
BERLIN = DATES.tz_localize("UTC").tz_convert("Europe/Berlin")  # Its clocks go back in between.


def by_hand(call, days):
    """The scores of VALUES for a window or a half-life of so many days."""
    scores = []
    for row, age in enumerate(DAYS[:, None] - DAYS):
        is_past = (age > 0) | ((age == 0) & (np.arange(len(age)) <= row))
        weights = is_past * (age < days if call is standardize_rolling else 0.5 ** (age / days))
        mean = np.average(VALUES, weights=weights)
        std = np.average((VALUES - mean) ** 2, weights=weights) ** 0.5
        scores.append((VALUES[row] - mean) / std if np.count_nonzero(weights) > 1 else NAN)
    return scores


@pytest.fixture(scope="module")
def trades():
    """Microsoft's prices in 2003, as Matplotlib ships them: trading days, from the newest on."""
    from matplotlib import cbook

    table = pd.read_csv(cbook.get_sample_data("msft.csv", asfileobj=False))
    table.index = pd.to_datetime(table.pop("Date"), format="%d-%b-%y")
    assert table.index.is_monotonic_decreasing
    return table


@pytest.fixture(scope="module")
def co2():
    """The weekly readings at Mauna Loa that statsmodels ships, which have gaps of months."""
    return pytest.importorskip("statsmodels.datasets.co2").load_pandas().data.dropna()


@pytest.mark.parametrize("closed", ["right", "left"])
@pytest.mark.parametrize(("name", "window"), [("trades", "14D"), ("co2", "365D")])
def test_real_series_against_pandas(request, name, window, closed):
    table = request.getfixturevalue(name)
    past = table.sort_index().rolling(window, min_periods=2, closed=closed)
    center, scale = past.mean().loc[table.index], past.std().loc[table.index]
    found = standardize_rolling(table, window, ddof=1, lag=int(closed == "left"), return_stats=True)
    scores = ((table - center) / scale).mask((scale == 0) & (table == center), 0)  # and not NaN
    for own, expected in zip(found, (scores, center, scale), strict=True):
        assert own.index.equals(table.index)
        assert_allclose(own, expected, rtol=1e-8, atol=1e-9)


def test_a_halflife_against_pandas(co2):
    center = standardize_ewm(co2, "90D", return_stats=True)[1]
    expected = co2.ewm(halflife="90D", times=co2.index, min_periods=2).mean()
    assert_allclose(center, expected, rtol=1e-13)


@pytest.mark.parametrize("closed", ["right", "left"])
def test_ties_and_groups_against_pandas(rng, closed):
    times = pd.to_datetime(np.sort(rng.integers(0, 200, 900)), unit="s")
    frame = pd.DataFrame({"x": rng.normal(size=900), "g": rng.choice([*"abc"], 900), "at": times})
    options = {"by": "g", "time": "at", "min_periods": 0, "lag": int(closed == "left")}
    found = standardize_rolling(frame, "9s", scale=False, **options)
    pd.testing.assert_frame_equal(found[["g", "at"]], frame[["g", "at"]])
    for _, own in frame.groupby("g"):
        mean = own.rolling("9s", on="at", min_periods=0, closed=closed).x.mean()
        assert_allclose(found.x[own.index], own.x - mean, atol=1e-13)


def test_groups_against_polars(rng):
    times = rng.choice(10**6, 2000, replace=False).astype("M8[ms]")
    frame = pl.DataFrame({"x": rng.normal(size=2000), "g": rng.integers(0, 5, 2000), "at": times})
    x, how = pl.col("x"), {"by": "at", "window_size": "1m", "min_samples": 2}
    scores = ((x - x.rolling_mean_by(**how)) / x.rolling_std_by(**how)).over("g")
    expected = frame.with_row_index().sort("at").with_columns(scores).sort("index")["x"]
    found = standardize_rolling(frame, timedelta(minutes=1), by="g", time="at", ddof=1)["x"]
    assert found.is_null().equals(expected.is_null())
    assert_allclose(found, expected, atol=1e-9)


TIMES = {
    **{
        unit: lambda unit=unit: DATES.to_numpy().astype(f"M8[{unit}]")
        for unit in ("D", "h", "6h", "m", "s", "ms", "us", "ns")
    },
    "picoseconds": lambda: DAYS.astype("m8[D]").astype("m8[ms]").astype("m8[ps]"),
    "big-endian": lambda: DATES.to_numpy().astype(">M8[s]"),
    "strided": lambda: DATES.to_numpy().repeat(2)[::2],
    "masked array": lambda: np.ma.MaskedArray(DATES.to_numpy()),
    "index": lambda: DATES.as_unit("ms"),
    "zoned": lambda: BERLIN,
    "periods": lambda: DATES.to_period("D"),
    "fine periods": lambda: DATES.to_period("ms"),
    "period objects": lambda: [*DATES.to_period("D")],
    "intervals": lambda: pd.IntervalIndex.from_arrays(DATES, DATES + pd.Timedelta("1h")),
    "categories": lambda: pd.Series(DATES, dtype="category"),
    "durations": lambda: DATES - DATES[0],
    "timedeltas": lambda: [timedelta(int(days)) for days in DAYS],
    "dates": lambda: [*DATES.date],
    "zoned datetimes": lambda: [*BERLIN.to_pydatetime()],
    "timestamps": lambda: tuple(DATES),
    "scalars": lambda: [*DATES.to_numpy()],
    "objects": lambda: pd.Index([*DATES.to_numpy()], dtype=object),
    "text of hours": lambda: DATES.to_numpy().astype("M8[h]").astype(str),
    "text": lambda: [*DATES.strftime("%Y-%m-%d")],
    "text with offsets": lambda: pd.Series(BERLIN.astype(str)),
    "text with a Z": lambda: np.array(DATES.strftime("%Y-%m-%dT%H:%M:%S.000Z"), "S"),
    "pandas Arrow": lambda: pd.Series(BERLIN, dtype=pd.ArrowDtype(pa.timestamp("s", "CET"))),
    "Polars zoned": lambda: pl.from_pandas(BERLIN),
    "Polars dates": lambda: pl.Series([*DATES.date]),
    "Polars durations": lambda: pl.from_pandas(DATES - DATES[0]),
    "Polars text": lambda: pl.Series([*DATES.astype(str)]),
    "Arrow zoned": lambda: pa.chunked_array([BERLIN[:4], BERLIN[4:]]),
    "Arrow dates": lambda: pa.array(DATES.date),
    "DataArray": lambda: xr.DataArray(DATES.to_numpy()),
    "cftime": lambda: pytest.importorskip("cftime").num2date(
        DAYS, "days since 3000-02-20", "360_day"
    ),
}


@BOTH
@pytest.mark.parametrize("kind", TIMES)
def test_times_of_every_type(call, kind):
    time = TIMES[kind]()
    assert_allclose(call(VALUES, timedelta(7), time=time), by_hand(call, 7), atol=1e-13)
    order = DAYS.argsort(kind="stable")
    assert_same_bits(call(VALUES, 3, time=time)[order], call(VALUES[order], 3))


def test_months_and_weeks():
    months = np.array(["2024-03", "2024-01", "2024-02"], "M8[M]")  # February has 29 days.
    for time in (months, months.astype(str), pd.PeriodIndex(months.astype(str), freq="M")):
        assert_array_equal(standardize_rolling([4, 1, 2], "30D", time=time), [1, NAN, NAN])
    weeks = np.array([3, 0, 2], "M8[W]")
    assert_array_equal(standardize_rolling([4, 1, 2], "8D", time=weeks), [1, NAN, NAN])


def test_nanoseconds_tell_rows_apart():
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta([3, 0, 2], unit="ns")
    for time in (stamps, [*stamps], stamps.astype(str)):
        assert_array_equal(standardize_rolling([4, 1, 2], "2ns", time=time), [1, NAN, NAN])
    for numbers in (
        stamps.asi8,
        np.ma.array(stamps.asi8, mask=False),
        stamps.asi8.astype("u8") + 2**63,
        [0.3, 0, 0.2],
    ):
        assert_array_equal(standardize_rolling([4, 1, 2], 2, time=numbers), [1, NAN, 1])


@pytest.mark.parametrize("fraction", ["0000000", "9999999"])
def test_a_far_year_with_many_decimals_keeps_its_place(fraction):
    texts = [f"{year:04}-12-31 23:59:59.{fraction}" for year in (9999, 1, 2024)]
    assert_array_equal(standardize_rolling(pd.Series([4, 1, 2], texts), 2), [1, NAN, 1])


@pytest.mark.parametrize("dim", ["time", "row"])
@pytest.mark.parametrize("time", [None, "time"])
def test_a_fill_value_is_a_missing_time(dim, time):
    X = xr.DataArray([4, 1, 2], {"time": (dim, [0, 1, -9999.0], {"_FillValue": -9999.0})}, dim)
    with pytest.raises(ValueError, match="missing in row 2"):
        standardize_rolling(X, 2, time=time)


def test_a_missing_date_of_cftime():
    dates = [None, *pytest.importorskip("cftime").num2date([1, 0], "days since 2000-01-01")]
    with pytest.raises(ValueError, match="missing in row 0"):
        standardize_rolling(pd.Series([4, 1, 2], dates), 2)


def test_labels_of_which_some_look_like_dates_are_no_time_index():
    seasons = pd.Series([4, 1, 2, 8], ["2010-11", "2011-12", "2012-13", "total"])
    assert_array_equal(standardize_rolling(seasons, 2), [NAN, -1, 1, 1])
    with pytest.raises(ValueError, match="time goes back in the index, from row 2 to row 3"):
        standardize_rolling(seasons[::-1], 2)


def test_a_day_is_24_hours_when_the_clocks_change():
    noons = pd.DatetimeIndex(["2024-03-29 12:00", "2024-03-30 12:00", "2024-03-31 12:00"], tz="CET")
    prices = pd.Series([1.0, 2, 4], noons)
    assert prices.rolling("1D").count().tolist() == [1, 1, 2]
    assert_array_equal(standardize_rolling(prices, "1D"), [NAN, NAN, 1])


@BOTH
@pytest.mark.parametrize(
    ("duration", "days"),
    [
        ("168h", 7),
        (np.timedelta64(1, "W"), 7),
        (pd.Timedelta(days=7), 7),
        ("P7D", 7),
        ("7 days 00:00:01", 7 + 1 / 86_400),
        (np.timedelta64(84, "h"), 3.5),
        (timedelta.max, 1e9),
    ],
    ids=str,
)
def test_durations_of_every_type(call, duration, days):
    found = call(VALUES, duration, time=DATES.to_numpy().astype("M8[D]"))
    assert_allclose(found, by_hand(call, days), atol=1e-13)


def test_a_window_that_is_no_whole_number_of_ticks():
    days = np.arange(4).astype("M8[D]")
    for window, center in [("36h", [NAN, 1, 2, 4]), ("12h", [NAN] * 4), ("48h", [NAN, 1, 1.5, 3])]:
        found = standardize_rolling(
            [1, 2, 4, 8], window, time=days, lag=1, min_periods=1, return_stats=True
        )
        assert_array_equal(found[1], center)


def frame():
    return pd.DataFrame({"at": DATES, "x": VALUES}, index=[*"abcdefghi"])


def cube(**coords):
    return xr.DataArray(np.array([VALUES, -VALUES]), coords, ("place", "when"))


HOLDERS = {
    "column": lambda call: call(frame(), time="at").x,
    "numbered column": lambda call: call(frame().set_axis([0, 1], axis=1), time=0)[1],
    "own column": lambda call: call(own := frame(), time=own["at"]).x,
    "selector": lambda call: call(frame(), time="at", columns=lambda own: own.columns).x,
    "series in another order": lambda call: call(frame().x, time=frame()["at"][::-1]),
    "index": lambda call: call(frame().set_index("at")).x,
    "index by name": lambda call: call(frame().set_index("at").x, time="at"),
    "level": lambda call: call(frame().set_index("at", append=True)).x,
    "one of two levels": lambda call: call(
        pd.Series(VALUES, [DATES[::-1], DATES.rename("at")]), time="at"
    ),
    "column beside an index": lambda call: call(frame().set_axis(DATES[::-1]), time="at").x,
    "Polars": lambda call: call(pl.from_pandas(frame()), time="at")["x"],
    "Polars' own column": lambda call: call(own := pl.from_pandas(frame()), time=own["at"])["x"],
    "Arrow": lambda call: call(pa.table(frame()), time="at")["x"],
    "lists": lambda call: np.array(call(pl.Series(VALUES[:, None]), time=DATES).to_list(), float)[
        :, 0
    ],
    "columns as examples": lambda call: call(cube().values, axis=1, time=DATES)[0],
    "coordinate": lambda call: call(cube(when=DATES), dim="when")[0],
    "coordinate beside a marked one": lambda call: call(
        cube(when=DATES, time=("when", DATES[::-1])), dim="when"
    )[0],
    "other coordinate": lambda call: call(cube(at=("when", DATES)), dim="when", time="at")[0],
    "DataArray in another order": lambda call: call(
        own := cube(when=range(9), at=("when", DATES)), dim="when", time=own["at"][::-1]
    )[0],
}


@BOTH
@pytest.mark.parametrize("holder", HOLDERS)
def test_wherever_the_times_are(call, holder):
    found = HOLDERS[holder](lambda X, **how: call(X, "7D", **how))
    assert_allclose(np.asarray(found, float), by_hand(call, 7), atol=1e-13)


def test_a_column_of_numbers_that_are_times_is_not_scaled():
    table = pd.DataFrame({"day": DAYS, "x": VALUES})
    for time in ("day", table.day):
        found = standardize_rolling(table, 3, time=time)
        assert_array_equal(found.day, DAYS)
        assert_same_bits(found.x, standardize_rolling(VALUES, 3, time=DATES))
    with pytest.raises(ValueError, match="'day' is in time=, so it cannot be scaled"):
        standardize_rolling(table, 3, time="day", columns=["day", "x"])


@BOTH
def test_no_examples(call):
    assert call(np.empty((0, 2)), "1h", time=[]).shape == (0, 2)
    assert call(frame()[:0], "1h", time="at").shape == (0, 2)


@BOTH
@pytest.mark.parametrize(
    ("size", "time", "error", "message"),
    [
        ("1D", None, TypeError, "needs each example's time: pass time="),
        ("1D", DAYS, TypeError, "time has no fixed unit"),
        ("1D", DAYS.astype("m8[M]"), TypeError, "time has no fixed unit"),
        (3, DATES.where(DAYS != 12), ValueError, "time is missing in row 4"),
        (3, DATES.sort_values().where(np.arange(9) > 0), ValueError, "missing in row 0"),
        (3, np.where(DAYS == 12, NAN, DAYS), ValueError, "missing in row 4"),
        (3, np.ma.masked_equal(DAYS, 12), ValueError, "missing in row 4"),
        (3, np.ma.MaskedArray(DATES.to_numpy(), DAYS == 12), ValueError, "missing in row 4"),
        (3, pl.Series([*range(8), None]), ValueError, "missing in row 8"),
        (3, pd.array([*range(8), None]), ValueError, "missing in row 8"),
        (3, [*DATES.to_numpy()[:8], None], ValueError, "missing in row 8"),
        (3, xr.DataArray(DAYS, attrs={"_FillValue": 12}), ValueError, "missing in row 4"),
        (3, [*DATES[:8].date, None], ValueError, "missing in row 8"),
        (3, [*DATES[:8].astype(str), "soon"], ValueError, "missing in row 8"),
        (3, [*DATES[:8], BERLIN[8]], ValueError, "with a zone in every row or in none"),
        (3, DATES.strftime("%d/%m/%Y"), TypeError, "time must be one name, or hold a date"),
        (3, DATES.time, TypeError, "time must be one name, or hold a date"),
        (3, pl.col("at"), TypeError, "time must be one name, or hold a date"),
        (3, DATES[:5], ValueError, r"time has shape \(5,\), but there are 9 examples"),
        (3, "at", ValueError, "time='at' is no column"),
        *(
            (text, DATES, ValueError, "is no fixed duration")
            for text in ("60", "1M", "1,5h", "P1M", "PT0.5H", "P1.5D", "1.5.2h", "", "1mo")
        ),
        (np.timedelta64(1, "M"), DATES, ValueError, "Months and years vary"),
        (np.array(5).view("m8")[()], DATES, ValueError, "is no fixed duration"),
        *(
            (size, DATES, ValueError, "a positive duration")
            for size in ("0s", "-1h", timedelta(0), np.timedelta64("NaT", "s"))
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_times_come_before_the_first_write(call, size, time, error, message):
    X = VALUES.copy()
    with pytest.raises(error, match=message):
        call(X, size, time=time, out=X)
    assert_array_equal(X, VALUES)


def test_what_would_take_a_guess_is_refused():
    with pytest.raises(ValueError, match="takes lag=0, or lag=1"):
        standardize_rolling(VALUES, "1D", time=DATES, lag=2)
    with pytest.raises(TypeError, match="pass time=. There are times in column 'at'"):
        standardize_rolling(frame(), "1D", columns=["x"])
    two_levels = pd.Series(VALUES, [DATES, DATES[::-1]])
    with pytest.raises(TypeError, match="index level 0, index level 1"):
        standardize_rolling(two_levels, "1D")
    with pytest.raises(ValueError, match="time goes back in index level 0.* time="):
        standardize_rolling(two_levels, 3)
    with pytest.raises(ValueError, match="the index is missing in row 4"):
        standardize_rolling(pd.Series(VALUES, DATES.where(DAYS != 12)), 3)
