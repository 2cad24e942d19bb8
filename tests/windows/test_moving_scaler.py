"""MovingScaler gives the scores of one call, however the examples arrive."""

import copy
import json
import pickle
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastnorm
from fastnorm import MovingScaler
from fastnorm._kernels import dispatch

from ..exact import moving, moving_error
from ..helpers import assert_same_bits, recorded_warnings
from ..scaling.sweep import around, size
from .test_window_kernels import BOUND, KINDS, assert_close_to, gappy, hard_series, standardized

pytestmark = pytest.mark.filterwarnings("ignore:feature.*held infinities")

NAN = np.nan
EACH_KIND = pytest.mark.parametrize("kind", KINDS, ids=str)


def in_batches(live, X, cuts, **how):
    """Pass a batch of one example to `step`, and any other to `update`."""
    parts = []
    for start, stop in pairwise([0, *cuts, len(X)]):
        if stop - start == 1:
            parts.append(np.expand_dims(live.step(X[start, ...], **how), -X.ndim))
        else:
            parts.append(live.update(X[start:stop], **how))
    return np.concatenate(parts, axis=-X.ndim)


def assert_as_one_call(found, X, **options):
    assert moving_error(np.asarray(found), standardized(X, **options)) <= BOUND


@EACH_KIND
@pytest.mark.parametrize("lag", [0, 1, 300])
def test_any_cuts_are_exact(rng, kind, lag):
    x, options = gappy(rng, 3000), kind | {"lag": lag, "ddof": lag % 2, "min_periods": 3}
    cuts = np.cumsum([0, 1, 1, 2, 0, 127, 1, 128, 129, *[1] * 400, 3, 2100, 1])
    found = in_batches(MovingScaler(**options), x, cuts, return_stats=True)
    assert_close_to(found, moving(x, **options))
    assert moving_error(in_batches(MovingScaler(**options), x, cuts), found[0]) <= BOUND


@given(st.data())
def test_any_short_series(data):
    value = st.sampled_from([0.0, 0.1, 0.7, 1e9, 1e9 + 1, -3e12, 1e200, 1e-200, NAN, np.inf])
    x = np.array(data.draw(st.lists(value, min_size=1, max_size=30)))
    options = data.draw(st.sampled_from([{}, {"window": 2}, {"window": 9}, {"halflife": 1.5}]))
    options = options | {"min_periods": data.draw(st.integers(1, 2))}
    options |= {name: data.draw(st.integers(0, 1)) for name in ("ddof", "lag", "epsilon")}
    cuts = sorted(data.draw(st.sets(st.integers(0, len(x)))))
    with recorded_warnings():  # a score may overflow
        found = in_batches(MovingScaler(**options), x, cuts)
    assert moving_error(found, moving(x, **options)[0]) <= BOUND


@pytest.mark.parametrize("kind", [{}, {"halflife": 10_000}, {"window": 300}], ids=str)
def test_many_steps_on_hard_series(rng, kind):
    X, live = np.column_stack([*hard_series(rng, 30_000).values()]), MovingScaler(**kind)
    assert_as_one_call([live.step(row) for row in X], X, **kind)


@EACH_KIND
@pytest.mark.parametrize("unit", [1e-290, 1e160, 3e307])
def test_values_whose_squares_float64_cannot_hold(rng, kind, unit):
    X, live = rng.normal(size=(900, 2)) * [unit, 1], MovingScaler(**kind, lag=1)
    with recorded_warnings():
        found = [in_batches(live, X[:800], [1, 2, 300, 301, 302])]
        found.append(in_batches(pickle.loads(pickle.dumps(live)), X[800:], [1, 2, 99]))
        assert_as_one_call(np.concatenate(found), X, lag=1, **kind)


def test_a_long_gap_and_a_long_flat_stretch():
    for filler in (NAN, 5):
        x = np.r_[1, 2, 4, np.full(3000, filler), 7, 9]
        found = in_batches(MovingScaler(halflife=1, lag=1), x, [2, 1500, *range(1600, 3005)])
        assert_as_one_call(found[:-1], x[:-1], halflife=1, lag=1)


