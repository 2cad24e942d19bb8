"""The steps of a call that standardizes by a moving window, which fits nothing."""

from typing import Any

from .._core.options import flag
from .._inputs.checks import AtLeastFloat32
from .._inputs.kinds import is_out_of_memory, refuse_unless_in_memory
from .._kernels.threads import get_num_threads
from .._kernels.windows.window_jobs import MovingWindow
from .._sources.journal.guards import overwritten_place, refuse_in_place
from .._sources.opening import open_source
from .._sources.source import ReadOptions, Source
from .._windows.time_order import refuse_backward_time
from .._windows.window_options import Quantity
from .._windows.window_transform import WindowTransform, longest_first
from .short_cuts import run_window_job


def standardize_by_window(  # noqa: PLR0917, as its two callers have arguments of the same names.
    X: Any,
    window: MovingWindow,
    axis: int,
    dim: str | None,
    by: Any,
    columns: Any,
    out: Any,
    dtype: Any,
    return_stats: bool,
) -> Any:
    """Return the scores, or with `return_stats` those and each value's center and scale."""
    if dim is None and by is None and columns is None and return_stats is False:
        job = window.job_for(X, axis, out, dtype, get_num_threads)
        if job is not None:
            return run_window_job(job, axis, out)

    source = _open_series(X, ReadOptions(axis, dim, by, columns=columns, whole=True), out)
    quantities = (Quantity.CENTERS, Quantity.SCALES) if flag(return_stats, "return_stats") else ()
    score_writer = source.writer(out, dtype)
    if dtype is None:  # The statistics turn scores back, so they are as exact as an inverse.
        dtype = "float64" if out is not None and out.dtype.itemsize == 8 else AtLeastFloat32
    writers = {quantity: source.writer(None, dtype) for quantity in quantities}
    has_groups = source.is_grouped and source.example_count
    series = longest_first(source.group_series) if has_groups else None
    refuse_backward_time(*source.time_columns(), series)

    statistics = []
    for quantity, writer in writers.items():  # These go first, as `out` may be the data.
        statistics.append(writer.map(WindowTransform(window, series, quantity)))
        score_writer.outcome.note(writer.outcome.events)
    Z = score_writer.write(WindowTransform(window, series, Quantity.SCORES))
    return (Z, *statistics) if return_stats else Z


def _open_series(X: Any, options: ReadOptions, out: Any) -> Source:
    """Open data for a window. It and `out` must be in memory, and have one example axis."""
    refuse_unless_in_memory(X, "a moving window")
    if is_out_of_memory(out):
        raise TypeError(
            f"out is of type {type(out).__name__}, and a moving window needs an array: leave "
            "it out and assign the result, or for another memory map pass np.asarray(out)"
        )
    source = open_source(X, options, any_unit=True)
    if out is not None and (place := overwritten_place(source.options.stored_in, out)):
        refuse_in_place(place, "a moving window keeps no record")
    if len(source.examples.axes) != 1:
        name, given = ("axis", options.axis) if options.dim is None else ("dim", options.dim)
        raise ValueError(f"a window moves along one axis, got {name}={given!r}: name just one")
    return source
