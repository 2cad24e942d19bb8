"""Feature scaling at the speed of memory, and more accurate than NumPy."""

from typing import Any as _Any

from ._api.functions import (
    fit,
    fit_and_transform,
    info,
    minmax_scale,
    standardize,
    stats,
    stats_from_batches,
)
from ._api.grouped_scaler import GroupedScaler
from ._api.grouped_stats import GroupedStats
from ._api.loading import from_dict, load
from ._api.moving_scaler import MovingScaler
from ._api.moving_windows import standardize_ewm, standardize_rolling
from ._api.percentiles import percentiles
from ._api.plain_stats import Stats
from ._api.scaler import Scaler
from ._api.textbook import fit_normalizer, transform_inputs
from ._api.zscore import zscore
from ._kernels.threads import get_num_threads, set_num_threads
from ._report import Report, report
from ._saving.legacy import register_old_names as _register_old_names
from ._version import __version__

__all__ = [
    "GroupedScaler",
    "GroupedStats",
    "MovingScaler",
    "Report",
    "Scaler",
    "Stats",
    "__version__",
    "fit",
    "fit_and_transform",
    "fit_normalizer",
    "from_dict",
    "get_num_threads",
    "info",
    "load",
    "minmax_scale",
    "percentiles",
    "report",
    "set_num_threads",
    "standardize",
    "standardize_ewm",
    "standardize_rolling",
    "stats",
    "stats_from_batches",
    "transform_inputs",
    "zscore",
]

# Pickles name the public place, which never moves.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__

_register_old_names()


def __getattr__(name: str) -> _Any:
    if name == "preprocessing":  # scikit-learn takes a second to import, so only on request
        from importlib import import_module

        return import_module(".preprocessing", __name__)
    if name == "ScalerModule":  # for its pickles
        from ._torch import ScalerModule

        return ScalerModule
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
