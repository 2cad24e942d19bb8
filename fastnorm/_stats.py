"""Per-feature statistics that merge."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _engine, _state
from ._engine import Row, Table
from ._features import Axis, Features, Names
from ._methods import non_negative

FORMAT = "fastnorm.stats"

_SAVED_ROWS = {
    "count": Row.COUNT,
    "weight_sum": Row.WEIGHT,
    "weight_sum_remainder": Row.WEIGHT_REST,
    "mean": Row.MEAN,
    "mean_remainder": Row.MEAN_REST,
    "m2": Row.M2,
    "m2_remainder": Row.M2_REST,
    "m2_exponent": Row.M2_EXPONENT,
    "min": Row.LOW,
    "max": Row.HIGH,
}
_WITHOUT_VALUES = {"min": np.inf, "max": -np.inf}
_MOST_EXPONENT = 10_000


class Stats(_state.Frozen):
    """Statistics of each feature, from `fastnorm.stats`. `a + b` merges two.

    Every array has the shape of the features. A feature without usable values has NaN.
    """

    __module__ = "fastnorm"  # pickles name the public place, which never moves

    _features: Features
    _examples: int
    _table: Table

    def __init__(self) -> None:
        raise TypeError("a Stats comes from fastnorm.stats, stats_from_batches or load")

    @classmethod
    def _of(cls, features: Features, examples: int, table: Table) -> Self:
        # Infinities and rounding have had their warning, and are no part of the statistics.
        table[len(_SAVED_ROWS) :] = _engine.empty_table(1)[len(_SAVED_ROWS) :]
        made = cls.__new__(cls)
        vars(made).update(_features=features, _examples=examples, _table=table)
        return made

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self._features.shape)

    def _where_fitted(self, row: int) -> NDArray[np.float64]:
        return self._shaped(np.where(self._table[Row.WEIGHT] > 0, self._table[row], np.nan))

    @property
    def axis(self) -> Axis:
        return self._features.axis

    @property
    def feature_names(self) -> Names | None:
        return self._features.names

    @property
    def count(self) -> NDArray[np.int64]:
        """How many values were usable, whatever their weights."""
        return self._shaped(self._table[Row.COUNT].astype(np.int64))

    @property
    def missing(self) -> NDArray[np.int64]:
        """How many values were NaN, infinite or masked."""
        return self._shaped(self._examples - self._table[Row.COUNT].astype(np.int64))

    @property
    def weight_sum(self) -> NDArray[np.float64]:
        return self._shaped(self._table[Row.WEIGHT].copy())

    @property
    def mean(self) -> NDArray[np.float64]:
        return self._where_fitted(Row.MEAN)

    @property
    def min(self) -> NDArray[np.float64]:
        return self._where_fitted(Row.LOW)

    @property
    def max(self) -> NDArray[np.float64]:
        return self._where_fitted(Row.HIGH)

    def var(self, ddof: float = 0) -> NDArray[np.float64]:
        """The variance, with `weight_sum - ddof` as the divisor."""
        return self._shaped(_engine.spreads(self._table, non_negative(ddof, "ddof"), root=False))

    def std(self, ddof: float = 0) -> NDArray[np.float64]:
        """The standard deviation; right even where the variance is beyond float64."""
        return self._shaped(_engine.spreads(self._table, non_negative(ddof, "ddof"), root=True))

    def __add__(self, other: "Stats") -> "Stats":
        if not isinstance(other, Stats):
            return NotImplemented
        table = _engine.merge(
            self._table, other._table[:, self._features.order_in(other._features)]
        )
        if not np.isfinite(table[Row.WEIGHT]).all():
            raise ValueError("the sum of the weights is too large for float64: scale them down")
        features = self._features if self._features.names else other._features
        return Stats._of(features, self._examples + other._examples, table)

    def __radd__(self, other: int) -> "Stats":
        """For `sum`, which starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<fastnorm.Stats of {self._examples} examples: {self._features.describe()}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `fastnorm.load` reads back bit for bit."""
        from ._files import write_state

        write_state(self.__getstate__(), path)

    def __getstate__(self) -> _state.State:
        state = _state.header(FORMAT, self._features) | {"examples": self._examples}
        for key, row in _SAVED_ROWS.items():
            values = self._table[row]
            if key in _WITHOUT_VALUES:
                values = np.where(np.isfinite(values), values, None)
            elif key in ("count", "m2_exponent"):
                values = values.astype(np.int64)
            state[key] = values.tolist()
        return state

    def __setstate__(self, state: _state.State) -> None:
        features = _state.read_header(state, FORMAT, ["examples", *_SAVED_ROWS])
        examples = state["examples"]
        if type(examples) is not int or not 0 <= examples <= 2**53:
            raise ValueError("'examples' must be a whole number from 0 to 2**53")
        rows = {
            key: _state.read_numbers(state, key, features.size, _WITHOUT_VALUES.get(key))
            for key in _SAVED_ROWS
        }
        _check_consistent(rows, examples)
        table = _engine.empty_table(features.size)
        for key, row in _SAVED_ROWS.items():
            table[row] = rows[key]
        vars(self).update(_features=features, _examples=examples, _table=table)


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
        f"'m2_exponent' must be whole numbers within ±{_MOST_EXPONENT}": (
            (abs(exponent) <= _MOST_EXPONENT) & (exponent % 1 == 0)
        ),
        "'min' must be at most 'max', and both null just where 'weight_sum' is 0": np.where(
            weighted, rows["min"] <= rows["max"], np.isinf(rows["min"]) & np.isinf(rows["max"])
        ),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise ValueError(rule)
