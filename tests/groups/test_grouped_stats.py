import json
import pickle
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from ..exact import Exact
from ..helpers import assert_close_stats, assert_same_bits, modules_named


@pytest.fixture
def panel(rng):
    frame = pd.DataFrame(rng.normal(5, 2, (400, 2)), columns=["x", "y"])
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame.assign(
        store=np.sort(rng.choice(list("abcde"), 400)), month=rng.integers(3, size=400)
    )


@pytest.mark.parametrize("by", ["store", ["month", "store"]], ids=str)
def test_the_members_are_those_of_groupby(panel, by):
    total, by_group = (
        fastnorm.stats(panel, by=by, columns=["x", "y"]),
        panel.groupby(by)[["x", "y"]],
    )
    assert (
        total.groups == tuple(total) == tuple(by_group.mean().index)
        and len(total) == by_group.ngroups
    )
    for name in ("count", "min", "max", "mean"):
        assert_allclose(getattr(total, name), getattr(by_group, name)(), 1e-14)
    assert_allclose([total.var(1), total.std()], [by_group.var(), by_group.std(ddof=0)], 1e-13)
    assert_array_equal(total.weight_sum, total.count)
    assert_array_equal(total.missing, by_group.size().to_numpy()[:, None] - by_group.count())
    assert_close_stats(total.pooled, fastnorm.stats(panel[["x", "y"]]))
    assert total.feature_names == ("x", "y") and f"400 examples: {len(total)} groups" in repr(total)


def test_parts_merge_over_the_union_of_their_groups(panel):
    by, whole = ["store", "month"], fastnorm.stats(panel, by=["store", "month"])
    parts = [panel[start:stop] for start, stop in pairwise([0, 0, 1, 150, 400])][::-1]
    other = fastnorm.stats(pl.from_pandas(panel[:150].iloc[:, ::-1]), by=by[::-1])
    for total in (
        sum(fastnorm.stats(part, by=by) for part in parts),
        fastnorm.stats_from_batches(parts, by=by),
        fastnorm.stats(panel[150:], by=by) + other,
        fastnorm.stats(panel[:0], by=by).updated(panel[1:]).updated(panel.iloc[0]),
    ):
        assert (total.groups, total.by) == (whole.groups, tuple(by))
        assert_close_stats(total, whole)
        assert_close_stats(total.pooled, whole.pooled)


def test_merging_leaves_both_as_they_were(panel):
    a, b = (fastnorm.stats(part, by="store") for part in (panel[:200], panel[200:]))
    before = a.to_dict(), b.to_dict(), a.pooled.to_dict()
    assert (a + b + a).pooled.count.sum() == 2 * a.count.sum() + b.count.sum()
    assert (a.to_dict(), b.to_dict(), a.pooled.to_dict()) == before


@pytest.mark.parametrize("arranged", [np.sort, np.asarray])
def test_merged_and_saved_statistics_are_as_accurate_as_ungrouped_ones(rng, arranged):
    by = arranged(rng.integers(0, 5, 20_000))
    offset, unit = np.array([[0, 1e12, -4e12, 3, 3], [1, 1, 1, 1e200, 1e-200]])[:, by]
    x, cuts = (rng.normal(size=len(by)) + offset) * unit, np.sort(rng.integers(len(by), size=200))
    parts = [
        fastnorm.stats(a, by=b) for a, b in zip(np.split(x, cuts), np.split(by, cuts), strict=True)
    ]
    z = fastnorm.fit(sum(fastnorm.from_dict(part.to_dict()) for part in parts)).transform(x, by)
    for label in range(5):
        assert Exact(x[by == label]).error_in_eps(z[by == label], 40) <= 8


