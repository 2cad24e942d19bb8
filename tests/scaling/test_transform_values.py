"""A transform is a value: it can be sent, cut and inverted, and nothing changes it."""

import pickle

import numpy as np
import pytest

from fastnorm._scaling.parameters import Output, Parameters
from fastnorm._scaling.transform import Transform
from fastnorm._sources.opening import open_source
from fastnorm._sources.source import ReadOptions

from ..helpers import assert_same_bits

CENTER, SCALE = np.array([1.0, 2, 3]), np.array([2.0, 4, 8])
TRANSFORM = Transform(Parameters.given(CENTER, SCALE), Output((0.0, 2.0)).formula())


def applied(transform, X):
    return open_source(X, ReadOptions()).writer(None, None).map(transform)


def test_it_pickles_takes_features_and_inverts(rng):
    X = rng.integers(-9, 9, (20, 3)).astype(float)
    sent, Z = pickle.loads(pickle.dumps(TRANSFORM)), (X - CENTER) / SCALE * 2
    assert_same_bits(applied(sent, X), Z)
    assert_same_bits(applied(sent.take(np.array([2, 0])), X[:, [2, 0]]), Z[:, [2, 0]])
    assert_same_bits(applied(Transform(sent.parameters, sent.formula.inverted()), Z), X)
    assert_same_bits(applied(sent, X), Z)


def test_its_fields_cannot_be_set():
    with pytest.raises(AttributeError):
        TRANSFORM.formula = None
