"""The native interface again: slow, plain, one feature at a time, and sharing no code with it."""

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np

# The sweep's names for the options that change how a method fits.
VARIANTS = {
    "winsorized": {"method": "standard", "winsorize": (10, 80)},
    "between percentiles": {"method": "minmax", "quantile_range": (10, 80)},
}


def options_of(fit):
    return VARIANTS.get(fit, {"method": str(fit)})


def by_quantiles(method, **options):
    """Such a fit takes no weights, and cannot be made from statistics."""
    return method in ("robust", "mad", *VARIANTS) or bool(
        {"winsorize", "quantile_range"} & {*options}
    )


def features_of(X, axis):
    """Each feature's index in X, in C order, and the features' shape."""
    axes = range(X.ndim) if axis is None else np.atleast_1d(axis) % X.ndim
    kept = [a for a in range(X.ndim) if a not in axes]
    shape = tuple(X.shape[a] for a in kept)
    indices = []
    for position in np.ndindex(shape):
        at = dict(zip(kept, position, strict=True))
        indices.append(tuple(at.get(a, slice(None)) for a in range(X.ndim)))
    return indices, shape


def as_float(X):
    return np.where(np.ma.getmaskarray(X), np.nan, np.asarray(X, np.float64))


def one_feature(values, weights=None, ddof=0):
    weights = np.ones(values.shape) if weights is None else np.asarray(weights, np.float64)
    valid = np.isfinite(values)
    x, w = values[valid & (weights > 0)], weights[valid & (weights > 0)]
    found = {"count": valid.sum(), "missing": (~valid).sum(), "weight_sum": math.fsum(w)}
    if not x.size:
        return found | dict.fromkeys(["mean", "std", "min", "max"], np.nan)
    shift = math.fsum(w * (x - x[0])) / math.fsum(w)
    m2, freedom = math.fsum(w * (x - x[0] - shift) ** 2), math.fsum(w) - ddof
    std = math.sqrt(m2 / freedom) if freedom > 0 else np.nan
    return found | {"mean": x[0] + shift, "std": std, "min": x.min(), "max": x.max()}


def stats(X, axis, weights=None):
    data = as_float(X)
    indices, shape = features_of(data, axis)
    found = [one_feature(data[index], weights) for index in indices]
    return {name: np.reshape([each[name] for each in found], shape) for name in found[0]}


def quantile(ordered, percent):
    position = Fraction(percent) * (len(ordered) - 1) / 100
    below, above = (Fraction(ordered[f(position)]) for f in (math.floor, math.ceil))
    return below + (above - below) * (position - math.floor(position))


def is_noise(spread, center):
    return spread <= abs(center) / 2**44


def centred_and_scale(values, method, weights, options, flat_scale):
    """The values less their center, their scale, and whether they are constant."""
    ordered = np.sort(values[np.isfinite(values)])
    if "winsorize" in options and ordered.size:
        bounds = (float(quantile(ordered, q)) for q in options["winsorize"])
        values = np.where(np.isfinite(values), values.clip(*bounds), values)
    found = one_feature(values, weights, options.get("ddof", 0))
    # `rest` is what the center loses in rounding, which shows where the spread is small.
    center, rest, spread = found["mean"], 0, found["std"]
    if method == "standard":
        rest = one_feature(values - center, weights)["mean"]
    elif method == "minmax" and "quantile_range" in options and ordered.size:
        center, high = (float(quantile(ordered, q)) for q in options["quantile_range"])
        spread = high - center
    elif method == "minmax":
        center, spread = found["min"], found["max"] - found["min"]
    elif method == "maxabs":
        center, spread = 0, max(abs(found["min"]), abs(found["max"]))
    elif ordered.size:
        center = float(median := quantile(ordered, 50))
        rest, percents = float(median - Fraction(center)), options.get("quantile_range", (25, 75))
        if method == "robust":
            spread = float(quantile(ordered, percents[1]) - quantile(ordered, percents[0]))
        else:
            percents, spread = (50, 75), float(quantile(np.sort(abs(ordered - center - rest)), 50))
        if options.get("unit_variance", method == "mad"):
            spread /= np.ptp([NormalDist().inv_cdf(q / 100) for q in percents])
    if not found["weight_sum"]:
        return values * np.nan, np.nan, True
    if np.isnan(spread):  # too few values for ddof
        flat = is_noise(one_feature(values, weights)["std"], center)
        spread, flat_scale = 0, np.nan if flat_scale is None and not flat else flat_scale
    elif is_noise(spread, center):
        spread = np.ptp(ordered) if by_quantiles(method, **options) else 0
        spread = 0 if is_noise(spread, ordered[0]) else spread
        center = ordered[0] if spread and method == "minmax" else center
    scale = spread + options.get("epsilon", 0) if spread else flat_scale or 1
    center, rest = (center, rest) if options.get("center", True) else (0, 0)
    return values - center - rest, scale, spread == 0


