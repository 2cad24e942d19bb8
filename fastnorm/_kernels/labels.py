"""Bindings of the loops that number group labels."""

from .._core.types import Array
from .jobs.labels import SHORTEST_RUN as SHORTEST_RUN
from .jobs.labels import FindRunsJob
from .jobs.labels import number_integers as number_integers
from .jobs.labels import number_objects as number_objects
from .threads import get_num_threads


def find_runs(labels: Array) -> tuple[Array, Array | None]:
    """The label of each run of equal bits, and where each begins and the last one ends. Unless the
    runs are long, the labels as they are, and None."""
    found = len(labels) >= SHORTEST_RUN and FindRunsJob(labels, threads=get_num_threads).find()
    if not found:
        return labels, None
    return found[0].astype(f"u{labels.itemsize}", copy=False).view(labels.dtype), found[1]