@EACH_KIND
@pytest.mark.parametrize("width", around(16, size("FLAT_STEPS") * size("STEP_LANES")))
def test_the_short_cut_of_a_step_at_every_width(rng, monkeypatch, kind, width):
    X = rng.normal(size=(730, width))
    X[rng.random(X.shape) < 0.05], X[:, 3], X[:-2, 4] = NAN, 0.1, 7
    options = kind | {"lag": width % 3, "min_periods": 2, "clip": 2, "epsilon": width % 2}
    live = MovingScaler(**options)
    found = [*live.update(X[:720])]
    monkeypatch.delattr("fastnorm._windows.past.ResumedJob")
    monkeypatch.delattr("fastnorm._engine.live_window.open_series")
    assert_as_one_call(found + [live.step(row) for row in X[720:]], X, **options)


@EACH_KIND
@pytest.mark.parametrize("width", [1, 3, 70])
def test_threads_layouts_and_instruction_sets_change_no_bit(rng, simd, kind, width):
    X, cuts = gappy(rng, 3000 + 60_000 // width, width), [5, 6, 1000, 1001]
    fastnorm.set_num_threads(3)
    found = in_batches(live := MovingScaler(**kind, lag=2), np.asfortranarray(X), cuts)
    assert_as_one_call(found, X, lag=2, **kind)
    fastnorm.set_num_threads(1)
    dispatch.use("baseline")
    assert_same_bits(in_batches(other := MovingScaler(**kind, lag=2), X, cuts), found)
    assert other.to_dict() == live.to_dict()


def test_a_plain_batch_needs_no_source(rng, monkeypatch):
    X, live = rng.normal(size=(50, 3)), MovingScaler(5)
    live.update(X[:9])
    expected = copy.deepcopy(live).update(X[9:].tolist())
    monkeypatch.delattr("fastnorm._engine.live_window.open_series")
    assert_same_bits(live.update(X[9:]), expected)


@EACH_KIND
def test_it_keeps_one_window_and_no_view_of_the_data(rng, kind):
    X, live = rng.normal(size=(5000, 2)), MovingScaler(**kind, lag=1)
    in_batches(live, X, [4999])
    saved = live.to_dict()
    X[:] = 0
    assert live.to_dict() == saved and len(saved["rows"]) == 2 * (kind.get("window") or 1)


def test_types_masks_axes_and_out(rng):
    X = rng.integers(0, 99, (40, 2, 3)).astype("u1")
    expected = standardized(X, 5, min_periods=2)
    for dtype in ("u1", "i8", "f2", "f4", ">f8"):
        found = in_batches(MovingScaler(5, min_periods=2), X.astype(dtype), [1, 2, 20, 21])
        result = np.dtype(dtype if "f" in dtype else "f8")
        assert found.dtype.str[1:] == result.str[1:]
        assert_allclose(found, expected, atol=2 * np.finfo(result).eps + 1e-14)
    live, last = MovingScaler(5, min_periods=2, axis=-1), np.moveaxis(X, 0, -1).astype("f8")
    assert np.isnan(live.step(last[..., 0])).all()
    batch = last[..., 1:30]
    assert live.update(batch, out=batch) is batch
    assert_allclose(np.moveaxis(batch, -1, 0), expected[1:30], atol=1e-14)
    assert_allclose(live.step(np.asfortranarray(X[30])), expected[30], atol=1e-14)
    masked, live = np.ma.masked_less(X, 9), MovingScaler(5, min_periods=2)
    found = np.ma.vstack([live.update(masked[:39]), live.step(masked[39])[None]])
    assert_as_one_call(found.filled(NAN), masked.astype("f8").filled(NAN), window=5, min_periods=2)


def test_one_feature_in_any_shape():
    live = MovingScaler(2)
    found = [live.step(1), live.step(3.0), *live.update([[2], [5]]).ravel(), *live.step([4])]
    assert found[1:] == [1, -1, 1, -1]


TABLE = pd.DataFrame({"a": [1.0, 4, 2, 8, 5, 7], "id": [*"uvwxyz"], "b": [3, 1, 4, 1, 5, 9]})
ROWS = {
    "dict": lambda at: TABLE.iloc[at, ::-1].to_dict(),
    "Series": lambda at: TABLE.iloc[at, ::-1],
    "pandas": lambda at: TABLE.iloc[[at], ::-1],
    "Polars": lambda at: pl.from_pandas(TABLE.iloc[[at], ::-1]),
    "Arrow": lambda at: pa.table(TABLE.iloc[[at], ::-1].to_dict("list")),
}


@pytest.mark.parametrize("kind", [{"window": 3, "min_periods": 2}, {"halflife": 2}], ids=str)
@pytest.mark.parametrize("history", [0, 3])
@pytest.mark.parametrize("holder", ROWS)
def test_rows_are_matched_by_name(holder, history, kind):
    live, expected = (
        MovingScaler(columns=["a", "b"], **kind),
        standardized(TABLE[["a", "b"]], **kind),
    )
    if history:
        pd.testing.assert_frame_equal(
            live.update(TABLE[:3]), expected[:3].assign(id=TABLE.id)[[*TABLE]]
        )
    for at in range(history, 6):
        found = live.step(row := ROWS[holder](at))
        assert type(found) is type(row) and np.ravel(found["id"]) == [TABLE.id[at]]
        values = [np.ravel(np.array(found[name], float))[0] for name in "ab"]
        assert_allclose(values, expected.iloc[at], atol=1e-14)
    assert (live.feature_names, live.examples) == (("a", "b"), 6)


def test_tensors_and_data_arrays(rng):
    torch, X = pytest.importorskip("torch"), rng.normal(size=(9, 3))
    expected, live = standardized(X, None), MovingScaler()
    found = [live.step(row) for row in torch.from_numpy(X)]
    assert_allclose(torch.stack(found), expected, atol=1e-14)
    days = pd.date_range("2024-01-01", periods=9)
    heat = xr.DataArray(X.T, {"place": [*"abc"], "time": days}, attrs={"units": "K"})
    live = MovingScaler(dim="time")
    live.step(heat.isel(time=0))
    assert_allclose(live.update(heat[::-1, 1:8]), expected.T[::-1, 1:8], atol=1e-14)
    with pytest.raises(ValueError, match="all 3 features"):
        live.step(heat[:2, 8])
    with pytest.raises(ValueError, match="units are"):
        live.step(heat[:, 8].assign_attrs(units="F"))
    assert_allclose(live.step(heat[::-1, 8]), expected[8, ::-1], atol=1e-14)


def test_batches_are_taken_in_the_order_of_time(rng):
    prices = pd.Series(rng.normal(size=30), pd.date_range("2024-01-01", periods=30))[::-1]
    live = MovingScaler(4)
    older = live.update(prices.iloc[10:])
    live = pickle.loads(pickle.dumps(live))
    with pytest.raises(ValueError, match="time goes back in the index"):
        live.update(prices.iloc[:12])
    assert_as_one_call(
        pd.concat([live.update(prices.iloc[:10]), older])[::-1], prices.values[::-1], window=4
    )


@pytest.mark.parametrize("kind", [{"window": 3}, {"halflife": 3, "lag": 1}], ids=str)
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda live: live.step(np.ones(3)), ValueError, r"2 features .* got shape \(3,\)"),
        (lambda live: live.step(1.0), ValueError, "2 features"),
        (lambda live: live.update(np.ones((4, 3))), ValueError, "2 features"),
        (lambda live: live.step(np.ones((2, 2))), ValueError, "pass a batch to update"),
        (lambda live: live.step({"a": 1}), ValueError, "missing column 'b'"),
        (lambda live: live.step({"a": 1, "b": "2"}), TypeError, "must be a number"),
        (lambda live: live.update(TABLE, dtype="i8"), TypeError, "float"),
        (lambda live: live.update(pl.from_pandas(TABLE).lazy()), TypeError, "in memory"),
        (lambda live: live.step(np.ones(2), return_stats=1), TypeError, "True or False"),
        (lambda live: live.step(np.array([1, np.inf])), RuntimeWarning, "'b' held infinities"),
        (lambda live: live.update(np.array([[1, np.inf]] * 2)), RuntimeWarning, "infinities"),
    ],
)
def test_a_refused_call_changes_nothing(kind, call, error, message):
    live = MovingScaler(columns=["a", "b"], **kind)
    live.update(TABLE)
    before = live.to_dict()
    with warnings.catch_warnings(action="error"), pytest.raises(error, match=message):
        call(live)
    assert live.to_dict() == before


