"""A fitted, immutable scaler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from numpy.typing import ArrayLike

from .._core.features import Axis, Features
from .._engine.given_parameters import aligned_parameters, units_of
from .._engine.shortcuts import transform_directly
from .._inputs.arrays import unmasked
from .._kernels.scaling.scaling_jobs import Transformer
from .._kernels.threads import get_num_threads
from .._methods import METHODS
from .._saving.file_format import SCALER_KEYS, check_parameters, read_header, read_scaler
from .._saving.state import State
from .._scaling.parameters import Output, Parameters
from .._scaling.transform import Transform
from .._sources.opening import ReadOptions, open_source
from .base_classes import BaseScaler
from .docstrings import documented
from .type_hints import ColumnNames, DataT, Floats, Masked, MaskedFloats, Out, TransformArgs

if TYPE_CHECKING:
    from .._torch import ScalerModule


class Scaler(BaseScaler):
    """Maps each feature by ``(x - center) / scale``, then into `feature_range` if there is one.
    A winsorizing scaler first holds each value within its `bounds`.

    `fastnorm.fit` makes one from data. Build one directly from numbers that you already have.
    A scaler is immutable, and threads can share it.

    Parameters
    ----------
    center, scale : array_like
        In the shape of the features; one may be a single number. pandas Series and xarray
        DataArrays are paired by label, and later data is matched by those labels.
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
    _transformer: Transformer  # see shortcut.py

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
        units = units_of(center, scale)
        center, scale, names, dims = aligned_parameters(center, scale, feature_names)
        centers, scales = unmasked(center, "center"), unmasked(scale, "scale")
        if centers.ndim and scales.ndim and centers.shape != scales.shape:
            raise ValueError(
                f"center and scale must have the same shape, got {centers.shape} and {scales.shape}"
            )
        features = Features.declared(axis, centers.shape or scales.shape, names)
        features = features._replace(dims=dims, units=units)
        parameters, output = Parameters.given(centers, scales), Output.declared(feature_range, clip)
        check_parameters(parameters.table, output)
        self._become(self._of("custom", features, parameters, output))

    @classmethod
    def _of(cls, method: str, features: Features, parameters: Parameters, output: Output) -> Self:
        state = (made := object.__new__(cls)).__dict__
        state["_method"], state["_features"], state["_output"] = method, features, output
        state["_parameters"] = parameters
        state["_transformer"] = Transformer(features, parameters.table, output, get_num_threads)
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
    def transform(
        self, X: Masked, *, out: None = ..., **how: Unpack[TransformArgs]
    ) -> MaskedFloats: ...
    @overload
    def transform(self, X: DataT, *, out: None = ..., **how: Unpack[TransformArgs]) -> DataT: ...
    @overload
    def transform(self, X: object, *, out: None = ..., **how: Unpack[TransformArgs]) -> Floats: ...
    @overload
    def transform(self, X: object, *, out: Out, **how: Unpack[TransformArgs]) -> Out: ...
    @documented
    def transform(
        self,
        X: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        where: Any = None,
        columns: ColumnNames = None,
        progress: bool = False,
    ) -> Any:
        """Scale data with the fitted features, or one example of it.

        Parameters
        ----------
        $X $out $dtype $where $columns $progress

        Returns
        -------
        $Z

        Examples
        --------
        >>> fastnorm.fit([[1, 10], [3, 30]]).transform([3, 0])
        array([ 1., -2.])
        """
        is_plain = where is columns is None and not progress
        if is_plain and (Z := transform_directly(self, X, out, dtype)) is not None:
            return Z
        how = ReadOptions(where=where, columns=columns, progress=progress, out=out)
        return self._write(X, how, dtype=dtype, inverse=False)

    @overload
    def inverse_transform(
        self, Z: Masked, *, out: None = ..., **how: Unpack[TransformArgs]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(
        self, Z: DataT, *, out: None = ..., **how: Unpack[TransformArgs]
    ) -> DataT: ...
    @overload
    def inverse_transform(
        self, Z: object, *, out: None = ..., **how: Unpack[TransformArgs]
    ) -> Floats: ...
    @overload
    def inverse_transform(self, Z: object, *, out: Out, **how: Unpack[TransformArgs]) -> Out: ...
    @documented
    def inverse_transform(
        self,
        Z: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        where: Any = None,
        columns: ColumnNames = None,
        progress: bool = False,
    ) -> Any:
        """Return scaled values to their original units. It never clips, and 16-bit floats give
        float32.

        Parameters
        ----------
        Z : whatever `transform` takes
            The scaled data.
        $out $dtype $where $columns $progress

        Returns
        -------
        X : array, or of the kind of `Z`
        """
        is_plain = where is columns is None and not progress
        if is_plain and (X := transform_directly(self, Z, out, dtype, inverse=True)) is not None:
            return X
        how = ReadOptions(where=where, columns=columns, progress=progress, out=out)
        return self._write(Z, how, dtype=dtype, inverse=True)

    def _write(self, X: Any, how: ReadOptions, *, dtype: Any, inverse: bool) -> Any:
        source = open_source(X, how, self._features)
        transform = Transform(self._parameters.take(source.among_fitted), self._output.formula())
        writer = self._writer(source, how.out, dtype, inverse)
        return self._run(writer, transform, inverse)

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
        return self._of(self._method, chosen, self._parameters.take(positions), self._output)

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
        _, shape, names, dims, units = self._features
        shape = () if axis is None and self._features.size == 1 else shape
        features = Features.declared(axis, shape, names)
        features = features._replace(dims=dims if shape else None, units=units)
        return self._of(self._method, features, self._parameters, self._output)

    def to_torch(self) -> "ScalerModule":
        """A ``torch.nn.Module`` that does this transform inside a model (extra ``torch``).

        It has `forward` and `inverse`, passes gradients on, and can be traced and exported.
        """
        from .._torch import ScalerModule

        return ScalerModule(self._features, self._parameters, self._output.formula())

    def __repr__(self) -> str:
        return f"<fastnorm.Scaler {self._method!r}: {self._features.describe()}>"

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, SCALER_KEYS)
        method, parameters, output = read_scaler(state, features.size, METHODS)
        self._become(self._of(method, features, parameters, output))
