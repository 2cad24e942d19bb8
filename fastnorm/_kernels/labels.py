"""Bindings of the loops that number group labels."""

import numpy as np

from .._core.types import Array
from .jobs.labels import SHORTEST_RUN as SHORTEST_RUN
from .jobs.labels import FindRunsJob
from .jobs.labels import number_integers as number_integers
from .jobs.labels import number_objects as number_objects
from .threads import get_num_threads


def find_runs(labels: Array) -> tuple[Array, Array | None]:
    """The label of each run of equal bits, and where each begins and the last one ends. Unless the
    runs are long, the labels as they are, and None."""
    if len(labels) < SHORTEST_RUN:
        return labels, None
    job = FindRunsJob(labels, threads=get_num_threads)
    job.run()
    if (found := job.runs()) is None:
        return labels, None
    later = found[1].astype(f"u{labels.itemsize}", copy=False).view(labels.dtype)
    starts = np.concatenate([[0], found[0].view(np.int64), [len(labels)]], dtype=np.int64)
    return np.concatenate([labels[:1], later]), starts
