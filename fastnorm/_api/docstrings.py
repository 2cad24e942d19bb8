"""The descriptions of the parameters that several public functions share."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = {
    "X": """X : array_like, tensor, DataFrame, sparse matrix, on-disk array, or Dask or xarray data
    The data. NaN, infinities and masked entries count as missing values: statistics ignore them,
    and a transform passes them through.""",
    "axis": """axis : int, tuple of int or None, default 0
    The axes along which statistics are computed. The other axes hold the features, so with 0 each
    row is an example (a sample) and each column is a feature. With None there is one feature.""",
    "dim": """dim : str or tuple of str, optional
    For an xarray ``DataArray``: the dimensions to compute statistics along, in place of `axis`.""",
    "by": """by : labels or names, optional
    Treat each group of examples separately, as ``groupby`` does. Give a label for each example (a
    number, string, bool, date, time, period or interval), or the names of columns, index levels or
    ``DataArray`` coordinates, such as "time.month". A lazy frame takes only names, and a pandas
    Series is aligned by its index. For a frame, a list may hold both names and labels. If `axis`
    has several axes, the labels have their shape or run along the first.""",
    "method": """method : {"standard", "minmax", "maxabs", "robust", "mad"}, default "standard"
    The center and scale are, in that order: the mean and standard deviation; the minimum and range;
    0 and the maximum absolute value; the median and quantile range; or the median and median
    absolute deviation.""",
    "options": """**options
    For "standard": ``ddof=0``, ``epsilon=0.0``, and ``winsorize``, two percentiles to clip the
    values to. For "robust": ``quantile_range=(25, 75)``, ``unit_variance=False``. For "mad":
    ``unit_variance=True``, which makes the scale the standard deviation of normal data.
    For those three: ``center=True``, ``scale=True``, and ``clip``, the largest absolute result.
    For "minmax": ``feature_range=(0, 1)``, the percentiles ``quantile_range=(0, 100)`` that map to
    its ends, and ``clip=False``. For "maxabs": ``clip=False``.""",
    "where": """where : array_like, frame or series of bool, or a name, optional
    Entries where it is False, such as padding, are left out of any statistics, and are returned
    unchanged. It broadcasts against an array or tensor in memory. For a frame it is a frame, which
    is matched by label, or else has a bool for each row, or names the column that has.""",
    "weights": """weights : array_like or name, optional
    Sample weights, or the name of the column or coordinate that holds them. An integer weight k
    counts as k copies of an example. A pandas Series or ``DataArray`` is aligned by its labels.""",
    "out": """out : array, tensor or on-disk array, optional
    Where to write the result. ``out=X`` works in place.""",
    "dtype": """dtype : float type, optional
    The type of the result. By default floats keep their type, and other data gives float64.""",
    "columns": """columns : list of labels, Polars selector or function, optional
    The columns of a DataFrame to use, or a function from the frame to their labels, such as
    scikit-learn's ``make_column_selector(...)``. The others are left as they are.""",
    "progress": """progress : bool, default False
    Show a progress bar. This needs tqdm, from the ``progress`` extra.""",
    "Z": """Z : array, or the same kind of container as `X`
    The scaled data, which is `out` if that was given.""",
    "series": """X : array_like, tensor, DataFrame or xarray DataArray
    The data, in memory. Unless its times are known, it must go from the oldest example to the
    newest. NaN, infinities, nulls and masked entries are skipped, and pass through.""",
    "along": """axis : int, default 0
    The axis along which the window moves. The other axes hold the features.
dim : str, optional
    For an xarray ``DataArray``: that dimension by name, in place of `axis`.""",
    "timing": """by : labels or names, optional
    Give each group its own windows. Groups may be interleaved. Labels and names are as for
    `standardize`.
time : times or a name, optional
    A time for each example, or the column, index level or coordinate that holds them. The default
    is a time index, or the time coordinate of `dim`. Examples are scored in the order of time, and
    each result stays in its row. Ties keep their order, and a missing time is an error.""",
    "windowing": """min_periods : int, optional
    The fewest valid values that give a result. With fewer it is NaN, or null in a nullable column.
    The default is the length of a window that counts examples, and 2 for any other.
ddof : float, default 0
    Delta degrees of freedom: the variance's divisor is the number of valid values, or with
    exponential weights their effective number, minus `ddof`. pandas and Polars use 1.
epsilon : float, default 0.0
    Added to the standard deviation, also where that is 0.
lag : int, default 0
    How many examples before the value its window ends. With 0 the window includes the value, and
    with 1 it ends just before, as after ``shift(1)``.
scale : bool, default True
    Divide by the standard deviation. A window of equal values gives 0 for a value at its mean, and
    an infinity for any other. False only subtracts the mean.
clip : float or False, default False
    Clip the results, and infinities too, to the range from ``-clip`` to ``clip``.""",
    "return_stats": """return_stats : bool, default False
    Also return each value's center and scale.""",
    "window_out": """out : array or tensor, optional
    Where to write the result. ``out=X`` works in place.""",
    "window_stats": """center, scale : the same kind of container as `X`, with its shape
    Only with ``return_stats=True``. Where a score is finite and was not clipped,
    ``Z * scale + center`` is the data.""",
    "path": """path : str or path-like
    The file, JSON or ``.npz``.""",
}


def documented(function: Function) -> Function:
    """Expand each line of a docstring that lists shared parameters, such as ``$X $axis``."""

    def expanded(line: re.Match[str]) -> str:
        indent, names = line[1], line[2].replace("$", "").split()
        return textwrap.indent("\n".join(_PARAMETERS[name] for name in names), indent)

    if function.__doc__:  # python -OO drops docstrings.
        function.__doc__ = re.sub(r"(?m)^( *)(\$.*)$", expanded, function.__doc__)
    return function
