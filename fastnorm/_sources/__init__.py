"""Recognizes the kind of data. A library's module is imported only when its data arrives."""

from typing import Any

import numpy as np

from .._extras import is_instance
from .._features import Names
from .base import Source
from .memory import MemorySource


def is_frame(X: object) -> bool:
    """Data frames and series."""
    return (
        is_instance(X, "pandas", "DataFrame", "Series")
        or is_instance(X, "polars", "DataFrame", "Series", "LazyFrame")
        or is_instance(X, "pyarrow", "Table", "RecordBatch", "ChunkedArray", "Array")
    )


def is_store(X: object) -> bool:
    if isinstance(X, np.ndarray):
        return isinstance(X, np.memmap) and X.filename is not None
    return is_instance(X, "h5py", "Dataset") or is_instance(X, "zarr", "Array")


def is_dask(X: object) -> bool:
    return is_instance(X, "dask.array", "Array")


def open_source(
    X: Any,
    columns: Any = None,
    progress: bool = False,
    out: Any = None,
    fitted_names: Names | None = None,
) -> Source:
    if progress:
        from .._progress import tqdm_class

        tqdm_class()  # a missing extra must not show up halfway
    plain = type(X) is np.ndarray
    if not plain and is_frame(X):
        from .frames import FrameSource

        return FrameSource(X, columns, fitted_names, progress)
    if columns is not None:
        raise TypeError(f"columns= is for data frames, got {type(X).__name__}: slice it instead")
    if not plain and is_dask(X):
        from .cluster import DaskSource

        return DaskSource(X, progress)
    if (not plain and is_store(X)) or (out is not None and is_store(out)):
        from .stores import StoreSource

        return StoreSource(X, progress)
    if progress:
        from .memory_progress import ShownMemorySource

        return ShownMemorySource(X)
    return MemorySource(X)
