"""`where=` leaves entries out of the statistics, and as they are."""

import itertools
from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._core.pieces import Values
from fastnorm._kernels.arrays import dense
from fastnorm._kernels.scaling.scaling_jobs import FitJob
from fastnorm._scaling.moments import piece_of
from fastnorm._scaling.parameters import FitSpec, Formula

from .. import twin
from ..helpers import assert_close_stats, assert_same_bits, peak_bytes
from ..runtime.thresholds import threshold
from ..scaling import sweep

FITS = ["standard", "standard", "minmax", "robust", "mad", "winsorized"]
JUNK = [np.inf, np.nan, 6e4, -6e4, 0]


def masks_for(rng, shape, axes):
    """They are broadcast along some axes, and keep each feature's first value."""
    features = [a for a in range(len(shape)) if a not in axes]
    for kind, ones in [
        ("random", features),
        ("random", []),
        ("random", features[-1:]),
        ("random", [*features, *axes[1:]]),
        ("padded", features[-1:]),
        ("padded", features),
    ]:
        own = [1 if a in ones else size for a, size in enumerate(shape)]
        where = rng.random(own) < 0.7
        if kind == "padded":  # at both ends of the longest example axis
            long = max(axes, key=shape.__getitem__)
            place = np.indices(own, sparse=True)[long] / shape[long]
            ends = rng.random([2, *(1 if a == long else size for a, size in enumerate(own))])
            where = (place >= ends[0] / 2) & (place < 0.5 + ends[1] / 2)
        where[tuple(0 if a in axes else slice(None) for a in range(len(shape)))] = True
        yield where


