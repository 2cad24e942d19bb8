"""Per-feature statistics that merge."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.features import Axis, Features
from .._core.options import non_negative
from .._core.types import ALL, Table
from .._kernels.bindings import updated_table
from .._kernels.moments import SAVED_ROWS, Moments
from .._kernels.threads import get_num_threads
from .._saving.state import State, header, read_header, read_numbers
from .._sources.base import Source
from .._sources.opening import open_source
from .._statistics.moments import MomentReduction
from .._transforms.outcome import warn_about
from .base import Saved
from .docstrings import documented

_WITHOUT_VALUES = {"min": np.inf, "max": -np.inf}
_MAX_EXPONENT = 10_000


class Stats(Saved):
    """Statistics of each feature, from `fastnorm.stats`. ``a + b`` merges two.

    Every array has the shape of the features. A feature without usable values has NaN.

    Examples
    --------
    >>> total = fastnorm.stats([1, 3]) + fastnorm.stats([5, float("nan"), 7])
    >>> total.count, total.missing, total.mean
    (array(4), array(1), array(4.))
    """

    _FORMAT = "fastnorm.stats"
    _examples: int
    _moments: Moments

    def __init__(self) -> None:
        raise TypeError("a Stats comes from fastnorm.stats, stats_from_batches or load")

    @classmethod
    def _of(cls, features: Features, examples: int, moments: Moments) -> Self:
        state = (made := object.__new__(cls)).__dict__
        state["_features"], state["_examples"], state["_moments"] = features, examples, moments
        return made

    @classmethod
    def _measured(cls, source: Source) -> Self:
        _, moments = source.reduce(MomentReduction(source.features.size))
        return cls._reported(source.features, source.example_count, moments)

    @classmethod
    def _reported(cls, features: Features, examples: int, moments: Moments) -> Self:
        warn_about(moments.take_events(), features)
        return cls._of(features, examples, moments)

    def _check_arguments(self, axis: Axis, dim: Any, **unused: Any) -> None:
        """Refuse the arguments that make no sense where a call got these in the place of data."""
        for name, value in unused.items():
            if value is not None:
                raise ValueError(f"{name} cannot apply to a finished Stats: pass it to stats()")
        own = self._features.dims and self._features.dims.examples
        if dim is not None and sorted([dim] if isinstance(dim, str) else dim) != sorted(own or ()):
            raise ValueError(f"the Stats was taken over {own}, got dim={dim!r}: drop it")
        if axis != 0 and Features.declared(axis, self._features.shape, None).axis != self.axis:
            raise ValueError(
                f"the Stats was taken along axis {self.axis}, got axis={axis}: drop it"
            )

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self._features.shape)

    def _where_weighted(self, values: Table) -> NDArray[np.float64]:
        return self._shaped(np.where(self._moments.weight_sum > 0, values, np.nan))

    @property
    def count(self) -> NDArray[np.int64]:
        """How many values were usable, whatever their weights."""
        return self._shaped(self._moments.count.astype(np.int64))

    @property
    def missing(self) -> NDArray[np.int64]:
        """How many values were NaN, infinite or masked."""
        return self._shaped(self._examples - self._moments.count.astype(np.int64))

    @property
    def weight_sum(self) -> NDArray[np.float64]:
        """The total weight of the usable values; their count if there were no weights."""
        return self._shaped(self._moments.weight_sum.copy())

    @property
    def mean(self) -> NDArray[np.float64]:
        """The weighted mean."""
        return self._where_weighted(self._moments.mean)

    @property
    def min(self) -> NDArray[np.float64]:
        """The least value that has a positive weight."""
        return self._where_weighted(self._moments.min)

    @property
    def max(self) -> NDArray[np.float64]:
        """The greatest value that has a positive weight."""
        return self._where_weighted(self._moments.max)

    def var(self, ddof: float = 0) -> NDArray[np.float64]:
        """The variance.

        Parameters
        ----------
        ddof : float, default 0
            The divisor is ``weight_sum - ddof``.

        Returns
        -------
        ndarray
        """
        return self._shaped(self._moments.variance(non_negative(ddof, "ddof")))

    def std(self, ddof: float = 0) -> NDArray[np.float64]:
        """The standard deviation; right even where the variance is beyond float64.

        Parameters
        ----------
        ddof : float, default 0
            As for `var`.

        Returns
        -------
        ndarray
        """
        return self._shaped(self._moments.std(non_negative(ddof, "ddof")))

    @documented
    def updated(self, X: Any, weights: Any = None) -> "Stats":
        """These statistics with more examples, as for running normalization.

        To start from one observation, put it in a list: ``stats([observation])``. Alone, a 1-D
        observation is read as many examples of one feature, and later ones are pooled with it.

        Parameters
        ----------
        X : array_like, tensor or frame
            A batch, or one example.
        $weights

        Returns
        -------
        Stats
            New ones; these stay as they are.

        Examples
        --------
        >>> fastnorm.stats([[1, 10]]).updated([3, 30]).mean
        array([ 2., 20.])
        """
        features, table = self._features, self._moments.table
        if weights is None and (
            found := updated_table(table, X, features=features, threads=get_num_threads)
        ):
            return Stats._of(features, self._examples + found[1], Moments(found[0]))
        return self + Stats._measured(open_source(X, weights=weights, fitted=features))

    def __add__(self, other: "Stats") -> "Stats":
        if not isinstance(other, Stats):
            return NotImplemented
        order = self._features.order_in(other._features)
        moments = self._moments.merged(
            other._moments if order is ALL else other._moments.take(order)
        )
        features = self._features if any(self._features[2:]) else other._features
        return Stats._of(features, self._examples + other._examples, moments)

    def __radd__(self, other: int) -> "Stats":
        """For `sum`, which starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<fastnorm.Stats of {self._examples} examples: {self._features.describe()}>"

    def to_dict(self) -> State:
        """Plain data, as in the saved file, for `fastnorm.from_dict`."""
        state = header(self._FORMAT, self._features) | {"examples": self._examples}
        for key, values in self._moments.saved_rows().items():
            if key in _WITHOUT_VALUES:
                state[key] = np.ma.masked_invalid(values).tolist()
            else:
                state[key] = values.astype(
                    "i8" if key in ("count", "m2_exponent") else "d"
                ).tolist()
        return state

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, ["examples", *SAVED_ROWS])
        examples, size = state["examples"], features.size
        if type(examples) is not int or not 0 <= examples <= 2**53:
            raise ValueError("'examples' must be a whole number from 0 to 2**53")
        rows = {key: read_numbers(state, key, size, _WITHOUT_VALUES.get(key)) for key in SAVED_ROWS}
        _check_consistent(rows, examples)
        self._become(self._of(features, examples, Moments.of(size, **rows)))


def _check_consistent(rows: dict[str, Table], examples: int) -> None:
    count, exponent, weighted = rows["count"], rows["m2_exponent"], rows["weight_sum"] > 0
    rules = {
        "'count' must be whole numbers from 0 to 'examples'": (
            (count >= 0) & (count <= examples) & (count % 1 == 0)
        ),
        "'weight_sum' must not be negative, and is 0 where 'count' is": (
            (rows["weight_sum"] == 0) | (weighted & (count > 0))
        ),
        "'m2' must not be negative": rows["m2"] >= 0,
        f"'m2_exponent' must be whole numbers within ±{_MAX_EXPONENT}": (
            (abs(exponent) <= _MAX_EXPONENT) & (exponent % 1 == 0)
        ),
        "'min' must be at most 'max', and both null just where 'weight_sum' is 0": np.where(
            weighted, rows["min"] <= rows["max"], np.isinf(rows["min"]) & np.isinf(rows["max"])
        ),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise ValueError(rule)
