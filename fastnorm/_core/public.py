"""What the public names share: the types of their results, and the text of their parameters."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from .features import Axis
from .options import MethodName, Options

Function = TypeVar("Function", bound=Callable[..., Any])


class _Pandas(Protocol):
    @property
    def iloc(self) -> Any: ...


class _PolarsOrArrow(Protocol):
    @property
    def slice(self) -> Any: ...


class _Tensor(Protocol):
    @property
    def detach(self) -> Any: ...


class _DaskOrXarray(Protocol):
    @property
    def compute(self) -> Any: ...


class _Sparse(Protocol):
    @property
    def tocsr(self) -> Any: ...


# Data whose result is of its own type. The libraries are told by what they have, not imported.
Own = TypeVar("Own", bound=_Pandas | _PolarsOrArrow | _Tensor | _DaskOrXarray | _Sparse)
Tensor = TypeVar("Tensor", bound=_Tensor)
Out = TypeVar("Out")
Floats: TypeAlias = NDArray[np.floating[Any]]
# As text, or importing fastnorm would import numpy.ma.
MaskedFloats: TypeAlias = "np.ma.MaskedArray[Any, np.dtype[np.floating[Any]]]"
Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"
Dim: TypeAlias = str | Sequence[str] | None
Labelling: TypeAlias = int | Sized
Columns: TypeAlias = Iterable[Any] | None


class Applying(TypedDict, total=False):
    dtype: Any
    columns: Columns
    progress: bool


class Grouping(Applying, total=False):
    unseen: Literal["error", "pooled"]


class Placing(Applying, total=False):
    axis: Axis
    dim: Dim
    by: Any


class Scaling(Placing, Options, total=False):
    weights: Any


class Fitting(Options, total=False):
    axis: Axis
    dim: Dim
    method: MethodName
    weights: Any
    columns: Columns
    progress: bool


class FittingInto(Fitting, total=False):
    dtype: Any


_PARAMETERS = {
    "X": """X : array_like, tensor, frame, sparse matrix, store, or Dask or xarray data
    The data. NaN, infinities and masked entries count as missing, and pass through.""",
    "axis": """axis : int, tuple of int or None, default 0
    The axes along which the examples run; the others are the features.""",
    "dim": """dim : str or tuple of str, optional
    For an xarray ``DataArray``: the example dimensions by name, in place of `axis`.""",
    "by": """by : labels or column names, optional
    Treat each group of examples on its own. Give an integer, text or bool for each example, or
    name the columns of a frame that hold them. A pandas Series goes by its index.""",
    "method": """method : {"standard", "minmax", "maxabs", "robust"}, default "standard"
    Mean and standard deviation; minimum and range; 0 and the largest magnitude; or median and
    quantile range.""",
    "options": """**options
    For "standard": ``ddof=0``, ``epsilon=0.0``. For "robust": ``quantile_range=(25, 75)``.
    For both: ``center=True``, ``scale=True``, and a number ``clip`` to keep results within.
    For "minmax": ``feature_range=(0, 1)``, ``clip=False``. For "maxabs": ``clip=False``.""",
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
