"""The peer that a user in a hurry writes: float64 sums round the first value, then a transform
in the data's own type, on all threads and with fast math."""

import numpy as np
from numba import get_num_threads, njit, prange

compiled = njit(parallel=True, fastmath=True)


@compiled
def by_feature(features):
    count, n = features.shape
    for row in prange(count):
        values = features[row]
        origin = np.float64(values[0])
        first = second = 0.0
        for i in range(n):
            gap = values[i] - origin
            first += gap
            second += gap * gap
        mean = features.dtype.type(origin + first / n)
        reciprocal = features.dtype.type((second / n - (first / n) ** 2) ** -0.5)
        for i in range(n):
            values[i] = (values[i] - mean) * reciprocal


@compiled
def by_example(X, shares):
    n, width = X.shape
    origin = X[0].astype(np.float64)
    sums = np.zeros((2, shares, width + 16))  # padded, so that threads share no cache line
    for share in prange(shares):
        first, second = sums[0, share], sums[1, share]
        for i in range(n * share // shares, n * (share + 1) // shares):
            for j in range(width):
                gap = X[i, j] - origin[j]
                first[j] += gap
                second[j] += gap * gap
    shift, squares = sums[0].sum(0)[:width] / n, sums[1].sum(0)[:width] / n
    mean = (origin + shift).astype(X.dtype)
    reciprocal = (1 / np.sqrt(squares - shift * shift)).astype(X.dtype)
    for i in prange(n):
        for j in range(width):
            X[i, j] = (X[i, j] - mean[j]) * reciprocal[j]


def standardize(X: np.ndarray) -> np.ndarray:
    if X.flags.f_contiguous:
        by_feature(X.T)
    else:
        by_example(X, get_num_threads())
    return X
