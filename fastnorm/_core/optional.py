"""Access to optional libraries."""

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = {"sklearn": "scikit-learn", "dask": '"dask[array]"'}.get(extra, module)
        raise ImportError(
            f'{purpose} needs fastnorm\'s {extra!r} extra: run `pip install ".[{extra}]"` in '
            f"your clone of fastnorm-scaler, or `pip install {package.split('.')[0]}`"
        ) from error
