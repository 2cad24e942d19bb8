"""What an error tells the user to do must work."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm


def message_of(call, *arguments, **options):
    with pytest.raises((TypeError, ValueError)) as caught:
        call(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize("is_batch", [True, False])
def test_channels_along_another_axis(rng, is_batch):
    images = rng.normal(size=(5, 3, 8, 6))
    scaler = fastnorm.fit(images, axis=(0, 2, 3))
    images = images if is_batch else images[0]
    X, expected = np.moveaxis(images, -3, -1), scaler.transform(images)
    message = message_of(scaler.transform, X)
    assert "select" not in message and ("with_axis((0, 1, 2))" in message) == is_batch
    moved = eval(re.search(r"np.moveaxis\(.*?\)", message)[0])
    assert_array_equal(scaler.transform(moved), expected)
    assert_array_equal(scaler.with_axis((0, 1, 2)).transform(X), np.moveaxis(expected, -3, -1))


@pytest.mark.needs("torch")
def test_a_data_set_of_pairs():
    import torch
    from torch.utils.data import DataLoader, Subset, TensorDataset

    X = TensorDataset(values := torch.randn(9, 3), torch.arange(9))
    assert message_of(fastnorm.fit, X).endswith("pass X.tensors[0]")
    X = Subset(X, range(4))
    names = {"stats_from_batches": fastnorm.stats_from_batches, "DataLoader": DataLoader, "X": X}
    total = eval(re.search("pass (.*) to fit", message_of(fastnorm.fit, X))[1], names)
    assert_allclose(total.mean, values[:4].double().mean(0))
    assert_allclose(fastnorm.fit(Subset(values, range(4))).center, total.mean)


@pytest.mark.parametrize("by", [pd.Grouper(freq="D"), ["site", pd.Grouper(key="date", freq="D")]])
def test_a_grouper(by):
    days = pd.date_range("2024-01-30", periods=4)
    frame = pd.DataFrame({"date": days, "site": 1, "x": [1, 3, 10, 30]}, days)
    message = message_of(fastnorm.standardize, frame, by=by, columns=["x"])
    for labels in re.findall(r'frame\S*(?:to_period\("M"\)|month)', message):
        found = fastnorm.standardize(frame, by=["site", eval(labels)], columns=["x"])
        assert found["x"].tolist() == [-1, 1, -1, 1]
    assert "to_period" in message and "index.month" in message


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
def test_winsorizing_with_weights(rng, convert):
    X, weights = convert(rng.normal(size=(300, 2))), rng.random(300)
    message = message_of(fastnorm.fit, X, winsorize=(1, 99), weights=weights)
    low, high = eval(re.search("low, high = (.*), and fit", message)[1])  # noqa: RUF059
    scaler = fastnorm.fit(eval(re.search(r"np.clip\(.*?\)", message)[0]), weights=weights)
    clipped = np.array(X).clip(*np.percentile(X, [1, 99], 0))
    assert_allclose(scaler.center, np.average(clipped, 0, weights))


@pytest.mark.needs("torch")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # TorchScript's
def test_scripting_the_module():
    import torch

    scaler = fastnorm.fit(X := 5 + torch.randn(9, 3))
    for model in (scaler.to_torch(), torch.nn.Sequential(scaler.to_torch(), torch.nn.ReLU())):
        assert "torch.jit.trace(scaler.to_torch()" in message_of(torch.jit.script, model)
    traced = torch.jit.trace(scaler.to_torch(), X[:2])
    scripted = torch.jit.script(torch.nn.Sequential(traced, torch.nn.ReLU()))
    assert_allclose(scripted(X), scaler.transform(X).relu(), atol=1e-6)


def test_images_whose_pixels_are_features(rng):
    images = rng.normal(size=(5, 3, 8, 6))
    assert "another order" in message_of(fastnorm.fit(images).transform, np.moveaxis(images, 1, 3))


def test_no_list_of_columns_is_offered_that_would_drop_a_feature():
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4]})
    for call in (fastnorm.fit(frame).transform, fastnorm.preprocessing.FeatureScaler().fit):
        assert message_of(call, frame.assign(x="a")).endswith("convert it to numbers")


def test_selectors_and_expressions():
    frame = pd.DataFrame({"id": ["a", "b"], "x": [1, 3]})
    for columns in (np.number, lambda df: df.dtypes != "object"):
        message = message_of(fastnorm.fit, frame, columns=columns)
        function = eval(re.search("lambda.*", message)[0])
        assert fastnorm.fit(frame, columns=function).feature_names == ("x",)
    frame, it = pl.DataFrame({"x": [1, 3]}), pl.col("x") > 2
    where = eval(re.search("frame.*", message_of(fastnorm.fit, frame, where=it))[0])
    assert fastnorm.fit(frame, where=where).center == 3
