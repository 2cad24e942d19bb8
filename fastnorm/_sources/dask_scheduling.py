"""Runs a reduction on Dask: a state for each block or partition, merged in a tree."""

import copy
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any

from .._core.optional import progress_bar, require, tqdm_class
from .._core.pieces import Reduction, State

dask = require("dask", "dask", "Scaling Dask data")

TREE_WIDTH = 4


def reduce_in_trees(
    reduction: Reduction[State], groups: Sequence[Sequence[Any]], progress: bool, also: Any = ()
) -> tuple[State, Any]:
    """Each group holds the delayed states of the same features. Only its total comes back.
    `also` is computed in the same pass, and returned beside the state."""
    if progress and _client():  # compute the leaves now, for the bar: they stay on the workers
        distributed, (groups, also) = sys.modules["distributed"], dask.persist(groups, also)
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
    with _local_bar() if progress and not _client() else nullcontext():
        *found, also = dask.compute(*roots, also)
    return reduce(reduction.merge, found, reduction.empty()), also


def _local_bar() -> Any:
    from tqdm.dask import TqdmCallback

    return TqdmCallback(tqdm_class=tqdm_class(), desc="statistics")


def _merge(reduction: Reduction[State], first: State, *others: State) -> State:
    return reduce(reduction.merge, others, copy.deepcopy(first))  # a task must not change its input


def _client() -> bool:
    try:
        return bool(sys.modules["distributed"].default_client())
    except (KeyError, ValueError):
        return False