def test_a_row_keeps_its_time():
    table = TABLE[["a", "b"]].set_axis(pd.date_range("2024-01-01", periods=6, name="time"))
    cube = xr.DataArray(table, dims=("time", "place"))
    for data, rows in ((table, table.iloc), (cube, cube)):
        live = MovingScaler(3)
        live.update(data[:3])
        live.step(rows[4])
        with pytest.raises(ValueError, match="time goes back"):
            live.step(rows[3])
        live.step(rows[5:])
        assert live.examples == 5


def test_a_refused_first_call_fixes_no_features():
    live = MovingScaler()
    with pytest.raises(TypeError, match="float"):
        live.update(np.ones((4, 3)), dtype="i8")
    assert live.update([]).shape == (0,)  # Nor does an empty batch.
    assert live.step([1, 2]).shape == (2,)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 3, "halflife": 3}, ValueError, "only one of them"),
        ({"window": "1h"}, TypeError, "counts examples, not time"),
        ({"halflife": pd.Timedelta("1h")}, TypeError, "counts examples, not time"),
        ({"axis": None}, TypeError, "along one axis"),
        ({"window": 3, "min_periods": 4}, ValueError, "holds only 3"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        MovingScaler(**options)


@pytest.mark.parametrize("kind", [*KINDS, {"window": 10**30, "min_periods": np.int8(2)}], ids=str)
@pytest.mark.parametrize("examples", [0, 1, 800])
@pytest.mark.parametrize("name", ["live.json", "live.npz"])
def test_a_saved_one_goes_on_with_the_same_bits(rng, tmp_path, kind, examples, name):
    X = pd.DataFrame(gappy(rng, 900, 19)).add_prefix("x")
    live = MovingScaler(**kind, lag=2, clip=np.float32(2.5), columns=X.columns[::-1])
    if examples:
        live.update(X[:examples])
    live.save(tmp_path / name)
    copies = MovingScaler.load(tmp_path / name), pickle.loads(pickle.dumps(live)), copy.copy(live)
    assert {repr(other) for other in copies} == {repr(live)}
    expected = live.update(X[examples:-1]), live.step(X.iloc[-1])
    for other in copies:
        assert_same_bits(other.update(X[examples:-1]), expected[0])
        assert_same_bits(other.step(X.iloc[-1]), expected[1])


def test_the_saved_format(tmp_path):
    live = MovingScaler(lag=1)
    live.update([1, 3, NAN])
    live.save(tmp_path / "live.json")
    saved = json.loads((tmp_path / "live.json").read_text())
    assert saved.pop("options")["lag"] == 1
    header = {"format": "fastnorm.moving", "version": 4, "axis": 0, "shape": []}
    past = {"feature_names": None, "examples": 3, "latest_time": None, "rows": [None]}
    summary = {"count": [2], "weight": [2], "anchor": [3], "offset": [-1], "variance": [1]}
    assert saved == header | past | summary | {"unbiased": [0.5]}
    assert repr(live) == "<fastnorm.MovingScaler lag=1: 3 examples of 1 feature along axis 0>"
    with pytest.raises(ValueError, match="selector in columns= cannot be saved"):
        MovingScaler(columns=pl.selectors.numeric()).save(tmp_path / "live.json")


@pytest.mark.parametrize(
    "change",
    [
        {"rows": [1, 2]},
        {"examples": -1},
        {"examples": 1},
        {"axis": None},
        {"axis": [0, 1]},
        {"count": [1.5]},
        {"weight": [-1]},
        {"variance": [None]},
        {"latest_time": "noon"},
        {"options": {}},
        {"options": MovingScaler().to_dict()["options"] | {"window": "1h"}},
        {"options": MovingScaler().to_dict()["options"] | {"columns": 5}},
    ],
    ids=str,
)
def test_a_damaged_file_is_refused(change):
    live = MovingScaler(lag=1)
    live.update([1, 3, 2])
    with pytest.raises(ValueError):
        fastnorm.from_dict(live.to_dict() | change)
