"""What earlier releases saved, beyond the plain scalers and statistics of test_files.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fastnorm
from sklearn import preprocessing

from ..helpers import ROOT

V1, V2 = (ROOT / "tests" / "fixtures" / version for version in ("v1", "v2"))
X = np.array([[1.0, 10], [3, 30], [8, 20]])

# The fixtures name the scikit-learn that made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(name, folder=V1):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def test_a_report():
    report = load("report")
    assert str(report) + "\n" == (V1 / "report.txt").read_text()
    assert report.mean_shift.tolist() == [0, 18] and report.std_ratio.tolist() == [1, 10]
    assert report.stats.feature_names == ("a", "b") and report.scale_ratio == 100


def test_fitted_drop_ins():
    scalers = load("drop-ins")
    assert len(scalers) == 4
    for scaler in scalers:
        name = type(scaler).__name__
        assert type(scaler) is getattr(fastnorm.preprocessing, name)
        expected = getattr(preprocessing, name)().fit_transform(X)
        assert_allclose(scaler.transform(X), expected, atol=1e-15)


def test_a_pipeline_of_functions():
    assert_allclose(load("pipeline").transform(X), [[0, 0], [2, 7], [7, 3.5]])


def test_every_function():
    functions = load("functions")
    assert len(functions) == 16
    assert all(function is getattr(fastnorm, name) for name, function in functions.items())


def check_states(states):
    scaler, stats, grouped = (fastnorm.from_dict(states[k]) for k in ("scaler", "stats", "grouped"))
    assert scaler.transform([[1001, 2000], [10, 25]]).tolist() == [[1, 3], [-1, 2]]
    assert (stats.mean.tolist(), stats.std().tolist()) == ([2, 20], [1, 10])
    assert grouped.transform([3, 0], by=["a", 7]).tolist() == [1, -2]
    for name, loaded in [("scaler", scaler), ("grouped", grouped)]:
        assert loaded.to_dict() == states[name] | {"version": 4}


def test_states_from_to_dict():
    check_states(load("states", V2))


def check_module(module):
    """It was fitted to [[1000, 1002], [10, 30]] along axis 1, into (-1, 3) with clipping."""
    import torch

    for dtype in (torch.float32, torch.float64, torch.int64):
        z = module(torch.tensor([[1001, 2000], [10, 25]], dtype=dtype))
        assert z.tolist() == [[1, 3], [-1, 2]]
    assert module.inverse(z).tolist() == [[1001, 1002], [10, 25]]


@pytest.mark.needs("torch")
def test_a_pickled_module():
    module = load("module", V2)
    check_module(module)
    blank = fastnorm.Scaler([0, 0], 1, axis=1).to_torch()
    blank.load_state_dict(module.half().state_dict())
    check_module(blank)


def test_a_checkpoint():
    torch = pytest.importorskip("torch")
    saved = torch.load(V2 / "checkpoint.pt", weights_only=True)
    model = torch.nn.Sequential(fastnorm.Scaler([0, 0], 1, axis=1).to_torch(), torch.nn.Identity())
    model.load_state_dict(saved["model"])
    check_module(model[0])
    check_states(saved)


def test_stacked_and_zoned_coordinates():
    grid = xr.DataArray([[3, 30], [300, 3000]], {"y": [0, 1], "x": ["a", "b"]}, ("y", "x"))
    stacked = fastnorm.load(V2 / "stacked.json").transform(grid.stack(p=("y", "x"))[::-1])
    assert stacked.values.tolist() == [1] * 4
    days = pd.date_range("2020-01-01", periods=2, tz="Europe/Oslo")
    zoned = fastnorm.load(V2 / "zoned.json").transform(xr.DataArray([30, 1], {"when": days[::-1]}))
    assert zoned.values.tolist() == [1, -1]


def test_a_report_on_named_dimensions():
    report = load("report", V2)
    assert report.mean_shift.tolist() == [2] * 4 and report.scale_ratio == 1000


@pytest.mark.parametrize(
    ("module", "name", "today"),
    [
        ("_scaler", "Scaler.transform", fastnorm.Scaler.transform),
        ("_groups", "GroupedScaler.transform", fastnorm.GroupedScaler.transform),
        ("_stats", "Stats.updated", fastnorm.Stats.updated),
        ("_saving.state", "Saved.save", fastnorm.Stats.save),
        ("_saving.parameters", "Parameters.to_dict", fastnorm.Scaler.to_dict),
    ],
)
def test_unbound_methods_under_the_names_that_their_pickles_have(module, name, today):
    assert pickle.loads(b"\x80\x04" + f"cfastnorm.{module}\n{name}\n.".encode()) is today


def test_groups_over_all_values():
    """As 0.2.0 wrote it for `fit([1, 3, 10, 30], axis=None, by=[0, 0, 1, 1])`."""
    state = {
        "format": "fastnorm.grouped",
        "version": 2,
        "axis": None,
        "shape": [],
        "feature_names": None,
        "method": "standard",
        "feature_range": None,
        "clip": False,
        "center": [2.0, 20.0, 11.0],
        "center_remainder": [0.0, 0.0, 0.0],
        "scale": [1.0, 10.0, 11.467344941179714],
        "constant": [False, False, False],
        "by": None,
        "groups": [[0, 1]],
    }
    assert fastnorm.from_dict(state).transform([3, 0], by=[0, 1]).tolist() == [1, -2]
    assert fastnorm.fit([1, 3, 10, 30], axis=None, by=[0, 0, 1, 1]).to_dict() == state | {
        "version": 4
    }
