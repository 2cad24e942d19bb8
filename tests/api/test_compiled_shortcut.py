"""The common case is checked in compiled code. It must not differ from the general path."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnorm
from fastnorm._api import functions as _functions
from fastnorm._api import plain_stats as _stats
from fastnorm._engine import fitted, numpy_formula

from .. import strategies
from ..helpers import assert_same_bits, peak_bytes, recorded_warnings, run_python


class Subclass(np.ndarray):
    """The compiled checks take plain arrays alone."""


def outcome(call, X):
    with recorded_warnings() as caught:
        try:
            Z = np.asarray(call(X))
        except (TypeError, ValueError) as error:
            return type(error), str(error)
    assert all(warning.filename == __file__ for warning in caught)
    values = np.where(np.isnan(Z), 0, Z).tobytes(), np.isnan(Z).tobytes()
    return values, Z.dtype, Z.strides, [str(warning.message) for warning in caught]


@pytest.fixture
def no_sources(monkeypatch):
    """Takes the general path away."""
    for module, name in [
        (_functions, "open_source"),
        (fitted, "open_source"),
        (_stats, "open_source"),
        (numpy_formula, "open_as_array"),
    ]:
        monkeypatch.delattr(module, name)


@pytest.mark.parametrize("rows", [1, 64, 20_000])
def test_ordinary_arrays_need_no_source(rng, rows, request):
    X, scaler = rng.normal(size=(rows, 30)), fastnorm.Scaler(np.ones(30), 2)
    total = fastnorm.stats(X)
    request.getfixturevalue("no_sources")
    for Z in (
        scaler.transform(X),
        scaler.transform(X, out=np.empty_like(X)),
        scaler.transform(np.asfortranarray(X), dtype=np.float64),
        fastnorm.transform_inputs(X, {"mu": np.ones(30), "sigma": np.ones(30), "epsilon": 1.0}),
    ):
        assert_same_bits(Z, (X - 1) / 2)
    assert_same_bits(scaler.inverse_transform(X[0]), X[0] * 2 + 1)
    assert total.updated(X[0]).count[0] == rows + 1
    assert_same_bits(fastnorm.standardize(X), fastnorm.fit_and_transform(X)[0])
    assert fastnorm.fit(X).to_dict() == fastnorm.fit_and_transform(X)[1].to_dict()
    assert fastnorm.minmax_scale(X, axis=1, out=X).max() == 1
    with pytest.raises(NameError):
        scaler.transform(X.view(Subclass))


@given(st.data())
def test_results_warnings_and_errors_are_the_same(data):
    shape, axis = data.draw(strategies.shapes_and_axes(5000, 1100))
    method, options = data.draw(strategies.methods)
    train = data.draw(strategies.generators).normal(
        50, data.draw(st.sampled_from([3, 1e-6])), shape
    )
    with recorded_warnings():
        scaler, total = (
            fastnorm.fit(train, axis=axis, method=method, **options),
            fastnorm.stats(train, axis=axis),
        )
        normalizer = fastnorm.fit_normalizer(train, axis=axis)
    dtype = data.draw(st.sampled_from([None, None, np.float32, "float16", "f8", int]))
    calls = [
        lambda X: scaler.transform(X, dtype=dtype),
        lambda X: scaler.inverse_transform(X, dtype=dtype),
        lambda X: scaler.transform(X, out=np.empty(X.shape, "f4")),
        lambda X: fastnorm.transform_inputs(X, normalizer),
        lambda X: total.updated(X).std(),
        lambda X: fastnorm.standardize(X, axis=axis, dtype=dtype, ddof=1),
        lambda X: fastnorm.minmax_scale(X, (-1, 2), axis=axis, out=np.empty(X.shape, "f4")),
        lambda X: fastnorm.fit(X, axis=axis, method=method, **options).center,
        lambda X: fastnorm.fit_and_transform(X, axis=axis, method=method, **options)[1].scale,
    ]
    for _ in range(2):
        own = data.draw(st.sampled_from([shape, shape, shape, shape[1:] or shape, shape[::-1]]))
        X = data.draw(strategies.arrays(own, masks=False))
        for call in calls:
            expected = outcome(call, X.view(Subclass))
            for _ in range(3):  # a job is planned, used again, and then keeps its mapping
                assert outcome(call, X) == expected


def test_a_scaler_keeps_no_data_alive(rng):
    X = rng.normal(size=(9, 4))
    scaler = fastnorm.fit(X)
    references = [
        weakref.ref(X),
        weakref.ref(scaler.transform(X)),
        weakref.ref(scaler.transform(X)),
    ]
    del X
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.filterwarnings("error")
def test_an_error_after_the_write_carries_the_scaler():
    scaler, X = fastnorm.Scaler(1, 2), np.array([3, np.inf])
    with pytest.raises(RuntimeWarning) as caught:
        scaler.transform(X, out=X)
    assert X.tolist() == [1, np.inf] and caught.value.scaler is scaler


def test_rows_on_their_own_need_no_scaler(rng):
    fastnorm.set_num_threads(2)
    X = rng.standard_normal((2_000_000, 8), "f4")
    expected = (X[-99:] - X[-99:].mean(1, keepdims=True)) / X[-99:].std(1, keepdims=True)
    assert peak_bytes(lambda: fastnorm.standardize(X, axis=1, out=X)) < 0.02 * X.nbytes
    np.testing.assert_allclose(X[-99:], expected, atol=1e-5)


def test_a_kept_plan_never_keeps_its_numbers(rng):
    X = rng.normal(size=(20, 20))
    for shape in [(20, 1), (20, 1), (1, 20), (20,), (20, 20), (1, 1), (20, 1)]:
        mu, sigma = rng.normal(size=shape), rng.uniform(1, 2, shape)
        found = fastnorm.transform_inputs(X, {"mu": mu, "sigma": sigma, "epsilon": 0.5})
        assert (found == (X - mu) / (sigma + 0.5)).all()


def test_importing_leaves_masked_arrays_unloaded():
    code = "import sys, numpy; old = {*sys.modules}; import fastnorm; print({*sys.modules} - old)"
    assert "'numpy.ma'" not in run_python(code)


def test_a_row_of_a_frame_needs_no_source(rng, request):
    frame = pd.DataFrame(rng.normal(size=(9, 4)).astype("f4"), columns=list("abcd"))
    frame.attrs["from"], scaler = "here", fastnorm.fit(frame)
    rows = [frame.iloc[3], frame.iloc[4], frame.iloc[5].set_axis(list("abcd"))]
    expected = [scaler.transform(row[::-1])[::-1] for row in rows]
    with pytest.raises(ValueError, match="ambiguous"):
        scaler.transform(rows[0].rename("a"))
    request.getfixturevalue("no_sources")
    for row, general in zip(rows, expected, strict=True):
        Z = scaler.transform(row)
        pd.testing.assert_series_equal(Z, general, check_exact=True)
        assert Z.attrs == general.attrs == {"from": "here"}
        np.testing.assert_allclose(scaler.inverse_transform(Z), row, 1e-5)
    with pytest.raises(NameError):  # Having met the fitted order does not let another pass.
        scaler.transform(rows[0].set_axis(list("abdc")))


@pytest.mark.parametrize("labels", [[3, -1, 9], ["c", "a", "b"], np.array([7, "NaT", 2], "M8[s]")])
def test_a_few_examples_by_groups_need_no_source(rng, labels, request):
    X, by = rng.normal(size=(60, 3)), np.array(labels)[np.arange(60) % 3]
    grouped, later = fastnorm.fit(X, by=by), X[:20].copy()
    later[4, 1] = np.inf
    for call in (grouped.transform, grouped.inverse_transform):
        general = outcome(lambda X, call=call: call(X.view(Subclass), by[:20]), later)
        assert outcome(lambda X, call=call: call(X, by[:20]), later) == general
    with pytest.raises(ValueError, match="was not seen"):
        fastnorm.fit(X[::3], by=by[::3]).transform(X, by)
    expected = grouped.transform(X.view(Subclass), by)
    request.getfixturevalue("no_sources")
    assert_same_bits(grouped.transform(X, by), expected)


def test_ordinary_tensors_need_no_source(rng, request):
    torch, X = pytest.importorskip("torch"), rng.normal(size=(20, 3)).astype("f4")
    tensor = torch.from_numpy(X)
    request.getfixturevalue("no_sources")
    Z, scaler = fastnorm.fit_and_transform(tensor)
    for result in (Z, fastnorm.standardize(tensor), fastnorm.fit(tensor).transform(tensor)):
        assert type(result) is torch.Tensor
        assert_same_bits(result.numpy(), scaler.transform(X))


def test_a_missing_date_is_not_remembered_again_and_again():
    by, row = np.array(["2020", "NaT"] * 2, "M8[ns]"), np.array([3.0])
    grouped = fastnorm.fit([1, 2, 3, 4], by=by)
    assert (
        peak_bytes(lambda: all(grouped.transform(row, by[1:2]) == 0 for _ in range(3000))) < 50_000
    )
