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
from .._windows.time_order import Timeline, by_given_time, by_own_time
from .._windows.window_options import Quantity
from .._windows.window_transform import WindowTransform, Write, window_writer
from .short_cuts import run_window_job


def standardize_by_window(  # noqa: PLR0917, as its two callers have arguments of the same names.
    X: Any,
    window: MovingWindow,
    axis: int,
    dim: str | None,
    by: Any,
    time: Any,
    columns: Any,
    out: Any,
    dtype: Any,
    return_stats: bool,
) -> Any:
    """Return the scores, or with `return_stats` those and each value's center and scale."""
    if dim is None and by is None and time is None and columns is None and return_stats is False:
        job = window.job_for(X, axis, out, dtype, get_num_threads)
        if job is not None:
            return run_window_job(job, axis, out)

    options = ReadOptions(axis, dim, by, time=time, columns=columns)
    source = open_series(X, options, out, any_unit=True)
    write = window_writer(window, timeline_of(source, needs_times=window.duration is not None))
    return write_windows(source, write, out=out, dtype=dtype, return_stats=return_stats)


def open_series(X: Any, options: ReadOptions, out: Any, *, any_unit: bool = False) -> Source:
    """Open data for a window. It and `out` must be in memory, and have one example axis."""
    refuse_unless_in_memory(X, "a moving window")
    if is_out_of_memory(out):
        raise TypeError(
            f"out is of type {type(out).__name__}, and a moving window needs an array: leave "
            "it out and assign the result, or for another memory map pass np.asarray(out)"
        )
    source = open_source(X, options._replace(whole=True), any_unit=any_unit)
    if out is not None and (place := overwritten_place(source.options.stored_in, out)):
        refuse_in_place(place, "a moving window keeps no record")
    if len(source.examples.axes) != 1 and options.fitted is None:
        name, given = ("axis", options.axis) if options.dim is None else ("dim", options.dim)
        raise ValueError(f"a window moves along one axis, got {name}={given!r}: name just one")
    return source


def timeline_of(source: Source, *, needs_times: bool = False) -> Timeline:
    """Put the examples of each group in the order of their times, where those are known."""
    if not source.example_count:
        return Timeline(None)
    series = source.group_series if source.is_grouped else None
    if (time := source.options.time) is not None:
        return by_given_time(source.time_values(time), source.example_count, series)
    return by_own_time(source.time_columns(), series, needs_times=needs_times)


def write_windows(source: Source, write: Write, *, out: Any, dtype: Any, return_stats: bool) -> Any:
    """Make every check of the result, and then write it."""
    quantities = (Quantity.CENTERS, Quantity.SCALES) if flag(return_stats, "return_stats") else ()
    score_writer = source.writer(out, dtype)
    if dtype is None:  # The statistics turn scores back, so they are as exact as an inverse.
        dtype = "float64" if out is not None and out.dtype.itemsize == 8 else AtLeastFloat32
    writers = {quantity: source.writer(None, dtype) for quantity in quantities}

    statistics = []
    for quantity, writer in writers.items():  # These go first, as `out` may be the data.
        statistics.append(writer.map(WindowTransform(write, quantity)))
        score_writer.outcome.note(writer.outcome.events)
    Z = score_writer.write(WindowTransform(write, Quantity.SCORES))
    return (Z, *statistics) if return_stats else Z
