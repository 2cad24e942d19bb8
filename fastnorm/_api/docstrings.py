"""The text of the parameters that several public functions share."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = {
    "X": """X : array_like, tensor, frame, sparse matrix, store, or Dask or xarray data
    The data. NaN, infinities and masked entries count as missing, and pass through.""",
    "axis": """axis : int, tuple of int or None, default 0
    The axes along which the examples run; the others are the features.""",
    "dim": """dim : str or tuple of str, optional
    For an xarray ``DataArray``: the example dimensions by name, in place of `axis`.""",
    "by": """by : labels or names, optional
    Treat each group of examples on its own. Give a label for each example (a number, text, bool,
    date, time, period or interval), or name what holds them: columns or index levels of a frame,
    or coordinates of a ``DataArray``, such as "time.month". A lazy frame takes only names, and
    a pandas Series is matched by its index. With several example axes, labels have their shape or
    run along the first.""",
    "method": """method : {"standard", "minmax", "maxabs", "robust", "mad"}, default "standard"
    Mean and standard deviation; minimum and range; 0 and the largest magnitude; median and
    quantile range; or median and median absolute deviation.""",
    "options": """**options
    For "standard": ``ddof=0``, ``epsilon=0.0``, and two percentiles ``winsorize`` to hold values
    within. For "robust": ``quantile_range=(25, 75)``, ``unit_variance=False``. For "mad":
    ``unit_variance=True``, which makes the scale the standard deviation of normal data.
    For those three: ``center=True``, ``scale=True``, and a number ``clip`` to keep results within.
    For "minmax": ``feature_range=(0, 1)``, the percentiles ``quantile_range=(0, 100)`` that map to
    its ends, and ``clip=False``. For "maxabs": ``clip=False``.""",
    "where": """where : array_like of bool, optional
    For an array or tensor in memory, against which it broadcasts. Entries for which it is false,
    such as padding, are left out of any statistics, and come back unchanged.""",
    "weights": """weights : array_like or name, optional
    One for each example, or the name of the column or coordinate that holds them. A whole number k
    counts as k copies. A pandas Series or a ``DataArray`` is matched by its labels.""",
    "out": """out : array, tensor or store, optional
    Where to write the result. ``out=X`` works in place.""",
    "dtype": """dtype : float type, optional
    Of the result. By default floats keep their type, and other data gives float64.""",
    "columns": """columns : list of labels, optional
    The columns of a frame to work on; the others are left as they are.""",
    "progress": """progress : bool, default False
    Show a progress bar (extra ``progress``).""",
    "Z": """Z : array, or of the kind of `X`
    The scaled data; `out`, if that was given.""",
    "series": """X : array_like, tensor, frame or xarray DataArray
    The data, in memory, with its examples from the oldest to the newest; dates that go back are
    refused. NaN, infinities, nulls and masked entries are skipped, and pass through.""",
    "windowing": """axis : int, default 0
    The axis along which the examples run; the others are the features.
dim : str, optional
    For an xarray ``DataArray``: that dimension by name, in place of `axis`.
by : labels or names, optional
    Give each group a history of its own, in the order of its examples; groups may be interleaved.
    Labels and names are as for `standardize`.
min_periods : int, optional
    With fewer valid values the result is missing: NaN, or null in a column that can hold nulls.
    By default it is the length of a rolling window, and 2 for an expanding or fading one.
ddof : float, default 0
    The variance's divisor is the number of valid values minus this; with fading weights, their
    effective number. pandas and Polars use 1.
epsilon : float, default 0.0
    Added to the standard deviation, also where that is 0.
lag : int, default 0
    The window ends so many examples before the value: with 0 it includes the value, and with 1 it
    ends just before.
scale : bool, default True
    Divide by the standard deviation. A window without spread gives 0 for a value at its mean, and
    an infinity for any other. False only subtracts the mean.
clip : float or False, default False
    Keep results, and infinities too, within plus and minus this.
return_stats : bool, default False
    Also return each value's center and scale.
out : array or tensor, optional
    Where to write the result. ``out=X`` works in place.""",
    "window_stats": """center, scale : of the kind and shape of `X`
    Only with ``return_stats=True``. Where a score is finite and was not clipped,
    ``Z * scale + center`` is the data.""",
    "path": """path : str or path-like
    The JSON file.""",
}


def documented(function: Function) -> Function:
    """Spell out each line of a docstring that lists shared parameters, such as ``$X $axis``."""

    def spelled(line: re.Match[str]) -> str:
        return textwrap.indent("\n".join(_PARAMETERS[n[1:]] for n in line[2].split()), line[1])

    if function.__doc__:  # python -OO drops it
        function.__doc__ = re.sub(r"(?m)^( *)(\$.*)$", spelled, function.__doc__)
    return function