@pytest.mark.parametrize("kwargs", [{}, {"ddof": 1}, {"method": "minmax"}, {"method": "maxabs"}])
def test_fit(panel, kwargs):
    actual = fastnorm.fit(fastnorm.stats(panel, by=["store", "month"]), **kwargs)
    expected = fastnorm.fit(panel, by=["store", "month"], **kwargs).transform(panel)
    pd.testing.assert_frame_equal(actual.transform(panel), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("rows", [0, 400])
def test_saved_and_pickled_bit_for_bit(panel, tmp_path, rows):
    panel = panel.assign(month=[date(2024, 1 + month, 1) for month in panel.month])[:rows]
    total = fastnorm.stats(panel.assign(y=panel.y.mask(panel.store == "a")), by=["store", "month"])
    total.save(path := tmp_path / "total.json")
    assert modules_named(total) == {"fastnorm"} and json.loads(path.read_text())["version"] == 4
    for actual in (fastnorm.load(path), pickle.loads(pickle.dumps(total))):
        assert type(actual) is fastnorm.GroupedStats and actual.to_dict() == total.to_dict()
        assert (actual.groups, actual.by) == (total.groups, total.by)
        assert_same_bits(actual.std(), total.std())
        assert actual.pooled.to_dict() == total.pooled.to_dict()


def test_where_batches_have_their_labels():
    x, y = np.array([[1.0], [10]]), np.array([[3.0], [30], [20]])
    pairs = [(x, ["a", "b"]), (y, np.array(["a", "b", "b"]))]
    dicts = [{"audio": data, "speaker": labels} for data, labels in pairs]
    whole = [(x[:1], "a"), (y[1:], "b"), (y[:1], "a"), (x[1:], "b")]  # one label for each batch
    for batches, kwargs in [
        (pairs, {"key": 0, "by": 1}),
        (dicts, {"key": "audio", "by": "speaker"}),
        (dicts, {"key": "audio", "by": lambda batch: batch["speaker"]}),
        (whole, {"key": 0, "by": 1}),
    ]:
        total = fastnorm.stats_from_batches(iter(batches), **kwargs)
        assert total.groups == ("a", "b") and total.mean.tolist() == [[2], [20]]


def test_refusals(panel):
    total, numbers = fastnorm.stats([1, 2], by=["7", "8"]), fastnorm.stats([1, 2], by=[7, 9])
    by_store, by_month = (fastnorm.stats(panel, by=by, columns="x") for by in ("store", "month"))
    batches = [([1], ["7"]), ([2], [7])]
    for call, error, cause in [
        (lambda: total + numbers, ValueError, "7 .* '7' was: .*changed their type"),
        (lambda: fastnorm.stats_from_batches(batches, key=0, by=1), ValueError, "batch 1 .*'7'"),
        (lambda: fastnorm.stats_from_batches([np.ones(2)], by="k"), ValueError, "names no part"),
        (lambda: fastnorm.stats_from_batches([[1]], by=np.ones(1)), TypeError, "where each batch"),
        (lambda: by_store + by_month, ValueError, "the groups differ"),
        (lambda: total + fastnorm.stats([1, 2]), TypeError, "unsupported operand"),
        (lambda: fastnorm.stats([1, 2]) + total, TypeError, "unsupported operand"),
        (lambda: total + fastnorm.stats([[1, 2]], by=["7"]), ValueError, "features differ"),
        (lambda: total["9"], KeyError, "no group '9'"),
        (lambda: total.updated([1]), TypeError, "by="),
        (lambda: fastnorm.fit(total, method="robust"), ValueError, "no quantiles"),
        (lambda: fastnorm.fit(fastnorm.stats([], by=[])), ValueError, "empty"),
        (lambda: fastnorm.report(total), TypeError, "pooled"),
        (lambda: setattr(total, "mean", 0), AttributeError, "immutable"),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights_below_one": 1}, "True or False"),
        ({"mean": [1.0, 1e-9], "mean_remainder": [0.0, 1e-17]}, "mean_remainder"),
        ({"examples": 2}, "for each group"),
        ({"examples": [1, -1]}, "for each group"),
        ({"examples": [1, 0]}, "'count' must be"),
        ({"mean": [1.0]}, "'mean'"),
    ],
)
def test_bad_state(change, cause):
    with pytest.raises(ValueError, match=cause):
        fastnorm.from_dict(fastnorm.stats([1, 2], by=["a", "b"]).to_dict() | change)


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_further_columns_are_not_pooled_into_one_feature(shape):
    with pytest.raises(ValueError, match=r"fitted on 1 feature .* got shape \(2, 3\)"):
        fastnorm.stats(np.ones(shape), by=["a", "b"]).updated(np.ones((2, 3)), by=["a", "b"])


def test_batches_match_their_labels_as_a_sum_does():
    index = pd.MultiIndex.from_arrays([[1, 2], [3, 4]], names=["p", "q"])
    frame = pd.DataFrame({"v": [1.0, 2]}, index)
    total = fastnorm.stats_from_batches([frame, frame.swaplevel()], by=lambda batch: batch.index)
    assert total.groups == ((1, 3), (2, 4)) and total.count.tolist() == [[2], [2]]
    with pytest.raises(ValueError, match="batch 1 .*the groups differ"):
        fastnorm.stats_from_batches([frame, frame.rename_axis(["r", "q"])], by=lambda b: b.index)
    with pytest.raises(ValueError, match="batch 1 .*changed their type, precision"):
        fastnorm.stats_from_batches([([1], 0.1), ([2], float(np.float32(0.1)))], key=0, by=1)


@pytest.mark.parametrize(
    "labels",
    [
        [0.5, 0.1, 2.5, float(np.float32(0.1))],
        ["a", "7", "b", 7],
        [None, 0.5, 2.5, date(2020, 1, 1)],
        [1, 7, 2, "7"],
        [[(part, None)] * 2 for part in (1, 7, 2, "7")],
    ],
)
def test_a_label_is_checked_against_every_earlier_batch(labels):
    batches = [([1, 2], label) for label in labels]
    assert len(fastnorm.stats_from_batches(batches[:3], key=0, by=1)) == 3
    with pytest.raises(ValueError, match="batch 3 .*in an earlier batch.*changed their type"):
        fastnorm.stats_from_batches(batches, key=0, by=1)


def test_batches_whose_keys_differ_in_width():
    with pytest.raises(ValueError, match=r"batch 1 .*by gives 2 label\(s\) for each example"):
        fastnorm.stats_from_batches([([1], [7]), ([2], [(7, None)])], key=0, by=1)
