"""The way from a public call to the kernels is short, and does not double back."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest

import fastnorm


def ways_to_jobs(call):
    """For each job that the call runs, the modules of the package's frames, outermost first."""
    ways = {}

    def watch(frame, event, function):
        job = type(getattr(function, "__self__", None)).__name__
        if event == "c_call" and job.endswith("Job"):
            modules = []
            while frame.f_globals["__name__"].startswith("fastnorm"):
                modules.insert(0, frame.f_globals["__name__"])
                frame = frame.f_back
            ways[job] = modules

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(previous)
    return ways


@pytest.mark.parametrize("stores", [np.array([3, 1, 2]), np.array(["a", "b", "c"], object)])
def test_a_frame_by_groups_takes_ten_calls_at_most(rng, stores):
    labels = pd.Series(np.tile(stores, 100), dtype=stores.dtype)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"]).assign(store=labels)
    ways = ways_to_jobs(lambda: fastnorm.standardize(frame, by="store"))
    assert {"FindRunsJob", "GroupMomentsJob", "GroupTransformJob"} <= set(ways)
    for modules in ways.values():
        visited = [module for module, _ in itertools.groupby(modules)]
        assert len(modules) <= 10 and len(visited) == len(set(visited)), modules
