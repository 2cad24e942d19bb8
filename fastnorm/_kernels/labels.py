"""Bindings of the loops that number group labels."""

from .._core.types import Array
from .jobs.labels import SHORTEST_RUN as SHORTEST_RUN
from .jobs.labels import FindRunsJob
from .jobs.labels import number_integers as number_integers
from .jobs.labels import number_objects as number_objects
from .threads import get_num_threads


def find_runs(labels: Array) -> Array | None:
    """Where each run of equal bits begins, and the last one ends; None unless they are long."""
    if len(labels) < SHORTEST_RUN:
        return None
    job = FindRunsJob(labels, threads=get_num_threads)
    job.run()
    return job.starts()
