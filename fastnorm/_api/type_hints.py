"""The types that the public signatures share."""

from collections.abc import Callable, Iterable, Sequence, Sized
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


class _Tensor(Protocol):
    def detach(self, *args: Any, **kwargs: Any) -> Any: ...


class _DaskOrXarray(Protocol):
    def compute(self, *args: Any, **kwargs: Any) -> Any: ...


class _Sparse(Protocol):
    def tocsr(self, *args: Any, **kwargs: Any) -> Any: ...


# Data whose result is of its own type. Protocols stand in for the libraries, which are optional.
Own = TypeVar("Own", bound=_Pandas | _PolarsOrArrow | _Tensor | _DaskOrXarray | _Sparse)
Tensor = TypeVar("Tensor", bound=_Tensor)
Out = TypeVar("Out")
Floats: TypeAlias = NDArray[np.floating[Any]]
# As text, or importing fastnorm would import numpy.ma.
MaskedFloats: TypeAlias = "np.ma.MaskedArray[Any, np.dtype[np.floating[Any]]]"
Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"
Dim: TypeAlias = str | Sequence[str] | None
Labelling: TypeAlias = int | Sized
Picking: TypeAlias = int | str | Callable[[Any], Any]  # a part of a batch
Columns: TypeAlias = Iterable[Any] | None


class Reading(TypedDict, total=False):
    axis: Axis
    dim: Dim
    where: Any
    columns: Columns
    progress: bool


class Applying(TypedDict, total=False):
    where: Any
    dtype: Any
    columns: Columns
    progress: bool


class Grouping(Applying, total=False):
    unseen: Literal["error", "pooled"]


class Placing(Applying, total=False):
    axis: Axis
    dim: Dim
    by: Any


class Ranging(Placing, total=False):
    quantile_range: Sequence[float]
    clip: bool


class StandardOptions(TypedDict, total=False):
    ddof: float
    epsilon: float
    winsorize: Sequence[float] | None
    center: bool
    scale: bool
    clip: bool | float


class Scaling(Placing, StandardOptions, total=False):
    weights: Any


class Windowing(TypedDict, total=False):
    axis: int
    dim: str | None
    by: Any
    min_periods: int | None
    ddof: float
    epsilon: float
    lag: int
    scale: bool
    clip: bool | float
    dtype: Any
    columns: Columns


class Scoring(Windowing, total=False):
    return_stats: Literal[False]


class Fitting(StandardOptions, total=False):
    feature_range: Sequence[float]
    quantile_range: Sequence[float]
    unit_variance: bool
    axis: Axis
    dim: Dim
    method: MethodName
    weights: Any
    where: Any
    columns: Columns
    progress: bool


class FittingInto(Fitting, total=False):
    dtype: Any
