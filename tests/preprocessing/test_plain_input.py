"""Plain input skips scikit-learn's checks. It must not differ from input that takes them."""

import numpy as np
import pandas as pd
import pytest

import sklearn
from fastnorm import preprocessing
from fastnorm.preprocessing import _base

from ..helpers import recorded_warnings

each_class = pytest.mark.parametrize(
    "name", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"]
)
VALUES = np.random.default_rng(0).normal(50, 9, (30, 3))


def frame(columns="abc", dtypes="ddd"):
    table = pd.DataFrame({i: VALUES[:, i].astype(dtype) for i, dtype in enumerate(dtypes)})
    return table.set_axis(list(columns), axis=1)


def holding(value):
    return np.where(np.arange(3) == 1, value, VALUES)


INPUTS = {
    **{kind: lambda kind=kind: VALUES.astype(kind) for kind in [*"dfeqB?gO", ">f8"]},
    **{
        f"frame of {kinds}": lambda kinds=kinds: frame(dtypes=kinds)
        for kinds in ["ddd", "fff", "qqq", "fqd", "fhe", "QqB", "d?d", "dOd"]
    },
    "Fortran": lambda: np.asfortranarray(VALUES),
    "strided": lambda: VALUES.copy()[::-2],
    "read-only": lambda: np.broadcast_to(VALUES, VALUES.shape),
    "one row": lambda: VALUES[:1].copy(),
    "no rows": lambda: VALUES[:0],
    "no columns": lambda: VALUES[:, :0],
    "narrower": lambda: VALUES[:, :2].copy(),
    "one axis": lambda: VALUES[0].copy(),
    "three axes": lambda: VALUES[None].copy(),
    "NaN": lambda: holding(np.nan),
    "infinity": lambda: holding(np.inf),
    "overflow": lambda: holding(3e38).astype("f4"),
    "other order": lambda: frame("cab"),
    "other names": lambda: frame("abz"),
    "repeated names": lambda: frame("aab"),
    "numbered": lambda: frame(range(3)),
    "mixed names": lambda: frame(["a", 1, "c"]),
    "NumPy's text": lambda: frame(np.array([*"abc"])),
    "lists as names": lambda: frame().set_axis(pd.Index(pd.Series([[1], [2], [3]])), axis=1),
    "levels": lambda: frame().set_axis(pd.MultiIndex.from_product([["x"], [*"abc"]]), axis=1),
    "nullable": lambda: frame().astype("Float64"),
    "one sparse column": lambda: frame().astype({"b": pd.SparseDtype(float)}),
    "empty frame": lambda: frame()[:0],
}


def checking(scaler):
    """A subclass never skips a check. It has the same name, which messages quote."""
    return type(scaler.__name__, (scaler,), {})


def described(value):
    array = np.asarray(value)
    content = array.tolist() if array.dtype == object else array.tobytes()
    return type(value), array.dtype, array.shape, array.strides, content


def outcome(scaler, call, make):
    X = make()
    with recorded_warnings() as caught:
        try:
            result = getattr(scaler, call)(X)
            result = result is X, None if result is scaler else described(result)
        except (TypeError, ValueError) as error:
            result = type(error), str(error)
    fitted = {key: described(value) for key, value in vars(scaler).items() if key.endswith("_")}
    left = str(np.asarray(X).tolist())
    return result, [(own.category, str(own.message)) for own in caught], fitted, left


@each_class
@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize(
    "fitted_on",
    [None, "frame of ddd", *(pytest.param(own, marks=pytest.mark.slow) for own in "df")],
)
def test_results_warnings_and_errors_are_the_same(name, fitted_on, copy):
    plain = getattr(preprocessing, name)
    calls = ["transform", "inverse_transform", "fit_transform", "partial_fit"]
    for call in calls[: 3 + hasattr(plain, "partial_fit")]:
        for label, make in INPUTS.items():
            both = [own(copy=copy) for own in (plain, checking(plain))]
            if fitted_on:
                both = [own.fit(INPUTS[fitted_on]()) for own in both]
            found, expected = (outcome(own, call, make) for own in both)
            assert found == expected, (call, label)


@each_class
@pytest.mark.parametrize("value", [1, "yes", None, np.True_, (1, 0), [0, 1], (0, 1, 2)], ids=str)
def test_odd_parameters_are_checked_alike(name, value):
    plain = getattr(preprocessing, name)
    for parameter in plain().get_params():
        both = [own(**{parameter: value}) for own in (plain, checking(plain))]
        found, expected = (outcome(own, "fit_transform", INPUTS["d"]) for own in both)
        assert found == expected, parameter


@each_class
@pytest.mark.parametrize("make", [VALUES.copy, frame])
def test_plain_input_skips_the_checks(name, make, monkeypatch):
    plain = getattr(preprocessing, name)
    expected = getattr(sklearn.preprocessing, name)().fit_transform(make())
    for check in ("check_array", "check_is_fitted", "validate_data"):
        monkeypatch.delattr(_base, check)
    monkeypatch.setattr(plain, "_validate_params", None)
    np.testing.assert_allclose((scaler := plain()).fit_transform(make()), expected, atol=1e-12)
    np.testing.assert_allclose(scaler.inverse_transform(expected), VALUES)
    with pytest.raises((NameError, TypeError)):
        checking(plain)().fit(make())
