"""Imports optional libraries, checks their versions, and shows tqdm's progress bar."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Older versions fail obscurely or silently: a Polars query that fails midway just stops giving
# batches, and Zarr corrupts shards. docs/building.md lists the oldest version of every library.
OLDEST = {"pandas": "2.2", "polars": "1.37", "pyarrow": "18", "zarr": "3.1.3"}


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or raise an error that says what needs it and how to install it."""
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
    return require("tqdm.auto", "progress", "progress=True").tqdm


@contextmanager
def progress_bar(
    visible: bool, label: str, total: int | None, *, unit: str = "value", done: int = 0
) -> Iterator[Callable[[int], object]]:
    """Yield the function that advances the bar."""
    if not visible:
        yield lambda _: None
        return
    tqdm = tqdm_class()
    with tqdm(desc=label, total=total, initial=done, unit=unit, unit_scale=unit == "value") as bar:
        yield bar.update
