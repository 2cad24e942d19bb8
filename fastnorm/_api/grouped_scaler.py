"""A scaler for each group of examples."""

from functools import cached_property
from typing import Any, Literal, Self, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from .._core.features import Features
from .._core.types import ALL
from .._engine.shortcuts import transform_directly
from .._groups.known_groups import Groups
from .._groups.label_types import Label
from .._groups.labels import LazyLabels
from .._groups.saved_labels import GROUP_KEYS, groups_state, read_groups
from .._kernels.scaling.scaling_jobs import Transformer
from .._kernels.threads import get_num_threads
from .._methods import METHODS
from .._saving.file_format import SCALER_KEYS, read_header, read_scaler
from .._saving.state import State
from .._scaling.parameters import Output, Parameters
from .._scaling.transform import Transform
from .._sources.opening import ReadOptions, open_source
from .base_classes import BaseScaler, ByGroups, read_only
from .docstrings import documented
from .scaler import Scaler
from .type_hints import ColumnNames, DataT, Floats, GroupedArgs, Masked, MaskedFloats, Out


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

    _FORMAT = "fastnorm.grouped"

    def __init__(self) -> None:
        raise TypeError("a GroupedScaler comes from fastnorm.fit(X, by=...) or load")

    @classmethod
    def _of(
        cls,
        method: str,
        features: Features,
        parameters: Parameters,
        *,
        output: Output,
        groups: Groups,
    ) -> Self:
        """The parameters have one group more, for all examples together."""
        state = vars(made := object.__new__(cls))
        state.update(_method=method, _features=features, _parameters=parameters)
        state.update(_output=output, _groups=groups)
        return made

    def _shown(self, table: NDArray[Any]) -> NDArray[Any]:
        return read_only(table[:-1], (len(self), *self._features.shape))

    @property
    def pooled(self) -> Scaler:
        """The scaler of all the training data together."""
        return self._scaler(-1)

    def _scaler(self, place: int) -> Scaler:
        table, constant, _ = self._parameters
        own = Parameters(table[:, place].copy(), constant[place].copy())
        return Scaler._of(self._method, self._features, own, self._output)

    def __getitem__(self, label: Label) -> Scaler:
        return self._scaler(self._place_of(label))

    @overload
    def transform(
        self, X: Masked, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> MaskedFloats: ...
    @overload
    def transform(
        self, X: DataT, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> DataT: ...
    @overload
    def transform(
        self, X: object, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> Floats: ...
    @overload
    def transform(
        self, X: object, by: Any = ..., *, out: Out, **how: Unpack[GroupedArgs]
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
            The data. An array may have further example axes, as a forecast of shape
            (series, horizon) has.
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
        if unseen in self._direct_unseen and where is None and columns is None and not progress:
            result = transform_directly(self, X, out, dtype, by=by)
            if result is not None:
                return result
        by = self._by_for(X, by)
        how = ReadOptions(by=by, where=where, columns=columns, progress=progress, out=out)
        return self._write(X, how, unseen, dtype=dtype, inverse=False)

    @overload
    def inverse_transform(
        self, Z: Masked, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(
        self, Z: DataT, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> DataT: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: None = ..., **how: Unpack[GroupedArgs]
    ) -> Floats: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: Out, **how: Unpack[GroupedArgs]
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
        if unseen in self._direct_unseen and where is None and columns is None and not progress:
            result = transform_directly(self, Z, out, dtype, inverse=True, by=by)
            if result is not None:
                return result
        by = self._by_for(Z, by)
        how = ReadOptions(by=by, where=where, columns=columns, progress=progress, out=out)
        return self._write(Z, how, unseen, dtype=dtype, inverse=True)

    @cached_property
    def _transformer(self) -> Transformer:
        table = self._parameters.flat_table()
        return Transformer(self._features, table, self._output, get_num_threads, self._groups)

    @cached_property
    def _direct_unseen(self) -> tuple[str, ...]:
        """The values of `unseen` under which every known group has just its own parameters."""
        return ("error",) if np.isnan(self._parameters.scale).any() else ("error", "pooled")

    def _write(self, X: Any, how: ReadOptions, unseen: str, *, dtype: Any, inverse: bool) -> Any:
        if unseen not in ("error", "pooled"):
            raise ValueError(f"unseen must be 'error' or 'pooled', got {unseen!r}")
        table, constant, _ = self._parameters
        if unseen not in self._direct_unseen:
            table = np.where(np.isnan(self._parameters.scale), table[:, -1:], table)
        source = open_source(X, how, self._features, further_axes=True)
        writer, labels = self._writer(source, how.out, dtype, inverse), source.examples.labels
        transform = Transform(
            Parameters(table, constant),
            self._output.formula(),
            groups=self._groups,
            pools_unseen=unseen == "pooled",
        )
        known = labels and labels.groups
        if how.out is not None and isinstance(labels, LazyLabels):
            known = labels.all_groups()  # an unseen one must not stop the writing halfway
        if known is not None:
            transform = transform.for_groups(known, source.among_fitted)
        elif source.among_fitted is not ALL:
            transform = transform.take(source.among_fitted)
        options = {"unseen": unseen} if unseen == "pooled" else {}
        return self._run(writer, transform, inverse, **options)

    def select(self, features: Any) -> Self:
        """A scaler for some of the features, with the same groups.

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
        positions = self._features.positions(features)
        chosen, own = self._features.subset(positions), self._parameters.take(positions)
        return self._of(self._method, chosen, own, output=self._output, groups=self._groups)

    def __repr__(self) -> str:
        what = f"{len(self):,} groups of {self._features.describe()}"
        return f"<fastnorm.GroupedScaler {self._method!r}: {what}>"

    def _state(self) -> State:
        return super()._state() | groups_state(self._groups)

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, [*SCALER_KEYS, *GROUP_KEYS])
        groups = read_groups(state)
        size = (len(groups.labels) + 1) * features.size
        method, parameters, output = read_scaler(state, size, METHODS)
        own = parameters.by_group(features.size)
        self._become(self._of(method, features, own, output=output, groups=groups))
