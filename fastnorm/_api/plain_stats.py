"""Per-feature statistics that merge."""

from typing import Any, Self

from .._core.features import Features
from .._core.outcome import warn_about
from .._core.types import ALL
from .._engine.training import FinishedMoments, Training
from .._kernels.scaling.scaling_jobs import updated_table
from .._kernels.threads import get_num_threads
from .._saving.file_format import (
    STATS_KEYS,
    header,
    is_count,
    moments_state,
    read_header,
    read_moments,
)
from .._saving.state import State
from .._scaling.moments import MomentReduction, Moments
from .._sources.batches import BatchTotal
from .._sources.opening import open_source
from .._sources.source import ReadOptions, Source
from .base_classes import BaseStats
from .docstrings import documented


class Stats(BaseStats):
    """Statistics of each feature, from `fastnorm.stats`. ``a + b`` merges two.

    Every array has the shape of the features. A feature without valid values has NaN.

    Examples
    --------
    >>> total = fastnorm.stats([1, 3]) + fastnorm.stats([5, float("nan"), 7])
    >>> total.count, total.missing, total.mean
    (array(4), array(1), array(4.))
    """

    _FORMAT = "fastnorm.stats"
    _examples: int

    def __init__(self) -> None:
        raise TypeError("a Stats comes from fastnorm.stats, stats_from_batches or load")

    @classmethod
    def _of(cls, features: Features, examples: int, moments: Moments) -> Self:
        stats = object.__new__(cls)
        state = stats.__dict__
        state["_features"], state["_examples"], state["_moments"] = features, examples, moments
        return stats

    @classmethod
    def _measured(cls, source: Source) -> Self:
        return cls._reported(source, source.reduce(MomentReduction(source.features.size))[1])

    @classmethod
    def _reported(cls, source: Source | BatchTotal, moments: Moments) -> Self:
        moments.has_shares = source.weight_sum.has_shares
        warn_about(moments.take_events(source.wide_integers), source.features)
        return cls._of(source.features, source.example_count, moments)

    def _as_training(self) -> Training:
        return FinishedMoments(self._moments, self._features, None, examples=self._examples)

    @documented
    def updated(self, X: Any, weights: Any = None, *, where: Any = None) -> "Stats":
        """Return these statistics with more examples, as for running normalization.

        To start from one observation, put it in a list: ``stats([observation])``. Alone, a 1-D
        observation is read as many examples of one feature, and later ones are pooled with it.

        Parameters
        ----------
        X : array_like, tensor or frame
            A batch, or one example.
        $weights $where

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
        if weights is None and where is None:  # A compiled short cut takes plain arrays.
            update = updated_table(table, X, features=features, threads=get_num_threads)
            if update is not None:
                table, examples = update
                moments = Moments(table, self._moments.has_shares)
                return Stats._of(features, self._examples + examples, moments)
        source = open_source(X, ReadOptions(weights=weights, where=where, fitted=features))
        return self + Stats._measured(source)

    def __add__(self, other: "Stats") -> "Stats":
        if not isinstance(other, Stats):
            return NotImplemented
        order = self._features.order_in(other._features)
        moments = self._moments.merged(
            other._moments if order is ALL else other._moments.take(order)
        )
        features = self._features.merged(other._features)
        return Stats._of(features, self._examples + other._examples, moments)

    def __repr__(self) -> str:
        return f"<fastnorm.Stats of {self._examples} examples: {self._contents()}>"

    def _state(self) -> State:
        state = header(self._FORMAT, self._features) | {"examples": self._examples}
        return state | moments_state(self._moments)

    def __setstate__(self, state: State) -> None:
        features, examples = read_header(state, self._FORMAT, STATS_KEYS), state["examples"]
        if not is_count(examples):
            raise ValueError("'examples' must be a whole number from 0 to 2**53")
        moments = read_moments(state, features.size, examples)
        self._set_once(_features=features, _examples=examples, _moments=moments)
