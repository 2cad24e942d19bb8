"""A fitted, immutable scaler."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from numpy import ndarray
from numpy.typing import ArrayLike

from .._core.events import warn_about
from .._core.features import Axis, Features
from .._core.options import Output
from .._core.types import Array, Fitted, Flags
from .._inputs import tensors
from .._inputs.arrays import mark_written, paired, unmasked
from .._inputs.registry import Kind, kind_of
from .._kernels.dense import Transformer
from .._kernels.threads import get_num_threads
from .._methods.fitting import complete
from .._saving.scalers import SCALER_KEYS, check_parameters, read_scaler
from .._saving.state import State, read_header
from .._sources.base import Task
from .._sources.memory import note_written
from .._sources.opening import open_source
from .base import BaseScaler
from .docstrings import documented
from .signatures import Applying, Columns, Floats, Masked, MaskedFloats, Out, Own

if TYPE_CHECKING:
    from .._torch import ScalerModule

_TENSOR = Kind.TENSOR  # small calls would feel the lookup


class Scaler(BaseScaler):
    """Maps each feature by ``(x - center) / scale``, then into `feature_range` if there is one.

    `fastnorm.fit` makes one from data. Build one directly from numbers that you already have.
    A scaler is immutable, and threads can share it.

    Parameters
    ----------
    center, scale : array_like
        In the shape of the features; one may be a single number. Two pandas Series are paired
        by label.
    axis : int, tuple of int or None, default 0
        The axes along which the examples of later data run.
    feature_range : pair of float, optional
        Where 0 and 1 are mapped to.
    clip : bool or float, default False
        A number keeps results within plus and minus it. True keeps them within `feature_range`,
        or with a center of 0 within [-1, 1].
    feature_names : list of str, optional
        By which the columns of a frame are matched.

    Examples
    --------
    >>> fastnorm.Scaler([10, 0], [2, 100]).transform([[14, 50]])
    array([[2. , 0.5]])
    """

    _FORMAT = "fastnorm.scaler"
    _transformer: Transformer

    def __init__(
        self,
        center: ArrayLike,
        scale: ArrayLike,
        *,
        axis: Axis = 0,
        feature_range: Sequence[float] | None = None,
        clip: bool | float = False,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        if vars(self):
            raise AttributeError("a Scaler is immutable: make a new one instead")
        if isinstance(feature_names, Iterator):
            feature_names = list(feature_names)
        center, scale = paired(center, scale, feature_names)
        centers, scales = unmasked(center, "center"), unmasked(scale, "scale")
        if centers.ndim and scales.ndim and centers.shape != scales.shape:
            raise ValueError(
                f"center and scale must have the same shape, got {centers.shape} and {scales.shape}"
            )
        features = Features.declared(axis, centers.shape or scales.shape, feature_names)
        fitted, output = Fitted.given(centers, scales), Output.declared(feature_range, clip)
        check_parameters(fitted.parameters, output)
        vars(self).update(vars(self._of("custom", features, fitted, output)))

    @classmethod
    def _of(cls, method: str, features: Features, fitted: Fitted, output: Output) -> Self:
        state = (made := object.__new__(cls)).__dict__
        state["_method"], state["_features"], state["_output"] = method, features, output
        state["_fitted"] = fitted if fitted.events is None else fitted._replace(events=None)
        state["_transformer"] = Transformer(features, fitted.parameters, output, get_num_threads)
        return made

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Self:
        """Convert a fitted scaler of scikit-learn or of `fastnorm.preprocessing`.

        Parameters
        ----------
        estimator : StandardScaler, MinMaxScaler, MaxAbsScaler or RobustScaler

        Returns
        -------
        Scaler
            It can be saved, and served without scikit-learn.
        """
        from ..preprocessing._convert import scaler_parts

        return cls._of(*scaler_parts(estimator))

    @overload
    def transform(self, X: Masked, *, out: None = ..., **how: Unpack[Applying]) -> MaskedFloats: ...
    @overload
    def transform(self, X: Own, *, out: None = ..., **how: Unpack[Applying]) -> Own: ...
    @overload
    def transform(self, X: object, *, out: None = ..., **how: Unpack[Applying]) -> Floats: ...
    @overload
    def transform(self, X: object, *, out: Out, **how: Unpack[Applying]) -> Out: ...
    @documented
    def transform(
        self,
        X: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        columns: Columns = None,
        progress: bool = False,
    ) -> Any:
        """Scale data with the fitted features, or one example of it.

        Parameters
        ----------
        $X $out $dtype $columns $progress

        Returns
        -------
        $Z

        Examples
        --------
        >>> fastnorm.fit([[1, 10], [3, 30]]).transform([3, 0])
        array([ 1., -2.])
        """
        if out is None and columns is None and not progress:  # small calls feel every step
            if type(X) is ndarray:
                result = self._transformer.apply(False, X, None, dtype, None)
                if result is not None:
                    return result if type(result) is ndarray else self._warned(*result)
            elif type(X) is tensors.plain_type and dtype is None:
                result = self._transformer.apply(False, tensors.as_array(X, "X"), None, None, None)
                if result is not None:
                    result = result if type(result) is ndarray else self._warned(*result)
                    return tensors.from_array(result)
        return self._apply(False, X, out, dtype, columns, progress)

    @overload
    def inverse_transform(
        self, Z: Masked, *, out: None = ..., **how: Unpack[Applying]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(self, Z: Own, *, out: None = ..., **how: Unpack[Applying]) -> Own: ...
    @overload
    def inverse_transform(
        self, Z: object, *, out: None = ..., **how: Unpack[Applying]
    ) -> Floats: ...
    @overload
    def inverse_transform(self, Z: object, *, out: Out, **how: Unpack[Applying]) -> Out: ...
    @documented
    def inverse_transform(
        self,
        Z: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        columns: Columns = None,
        progress: bool = False,
    ) -> Any:
        """Return scaled values to their original units. It never clips.

        Parameters
        ----------
        Z : whatever `transform` takes
            The scaled data.
        $out $dtype $columns $progress

        Returns
        -------
        X : array, or of the kind of `Z`
        """
        return self._apply(True, Z, out, dtype, columns, progress)

    def _apply(
        self, inverse: bool, X: Any, out: Any, dtype: Any, columns: Any, progress: bool
    ) -> Any:
        receipt: list[bool] = []
        try:
            if columns is None and not progress:
                result = self._apply_in_memory(inverse, X, out, dtype, receipt)
                if result is not None:
                    return result
        except BaseException as error:
            if receipt and out is not None:
                note_written(error, out, self)
            raise
        source = open_source(X, columns, progress, self._features)
        features, axes, positions = source.match(self._features)
        task = Task(features, axes, self._output.formula(inverse), self._fitted.take(positions))
        return complete(source.writer(task, out, dtype), lambda _: self)

    def _apply_in_memory(
        self, inverse: bool, X: Any, out: Any, dtype: Any, receipt: list[bool]
    ) -> Any:
        """The common case, which the engine checks itself; None for any other."""
        if type(X) is ndarray or kind_of(X) is not _TENSOR:
            result = self._transformer.apply(inverse, X, out, dtype, receipt)
            return self._warned(*result) if type(result) is tuple else result
        data, dtype = (
            tensors.as_array(X, "X"),
            dtype if dtype is None else tensors.numpy_dtype(dtype),
        )
        result = self._transformer.apply(inverse, data, data if out is X else out, dtype, receipt)
        if out is X and receipt:
            mark_written(out, None)
        result = self._warned(*result) if type(result) is tuple else result
        return result if result is None else tensors.from_array(result) if out is None else out

    def _warned(self, result: Array, events: Flags) -> Array:
        warn_about(events, self._features)
        return result

    def select(self, features: Any) -> Self:
        """A scaler for some of the features.

        Parameters
        ----------
        features : indices, a mask or names
            Features with several axes are counted in C order, and become one, last axis.

        Returns
        -------
        Scaler
        """
        positions = self._features.positions(features)
        chosen = self._features.subset(positions)
        return self._of(self._method, chosen, self._fitted.take(positions), self._output)

    def with_axis(self, axis: Axis) -> Self:
        """The same numbers, for data of another rank or layout.

        Parameters
        ----------
        axis : int, tuple of int or None
            The example axes of that data. The features keep their shape and order.

        Returns
        -------
        Scaler

        Examples
        --------
        >>> table = fastnorm.fit([[1, 10], [3, 30]])
        >>> table.with_axis((0, 1)).transform([[[3, 10]]])  # batch, time, feature
        array([[[ 1., -1.]]])
        """
        _, shape, names, dims = self._features
        shape = () if axis is None and self._features.size == 1 else shape
        features = Features.declared(axis, shape, names)._replace(dims=dims if shape else None)
        return self._of(self._method, features, self._fitted, self._output)

    def to_torch(self) -> "ScalerModule":
        """A ``torch.nn.Module`` that does this transform inside a model (extra ``torch``).

        It has `forward` and `inverse`, passes gradients on, and can be traced and exported.
        """
        from .._torch import ScalerModule

        return ScalerModule(self._features, self._fitted, self._output.formula())

    def __repr__(self) -> str:
        return f"<fastnorm.Scaler {self._method!r}: {self._features.describe()}>"

    def __setstate__(self, state: State) -> None:
        if vars(self):
            raise AttributeError("a Scaler is immutable: make a new one instead")
        features = read_header(state, self._FORMAT, SCALER_KEYS)
        method, fitted, output = read_scaler(state, features.size)
        vars(self).update(vars(self._of(method, features, fitted, output)))
