# For tests: the sizes at which the kernels change their route, and the route that a job takes.
# The sweep in tests/sweep.py tries each side of every size, so a new one belongs here.
from ..common cimport loops, platform
from . cimport job, plan, selection
from .dense cimport DenseJob
from .plan cimport Traversal

THRESHOLDS = {
    "TILE": platform.TILE,
    "BUFFER": platform.BUFFER,
    "STRIP": platform.STRIP,
    "DEPTH": platform.DEPTH,
    "MIN_LANES": platform.MIN_LANES,
    "SIFTED_RUN": loops.SIFTED_RUN,
    "PIECE": loops.PIECE,
    "MIN_LINE": loops.MIN_LINE,
    "SHORT_RUN": loops.SHORT_RUN,
    "SHORT_RUNS": loops.SHORT_RUNS,
    "MIN_BYTE_RUN": loops.MIN_BYTE_RUN,
    "STRETCH": loops.STRETCH,
    "MAX_TASKS": job.MAX_TASKS,
    "VALUES_PER_THREAD": job.VALUES_PER_THREAD,
    "GIL_FREE_VALUES": job.GIL_FREE_VALUES,
    "SHORT": plan.SHORT,
    "LONGEST_RUN": plan.LONGEST_RUN,
    "NARROW_TILE": plan.NARROW_TILE,
    "TURNED_RUN": plan.TURNED_RUN,
    "TURNED_TILE": plan.TURNED_TILE,
    "SMALL_MATRIX": plan.SMALL_MATRIX,
    "CACHED_TILE_BYTES": plan.CACHED_TILE_BYTES,
    "ENOUGH_TILES": plan.ENOUGH_TILES,
    "MAX_STRIPES": plan.MAX_STRIPES,
    "STRIPE_FEATURES": plan.STRIPE_FEATURES,
    "MIN_TASK": plan.MIN_TASK,
    "STRIPES_PER_THREAD": plan.STRIPES_PER_THREAD,
    "ALIASING_STRIDE": plan.ALIASING_STRIDE,
    "FOLDED_VALUES": plan.FOLDED_VALUES,
    "ROBUST_FEATURES": plan.ROBUST_FEATURES,
    "COPIED_VALUES": plan.COPIED_VALUES,
    "BRACKET_TILE": plan.BRACKET_TILE,
    "SORTED_BELOW": selection.SORTED_BELOW,
}


cdef dict choices(const Traversal* walk):
    return {
        "across": walk.across,
        "direct_in": walk.direct_in,
        "folded": walk.fold > 1,
        "blocks": walk.examples.pieces > 1,
        "stripes": walk.stripes > 1,
    }


def route_of(DenseJob planned):
    """What the planner chose, as flags, for a job that both reads and writes."""
    return {
        "tiles": planned.features.pieces > 1,
        "fused": planned.fused,
        "direct_out": planned.writing.direct_out,
        **{f"reading {name}": flag for name, flag in choices(&planned.reading).items()},
        **{f"writing {name}": flag for name, flag in choices(&planned.writing).items()},
    }
