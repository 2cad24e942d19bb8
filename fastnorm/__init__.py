"""Feature scaling at the speed of memory, and more accurate than NumPy."""

from ._api import fit, fit_and_transform, info, minmax_scale, standardize, stats, stats_from_batches
from ._loading import load
from ._report import report
from ._scaler import Scaler
from ._stats import Stats
from ._textbook import fit_normalizer, transform_inputs
from ._threads import get_num_threads, set_num_threads
from ._version import __version__
from ._zscore import zscore

__all__ = [
    "Scaler",
    "Stats",
    "__version__",
    "fit",
    "fit_and_transform",
    "fit_normalizer",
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


def __getattr__(name: str) -> object:
    if name == "preprocessing":  # scikit-learn takes a second to import, so only on request
        from importlib import import_module

        return import_module(".preprocessing", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
