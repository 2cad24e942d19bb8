"""A moving window for examples that arrive one at a time, or in batches."""

from numbers import Integral
from typing import Any

from .._core.options import plain_option
from .._core.text import Names, label_texts, listed
from .._engine.live_window import LiveWindow
from .._inputs.kinds import is_polars_expression
from .._saving.file_format import MOVING_FORMAT
from .._saving.state import State
from .._sources.source import ReadOptions
from .._windows.past import NO_FEATURES, Past
from .._windows.window_options import DURATIONS, exponential_window, rolling_window
from .base_classes import Saved
from .docstrings import documented
from .type_hints import ColumnNames


@documented
class MovingScaler(Saved):
    """Standardizes live data by a moving window, as the backtest did.

    However the examples are cut into calls, their scores are those that `standardize_rolling` or
    `standardize_ewm` gives for all of them at once. It keeps the rows of one window and its lag.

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

    _FORMAT = MOVING_FORMAT
    _live: LiveWindow
    _options: State  # The arguments of the constructor, but for `columns`.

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
        options: State = {"min_periods": min_periods, "ddof": ddof, "epsilon": epsilon, "lag": lag}
        options |= {"scale": scale, "clip": clip}
        moving = (rolling_window if halflife is None else exponential_window)(size, **options)
        if not (columns is None or callable(columns) or is_polars_expression(columns)):
            columns = list(label_texts(columns, ()))
        self._live = LiveWindow(moving, ReadOptions(int(axis), dim, columns=columns))
        options = {"window": window, "halflife": halflife, "axis": axis} | options
        self._options = {name: _plain(value) for name, value in options.items()} | {"dim": dim}

    @property
    def examples(self) -> int:
        """The number of examples so far."""
        return self._live.past.examples

    @property
    def feature_names(self) -> Names | None:
        """The labels of the columns that it scales, as text, if the first data had any."""
        return self._live.past.features.names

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
        return self._live.update(X, out=out, dtype=dtype, return_stats=return_stats)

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
        return self._live.step(row, return_stats)

    def __repr__(self) -> str:
        defaults = MovingScaler()._options
        changed = {name: value for name, value in self._options.items() if value != defaults[name]}
        options = "".join(f" {name}={value!r}" for name, value in changed.items())
        features = f" of {self._live.past.features.describe()}" if self.examples else ""
        return f"<fastnorm.MovingScaler{options}: {self.examples:,} examples{features}>"

    def _state(self) -> State:
        columns = self._live.reading.columns if self._live.past.features is NO_FEATURES else None
        if not isinstance(columns, list | None):
            raise ValueError("a selector in columns= cannot be saved: call update first")
        return self._live.past.state(self._options | {"columns": columns})

    def __setstate__(self, state: State) -> None:
        features, options = Past.read_features(state), state.get("options")
        names = [*MovingScaler()._options, "columns"]
        if not isinstance(options, dict) or set(options) != set(names):
            raise ValueError(f"'options' must have the keys {listed(names, limit=len(names))}")
        loaded = MovingScaler(**options)
        loaded._live.past = Past.from_state(state, features, loaded._live.window)
        vars(self).update(vars(loaded))


def _plain(option: Any) -> Any:
    """Return an option as JSON holds it. An integer stays one, however large it is."""
    return option if type(option) is int else plain_option(option)
