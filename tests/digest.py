"""One hash of many results. Run as a script, it compares builds on machines without pytest."""

import hashlib
import platform
import sys
import warnings

import numpy as np

import fastnorm
from fastnorm._kernels.sklearn import sklearn_jobs as jobs
from fastnorm._kernels.threads import get_num_threads
from fastnorm._scaling.moments import measure, piece_of

# They change only with a documented rule, or with the order of some sum.
WITH_FMA = "e125608b07269a9cbc3f29e6ca43aa7d79611c166f91f1b12871398005a7184f"
WITHOUT_FMA = "57188ea2f5eb9cbf5ae312e640ce9c0d0518895396b7cee5404398723234881a"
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


def has_fma():
    """Return whether the kernels fuse a multiply and an add. All do but the plain ones for x86."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return fastnorm.info()["simd"] != "baseline" or not is_x86


def known_digest():
    return WITH_FMA if has_fma() else WITHOUT_FMA


def samples():
    for shape in SHAPES:
        # Integer arithmetic, so that the input is the same under every NumPy and libm.
        noise = (np.arange(np.prod(shape), dtype=np.uint64) + 1) ** 2 * 2654435761 % 1000003
        X = noise.reshape(shape) / 977.0 + 1e4
        gappy = np.where(noise.reshape(shape) % 50 == 0, np.nan, X)
        gappy[3, 1], gappy[:, 2] = np.inf, X[:, 2] * 1e-200
        yield from (X, X.astype("f4", order="F"), X.astype("u2"), gappy, np.asfortranarray(gappy))
    yield np.ma.MaskedArray(X.astype("f2"), np.isnan(gappy))


def finished(job_class, *arguments, **options):
    job = job_class(*arguments, **options, threads=get_num_threads)
    job.run()
    return job


def drop_in_results(X):
    """Run the drop-ins' jobs directly, as the drop-ins themselves would need scikit-learn."""
    X = np.where(np.isinf(X), np.nan, X)[:3000, :40]
    skewed = (X - 10_300) * (X - 10_000) * (X - 9990) / 1e6
    for data, offset in [(X, 0.0), (X, 1.0), (skewed, 1.0)]:
        moments = measure(piece_of(data))
        skipped = ~(moments.min < moments.max)
        limits = {"finfo": np.finfo(data.dtype), "standardized": True, "scipy_bounds": True}
        job = finished(
            jobs.PowerFitJob, data, offset=offset, moments=moments, skipped=skipped, **limits
        )
        fit = job.table
        fit[:, skipped] = 1
        curves, Z, back = jobs.power_curves(fit, offset), np.empty_like(data), np.empty_like(data)
        finished(jobs.PowerJob, data, Z, curves, inverse=False)
        finished(jobs.PowerJob, Z, back, curves, inverse=True)
        yield from (fit, Z, back)
    references = np.arange(101) / 100
    quantiles = finished(jobs.SortJob, skewed, None, references, linear=True).table
    for inverse in (False, True):
        Z = np.empty_like(X)
        finished(jobs.RankJob, skewed, Z, (quantiles, references), normal=True, inverse=inverse)
        yield Z
    for norm in ("l1", "l2", "max"):
        Z = np.nan_to_num(skewed)
        yield from (finished(jobs.NormJob, Z, Z, norm, starts=None, trusted=False).norms, Z)


def results_in_time(X):
    times, duration = (np.arange(len(X)) ** 1.1).astype("i8").view("M8[s]"), np.timedelta64(99, "s")
    calls = fastnorm.standardize_rolling, fastnorm.standardize_ewm
    results = [call(X, duration, time=times) for call in calls]
    for live in (fastnorm.MovingScaler(9), fastnorm.MovingScaler(halflife=7.5)):
        results += [live.update(X), live.step(X[0])]
    return results


def digest():
    total = hashlib.sha256()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "feature")
        for X in samples():
            stats = fastnorm.stats(X, weights=np.arange(len(X)) % 7 / 3)
            results = [stats.mean, stats.std(), stats.min, fastnorm.stats(X).var()]
            for options in METHODS:
                Z, scaler = fastnorm.fit_and_transform(X, **options)
                results += [Z, scaler.center, scaler.scale, scaler.inverse_transform(Z)]
            results += [fastnorm.standardize(X, by=np.arange(len(X)) % 3)]
            results += [fastnorm.standardize(X, by=np.sqrt(np.arange(len(X))).astype(int))]  # runs
            results += [fastnorm.standardize_rolling(X, size, min_periods=2) for size in WINDOWS]
            results += [fastnorm.standardize_ewm(X, 7.5, ddof=1, lag=1)]
            results += results_in_time(X)
            results += drop_in_results(X) if X.dtype.char in "fd" else []
            for result in results:
                total.update(np.where(np.isnan(result), -1, result).tobytes())
    return total.hexdigest()


if __name__ == "__main__":
    print(fastnorm.info()["simd"], found := digest())
    sys.exit(0 if found == known_digest() else f"expected the digest {known_digest()}")
