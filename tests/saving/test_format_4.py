"""What format 4 adds. The fixtures never change, and each answer follows from the data named."""

import json
import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import fastnorm

from ..helpers import ROOT

FOLDER = ROOT / "tests" / "fixtures" / "v4"


@pytest.fixture(params=["json", "pickle"])
def load(request):
    def opened(name):
        path = FOLDER / f"{name}.{request.param}"
        found = fastnorm.load(path) if request.param == "json" else pickle.loads(path.read_bytes())
        assert found.to_dict() == json.loads(path.with_suffix(".json").read_text())
        return found

    return opened


def test_a_feature_without_values(load):
    """Of [[1, NaN], [3, NaN]]."""
    scaler = load("unfit")
    assert (scaler.to_dict()["center"], scaler.to_dict()["scale"]) == ([2, None], [1, None])
    assert_array_equal(scaler.transform([5, 5]), [3, np.nan])


def test_a_checkpoint_of_that():
    torch = pytest.importorskip("torch")
    module = fastnorm.Scaler([0, 0], [1, 1]).to_torch()
    module.load_state_dict(torch.load(FOLDER / "checkpoint.pt", weights_only=True))
    assert_array_equal(module(torch.tensor([5.0, 5])), [3, np.nan])


def test_a_group_without_values(load):
    """Of NaN in group a, and [1, 3] in b."""
    grouped = load("unfit-group")
    assert_array_equal(grouped.transform([5, 5], by=["a", "b"]), [np.nan, 3])
    assert_array_equal(grouped.transform([5], by=["a"], unseen="pooled"), [3])


def test_units_and_weights_that_are_shares(load):
    """Of 1 km and 3 km, with a weight of 0.5 each."""
    stats = load("shares")
    assert (stats.mean, stats.std()) == (2, 1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        stats.std(ddof=0.5)
    with pytest.raises(ValueError, match="units are 'm'"):
        stats.updated(xr.DataArray([1.0], dims="n", attrs={"units": "m"}))


def test_every_file_is_written_in_it():
    for saved in (fastnorm.fit([1]), fastnorm.stats([1]), fastnorm.fit([1], by=["a"])):
        assert saved.to_dict()["version"] == 4


def test_statistics_whose_mean_was_edited_do_not_load():
    state = fastnorm.stats([1e15, 1e15 + 1, 1e15 + 1]).to_dict()
    assert state["mean_remainder"] != [0]
    with pytest.raises(ValueError, match="mean_remainder"):
        fastnorm.from_dict(state | {"mean": [0.0]})
