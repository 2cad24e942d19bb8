"""Gives a drop-in and its original the same input, and compares all that a user would see."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from .. import strategies
from ..helpers import recorded_warnings

flags = st.booleans()


@st.composite
def tables(draw, features, empty_features=True):
    """A function that makes the same input twice, since a call may overwrite it."""
    X = draw(strategies.generators).normal(2, 5, (draw(st.sampled_from([1, 3, 40, 300])), features))
    if draw(flags):
        X[:, 0] = 3
    kind = draw(
        st.sampled_from(
            ["f8", "f8", "f4", ">f8", "i4", "?", "g", "O", "list", "frame", "locked", "strided"]
        )
    )
    if kind not in ("i4", "?"):
        trouble = draw(st.sampled_from(["none", "none", "gaps", "gaps", "empty", "infinity"]))
        if trouble == "gaps":
            X[2::3, -1] = np.nan
        elif trouble == "empty" and empty_features and features > 1:
            X[:, -1] = np.nan
        elif trouble == "infinity":
            X[-1, -1] = -np.inf
    order = draw(st.sampled_from("CF"))

    def make():
        if kind == "locked":
            return np.broadcast_to(X.copy(), X.shape)
        if kind == "strided":
            return np.repeat(X, 2, 1)[:, ::2]
        if kind == "frame":
            return pd.DataFrame(X.copy(), columns=[f"c{i}" for i in range(features)])
        return X.tolist() if kind == "list" else X.astype(kind, order=order)

    return make


def outcome(call, X):
    with recorded_warnings() as caught:
        try:
            result = call(X)
        except (TypeError, ValueError) as error:
            return (type(error), str(error)), set(), X
    return result, {w.category for w in caught if "Numerical issues" not in str(w.message)}, X


def assert_alike(found, expected, tolerance):
    assert type(found) is type(expected)
    if np.asarray(expected).dtype.kind in "OU":
        assert_array_equal(found, expected)
    else:
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
        assert np.asarray(found).dtype == np.asarray(expected).dtype
        assert np.shape(found) == np.shape(expected)


def assert_same_behaviour(our_call, their_call, make, tolerance):
    """Results, errors, warnings, memory order and what became of the input. False on an error."""
    (found, warned, X), (expected, expected_warned, Y) = (
        outcome(our_call, make()),
        outcome(their_call, make()),
    )
    if isinstance(expected, tuple):
        assert found == expected
        return False
    assert warned == expected_warned
    assert_allclose(np.asarray(X, float), np.asarray(Y, float), rtol=tolerance, atol=tolerance)
    if isinstance(expected, np.ndarray):
        assert_alike(found, expected, tolerance)
        if isinstance(X, np.ndarray):
            assert found.flags.fnc == expected.flags.fnc and (found is X) == (expected is Y)
    else:
        fitted = {key: value for key, value in vars(expected).items() if key.endswith("_")}
        assert set(fitted) == {key for key in vars(found) if key.endswith("_")}
        for key, value in fitted.items():
            assert_alike(getattr(found, key), value, tolerance)
    return True


def tolerance_for(*makers):
    return 2e-4 if any(getattr(make(), "dtype", None) == np.float32 for make in makers) else 1e-10
