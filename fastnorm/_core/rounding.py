"""What float64 drops from integers beyond 2**53, for data that is converted outside the kernels."""

import numpy as np

from .pieces import Compressed, Labels
from .types import Array, Table


def dropped_from(values: Array) -> Array | None:
    """From each value; None if nothing from any."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return None
    if max(-int(values.min(initial=0)), int(values.max(initial=0))) <= 2**53:
        return None
    high, low = (values >> 32) * 2.0**32, (values & 0xFFFFFFFF) * 1.0  # both exact
    dropped: Array = (high - (high + low)) + low
    return dropped


def rounding_range(dropped: Array, features: Array, size: int) -> tuple[Array, Array]:
    """The least and the most for each of `size` features, given each value's feature."""
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    np.fmin.at(low, features, dropped)
    np.fmax.at(high, features, dropped)
    return low, high


def sparse_rounding_range(matrix: Compressed, labels: Labels | None) -> tuple[Array, Array]:
    """For each feature, of each group if there are labels."""
    assert matrix.dropped is not None
    cells, examples = matrix.cells(labels)
    with_zeros = np.flatnonzero(np.bincount(cells, minlength=len(examples)) < examples)
    dropped = np.r_[matrix.dropped, 0 * with_zeros]
    return rounding_range(dropped, np.r_[cells, with_zeros], len(examples))


def sparse_rounding_shows(matrix: Compressed, labels: Labels | None, parameters: Table) -> Array:
    """For each feature, whether it changes a transform by a millionth of the scale. The rule is
    that of `rounding_shows` in src/jobs/dense.pyx."""
    low, high = sparse_rounding_range(matrix, labels)
    parameters = parameters.reshape(len(parameters), -1)[:, : len(low)]
    step, visible = abs(parameters[0]) / 2**52, 1e-6 * parameters[2]
    shows = (step >= 1) & (step > visible) & (np.maximum(-low, high) > visible)
    return np.asarray(shows.reshape(-1, matrix.shape[1]).any(0))
