"""A moving window for examples that arrive one at a time, or in batches."""

from numbers import Integral
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.options import plain_option
from .._core.text import Names, label_texts, listed
from .._core.types import ALL, as_indices
from .._engine.windowing import open_series, timeline_of, write_windows
from .._inputs.arrays import as_array
from .._inputs.kinds import Kind, is_pandas_series, is_polars_expression, is_table, kind_of
from .._kernels.arrays.dict_rows import values_named, with_values
from .._kernels.windows.window_jobs import take_step
from .._saving.state import State
from .._sources.source import ReadOptions, Source
from .._windows.past import FORMAT, NO_FEATURES, Batch, Past
from .._windows.window_options import DURATIONS, exponential_window, rolling_window
from .base_classes import Saved
from .docstrings import documented
from .type_hints import ColumnNames


@documented
class MovingScaler(Saved):
    """Standardizes live data by a moving window, as the backtest did.

    However the examples are cut into calls, their scores are those that `standardize_rolling` or
    `standardize_ewm` gives for all of them at once. It keeps at most one window of examples.

    It changes with each call, so threads that share one need a lock. A call that raises an error
    leaves it as it was.

    Parameters
    ----------
    window : int, optional
        How many examples the window holds, missing ones included.
    halflife : float, optional
        In place of `window`: an example k steps back has the weight ``0.5 ** (k / halflife)``.
        With neither, the window holds all examples so far.
    $along $windowing $columns

    Examples
    --------
    >>> live = fastnorm.MovingScaler(window=2, lag=1)
    >>> Z = live.update([[1, 10], [3, 30]])
    >>> live.step([7, 20])
    array([5., 0.])
    """

    _FORMAT = FORMAT

    def __init__(
        self,
        window: int | None = None,
        *,
        halflife: float | None = None,
        axis: int = 0,
        dim: str | None = None,
        min_periods: int | None = None,
        ddof: float = 0,
        epsilon: float = 0.0,
        lag: int = 0,
        scale: bool = True,
        clip: bool | float = False,
        columns: ColumnNames = None,
    ) -> None:
        if window is not None and halflife is not None:
            raise ValueError("got both window and halflife: pass only one of them")
        size = window if halflife is None else halflife
        if isinstance(size, DURATIONS):
            raise TypeError(
                f"a MovingScaler counts examples, not time, got {size!r:.60}: pass a number, or "
                "call standardize_rolling or standardize_ewm on the recent rows"
            )
        if (
            isinstance(axis, bool)
            or not isinstance(axis, Integral)
            or not isinstance(dim, str | None)
        ):
            raise TypeError(f"a window moves along one axis, got axis={axis!r} and dim={dim!r}")
        options = {"min_periods": min_periods, "ddof": ddof, "epsilon": epsilon, "lag": lag}
        options |= {"scale": scale, "clip": clip}
        self._window = (rolling_window if halflife is None else exponential_window)(size, **options)
        options = {"window": window, "halflife": halflife, "axis": axis} | options
        self._options = {name: _plain(value) for name, value in options.items()} | {"dim": dim}
        is_listed = not (columns is None or callable(columns) or is_polars_expression(columns))
        self._columns = list(label_texts(columns, ())) if is_listed else columns
        self._past = Past.blank(NO_FEATURES, self._window)

    @property
    def examples(self) -> int:
        """The number of examples so far."""
        return self._past.examples

    @property
    def feature_names(self) -> Names | None:
        """The labels of the columns that it scales, as text, if the first data had any."""
        return self._past.features.names

    @documented
    def update(
        self, X: Any, *, return_stats: bool = False, out: Any = None, dtype: Any = None
    ) -> Any:
        """Add a batch of examples, and return their scores.

        The first data fixes the features. If it is one-dimensional, it is many examples of one
        feature, so pass a single example to `step`.

        Parameters
        ----------
        $series $return_stats $window_out $dtype

        Returns
        -------
        $Z $window_stats
        """
        features = self._past.features
        source = self._open_first(X, out) if features.axis is None else _open(X, features, out)
        features = source.features if features.axis is None else features
        return self._add(source, features, out=out, dtype=dtype, return_stats=return_stats)

    @documented
    def step(self, row: Any, *, return_stats: bool = False) -> Any:
        """Add one example, and return its scores.

        Parameters
        ----------
        row : array_like, tensor, dict, pandas Series, DataArray or frame of one row
            A value for each feature. Those with names are matched by name.
        $return_stats

        Returns
        -------
        Z : the same kind of container as `row`
            With ``return_stats=True``, also each value's center and scale.
        """
        features, examples, latest_time, rows, table = self._past
        values, names = row, features.names
        if type(row) is dict and names and features.shape:
            values = values_named(row, names)
        is_plain = type(values) is np.ndarray and values.shape == features.shape
        if is_plain and examples and return_stats is False:  # This is a short cut.
            step = take_step(self._window, values, rows, table)
            if step is not None:
                Z, rows, table = step
                result = Z if values is row else with_values(row, names, Z.tolist())
                self._past = Past(features, examples + 1, latest_time, rows, table)
                return result

        features = self._features_of(row) if features.axis is None else features
        source = _open(row, features, None)
        if source.example_count != 1:
            raise ValueError(
                f"step takes one example of {features.describe()}, got shape {source.shape}: pass "
                "a batch to update"
            )
        return self._add(source, features, out=None, dtype=None, return_stats=return_stats)

    def _open_first(self, X: Any, out: Any) -> Source:
        axis, dim = self._options["axis"], self._options["dim"]
        return open_series(X, ReadOptions(axis, dim, columns=self._columns), out)

    def _features_of(self, row: Any) -> Features:
        """Find the features in the very first example, by making a batch of it."""
        kind, axis, dim = kind_of(row), self._options["axis"], self._options["dim"]
        if kind is Kind.MAPPING:
            columns = self._columns(row) if callable(self._columns) else self._columns
            names = label_texts(row if columns is None else columns, ())
            return Features.declared(0, (len(names),), names)
        if is_pandas_series(row):
            row = row.to_frame(0).T.infer_objects()
        elif kind is Kind.XARRAY and dim not in row.dims:
            row = row.expand_dims(dim or "time", axis)
        elif kind is not Kind.XARRAY and not is_table(row):
            row = np.expand_dims(as_array(row, "row"), axis)
        return self._open_first(row, None).features

    def _add(self, source: Source, features: Features, **how: Any) -> Any:
        past = self._past if self._past.features is features else Past.blank(features, self._window)
        batch = Batch(
            self._window, past, source.example_count, source.among_fitted, timeline_of(source)
        )
        result = write_windows(source, batch.write, **how)
        self._past = batch.later
        return result

    def __repr__(self) -> str:
        defaults = MovingScaler()._options
        changed = {name: value for name, value in self._options.items() if value != defaults[name]}
        options = "".join(f" {name}={value!r}" for name, value in changed.items())
        features = f" of {self._past.features.describe()}" if self.examples else ""
        return f"<fastnorm.MovingScaler{options}: {self.examples:,} examples{features}>"

    def _state(self) -> State:
        columns = self._columns if self._past.features.axis is None else None
        if not isinstance(columns, list | None):
            raise ValueError("a selector in columns= cannot be saved: call update first")
        return self._past.state(self._options | {"columns": columns})

    def __setstate__(self, state: State) -> None:
        features, options = Past.read_features(state), state.get("options")
        names = [*MovingScaler()._options, "columns"]
        if not isinstance(options, dict) or set(options) != set(names):
            raise ValueError(f"'options' must have the keys {listed(names, limit=len(names))}")
        loaded = MovingScaler(**options)
        loaded._past = Past.from_state(state, features, loaded._window)
        vars(self).update(vars(loaded))


def _plain(option: Any) -> Any:
    """Return an option as JSON holds it. An integer stays one, however large it is."""
    return option if type(option) is int else plain_option(option)


def _open(X: Any, features: Features, out: Any) -> Source:
    """Open later data, which must have all the features of the first."""
    source = open_series(X, ReadOptions(fitted=features), out)
    features.check_units(source.units)
    places = as_indices(source.among_fitted, features.size)
    if source.among_fitted is not ALL and sorted(places) != list(range(features.size)):
        raise ValueError(
            f"each example must have all {features.size} features once, got {len(places)}: pass "
            "NaN for those that are missing"
        )
    return source
