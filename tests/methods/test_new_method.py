"""A method that is one class and one entry in the table works everywhere. This is the example in
docs/architecture.md."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastnorm
from fastnorm._methods import METHODS, Method
from fastnorm._scaling.parameters import FitSpec

from ..helpers import ROOT, code_blocks


@pytest.fixture(autouse=True)
def _deciles(monkeypatch):
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("## Adding a method")[2]
    names = {}
    exec(code_blocks(text)[0], names)
    monkeypatch.setitem(METHODS, "decile", names["Decile"])


def expected(X):
    low, high = np.percentile(X, [10, 90], 0)
    return np.clip((X - low) / (high - low), -0.1, 0.1)


def in_chunks(X):
    return pytest.importorskip("dask.array").from_array(X, (70, 2))


@pytest.mark.parametrize("held", [np.array, in_chunks])
def test_it_fits_saves_and_transforms(rng, held):
    X = rng.normal(size=(300, 3))
    Z, scaler = fastnorm.fit_and_transform(held(X), method="decile", clip=0.1)
    assert_allclose(Z, expected(X), atol=1e-14)
    assert_allclose(pickle.loads(pickle.dumps(scaler)).transform(X), Z, rtol=0)
    assert scaler.method == "decile"


def test_it_works_by_groups_and_warns(rng):
    X, by = rng.normal(size=(300, 3)), np.arange(300) % 2
    Z, _ = fastnorm.fit_and_transform(X, by=by, method="decile", clip=0.1)
    assert_allclose(Z[1::2], expected(X[1::2]), atol=1e-14)
    with pytest.warns(RuntimeWarning, match="feature 1 could not be fitted"):
        fastnorm.fit(X * [1, np.nan, 1], method="decile")


def test_deciles_that_coincide_give_way_to_the_range():
    assert fastnorm.fit([0] * 99 + [40], method="decile").scale == 40


def test_its_options_are_checked():
    with pytest.raises(ValueError, match="method 'decile' takes clip"):
        fastnorm.fit([1, 2], method="decile", ddof=1)


class Halfway(Method):
    """From moments, by a rule that the kernels do not know."""

    def fit(self, data):
        found = data.moments()
        return data.parameters_from(
            found, FitSpec(), center=(found.min + found.max) / 2, width=found.std()
        )


def test_a_method_of_moments_takes_groups_in_several_pieces_and_stats(rng, monkeypatch):
    monkeypatch.setitem(METHODS, "halfway", Halfway)
    frame = pd.DataFrame({"a": rng.normal(size=90), "b": rng.integers(0, 99, 90), "k": [0, 1] * 45})
    groups, grouped = frame.groupby("k"), fastnorm.fit(frame, by="k", method="halfway")
    assert_allclose(grouped.center, (groups.min() + groups.max()) / 2)
    assert_allclose(grouped.scale, groups.std(ddof=0))
    pooled = fastnorm.fit(fastnorm.stats(frame[["a", "b"]]), method="halfway")
    assert_allclose([pooled.scale, grouped.pooled.scale], [frame.std(ddof=0)[:2]] * 2)