def fit_and_transform(X, axis, method, weights=None, pooled_scale=None, **options):
    """Z in float64 with NaN under the mask, and which features are constant. If X is one group,
    `pooled_scale` is the scale of each feature in all groups."""
    data = as_float(X)
    indices, shape = features_of(data, axis)
    low, high = options.get("feature_range", (0, 1))
    Z, constant = np.empty(data.shape), []
    for at, index in enumerate(indices):
        flat_scale = None if pooled_scale is None else pooled_scale.flat[at]
        centred, scale, flat = centred_and_scale(data[index], method, weights, options, flat_scale)
        Z[index] = low + centred / scale * (high - low)
        constant.append(flat)
    if (clip := options.get("clip")) is True:
        Z = np.clip(Z, -1 if method == "maxabs" else low, high)
    elif clip:
        Z = np.clip(Z, -clip, clip)
    return Z, np.reshape(constant, shape)


def at_once(data, axis, method, weights=None):
    """Z as `fit_and_transform` gives it with default options or a variant's, quickly enough for the
    sweep. `data` is float64, with NaN for missing values; each feature's first value is valid."""
    axes = tuple(np.atleast_1d(axis))
    moved = np.moveaxis(data, axes, range(-len(axes), 0))
    rows = np.ascontiguousarray(moved).reshape(*moved.shape[: -len(axes)], -1)
    w = None if weights is None else weights.ravel()
    if method in VARIANTS or method == "mad":
        ordered, last = np.sort(rows), (~np.isnan(rows)).sum(-1, keepdims=True) - 1

        def of_each(values):
            return np.expand_dims(values[..., 0], axes)

        least, full = of_each(ordered), of_each(_between(ordered, last) - ordered[..., :1])
        full = np.where(full > 0, full, 1)
        if method == "mad":
            below, rise = _below_and_rise(ordered, last / 2)
            mad = _between(np.sort(abs(rows - below - rise)), last / 2) * 1.482602218505602
            return (data - of_each(below) - of_each(rise)) / np.where(
                of_each(mad) > 0, of_each(mad), full
            )
        low, high = (of_each(_between(ordered, last * q / 100)) for q in (10, 80))
        if method == "winsorized":
            return at_once(data.clip(low, high), axis, "standard")
        return np.where(high > low, data - low, data - least) / np.where(
            high > low, high - low, full
        )
    # Measured from a value of its own, a center keeps its digits where the spread is small.
    origin = rows[..., :1] * (method != "maxabs")
    rows, missing = rows - origin, np.isnan(rows)
    if method == "standard":
        w, rows[missing] = ~missing if w is None else ~missing * w, 0
        total = w.sum(-1, keepdims=True)
        center = (w * rows).sum(-1, keepdims=True) / total
        spread = np.sqrt((w * (rows - center) ** 2).sum(-1, keepdims=True) / total)
    elif method == "robust":
        rows.sort()
        last = (~missing).sum(-1, keepdims=True) - 1
        low, center, high = (_between(rows, last * share) for share in (0.25, 0.5, 0.75))
        spread = np.where(high > low, high - low, _between(rows, last) - rows[..., :1])
    else:
        counted = rows if w is None else rows[..., w > 0]
        low, high = (extreme.reduce(counted, -1, keepdims=True) for extreme in (np.fmin, np.fmax))
        center, spread = (low, high - low) if method == "minmax" else (origin, np.fmax(-low, high))
    origin, center, spread = (np.expand_dims(own[..., 0], axes) for own in (origin, center, spread))
    return (data - origin - center) / np.where(spread > 0, spread, 1)


def _below_and_rise(ordered, position):
    below, above = (
        np.take_along_axis(ordered, f(position).astype(int), -1) for f in (np.floor, np.ceil)
    )
    return below, (above - below) * (position % 1)


def _between(ordered, position):
    return np.add(*_below_and_rise(ordered, position))
