"""What release 0.1.0 pickled, beyond its scalers and statistics."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import preprocessing

import fastnorm

from .helpers import ROOT

FIXTURES = ROOT / "tests" / "fixtures" / "v1"
X = np.array([[1.0, 10], [3, 30], [8, 20]])

# The fixtures name the scikit-learn that made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def test_a_report():
    report = load("report")
    assert str(report) + "\n" == (FIXTURES / "report.txt").read_text()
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
