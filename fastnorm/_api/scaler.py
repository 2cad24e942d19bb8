"""A fitted, immutable scaler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from numpy.typing import ArrayLike

from .._core.features import Axis
from .._engine.fitted import SCALER_FORMAT, Fitted
from .._engine.given_parameters import given_parameters
from .._engine.short_cuts import transform_array
from .._saving.file_format import check_parameters
from .._scaling.parameters import Output
from .base_classes import BaseScaler
from .docstrings import documented
from .type_hints import ColumnNames, DataT, Floats, Masked, MaskedFloats, Out, Row, TransformArgs

if TYPE_CHECKING:
    from .._torch import ScalerModule


class Scaler(BaseScaler):
    """Maps each feature by ``(x - center) / scale``, then into `feature_range` if there is one.
    A winsorizing scaler first clips each value to its `bounds`.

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

    _FORMAT = SCALER_FORMAT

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
        features, parameters = given_parameters(center, scale, axis, feature_names)
        output = Output.declared(feature_range, clip)
        check_parameters(parameters.table, output)
        self._set_once(_fitted=Fitted("custom", features, parameters, output))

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
        from ..preprocessing._convert import fitted_from

        return cls._of(fitted_from(estimator))

    @overload
    def transform(
        self, X: Masked, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> MaskedFloats: ...
    @overload
    def transform(
        self, X: Row, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> dict[str, Any]: ...
    @overload
    def transform(
        self, X: DataT, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> DataT: ...
    @overload
    def transform(
        self, X: object, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> Floats: ...
    @overload
    def transform(self, X: object, *, out: Out, **options: Unpack[TransformArgs]) -> Out: ...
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

        One example may be a dict from names to numbers, as JSON gives it. A new dict comes back,
        with any None and all other keys as they were. A scaler of one feature applies to each
        column that `columns` names.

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
        if where is None and columns is None and not progress:
            Z = transform_array(self, X, out, dtype)
            if Z is not None:
                return Z
        return self._fitted.write(
            X, self, dtype=dtype, where=where, columns=columns, progress=progress, out=out
        )

    @overload
    def inverse_transform(
        self, Z: Masked, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(
        self, Z: Row, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> dict[str, Any]: ...
    @overload
    def inverse_transform(
        self, Z: DataT, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> DataT: ...
    @overload
    def inverse_transform(
        self, Z: object, *, out: None = ..., **options: Unpack[TransformArgs]
    ) -> Floats: ...
    @overload
    def inverse_transform(
        self, Z: object, *, out: Out, **options: Unpack[TransformArgs]
    ) -> Out: ...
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
        """Return scaled values to their original units, without clipping.

        The result of 16-bit floats is float32.

        Parameters
        ----------
        Z : whatever `transform` takes
            The scaled data.
        $out $dtype $where $columns $progress

        Returns
        -------
        X : array, or of the kind of `Z`
        """
        if where is None and columns is None and not progress:
            X = transform_array(self, Z, out, dtype, inverse=True)
            if X is not None:
                return X
        return self._fitted.write(
            Z,
            self,
            inverse=True,
            dtype=dtype,
            where=where,
            columns=columns,
            progress=progress,
            out=out,
        )

    def select(self, features: Any) -> Self:
        """Return a scaler for some of the features.

        Parameters
        ----------
        features : indices, a mask or names
            Features with several axes are counted in C order, and become one, last axis.

        Returns
        -------
        Scaler
        """
        return self._of(self._fitted.select(features))

    def with_axis(self, axis: Axis) -> Self:
        """Return a scaler with the same numbers, for data of another rank or layout.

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
        return self._of(self._fitted.with_axis(axis))

    def to_torch(self) -> "ScalerModule":
        """Return a ``torch.nn.Module`` that does this transform in a model (extra ``torch``).

        It has `forward` and `inverse`, passes gradients on, and can be traced and exported.
        """
        from .._torch import ScalerModule

        return ScalerModule(self._features, self._fitted.parameters, self._fitted.output.formula())
