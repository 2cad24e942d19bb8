"""Opens saved scalers and statistics."""

import os

from . import _scaler, _stats
from ._scaler import Scaler
from ._stats import Stats


def load(path: str | os.PathLike[str]) -> Scaler | Stats:
    """Read what `Scaler.save` or `Stats.save` wrote. No code from the file is run."""
    from ._files import read_state

    path = os.fspath(path)
    try:
        state = read_state(path)
        loaded: Scaler | Stats
        if state.get("format") == _scaler.FORMAT:
            loaded = Scaler.__new__(Scaler)
        elif state.get("format") == _stats.FORMAT:
            loaded = Stats.__new__(Stats)
        else:
            raise ValueError(f"'format' must be {_scaler.FORMAT!r} or {_stats.FORMAT!r}")
        loaded.__setstate__(state)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    return loaded
