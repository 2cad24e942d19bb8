"""One hash of many results. Run as a script, it compares builds on machines without pytest."""

import hashlib
import sys
import warnings

import numpy as np

import fastnorm

# It changes only with the order of some sum, and then within the documented error.
KNOWN = "15d1073ab8b0516c5a596c1cb2c2d9446fb2379dd855a7659274f8cc1520cbb7"
SHAPES = [(100_003, 3), (9001, 37), (700, 784), (64, 9000), (5, 60_000)]
WINDOWS = [20, 500, None]
METHODS = [
    {},
    {"method": "minmax", "feature_range": (-1, 3)},
    {"method": "maxabs"},
    {"method": "robust"},
    {"method": "mad"},
    {"winsorize": (1, 99)},
]


def samples():
    for shape in SHAPES:
        # Integer arithmetic, so that the input is the same under every NumPy and libm.
        noise = (np.arange(np.prod(shape), dtype=np.uint64) + 1) ** 2 * 2654435761 % 1000003
        X = noise.reshape(shape) / 977.0 + 1e4
        gappy = np.where(noise.reshape(shape) % 50 == 0, np.nan, X)
        gappy[3, 1], gappy[:, 2] = np.inf, X[:, 2] * 1e-200
        yield from (X, X.astype("f4", order="F"), X.astype("u2"), gappy, np.asfortranarray(gappy))
    yield np.ma.MaskedArray(X.astype("f2"), np.isnan(gappy))


def digest():
    total = hashlib.sha256()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "feature")
        for X in samples():
            found = fastnorm.stats(X, weights=np.arange(len(X)) % 7 / 3)
            results = [found.mean, found.std(), found.min, fastnorm.stats(X).var()]
            for options in METHODS:
                Z, scaler = fastnorm.fit_and_transform(X, **options)
                results += [Z, scaler.center, scaler.scale, scaler.inverse_transform(Z)]
            results += [fastnorm.standardize(X, by=np.arange(len(X)) % 3)]
            results += [fastnorm.standardize(X, by=np.sqrt(np.arange(len(X))).astype(int))]  # runs
            results += [fastnorm.standardize_rolling(X, size, min_periods=2) for size in WINDOWS]
            results += [fastnorm.standardize_ewm(X, 7.5, ddof=1, lag=1)]
            for result in results:
                total.update(np.where(np.isnan(result), -1, result).tobytes())
    return total.hexdigest()


if __name__ == "__main__":
    print(fastnorm.info()["simd"], found := digest())
    sys.exit(0 if found == KNOWN else f"expected the digest {KNOWN}")
