"""Feature scaling at the speed of memory, and more accurate than NumPy."""

import sys as _sys
from typing import Any as _Any

from ._api import fit, fit_and_transform, info, minmax_scale, standardize, stats, stats_from_batches
from ._core.threads import get_num_threads, set_num_threads
from ._groups import GroupedScaler
from ._loading import from_dict, load
from ._report import Report, report
from ._scaler import Scaler
from ._stats import Stats
from ._textbook import fit_normalizer, transform_inputs
from ._version import __version__
from ._zscore import zscore

__all__ = [
    "GroupedScaler",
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
    "report",
    "set_num_threads",
    "standardize",
    "stats",
    "stats_from_batches",
    "transform_inputs",
    "zscore",
]

# Pickles name the public place, which never moves.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__

# The modules that pickles of 0.1.0 name, and that have moved since.
_OLD_NAMES = {"_drift": "_report.drift", "_features": "_core.features", "_threads": "_core.threads"}
_sys.modules.update(
    {f"{__name__}.{old}": _sys.modules[f"{__name__}.{new}"] for old, new in _OLD_NAMES.items()}
)


def __getattr__(name: str) -> _Any:
    if name == "preprocessing":  # scikit-learn takes a second to import, so only on request
        from importlib import import_module

        return import_module(".preprocessing", __name__)
    if name == "ScalerModule":  # for its pickles
        from ._torch import ScalerModule

        return ScalerModule
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
