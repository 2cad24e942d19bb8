"""Opens data of any kind as a source. A library's module is imported when its data arrives."""

from typing import Any

import numpy as np

from .._core.features import Features
from .._core.progress import tqdm_class
from .._inputs.registry import FRAMES, LAZY_FRAMES, STORES, Kind, kind_of, refuse
from .base import Source
from .memory import MemorySource


def open_source(
    X: Any,
    columns: Any = None,
    progress: bool = False,
    fitted: Features | None = None,
    by: Any = None,
    dim: Any = None,
) -> Source:
    """`fitted` are the features that the data must have, if those are known."""
    if type(X) is np.ndarray and columns is None and dim is None:
        source: Source = MemorySource(X)
    else:
        source = _by_kind(X, columns, fitted, by, dim)
    if progress:
        tqdm_class()  # a missing extra must not show up halfway
        source.progress = True
    return source


def _by_kind(X: Any, columns: Any, fitted: Features | None, by: Any, dim: Any) -> Source:
    kind = kind_of(X)
    if kind is Kind.SPARK:
        refuse(X, "X")
    if dim is not None and kind not in (Kind.XARRAY, Kind.XARRAY_DATASET):
        raise TypeError(f"dim= is for an xarray DataArray, got {type(X).__name__}: pass axis=")
    if kind in LAZY_FRAMES:
        from .frames.lazy import open_lazy

        return open_lazy(X, columns, fitted)
    if kind in FRAMES:
        from .frames.source import FrameSource

        return FrameSource(X, columns, fitted, by)
    if columns is not None:
        raise TypeError(f"columns= is for data frames, got {type(X).__name__}: slice it instead")
    if kind is Kind.XARRAY:
        from .xarray import open_xarray

        return open_xarray(X, dim, fitted)
    if kind is Kind.SPARSE:
        from .sparse import SparseSource

        return SparseSource(X)
    if kind is Kind.DASK:
        from .dask import DaskSource

        return DaskSource(X)
    if kind in STORES:
        from .stores.source import StoreSource

        return StoreSource(X)
    return MemorySource(X)


def open_array(X: Any) -> Source:
    """For the calls that follow NumPy: labels play no part, and no result is lazy."""
    if type(X) is not np.ndarray and (kind_of(X) in STORES or kind_of(X) is Kind.DASK):
        from .stores.source import StoreSource

        return StoreSource(X)
    return MemorySource(X)
