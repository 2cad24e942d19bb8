"""A sum of grouped statistics puts off its merging. That must never show."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastnorm
from fastnorm._groups.group_totals import GroupTotals

LABELS = {
    "integers": lambda codes: codes - 50,
    "text": lambda codes: codes.astype(str),
    "dates": lambda codes: codes.astype("M8[D]"),
    "pairs": lambda codes: pd.MultiIndex.from_arrays([codes % 7, (codes // 7).astype(str)]),
}


@pytest.fixture
def copies(monkeypatch):
    """Lists the number of groups in each table that has been copied for a merge."""
    sizes, reopened = [], GroupTotals.reopened
    monkeypatch.setattr(
        GroupTotals, "reopened", lambda own: sizes.append(len(own)) or reopened(own)
    )
    return sizes


def large(labels):
    return fastnorm.stats(np.arange(len(labels), dtype=float), by=labels)


@pytest.mark.parametrize("kind", LABELS)
def test_it_gives_the_bits_of_merging_at_each_step(rng, kind):
    codes = rng.integers(0, 40, (120, 30)) + 10 * np.arange(120)[:, None]
    X = rng.normal(size=(120, 30, 2))
    parts = [fastnorm.stats(x, by=LABELS[kind](own)) for x, own in zip(X, codes, strict=True)]
    stepwise = parts[0]
    for part in parts[1:]:
        stepwise += part
        assert len(stepwise)  # Reading it merges it.
    assert (
        sum(parts).to_dict()
        == stepwise.to_dict()
        == pickle.loads(pickle.dumps(sum(parts))).to_dict()
    )
    whole = fastnorm.stats(X.reshape(-1, 2), by=LABELS[kind](codes.ravel()))
    assert whole.groups == stepwise.groups
    assert_allclose(stepwise.mean, whole.mean, atol=1e-14)
    assert_allclose(sum(parts).pooled.std(), X.std((0, 1)))


def test_the_copies_add_up_to_a_few_of_the_whole(copies):
    total = sum(large(np.arange(100) + 100 * part) for part in range(300))
    assert len(total) == 30_000 and 0 < sum(copies) < 4 * len(total)


def test_examples_wait_for_one_copy(copies):
    total = first = large(np.arange(10_000))
    for label in range(9_950, 10_050):
        total = total.updated([1.0], by=[label])
    assert not copies
    assert (total[9_950].count, total[10_049].count, len(total)) == (2, 1, 10_050)
    assert copies == [10_000] and first[9_950].count == 1


def test_branches_do_not_share_their_parts():
    trunk = large(np.arange(1000)).updated([1.0], by=[-1])
    left, right = trunk.updated([2.0], by=[-2]), trunk.updated([3.0], by=[-3])
    assert (right.groups[:2], left.groups[:2], trunk.groups[:2]) == ((-3, -1), (-2, -1), (-1, 0))


def test_a_changed_type_is_refused_at_once():
    total = large(np.arange(1000) + 0.5).updated([1.0], by=[-0.1])
    with pytest.raises(ValueError, match="changed their type"):
        total.updated([1.0], by=["7"])
    with pytest.raises(ValueError, match="changed their type"):
        total.updated([1.0], by=[float(np.float32(-0.1))])
    # The label of another branch is no reason to refuse.
    total = total.updated([1.0], by=[-5.5])
    assert len(total.updated([1.0], by=[-0.3])) == 1003
    assert len(total.updated([1.0], by=[float(np.float32(-0.3))])) == 1003


def test_weights_that_overflow_are_refused_at_once():
    total, heavy = large(np.arange(10_000)), fastnorm.stats([1.0], by=[0], weights=[1e307])
    with pytest.raises(ValueError, match="too large for float64"):
        sum([heavy] * 19, total)


def test_threads_may_read_one_sum():
    total, counts = large(np.arange(50_000)).updated([1.0], by=[5]), []
    threads = [threading.Thread(target=lambda: counts.append(total.pooled.count)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts == [50_001] * 4
