import io
from xml.etree import ElementTree

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split

import fastnorm
from sklearn import datasets

CHANGED = "changed since training"


def uniform(rng, *ranges):
    return np.column_stack([rng.uniform(low, high, 500) for low, high in ranges])


@pytest.mark.parametrize(
    ("ranges", "advice"),
    [
        ([(0, 1), (1, 1000), (-100, 100)], "These features need scaling"),
        ([(0, 1), (-1, 1), (1, 2)], "These features hardly need scaling"),
        ([(0, 1), (0, 5)], "Scaling may help"),
        ([(0, 1), (1000, 1001)], "far from zero"),
        ([(1, 1)], "nothing to scale"),
    ],
)
def test_it_ends_with_advice(rng, ranges, advice):
    assert advice in str(fastnorm.report(uniform(rng, *ranges))).splitlines()[-1]


def test_table_ratio_and_constants():
    X = np.array([[1, 7, 0, np.nan], [3, 7, 100, np.nan], [np.nan, 7, 50, np.nan]])
    report = fastnorm.report(X)
    assert report.scale_ratio == pytest.approx(X[:, 2].std())
    assert report.constant.tolist() == [False, True, False, True]
    assert report.mean_shift is None and report.std_ratio is None
    lines = [line.split() for line in str(report).splitlines()]
    assert lines[2:4] == [
        ["feature", "count", "missing", "min", "max", "mean", "std"],
        list("0211321"),
    ]
    for source in (da.from_array(X, 2), fastnorm.stats(X), pd.DataFrame(X)):
        assert str(fastnorm.report(source)) == str(report)
    assert str(fastnorm.report(X.T, axis=1)) == str(report)


def test_thousands_of_features_stay_short(rng):
    X = rng.normal(size=(30, 5000))
    X[:, 1234] *= 1e4
    X[:, 4321] *= 1e-4
    X[:, 3000:3100] = 0
    report = fastnorm.report(X)
    shown = [line.split()[0] for line in str(report).splitlines() if line]
    assert len(shown) < 30 and {"1234", "4321", "3000"} <= set(shown)
    assert len(report._repr_html_()) < 5000


def test_names_stay_text():
    names = ["<script>alert(1)</script>", r"$\frac$", "a&amp;b", "red\x1b[31m\nline"]
    report = fastnorm.report(pd.DataFrame(np.eye(4) * [1, 10, 100, 0], columns=names))
    literal = [*names[:3], r"red\x1b[31m\nline"]
    page = ElementTree.fromstring(report._repr_html_())
    assert [row[0].text for row in page.iterfind(".//tbody/tr")] == literal
    assert page.find(".//script") is None
    assert all(name in str(report) for name in literal) and "\x1b" not in str(report)
    figure = report.plot()
    figure.savefig(io.BytesIO())  # as mathtext, the second name would raise
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == literal
    plt.close(figure)


def test_the_plot_shows_ranges_before_and_after():
    figure = fastnorm.report([[10.0], [30.0]]).plot()
    ranges = [axes.collections[0].get_segments()[0][:, 0].tolist() for axes in figure.axes]
    assert ranges == [[10, 30], [-1, 1]]
    plt.close(figure)


@pytest.mark.parametrize("mean", [170, 0])
def test_kilograms_instead_of_pounds(rng, mean):
    train, new = (
        pd.DataFrame({"age": rng.normal(40, 9, n), "weight": rng.normal(mean, 30, n)})
        for n in (300, 100)
    )
    new["weight"] *= 0.4536
    report = fastnorm.report(new[["weight", "age"]].assign(id="x"), reference=fastnorm.stats(train))
    assert_allclose(report.mean_shift, (new.mean() - train.mean()) / train.std(ddof=0))
    assert_allclose(report.std_ratio, new.std(ddof=0) / train.std(ddof=0))
    assert f"weight has {CHANGED}" in str(report) and str(report).count(CHANGED) == 1


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits", "diabetes", "wide and skewed"])
def test_held_out_splits_are_quiet(rng, name):
    X = rng.lognormal(size=(300, 3000)) if " " in name else getattr(datasets, f"load_{name}")().data
    for seed in range(20):
        train, test = train_test_split(X, test_size=0.3, random_state=seed)
        assert CHANGED not in str(fastnorm.report(test, reference=fastnorm.stats(train)))


def test_features_that_freeze_wake_or_vanish(rng):
    train, new = rng.normal(size=(2, 200, 4))
    new[:, 0], train[:, 1], new[:, 2] = 0, 0, np.nan
    train[:, 3] = new[:, 3] = 5
    report = fastnorm.report(new, reference=fastnorm.stats(train))
    assert_allclose(report.std_ratio, [0, np.inf, np.nan, 1])
    assert [f"{i} has {CHANGED}" in str(report) for i in range(4)] == [True, True, True, False]


def test_a_wrong_reference():
    with pytest.raises(TypeError, match="Stats"):
        fastnorm.report([1], reference=[1])
    with pytest.raises(ValueError, match="reference"):
        fastnorm.report(np.eye(2), reference=fastnorm.stats(np.eye(3)))
