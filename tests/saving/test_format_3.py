"""What 0.3.0 saved. The fixtures never change, and each answer follows from the data named."""

import json
import pickle
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fastnorm
from sklearn import preprocessing

from ..helpers import ROOT

FOLDER = ROOT / "tests" / "fixtures" / "v3"

# The fixtures name the scikit-learn that made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.fixture(params=["json", "pickle"])
def load(request):
    def opened(name):
        path = FOLDER / f"{name}.json"
        found = fastnorm.load(path) if request.param == "json" else unpickled(name)
        state = json.loads(path.read_text())
        assert found.to_dict() == state | {"version": 4} and state["version"] == 3
        return found

    return opened


def test_mad(load):
    """Of [[1, 10], [3, 30], [99, 20]], without `unit_variance`."""
    scaler = load("mad")
    assert scaler.method == "mad" and scaler.transform([7, 0]).tolist() == [2, -2]


def test_bounds(load):
    """Of [-50, 1, 1, 3, 3, 90] with `winsorize=(20, 80)`, beside a feature that is all missing."""
    scaler = load("bounds")
    assert scaler.bounds.tolist() == [[1, -np.inf], [3, np.inf]]
    assert scaler.transform([[-9, -9], [2.5, 9]]).tolist() == [[-1, -9], [0.5, 9]]


def test_auxiliary_coordinates(load):
    """Of [1, 3] at station a, and [10, 30] at b."""
    swapped = xr.DataArray([30, 1], {"id": ("station", ["b", "a"])}, "station")
    assert load("auxiliary").transform(swapped).values.tolist() == [1, -1]


def test_the_levels_of_a_stacked_dimension(load):
    """Of zeros and this grid, stacked in the other order."""
    grid = xr.DataArray([[2, 20], [200, 2000]], {"y": [0, 1], "x": [0, 1]}, ("y", "x"))
    assert (
        fastnorm.fit(load("levels")).transform(grid.stack(p=("x", "y"))).values.tolist() == [1] * 4
    )


def test_statistics_of_groups(load):
    """Of [1, 3] in group a, and [10, NaN] in b."""
    total = load("grouped-stats").updated(pd.DataFrame({"k": ["b"], "v": [30]}))
    assert (total.by, total.groups, total.missing.tolist()) == (("k",), ("a", "b"), [[0], [1]])
    assert (total.mean.tolist(), total.std().tolist()) == ([[2], [20]], [[1], [10]])


def test_groups_of_a_dimension(load):
    """Of [1, 3] in January, and [10, 30] in February."""
    later = xr.DataArray([0, 3], {"time": pd.to_datetime(["2024-02-09", "2025-01-09"])})
    assert load("grouped-dims").transform(later).values.tolist() == [-2, 1]


def check_winsorized(transform):
    """Of [-50, 1, 1, 3, 3, 90] and [0, 10, 10, 30, 30, 99], with `winsorize=(20, 80)`."""
    assert transform([[0, 2.5, 7], [0, 15, 70]]).tolist() == [[-1, 0.5, 1], [-1, -0.5, 1]]


def test_groups_with_two_example_axes(load):
    check_winsorized(lambda X: load("grouped-axes").transform(X, by=["a", "b"]))


def test_every_type_of_label(load):
    """Of [1, 3], under one key."""
    numbers = 0.1, -np.inf
    moments = datetime(2024, 3, 1, 9, 30), datetime(2024, 3, 1, 9, tzinfo=UTC)
    moments += (pd.Timestamp("2024-03-01 00:00:00.000000001"),)
    others = time(9, 30), timedelta(1, 0, 5), pd.Period("2024-03", "M"), pd.Interval(0.5, 2.0), "a"
    key, grouped = (*numbers, date(2024, 3, 1), *moments, *others), load("labels")
    assert grouped.groups == (key,) and grouped.transform([5], by=[key]) == 3


def test_a_module_and_a_checkpoint():
    torch = pytest.importorskip("torch")
    saved = torch.load(FOLDER / "checkpoint.pt", weights_only=True)
    blank = fastnorm.Scaler([0, 0], 1, axis=1).to_torch()
    blank.load_state_dict(saved["model"])
    check_winsorized(lambda X: blank(torch.tensor(X)))
    check_winsorized(lambda X: unpickled("module")(torch.tensor(X)))
    check_winsorized(fastnorm.from_dict(saved["scaler"]).transform)


def test_fitted_drop_ins():
    X, scalers = np.array([[1.0, 10], [3, 30], [8, 20]]), unpickled("drop-ins")
    assert len(scalers) == 7
    for scaler in scalers:
        name = type(scaler).__name__
        assert type(scaler) is getattr(fastnorm.preprocessing, name)
        options = {"n_quantiles": 3} if name == "QuantileTransformer" else {}
        original = getattr(preprocessing, name)(**options).fit(X)
        assert_allclose(scaler.transform(X + 1), original.transform(X + 1), atol=1e-6)


def test_a_power_fit_that_scikit_learn_cannot_hold():
    X, scaler = np.array([[1000.0], [1010], [1020], [1040], [1300]]), unpickled("power")
    assert_allclose(scaler.lambdas_, -14.44, atol=0.005)
    powers = -(((1 + X) / 1000) ** scaler.lambdas_)
    assert_allclose(scaler.transform(X), (powers - powers.mean()) / powers.std(), atol=1e-13)


def test_the_new_functions():
    modules = {"": fastnorm, "preprocessing": fastnorm.preprocessing}
    for module, functions in unpickled("functions").items():
        assert len(functions) == 3
        assert all(own is getattr(modules[module], name) for name, own in functions.items())
