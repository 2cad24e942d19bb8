"""Awkward arrays. Hypothesis picks their form; a seeded generator fills them."""

import math

import numpy as np
from hypothesis import strategies as st

FLOATS = ["f8", "f4", "f2", ">f8", ">f4", ">f2"]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2", ">u4", ">i8", "?"]
# Around the kernels' strips, folds, blocks and tiles.
SIZES = [1, 2, 3, 5, 7, 8, 15, 16, 17, 33, 64, 65, 129, 257, 600, 1025, 2100, 4100, 9001, 70001]

generators = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def layouts(draw, shape, dtype):
    """An uninitialized array: any axis order, with gaps, reversed or unaligned."""
    order = draw(st.permutations(range(len(shape))))
    plain = draw(st.booleans())
    steps = [1 if plain else draw(st.sampled_from([1, 1, -1, 2, -2])) for _ in shape]
    whole = [shape[a] * abs(steps[a]) + (0 if plain else draw(st.integers(0, 1))) for a in order]
    if plain or draw(st.booleans()):
        base = np.zeros(whole, dtype)
    else:
        base = np.zeros(whole, [("pad", "u1"), ("value", dtype)])["value"]
    view = base.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    return view[tuple(slice(size) for size in shape)]


@st.composite
def shapes_and_axes(draw, most_values=150_000, most_features=9001):
    ndim = draw(st.sampled_from([1, 2, 2, 2, 3, 3, 4]))
    axes = draw(st.lists(st.integers(0, ndim - 1), min_size=1, unique=True))
    shape = [1] * ndim
    for axis in draw(st.permutations(range(ndim))):
        room = most_values // math.prod(shape)
        if axis not in axes:
            room = min(
                room, most_features // math.prod(n for a, n in enumerate(shape) if a not in axes)
            )
        shape[axis] = draw(st.sampled_from([size for size in SIZES if size <= room]))
    if len(axes) == ndim and draw(st.booleans()):
        return tuple(shape), None
    return tuple(shape), tuple(axes) if len(axes) > 1 else axes[0] - ndim * draw(st.booleans())


@st.composite
def arrays(draw, shape, dtypes=FLOATS + INTEGERS + ["f8", "f4"] * 6, masks=True):
    dtype, rng = np.dtype(draw(st.sampled_from(dtypes))), draw(generators)
    X = draw(layouts(shape, dtype))
    if dtype.kind == "f":
        X[...] = rng.normal(draw(st.sampled_from([0, 50])), 3, shape).round(
            draw(st.sampled_from([-1, 9]))
        )
        for value in draw(st.lists(st.sampled_from([np.nan, np.nan, np.inf, -np.inf]), max_size=2)):
            X[rng.random(shape) < draw(st.sampled_from([0.001, 0.1, 0.95]))] = value
    elif dtype.kind == "b":
        X[...] = rng.random(shape) < 0.3
    else:
        limits = np.iinfo(dtype.newbyteorder("="))
        X[...] = rng.integers(max(limits.min, -(2**50)), min(limits.max, 2**50), shape)
    if masks and draw(st.integers(0, 5)) == 0:
        return np.ma.MaskedArray(X, rng.random(shape) < 0.2)
    return X


@st.composite
def weights_for(draw, shape, axis, ddof=0):
    if draw(st.integers(0, 3)):
        return None
    axes = range(len(shape)) if axis is None else sorted(np.atleast_1d(axis) % len(shape))
    own = tuple(shape[a] for a in axes)
    weights = draw(layouts(own, draw(st.sampled_from(["f8", "f4", "i4"]))))
    weights[...] = draw(generators).integers(0, 8, own) / 2
    weights.flat[0] = 1
    if ddof:  # which takes no weights between 0 and 1
        weights[weights == 0.5] = 1
    return weights


methods = st.sampled_from(
    [
        ("standard", {}),
        ("standard", {"ddof": 1, "epsilon": 0.01}),
        ("minmax", {}),
        ("minmax", {"feature_range": (-0.3, 7.1), "clip": True}),
        ("maxabs", {}),
        ("maxabs", {"clip": True}),
        ("robust", {}),
        ("robust", {"quantile_range": (60, 100)}),
        ("robust", {"quantile_range": (5, 90), "unit_variance": True}),
        ("mad", {}),
        ("mad", {"unit_variance": False}),
        ("minmax", {"quantile_range": (1, 99.8)}),
        ("standard", {"winsorize": (5, 90), "ddof": 1}),
    ]
)
