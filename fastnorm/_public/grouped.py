"""A scaler for each group of examples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from .._core.parameters import Parameters
from .._core.text import Names, listed
from .._inputs.indexes import in_level_order
from .._inputs.keys import Keys
from .._inputs.labels import Label, check_same_types, key_of, plain_label
from .._inputs.registry import FRAMES, kind_of
from .._methods import METHODS
from .._saving.scalers import SCALER_KEYS, grouped_state, read_groups, read_scaler
from .._saving.state import State, read_header
from .._sources.base import Source
from .._sources.opening import open_source
from .._transforms.transform import Transform
from .base import BaseScaler, read_only
from .docstrings import documented
from .scaler import Scaler
from .signatures import Columns, Floats, Grouping, Masked, MaskedFloats, Out, Own


class GroupedScaler(BaseScaler):
    """A scaler for each group, from ``fastnorm.fit(X, by=...)``. It is immutable.

    `center`, `scale` and `constant` have the groups along their first axis. ``grouped[label]`` is
    one group's plain `Scaler`, and ``label in grouped`` tells whether there is one.

    Examples
    --------
    >>> grouped = fastnorm.fit([1, 3, 10, 30], by=["a", "a", "b", "b"])
    >>> grouped.transform([3, 0], by=["a", "b"])
    array([ 1., -2.])
    >>> grouped["b"].center
    array(20.)
    """

    _FORMAT = "fastnorm.grouped"
    _groups: tuple[Label, ...]  # the parameters have one more, for all examples together
    _by: Names | None

    def __init__(self) -> None:
        raise TypeError("a GroupedScaler comes from fastnorm.fit(X, by=...) or load")

    @classmethod
    def _of(cls, groups: Sequence[Label], **parts: Any) -> Self:
        """The `parts` are the values of the other attributes."""
        vars(made := object.__new__(cls)).update(parts, _groups=tuple(groups))
        return made

    def _shown(self, table: NDArray[Any]) -> NDArray[Any]:
        return read_only(table[:-1], (len(self), *self._features.shape))

    @property
    def groups(self) -> tuple[Label, ...]:
        """The sorted labels: tuples if several columns make the key, and None if missing."""
        return self._groups

    @property
    def by(self) -> Names | None:
        """The names of the columns, or MultiIndex levels, that gave `fit` its labels, or None."""
        return self._by

    @property
    def pooled(self) -> Scaler:
        """The scaler of all the training data together."""
        return self._scaler(-1)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {key_of(label): place for place, label in enumerate(self._groups)}

    def _scaler(self, place: int) -> Scaler:
        table, constant, _ = self._parameters
        own = Parameters(table[:, place].copy(), constant[place].copy())
        return Scaler._of(self._method, self._features, own, self._output)

    def __getitem__(self, label: Label) -> Scaler:
        if label not in self:
            raise KeyError(f"no group {label!r:.80}; there are {listed(self._groups)}")
        return self._scaler(self._places[key_of(plain_label(label))])

    def __contains__(self, label: object) -> bool:
        try:
            return key_of(plain_label(label)) in self._places
        except TypeError:
            return False

    def __iter__(self) -> Iterator[Label]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    @overload
    def transform(
        self, X: Masked, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> MaskedFloats: ...
    @overload
    def transform(
        self, X: Own, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> Own: ...
    @overload
    def transform(
        self, X: object, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> Floats: ...
    @overload
    def transform(self, X: object, by: Any = ..., *, out: Out, **how: Unpack[Grouping]) -> Out: ...
    @documented
    def transform(
        self,
        X: Any,
        by: Any = None,
        unseen: Literal["error", "pooled"] = "error",
        *,
        out: Any = None,
        dtype: Any = None,
        columns: Columns = None,
        progress: bool = False,
    ) -> Any:
        """Scale each example by the scaler of its group.

        Parameters
        ----------
        X : array_like, tensor or frame
            The data, in memory.
        by : labels or column names, optional
            Each example's group, of the type that it was fitted with. By default the columns that
            `fit` was given.
        unseen : {"error", "pooled"}, default "error"
            What to do with a label that the training data lacked: raise, or use `pooled`.
        $out $dtype $columns $progress

        Returns
        -------
        $Z
        """
        source, transform = self._open(X, by, unseen, columns=columns, progress=progress)
        return source.writer(out, dtype).write(transform, self)

    @overload
    def inverse_transform(
        self, Z: Masked, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> MaskedFloats: ...
    @overload
    def inverse_transform(
        self, Z: Own, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> Own: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: None = ..., **how: Unpack[Grouping]
    ) -> Floats: ...
    @overload
    def inverse_transform(
        self, Z: object, by: Any = ..., *, out: Out, **how: Unpack[Grouping]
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
        columns: Columns = None,
        progress: bool = False,
    ) -> Any:
        """Return scaled values to their original units.

        Parameters
        ----------
        Z, by, unseen
            As for `transform`.
        $out $dtype $columns $progress

        Returns
        -------
        X : array, or of the kind of `Z`
        """
        source, transform = self._open(Z, by, unseen, columns=columns, progress=progress)
        return source.writer(out, dtype).write(transform.inverted(), self)

    def _open(self, X: Any, by: Any, unseen: str, **how: Any) -> tuple[Source, Transform]:
        """The data, and a transform with the parameters of the groups that it has."""
        if unseen not in ("error", "pooled"):
            raise ValueError(f"unseen must be 'error' or 'pooled', got {unseen!r}")
        if by is None and (self._by is None or kind_of(X) not in FRAMES):
            raise TypeError("each example needs its group: pass the labels as by=")
        by = Keys(self._by or ()) if by is None else in_level_order(by, self._by)
        source = open_source(X, by=by, fitted=self._features, **how)
        assert source.examples.labels is not None
        groups = source.examples.labels.groups
        places = np.array([self._places.get(key_of(label), -1) for label in groups], np.intp)
        if new := [groups[i] for i in np.flatnonzero(places < 0)]:
            check_same_types(new, self._groups)
        if new and unseen == "error":
            raise ValueError(
                f"group {listed(new)} was not seen in training: pass unseen='pooled' to scale it "
                "by the statistics of all the data"
            )
        table, constant, _ = self._parameters  # place -1 has the pooled ones
        own = Parameters(table[:, places], constant[places]).take(source.among_fitted)
        return source, Transform(own, self._output.formula())

    def __repr__(self) -> str:
        what = f"{len(self):,} groups of {self._features.describe()}"
        return f"<fastnorm.GroupedScaler {self._method!r}: {what}>"

    def to_dict(self) -> State:
        """Plain data, as in the saved file, for `fastnorm.from_dict`."""
        return grouped_state(super().to_dict(), self._groups, self._by)

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, [*SCALER_KEYS, "by", "groups"])
        groups, by = read_groups(state, features, key_of)
        method, parameters, output = read_scaler(state, (len(groups) + 1) * features.size, METHODS)
        parts = {"_method": method, "_features": features, "_output": output, "_by": by}
        self._become(self._of(groups, _parameters=parameters.by_group(features.size), **parts))
