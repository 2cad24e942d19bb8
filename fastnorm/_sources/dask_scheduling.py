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
    reduction: Reduction[State], trees: Sequence[Sequence[Any]], progress: bool, also: Any = ()
) -> tuple[State, Any]:
    """Merge each tree's delayed states, which are of the same features, on the workers.

    Return the state of all features, and the value of `also`, which is computed in the same pass.
    """
    if progress and _has_client():  # The bar follows the leaves, which stay on the workers.
        distributed = sys.modules["distributed"]
        trees, also = dask.persist(trees, also)
        futures = distributed.futures_of(trees)
        with progress_bar(True, "statistics", len(futures), unit="block") as advance:
            for _ in distributed.as_completed(futures):
                advance(1)
    merge, shared = dask.delayed(_merge), dask.delayed(reduction, traverse=False)
    roots: list[Any] = []
    for states in trees:
        while len(states) > 1:
            starts = range(0, len(states), TREE_WIDTH)
            states = [merge(shared, *states[start : start + TREE_WIDTH]) for start in starts]
        roots += states
    with _local_bar() if progress and not _has_client() else nullcontext():
        *totals, also = dask.compute(*roots, also)
    return reduce(reduction.merge, totals, reduction.empty()), also


def _local_bar() -> Any:
    from tqdm.dask import TqdmCallback

    return TqdmCallback(tqdm_class=tqdm_class(), desc="statistics")


def _merge(reduction: Reduction[State], first: State, *others: State) -> State:
    # A Dask task must not change its input.
    return reduce(reduction.merge, others, copy.deepcopy(first))


def _has_client() -> bool:
    try:
        return bool(sys.modules["distributed"].default_client())
    except (KeyError, ValueError):
        return False
