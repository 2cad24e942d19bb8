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
    or coordinates of a ``DataArray``, such as "time.month". A pandas Series goes by its index.
    With several example axes, labels have their shape or run along the first.""",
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
    "weights": """weights : array_like, optional
    One for each example, by position. A whole number k counts as k copies.""",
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
