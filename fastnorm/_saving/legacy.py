"""All that only opens what earlier releases saved.

Files of versions 1 to 3 need nothing here: each version only adds to the one before, so today's
readers take them as they are.
"""

import math
import sys
from types import SimpleNamespace
from typing import Any

# The modules that old pickles name, and where their contents are now.
_MOVED_MODULES = {
    "_api": "_public.functions",
    "_drift": "_report.drift",
    "_features": "_core.features",
    "_groups": "_public.grouped",
    "_loading": "_public.loading",
    "_scaler": "_public.scaler",
    "_stats": "_public.stats",
    "_textbook": "_public.textbook",
    "_threads": "_kernels.threads",
    "_zscore": "_public.zscore",
}


def register_old_names() -> None:
    """Let pickle find what has moved. The whole package must have been imported."""
    modules: dict[str, Any] = sys.modules
    for old, new in _MOVED_MODULES.items():
        modules[f"fastnorm.{old}"] = modules[f"fastnorm.{new}"]
    base = modules["fastnorm._public.base"]
    modules["fastnorm._saving.state"].Saved = base.Saved
    modules["fastnorm._saving.parameters"] = SimpleNamespace(Parameters=base.BaseScaler)


def unflattened(tables: list[Any], shape: list[int]) -> list[Any]:
    """Give this shape to the tables of the PyTorch module, if version 0.2.0 saved them flat."""
    flat = (3, math.prod(shape[1:]))
    return [table.reshape(shape) if table.shape == flat else table for table in tables]
