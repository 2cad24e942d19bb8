"""Access to optional libraries."""

import importlib
import sys
from typing import Any

# Older versions of these fail in their own words, or silently: a Polars query that fails midway
# just stops giving batches. docs/building.md lists the oldest version of every library.
OLDEST = {"pandas": (2, 2), "polars": (1, 37), "pyarrow": (18, 0), "zarr": (3, 0)}


def require(module: str, extra: str, purpose: str) -> Any:
    library = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        is_missing = isinstance(error, ModuleNotFoundError)
        if not is_missing or (error.name or "").partition(".")[0] != library:
            raise ImportError(
                f"{purpose} needs {library}, which is installed but cannot be imported ({error}): "
                "upgrade it, or install versions of its dependencies that it supports"
            ) from error
        package = {"sklearn": "scikit-learn", "dask": '"dask[array]"'}.get(extra, library)
        raise ImportError(
            f'{purpose} needs fastnorm\'s {extra!r} extra: run `pip install ".[{extra}]"` in '
            f"your clone of fastnorm-scaler, or `pip install {package}`"
        ) from error


def check_version(library: str) -> None:
    """Refuse the data of a library that is too old."""
    if (oldest := OLDEST.get(library)) is None:
        return
    version = sys.modules[library].__version__
    if tuple(map(int, version.split(".")[:2])) < oldest:
        raise TypeError(
            f"fastnorm needs {library} {oldest[0]}.{oldest[1]} or later, got {version}: upgrade "
            "it, or pass NumPy arrays"
        )
