# For tests: the sizes at which the kernels change their route, and the route that a job takes.
# The sweep in tests/scaling/sweep.py tries each side of every size, so a new one belongs here.
from ..arrays cimport grid, plan
from ..arrays.dense cimport DenseJob
from ..arrays.plan cimport Traversal
from ..quantiles cimport quickselect
from ..scaling.formula cimport BY_PRODUCTS, IN_FLOAT32, UNCHECKED
from ..sklearn cimport curves, rectangles
from ..windows cimport panes, series, trails
from . cimport job, loop_table, platform
from .job cimport Scratch

THRESHOLDS = {
    "TILE": platform.TILE,
    "BUFFER": platform.BUFFER,
    "STEP_LANES": platform.STEP_LANES,
    "DEPTH": platform.DEPTH,
    "MIN_LANES": platform.MIN_LANES,
    "SIFT_SEGMENT": loop_table.SIFT_SEGMENT,
    "CONVERT_SEGMENT": loop_table.CONVERT_SEGMENT,
    "MOVE_SEGMENT": loop_table.MOVE_SEGMENT,
    "MIN_LINE": loop_table.MIN_LINE,
    "LINES_AT_ONCE": loop_table.LINES_AT_ONCE,
    "SUM_STREAMS": loop_table.SUM_STREAMS,
    "VECTORS_AT_ONCE": loop_table.VECTORS_AT_ONCE,
    "ROW_STEP": loop_table.ROW_STEP,
    "CARRIED_STEPS": loop_table.CARRIED_STEPS,
    "CARRIED_VALUES": loop_table.CARRIED_VALUES,
    "ROWS_PER_SAMPLED": loop_table.ROWS_PER_SAMPLED,
    "SMALLEST_SAMPLE": loop_table.SMALLEST_SAMPLE,
    "LARGEST_SAMPLE": loop_table.LARGEST_SAMPLE,
    "ALIGNED_ROW": loop_table.ALIGNED_ROW,
    "MIN_BYTE_LINE": loop_table.MIN_BYTE_LINE,
    "MAX_TASKS": job.MAX_TASKS,
    "VALUES_PER_THREAD": job.VALUES_PER_THREAD,
    "WAKING_VALUES": job.WAKING_VALUES,
    "GIL_FREE_VALUES": job.GIL_FREE_VALUES,
    "SHORT": grid.SHORT,
    "LONG_RUN": plan.LONG_RUN,
    "LONG_LINE": plan.LONG_LINE,
    "GAPPED_LINE": plan.GAPPED_LINE,
    "INTERLEAVED_LINE": plan.INTERLEAVED_LINE,
    "LONGEST_LINE": plan.LONGEST_LINE,
    "NARROW_TILE": plan.NARROW_TILE,
    "TRANSPOSED_LINE": plan.TRANSPOSED_LINE,
    "TRANSPOSED_BLOCK": plan.TRANSPOSED_BLOCK,
    "SMALL_MATRIX": plan.SMALL_MATRIX,
    "CACHED_TILE_BYTES": plan.CACHED_TILE_BYTES,
    "CACHED_ARRAY_BYTES": plan.CACHED_ARRAY_BYTES,
    "DIRECT_TILE_BYTES": plan.DIRECT_TILE_BYTES,
    "LONG_BLOCK": plan.LONG_BLOCK,
    "ENOUGH_TILES": plan.ENOUGH_TILES,
    "MAX_STRIPES": plan.MAX_STRIPES,
    "STRIPE_FEATURES": plan.STRIPE_FEATURES,
    "SHARED_VALUES": plan.SHARED_VALUES,
    "MIN_TASK": plan.MIN_TASK,
    "STRIPES_PER_THREAD": plan.STRIPES_PER_THREAD,
    "ALIASING_STRIDE": plan.ALIASING_STRIDE,
    "FOLDED_VALUES": plan.FOLDED_VALUES,
    "QUANTILE_TILE": plan.QUANTILE_TILE,
    "COPIED_VALUES": plan.COPIED_VALUES,
    "BRACKET_TILE": plan.BRACKET_TILE,
    "MIN_RUN": plan.MIN_RUN,
    "SHORT_RUN": plan.SHORT_RUN,
    "CACHED_GROUPS": plan.CACHED_GROUPS,
    "LOOKED_UP_RUN": plan.LOOKED_UP_RUN,
    "AIMED_FROM": quickselect.AIMED_FROM,
    "SORTED_BELOW": quickselect.SORTED_BELOW,
    "PANE": panes.PANE,
    "LANE_MULTIPLE": panes.LANE_MULTIPLE,
    "SERIES_TILE": series.SERIES_TILE,
    "CYCLE": trails.CYCLE,
    "CACHED_STEPS": trails.CACHED_STEPS,
    "LONG_REACH": trails.LONG_REACH,
    "CURVE_LINE": curves.CURVE_LINE,
    "MANY_ROWS": rectangles.MANY_ROWS,
    "FEW_ROWS": rectangles.FEW_ROWS,
    "NORM_TILE": rectangles.NORM_TILE,
    "NARROW_NORM_TILE": rectangles.NARROW_NORM_TILE,
    "NORM_BLOCK": rectangles.NORM_BLOCK,
    "COLUMNS_AT_ONCE": rectangles.COLUMNS_AT_ONCE,
}


cdef dict choices(const Traversal* walk):
    return {
        "across": walk.across,
        "direct_in": walk.direct_in,
        "runs": walk.examples.runs.length > 1,
        "long blocks": walk.long_blocks,
        "folded": walk.fold > 1,
        "blocks": walk.examples.spans > 1,
        "stripes": walk.stripes > 1,
    }


def route_of(DenseJob planned):
    """What the planner chose, as flags, for a job that both reads and writes."""
    return {
        "tiles": planned.features.spans > 1,
        "runs of features": planned.features.runs.length > 1,
        "fused": planned.fused,
        "direct_out": planned.writing.direct_out,
        **{f"reading {name}": flag for name, flag in choices(&planned.reading).items()},
        **{f"writing {name}": flag for name, flag in choices(&planned.writing).items()},
    }


def skips_gaps(DenseJob planned):
    """Whether it will transform the runs between masked examples one by one."""
    return planned.skips_gaps


def steps_taken(const double[:, ::1] scratch):
    """How the last tile was transformed, from the `scratch_left` by a job."""
    cdef int steps = (<const Scratch*>&scratch[0, 0]).transform.steps
    names = {IN_FLOAT32: "float32", BY_PRODUCTS: "products", UNCHECKED: "unchecked"}
    return {name for step, name in names.items() if steps & step}
