"""Access to optional libraries."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

# Older versions fail in their own words, or silently: a Polars query that fails midway just stops
# giving batches, and Zarr spoils shards. docs/building.md lists the oldest of every library.
OLDEST = {"pandas": "2.2", "polars": "1.37", "pyarrow": "18", "zarr": "3.1.3"}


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


@cache
def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def check_version(library: str) -> None:
    """Refuse the data of a library that is too old."""
    if library in OLDEST:
        oldest, version = OLDEST[library], sys.modules[library].__version__
        if version_numbers(version) < version_numbers(oldest):
            raise TypeError(
                f"fastnorm needs {library} {oldest} or later, got {version}: upgrade it, or pass "
                "NumPy arrays"
            )


def tqdm_class() -> Any:
    require("tqdm", "progress", "progress=True")
    from tqdm.auto import tqdm

    return tqdm


_HIDDEN = nullcontext(lambda _: None)


def progress_bar(
    shown: bool, label: str, total: int | None, *, unit: str = "value", done: int = 0
) -> AbstractContextManager[Callable[[int], object]]:
    """Gives the function that advances the bar."""
    if not shown:
        return _HIDDEN
    return _shown(desc=label, total=total, initial=done, unit=unit, unit_scale=unit == "value")


@contextmanager
def _shown(**options: Any) -> Iterator[Callable[[int], object]]:
    with tqdm_class()(**options) as bar:
        yield bar.update
