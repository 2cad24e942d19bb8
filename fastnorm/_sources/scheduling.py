"""Runs a reduction on Dask: a state for each block or partition, merged in a tree."""

import copy
import sys
from collections.abc import Sequence
from typing import Any

from .._core.optional import require
from .._core.pieces import Reduction, State
from .._core.progress import progress_bar, tqdm_class

dask = require("dask", "dask", "Scaling Dask data")

TREE_WIDTH = 4


def reduce_in_trees(
    reduction: Reduction[State], groups: Sequence[Sequence[Any]], progress: bool
) -> State:
    """Each group holds the delayed states of the same features. Only its total comes back."""
    if progress and _client():  # compute the leaves now, for the bar: they stay on the workers
        distributed, (groups,) = sys.modules["distributed"], dask.persist(groups)
        futures = distributed.futures_of(groups)
        with progress_bar(True, "statistics", len(futures), unit="block") as advance:
            for _ in distributed.as_completed(futures):
                advance(1)
    merge, shared = dask.delayed(_merge), dask.delayed(reduction, traverse=False)
    roots: list[Any] = []
    for states in groups:
        while len(states) > 1:
            starts = range(0, len(states), TREE_WIDTH)
            states = [merge(shared, *states[start : start + TREE_WIDTH]) for start in starts]
        roots += states
    if progress and not _client():
        from tqdm.dask import TqdmCallback

        with TqdmCallback(tqdm_class=tqdm_class(), desc="statistics"):
            found = dask.compute(*roots)
    else:
        found = dask.compute(*roots)
    total = reduction.empty()
    for state in found:
        total = reduction.merge(total, state)
    return total


def _merge(reduction: Reduction[State], first: State, *others: State) -> State:
    total = copy.deepcopy(first)  # a task must leave its inputs alone
    for state in others:
        total = reduction.merge(total, state)
    return total


def _client() -> bool:
    try:
        return bool(sys.modules["distributed"].default_client())
    except (KeyError, ValueError):
        return False
