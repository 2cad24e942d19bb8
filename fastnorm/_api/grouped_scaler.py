"""A scaler for each group of examples."""

from typing import Any, Literal, Self, Unpack, overload

from numpy.typing import NDArray

from .._engine.fitted import GROUPED_FORMAT, Fitted
from .._engine.short_cuts import transform_array
from .._groups.label_types import Label
from .base_classes import BaseScaler, ByGroups, read_only
from .docstrings import documented
from .scaler import Scaler
from .type_hints import ColumnNames, DataT, Floats, GroupedArgs, Masked, MaskedFloats, Out, Row


class GroupedScaler(BaseScaler, ByGroups):
    """A scaler for each group, from ``fastnorm.fit(X, by=...)``. It is immutable.

    `center`, `scale`, `constant` and each of the `bounds` have the groups along their first axis.
    ``grouped[label]`` is one group's plain `Scaler`, and ``label in grouped`` tells whether there
    is one.

    Examples
    --------
    >>> grouped = fastnorm.fit([1, 3, 10, 30], by=["a", "a", "b", "b"])
    >>> grouped.transform([3, 0], by=["a", "b"])
    array([ 1., -2.])
    >>> grouped["b"].center
    array(20.)
    """

    _FORMAT = GROUPED_FORMAT

    def __init__(self) -> None:
        raise TypeError("a GroupedScaler comes from fastnorm.fit(X, by=...) or load")

    @property
    def _groups(self) -> Any:  # type: ignore[override]
        return self._fitted.groups

    def _shaped(self, row: NDArray[Any]) -> NDArray[Any]:
        return read_only(row[:-1], (len(self), *self._features.shape))

    @property
    def pooled(self) -> Scaler:
        """The scaler of all the training data together."""
        return Scaler._of(self._fitted.of_group(-1))

    def __getitem__(self, label: Label) -> Scaler:
        return Scaler._of(self._fitted.of_group(self._place_of(label)))

    @overload
    def transform(
        self, X: Masked, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> MaskedFloats: ...
    @overload
    def transform(
        self, X: Row, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> dict[str, Any]: ...
    @overload
    def transform(
        self, X: DataT, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> DataT: ...
    @overload
    def transform(
        self, X: object, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> Floats: ...
    @overload
    def transform(
        self, X: object, by: Any = ..., *, out: Out, **options: Unpack[GroupedArgs]
    ) -> Out: ...
    @documented
    def transform(
        self,
        X: Any,
        by: Any = None,
        unseen: Literal["error", "pooled"] = "error",
        *,
        out: Any = None,
        dtype: Any = None,
        where: Any = None,
        columns: ColumnNames = None,
        progress: bool = False,
    ) -> Any:
        """Scale each example by the scaler of its group.

        Parameters
        ----------
        X : whatever `fastnorm.fit` takes
            The data, or one example as a dict. An array may have further example axes, as a
            forecast of shape (series, horizon) has.
        by : labels or names, optional
            Each example's group, of the type that it was fitted with. With several example axes
            it has their shape, or runs along the first. By default the names that `fit` was given.
        unseen : {"error", "pooled"}, default "error"
            What to do with a label that the training data lacked: raise, or use `pooled`. The
            latter also serves a feature that had no valid values in a group, in place of NaN.
        $out $dtype $where $columns $progress

        Returns
        -------
        $Z
        """
        fitted = self._fitted
        if where is None and columns is None and not progress and unseen in fitted.plain_unseen:
            result = transform_array(self, X, out, dtype, by=by)
            if result is not None:
                return result
        return fitted.write(
            X,
            self,
            by=by,
            unseen=unseen,
            dtype=dtype,
            where=where,
            columns=columns,
            progress=progress,
            out=out,
        )

    @overload
    def inverse_transform(
        self, Z: Masked, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(
        self, Z: Row, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> dict[str, Any]: ...
    @overload
    def inverse_transform(
        self, Z: DataT, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> DataT: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: None = ..., **options: Unpack[GroupedArgs]
    ) -> Floats: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: Out, **options: Unpack[GroupedArgs]
    ) -> Out: ...
    @documented
    def inverse_transform(
        self,
        Z: Any,
        by: Any = None,
        unseen: Literal["error", "pooled"] = "error",
        *,
        out: Any = None,
        dtype: Any = None,
        where: Any = None,
        columns: ColumnNames = None,
        progress: bool = False,
    ) -> Any:
        """Return scaled values to their original units. 16-bit floats give float32.

        Parameters
        ----------
        Z, by, unseen
            As for `transform`.
        $out $dtype $where $columns $progress

        Returns
        -------
        X : array, or of the kind of `Z`
        """
        fitted = self._fitted
        if where is None and columns is None and not progress and unseen in fitted.plain_unseen:
            result = transform_array(self, Z, out, dtype, inverse=True, by=by)
            if result is not None:
                return result
        return fitted.write(
            Z,
            self,
            inverse=True,
            by=by,
            unseen=unseen,
            dtype=dtype,
            where=where,
            columns=columns,
            progress=progress,
            out=out,
        )

    def select(self, features: Any) -> Self:
        """Return a scaler for some of the features, with the same groups.

        Parameters
        ----------
        features : indices, a mask or names
            As for `Scaler.select`.

        Returns
        -------
        GroupedScaler

        Examples
        --------
        >>> grouped = fastnorm.fit([[1, 0], [3, 4], [5, 10], [7, 30]], by=["a", "a", "b", "b"])
        >>> forecast = [[0, 1, 2], [0, 1, 2]]  # two series, three steps ahead
        >>> grouped.select([1]).inverse_transform(forecast, by=["a", "b"])
        array([[ 2.,  4.,  6.],
               [20., 30., 40.]])
        """
        return self._of(self._fitted.select(features))


def scaler_of(fitted: Fitted) -> Scaler | GroupedScaler:
    """Wrap a fit in its public class."""
    return (Scaler if fitted.groups is None else GroupedScaler)._of(fitted)
