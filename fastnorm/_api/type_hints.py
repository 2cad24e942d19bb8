"""The type hints that the public signatures share."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._core.features import Axis
from .._methods import MethodName


class _Pandas(Protocol):
    @property
    def iloc(self) -> Any: ...


class _PolarsOrArrow(Protocol):
    def slice(self, *args: Any, **kwargs: Any) -> Any: ...


class _PolarsSelector(Protocol):
    def exclude(self, *args: Any, **kwargs: Any) -> Any: ...


class _Tensor(Protocol):
    def detach(self, *args: Any, **kwargs: Any) -> Any: ...


class _DaskOrXarray(Protocol):
    def compute(self, *args: Any, **kwargs: Any) -> Any: ...


class _Sparse(Protocol):
    def tocsr(self, *args: Any, **kwargs: Any) -> Any: ...


# Data whose result has the same type. Protocols stand in for the libraries, which are optional.
DataT = TypeVar("DataT", bound=_Pandas | _PolarsOrArrow | _Tensor | _DaskOrXarray | _Sparse)
Tensor = TypeVar("Tensor", bound=_Tensor)
Out = TypeVar("Out")
Floats: TypeAlias = NDArray[np.floating[Any]]
# These two are strings, so that importing fastnorm does not import numpy.ma.
MaskedFloats: TypeAlias = "np.ma.MaskedArray[Any, np.dtype[np.floating[Any]]]"
Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"
Dim: TypeAlias = str | Sequence[str] | None
GroupBy: TypeAlias = int | Sized  # group labels, or the names of what holds them
BatchKey: TypeAlias = int | str | Callable[[Any], Any]  # selects a part of each batch
ColumnNames: TypeAlias = Iterable[Any] | Callable[[Any], Any] | _PolarsSelector | None
Row: TypeAlias = Mapping[str, Any]  # one example, by the names of its features


# The keyword arguments on which a result's type does not depend, for the overloads to unpack.
class StatsArgs(TypedDict, total=False):
    axis: Axis
    dim: Dim
    where: Any
    columns: ColumnNames
    progress: bool


class TransformArgs(TypedDict, total=False):
    where: Any
    dtype: Any
    columns: ColumnNames
    progress: bool


class GroupedArgs(TransformArgs, total=False):
    unseen: Literal["error", "pooled"]


class MinmaxArgs(StatsArgs, total=False):
    by: Any
    dtype: Any
    quantile_range: Sequence[float]
    clip: bool


class _StandardArgs(StatsArgs, total=False):
    weights: Any
    ddof: float
    epsilon: float
    winsorize: Sequence[float] | None
    center: bool
    scale: bool
    clip: bool | float


class StandardizeArgs(_StandardArgs, total=False):
    by: Any
    dtype: Any


class FitArgs(_StandardArgs, total=False):
    method: MethodName
    feature_range: Sequence[float]
    quantile_range: Sequence[float]
    unit_variance: bool


class FitTransformArgs(FitArgs, total=False):
    dtype: Any


class WindowArgs(TypedDict, total=False):
    axis: int
    dim: str | None
    by: Any
    time: Any
    min_periods: int | None
    ddof: float
    epsilon: float
    lag: int
    scale: bool
    clip: bool | float
    dtype: Any
    columns: ColumnNames


class ScoreArgs(WindowArgs, total=False):
    return_stats: Literal[False]
