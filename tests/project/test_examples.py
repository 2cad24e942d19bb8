import json
import re
import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnorm._methods import METHODS

from ..helpers import ROOT, code_blocks


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs a script, checks that it saved its figure, and returns its variables."""
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert plt.imread(tmp_path / f"{name.replace('_', '-')}.png").std() > 0
        return variables

    return run


def test_wine_report(example):
    variables = example("wine_report")
    std = variables["wine"].data.std(0)
    assert_allclose(variables["report"].scale_ratio, std.max() / std.min())


def test_wine_scales(example):
    scales = example("wine_scales")["scales"]
    X = scales["input"]
    assert_allclose(scales["standardized"], (X - X.mean(0)) / X.std(0), atol=1e-13)
    assert_allclose(scales["min-max"], (X - X.min(0)) / np.ptp(X, axis=0))


def test_outliers(example):
    variables = example("outliers")
    x, scaled = variables["x"], variables["scaled"]
    assert {options.get("method") for options in variables["FITS"].values()} > set(METHODS)
    held = x.clip(*np.percentile(x, [1, 99]))
    expected = (held - held.mean()) / held.std()
    assert_allclose(scaled['"standard", winsorize=(1, 99)'], expected, atol=1e-13)


def test_wine_pca(example):
    accuracy = example("wine_pca")["accuracy"]
    assert_allclose(accuracy["unscaled"], [0.8145, 0.6481], atol=5e-5)
    assert_allclose(accuracy["standardized"], [0.9677, 0.9815], atol=5e-5)


@pytest.mark.parametrize("name", ["raw", "standardized"])
def test_gradient_descent(example, name):
    variables = example("gradient_descent")
    (X, y), found = variables["problems"][name], variables["results"][name]
    best = np.linalg.lstsq(X, y, rcond=None)[0]

    def distance_left(rate, steps):
        step = np.eye(2) - rate * X.T @ X / len(X)
        return np.linalg.norm(np.linalg.matrix_power(step, steps) @ best) / np.linalg.norm(best)

    assert_allclose(found["condition"], np.linalg.cond(X) ** 2)
    assert (
        distance_left(found["rate"], found["steps"])
        <= 1e-3
        < distance_left(found["rate"], found["steps"] - 1)
    )
    assert (
        distance_left(0.99 * found["largest_rate"], 2000)
        < 1
        < distance_left(1.01 * found["largest_rate"], 2000)
    )
    assert found["steps"] > 10**6 if name == "raw" else found["steps"] < 20


def test_covariance(example):
    variables = example("covariance")
    given, centred, converted, standardized = variables["covariance"].values()
    assert_allclose(
        [centred, converted, standardized], [given, 10 * given, variables["correlation"]]
    )


def test_photo_channels(example):
    Z = example("photo_channels")["Z"]
    assert Z.dtype == np.float32
    assert_allclose(
        [Z.mean((0, 1, 2), "f8"), Z.std((0, 1, 2), "f8")], [[0] * 3, [1] * 3], atol=1e-6
    )


def test_forecast(example):
    assert 30 < example("forecast")["error"] < 50  # the noise that was added is 40 kW


@pytest.mark.parametrize("level", ["firm", "year"])
def test_panel(example, level):
    variables = example("panel")
    panel, each = variables["panel"], variables["panel"].groupby(level)
    expected = (panel - each.transform("mean")) / each.transform("std", ddof=0)
    assert_allclose(variables[f"by_{level}"], expected, atol=1e-13)


def test_windows(example):
    variables = example("windows")
    co2, scores = variables["co2"], variables["scores"].values()
    pasts = co2.expanding(2), co2.rolling(104, min_periods=52), co2.ewm(halflife=26, min_periods=52)
    for found, past in zip(scores, pasts, strict=True):
        assert_allclose(found, (co2 - past.mean()) / past.std(), atol=1e-8)


@pytest.mark.needs("torch", "onnxruntime", "onnxscript")
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # the exporter's
def test_served_model(example):
    variables = example("served_model")
    (_, raw), (_, standardized) = variables["runs"].values()
    assert_allclose(variables["scaler"].center, variables["X_train"].double().mean(0))
    assert standardized[-1] < raw[-1] / 3
    assert variables["accuracy"] > 0.93


def test_served_table():
    variables = runpy.run_path(str(ROOT / "examples" / "served_table.py"))
    served = [
        json.loads(variables["answer"](request))["invest"] for request in variables["requests"]
    ]
    assert_allclose(served, np.exp(variables["search"].predict(variables["latest"])))
    assert np.corrcoef(served, variables["latest"]["invest"])[0, 1] > 0.9


@pytest.mark.slow
def test_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    assert "right to float32 rounding" in capsys.readouterr().out


PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The recipes need large libraries, and have tests of their own.
WITH_CODE = [p for p in PAGES if code_blocks(p.read_text("utf-8")) and p.name != "recipes.md"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    variables = {}
    for block in code_blocks(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), variables)
    plt.close("all")


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?(.*?)\)", page.read_text("utf-8")
        ):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {file}#{anchor}"
