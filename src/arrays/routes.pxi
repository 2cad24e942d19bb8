# Lets the tests see which route through the kernels a job takes.
from ..scaling.formula cimport BY_PRODUCTS, IN_FLOAT32, UNCHECKED


cdef dict choices_of(const Traversal* walk, str prefix):
    return {
        f"{prefix} row-major": walk.row_major,
        f"{prefix} direct": walk.direct_in,
        f"{prefix} a short axis": walk.examples.short_axis.length > 1,
        f"{prefix} long blocks": walk.long_blocks,
        f"{prefix} joined rows": walk.joined_rows > 1,
        f"{prefix} blocks": walk.examples.slices > 1,
        f"{prefix} stripes": walk.stripes > 1,
    }


def route_of(DenseJob job):
    """Return a flag for each choice in the plan of a job that both reads and writes."""
    return {
        "tiles": job.features.slices > 1,
        "a short axis of features": job.features.short_axis.length > 1,
        "fused": job.fused,
        "direct output": job.writing.direct_out,
        "skips gaps": job.skips_gaps,
        **choices_of(&job.reading, "reading"),
        **choices_of(&job.writing, "writing"),
    }


def steps_taken(const double[:, ::1] scratch):
    """Return how the last tile was transformed, from the `scratch_left` by a job."""
    cdef int steps = (<const Scratch*>&scratch[0, 0]).transform.steps
    names = {IN_FLOAT32: "float32", BY_PRODUCTS: "products", UNCHECKED: "unchecked"}
    return {name for step, name in names.items() if steps & step}
