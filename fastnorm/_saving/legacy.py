"""All that only opens what earlier releases saved.

Files of versions 1 to 3 need nothing here: each version only adds to the one before, so today's
readers take them as they are.
"""

import math
import sys
from types import SimpleNamespace
from typing import Any

# Pickles of releases 0.1 and 0.2 name these modules. Each held some of today's public names.
_OLD_MODULES = (
    "_api",
    "_groups",
    "_loading",
    "_scaler",
    "_stats",
    "_textbook",
    "_threads",
    "_zscore",
)


def register_old_names() -> None:
    """Let pickle find what has moved. The whole package must have been imported."""
    modules: dict[str, Any] = sys.modules
    package = modules["fastnorm"]
    public = {name: getattr(package, name) for name in package.__all__}
    for old in _OLD_MODULES:  # Some of the names are in use again, so those modules are added to.
        module = modules.setdefault(f"fastnorm.{old}", SimpleNamespace())
        vars(module).update(public | vars(module))
    modules["fastnorm._drift"] = modules["fastnorm._report.drift"]
    modules["fastnorm._features"] = modules["fastnorm._core.features"]
    # A method that release 0.2 pickled, such as Scaler.save, names the base class that had it.
    base = modules["fastnorm._api.base_classes"]
    modules["fastnorm._saving.state"].Saved = base.Saved
    modules["fastnorm._saving.parameters"] = SimpleNamespace(Parameters=base.BaseScaler)


def unflattened(tables: list[Any], shape: list[int]) -> list[Any]:
    """Give this shape to the tables of the PyTorch module, if version 0.2.0 saved them flat."""
    flat = (3, math.prod(shape[1:]))
    return [table.reshape(shape) if table.shape == flat else table for table in tables]
