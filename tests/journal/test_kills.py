"""Real processes are killed in an in-place run. The same call must then finish it."""

import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnorm
from fastnorm._sources.stores import regions

from ..helpers import assert_same_bits
from ..wine import starts_many_processes
from .files import CALLS, KINDS, VARIANTS, File, child, sample, was_killed

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
slow = pytest.mark.slow


def undisturbed(file, values, call):
    """What the call returns, and what it leaves in the file, when nothing stops it."""
    returned = file.create(values).run(call)
    assert not file.leftovers()
    return returned, file.values()


def assert_finishes(file, call, expected):
    returned, scores = expected
    assert file.run(call) == returned
    assert_same_bits(file.values(), scores)
    assert not file.leftovers()


def is_finished(file, expected):
    return not file.records() and np.array_equal(file.values(), expected[1], equal_nan=True)


@pytest.mark.parametrize("stride", [23, pytest.param(1, marks=[slow, starts_many_processes])])
@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_each_step(tmp_path, kind, stride):
    values, call = sample(), "fit_and_transform"
    expected = undisturbed(file := File(kind, tmp_path), values, call)
    assert_allclose(expected[1], (values - np.nanmean(values, 0)) / np.nanstd(values, 0))
    stages = []
    for step in itertools.count(KINDS.index(kind) * (stride // 4), stride):
        if not was_killed(file.create(values), call, step=step):
            break
        if is_finished(file, expected):
            stages.append("finished")
            continue
        stages.append("recorded" if file.records() else "untouched")
        if not file.records():
            assert_same_bits(file.values(), values)
        assert_finishes(file, call, expected)
    assert "recorded" in stages
    if stride == 1:
        order = [stage for stage, _ in itertools.groupby(stages)]
        assert order == ["untouched", "recorded", "finished"] and len(stages) >= 50


@slow
@starts_many_processes
@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_each_step_of_the_call_that_finishes(tmp_path, kind):
    values, call = sample(200), "by groups"
    expected = undisturbed(file := File(kind, tmp_path), values, call)
    for step in itertools.count():
        assert was_killed(file.create(values), call, torn=0)
        if not was_killed(file, call, step=step) or is_finished(file, expected):
            break
        assert_finishes(file, call, expected)
    assert step > 20 and is_finished(file, expected)


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=[slow, starts_many_processes])])
@pytest.mark.parametrize("kind", KINDS)
def test_kills_at_random_moments(tmp_path, monkeypatch, kind, kills):
    """Only kills that find the data half finished count. One run takes as many as it lasts."""
    monkeypatch.setattr(regions, "PIECE_BYTES", 2**19)
    rng, values = np.random.default_rng(KINDS.index(kind)), sample(200_000)
    file, counted = File(kind, tmp_path, chunk_rows=4096), 0
    for call in itertools.islice(itertools.cycle(["by groups", "transform", "robust"]), 30 * kills):
        expected = undisturbed(file, values, call)
        with child(file.create(values), call) as (process, _):
            start = time.perf_counter()
            process.join()
        seconds = time.perf_counter() - start
        file.create(values)
        for _ in range(10):
            if not was_killed(file, call, after=rng.uniform(0.1, 0.8) * seconds):
                break
            if is_finished(file, expected):
                break
            counted += bool(file.records())
        else:
            assert_finishes(file, call, expected)
        assert_same_bits(file.values(), expected[1])
        if counted >= kills:
            break
    assert counted >= kills


EVERY_PAIR = [
    pytest.param(kind, call, marks=[] if (row + column) % 10 == 0 else slow)
    for row, kind in enumerate(KINDS + VARIANTS)
    for column, call in enumerate(CALLS)
]


@pytest.mark.parametrize(("kind", "call"), EVERY_PAIR)
def test_every_call_after_two_torn_writes(tmp_path, kind, call):
    values = sample()
    expected = undisturbed(file := File(kind, tmp_path), values, call)
    assert was_killed(file.create(values), call, torn=1)
    assert was_killed(file, call, torn=1)  # that is the third piece, as one is done already
    assert_finishes(file, call, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_data_of_a_single_piece(tmp_path, kind):
    values = sample(60).astype("f4")
    expected = undisturbed(file := File(kind, tmp_path), values, "standardize")
    assert was_killed(file.create(values), "standardize", torn=0)
    assert_finishes(file, "standardize", expected)


@pytest.mark.parametrize("kind", ["memmap", "zarr"])  # HDF5 itself keeps a second process out
def test_a_second_process_is_refused_while_the_first_runs(tmp_path, kind):
    values = sample()
    expected = undisturbed(file := File(kind, tmp_path), values, "standardize")
    with child(file.create(values), "standardize", pause=1) as (process, pipe):
        assert pipe.recv() == "paused"
        with file.opened() as X:
            for call in (CALLS["standardize"], CALLS["transform"], fastnorm.stats):
                with pytest.raises(ValueError, match="still running") as caught:
                    call(X)
                assert str(file.records()[0].resolve()) in str(caught.value)
        pipe.send("go on")
        process.join()
    assert process.exitcode == 0 and is_finished(file, expected) and not file.leftovers()