def check(rng, layout, turn):
    X, axis = layout("f4")
    for index, where in enumerate(masks_for(rng, X.shape, list(np.atleast_1d(axis)))):
        dtype = ["f4", "f8", "f4", "f2", ">f8", "i2", "i8"][(turn + index) % 7]
        X, fit = layout(dtype)[0], FITS[(turn // 7 + index) % len(FITS)]
        X[...] = rng.integers(-999, 999, X.shape)
        if X.dtype.kind == "f":
            X[...] = np.where(where, X, rng.choice(JUNK, X.shape))
        given, kept = X.astype("f8"), np.broadcast_to(where, X.shape)
        expected = np.where(kept, twin.at_once(np.where(kept, given, np.nan), axis, fit), given)
        how = {"axis": axis, "where": where, **twin.options_of(fit)}
        scaler, out = fastnorm.fit(X, **how), layout("f8")[0]
        results = [
            scaler.transform(X, where=where, out=out),
            fastnorm.fit_and_transform(X, **how)[0],
        ]
        if X.dtype.kind == "f":
            results.append(fastnorm.fit_and_transform(X, out=X, **how)[0])
        for Z in results:
            tolerance = max(1e-12, 2 * float(np.finfo(Z.dtype).eps))
            assert_allclose(Z, expected, tolerance, tolerance, err_msg=f"{dtype} {fit} {index}")
            assert_array_equal(Z[~kept], given[~kept])


SHAPES = [(5, 3), (50, 16), (300, 13), (1100, 80), (70, 1100), (40_000, 2)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("layout", sweep.LAYOUTS)
def test_layouts_against_the_twin(rng, layout, shape):
    turn = 5 * [*sweep.LAYOUTS].index(layout) + 8 * SHAPES.index(shape)
    check(rng, partial(sweep.LAYOUTS[layout], *shape), turn)


def test_short_axes_against_the_twin(rng, simd):
    cases = itertools.product(sweep.STORAGES, [(3, 7, 30, 9), (40, 3, 5, 2)], sweep.AXES)
    for turn, case in enumerate(cases):
        check(rng, partial(sweep.stored, *case), turn)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.97])
@pytest.mark.parametrize("features", [63, 64, 81, 1100])
def test_stepping_over_gaps_in_place_changes_no_bit(rng, simd, features, share):
    for dtype, fit in itertools.product(["f4", "f8"], ["standard", "minmax", "winsorized"]):
        X, where = rng.normal(5, 2, (3, 400, features)).astype(dtype), rng.random((3, 400, 1))
        where = where < share
        X[~where[..., 0]] = rng.choice(JUNK, features)
        piece = piece_of(X, (1,))._replace(values=Values(X, np.broadcast_to(~where, X.shape)))
        planned = FitJob(piece, spec=FitSpec(), out=X, formula=Formula())
        assert dense.route_of(planned)["skips gaps"] == (features >= threshold("GAPPED_LINE"))
        how = {"axis": 1, "where": where, **twin.options_of(fit)}
        expected, _ = fastnorm.fit_and_transform(X, **how)
        assert_same_bits(fastnorm.fit_and_transform(X, out=X, **how)[0], expected)


@pytest.mark.parametrize(("held", "wanted"), [("i4", "f4"), ("i2", "f2"), (">f8", "<f8")])
def test_out_is_the_data_viewed_as_another_type(held, wanted):
    X, where = np.arange(2000).reshape(25, 80).astype(held), np.arange(25)[:, None] % 20 < 9
    expected = fastnorm.standardize(X, where=where, dtype=wanted)
    assert_array_equal(expected[-8], X[-8])
    assert_array_equal(fastnorm.standardize(X, where=where, out=X.view(wanted)), expected)


@pytest.fixture
def padded(rng):
    """A batch of utterances, their lengths, and which frames they have."""
    X, lengths = rng.normal(5, 2, (6, 200, 40)), rng.integers(20, 200, 6)
    return X, lengths, (np.arange(200) < lengths[:, None])[..., None]


def test_each_utterance_in_place_in_one_pass_without_a_copy(padded, passes):
    X, lengths, where = padded
    X = np.tile(X, (40, 1, 1))
    before, where = X.copy(), np.broadcast_to(np.tile(where, (40, 1, 1)), X.shape)
    fastnorm.standardize(before, axis=1)  # the scratch is kept from here on
    passes()
    assert peak_bytes(lambda: fastnorm.standardize(X, axis=1, where=where, out=X)) < X.size / 4
    assert passes() == 1
    for Z, x, length in zip(X, before, lengths, strict=False):
        assert_allclose(Z[:length], (x[:length] - x[:length].mean(0)) / x[:length].std(0), 0, 1e-14)
        assert_same_bits(Z[length:], x[length:])


def test_every_call_that_measures(padded, rng):
    X, _, where = padded
    gappy, how = np.where(where, X, np.nan), {"axis": (0, 1), "where": where}
    expected, weights, by = fastnorm.stats(gappy, axis=(0, 1)), rng.random((6, 200)), [0, 1] * 3
    batches = [{"x": X[:2], "kept": where[:2]}, {"x": X[2:], "kept": where[2:]}]
    for found in (
        fastnorm.stats(X, **how),
        fastnorm.report(X, **how).stats,
        fastnorm.stats(X[:0], axis=(0, 1)).updated(X, where=where),
        fastnorm.stats(X, by=by, **how).pooled,
        fastnorm.stats(gappy[:2], axis=(0, 1), by=by[:2])
        .updated(X[2:], by=by[2:], where=where[2:])
        .pooled,
        fastnorm.stats_from_batches(batches, axis=(0, 1), key="x", where="kept"),
        fastnorm.stats_from_batches(
            [(b["x"], b["kept"]) for b in batches], axis=(0, 1), key=0, where=np.int64(1)
        ),
        fastnorm.stats_from_batches(batches, axis=(0, 1), key="x", where=lambda b: b["kept"]),
    ):
        assert_close_stats(found, expected)
    weighted = fastnorm.stats(gappy, axis=(0, 1), weights=weights)
    assert_close_stats(fastnorm.stats(X, weights=weights, **how), weighted)
    assert_same_bits(fastnorm.percentiles(X, 9, **how), fastnorm.percentiles(gappy, 9, axis=(0, 1)))
    assert_allclose(fastnorm.fit_normalizer(X, **how)["sigma"].ravel(), expected.std())


def test_every_call_that_transforms(padded):
    X, _, where = padded
    gappy, by = np.where(where, X, np.nan), [0, 1] * 3
    scaler, normalizer = fastnorm.fit(X, axis=1), fastnorm.fit_normalizer(X)
    grouped = fastnorm.fit(X, axis=(0, 1), by=by, winsorize=(5, 95))
    for call in (
        scaler.transform,
        scaler.inverse_transform,
        partial(grouped.transform, by=by),
        partial(grouped.inverse_transform, by=by),
        partial(fastnorm.standardize, axis=(0, 1), by=by),
        partial(fastnorm.standardize, axis=(0, 1), by=by, winsorize=(5, 95)),
        partial(fastnorm.minmax_scale, axis=1),
        partial(fastnorm.transform_inputs, normalizer=normalizer),
    ):
        assert_allclose(call(X, where=where), np.where(where, call(gappy), X), 1e-13, 1e-13)


def test_a_masked_array_keeps_its_own_mask():
    x = np.ma.MaskedArray([1.0, 3, 50, 70], [0, 0, 1, 0])
    for out in (None, x):
        Z = fastnorm.standardize(x, where=[True, True, True, False], out=out)
        assert Z.data.tolist() == [-1, 1, 50, 70] and Z.mask.tolist() == [0, 0, 1, 0]


def test_a_feature_that_is_all_left_out():
    X = np.array([[1.0, 7], [3, 9]])
    with pytest.warns(RuntimeWarning, match="feature 1 could not be fitted"):
        assert fastnorm.standardize(X, where=[True, False]).tolist() == [[-1, 7], [1, 9]]
    with pytest.warns(RuntimeWarning, match="features 0, 1 could not be fitted"):
        assert_array_equal(fastnorm.standardize(X, where=False), X)
    assert_same_bits(fastnorm.standardize(X, where=True), fastnorm.standardize(X))


def test_tensors(padded):
    torch, (X, _, where) = pytest.importorskip("torch"), padded
    x, expected = torch.tensor(X), fastnorm.standardize(X, axis=1, where=where)
    assert fastnorm.standardize(x, axis=1, where=torch.tensor(where).expand(x.shape), out=x) is x
    assert_same_bits(x.numpy(), expected)


def test_a_data_array_goes_by_names_and_labels(padded):
    X, _, where = padded
    named = xr.DataArray(X, {"who": list("abcdef")}, ("who", "time", "band"))
    kept = xr.DataArray(where[..., 0], named.coords, ("who", "time"))[::-1].T
    expected = fastnorm.standardize(X, axis=1, where=where)
    assert_same_bits(fastnorm.standardize(named, dim="time", where=kept), expected)
    with pytest.raises(ValueError, match="dimension 'frame'"):
        fastnorm.standardize(named, dim="time", where=kept.rename(time="frame"))


@pytest.mark.parametrize(
    ("where", "error", "words"),
    [
        (np.ones((6, 200), bool), ValueError, r"pass where\[\.\.\., None\]"),
        (np.ones(7, bool), ValueError, "does not broadcast"),
        (np.ones((1, 6, 200, 40), bool), ValueError, "does not broadcast"),
        (np.ones((6, 200, 1), int), TypeError, "must hold bools"),
        ([True, None] * 20, TypeError, "fill any nulls"),
        ("kept", TypeError, "array of bools, got str"),
        (np.ma.masked_all(40, bool), ValueError, "masked entries"),
    ],
)
def test_a_bad_where_comes_before_the_first_write(padded, where, error, words):
    before = (X := padded[0]).copy()
    with pytest.raises(error, match=words):
        fastnorm.standardize(X, axis=1, where=where, out=X)
    assert_same_bits(X, before)


def test_what_takes_no_where(tmp_path):
    X, stored = np.eye(3), np.memmap(tmp_path / "X", "f8", "w+", shape=(3, 3))
    for data in (da.from_array(X), stored):
        with pytest.raises(TypeError, match="dense arrays in memory"):
            fastnorm.stats(data, where=X > 0)
    with pytest.raises(TypeError, match="out must be an array or a tensor in memory"):
        fastnorm.standardize(X, where=X > 0, out=stored)
    with pytest.raises(ValueError, match="where cannot apply"):
        fastnorm.fit(fastnorm.stats(X), where=X > 0)
