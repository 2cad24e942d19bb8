"""docs/recipes.md against the real libraries. Only `make recipes` runs this folder."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose

import fastnorm

from ..helpers import ROOT, code_blocks

SECTIONS = re.split(r"(?m)^## (.*)\n", (ROOT / "docs" / "recipes.md").read_text("utf-8"))[1:]
RECIPES = dict(zip(SECTIONS[::2], SECTIONS[1::2], strict=True))
IDS = np.arange(1000)


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Runs the code under a heading, and returns its variables."""
    monkeypatch.chdir(tmp_path)

    def run(heading):
        (block,) = code_blocks(RECIPES[heading])
        exec(compile(block, heading, "exec"), variables := {})
        return variables

    return run


def check_sales(table):
    assert table.column_names == ["id", "price", "sold"]
    table = table.sort_by("id")
    assert table["id"].to_pylist() == IDS.tolist()
    for name, x in {"price": np.sqrt(IDS), "sold": IDS % 7}.items():
        assert_allclose(table[name], (x - x.mean()) / x.std(), atol=1e-13)


def test_every_recipe_has_a_test():
    tests = Path(__file__).read_text("utf-8")
    assert [heading for heading in RECIPES if f'"{heading}"' not in tests] == []


def test_spark(recipe, monkeypatch):
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    variables = recipe("Spark")
    with variables["spark"]:
        assert len(variables["parts"]) > 1
        check_sales(variables["scaled"].toArrow())
        with pytest.raises(TypeError, match="mapInArrow"):
            fastnorm.fit(variables["sales"])


def test_duckdb(recipe):
    recipe("DuckDB")
    check_sales(pyarrow.parquet.read_table("scaled.parquet"))


def test_duckdb_with_another_query_before_the_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = code_blocks(RECIPES["DuckDB"])
    *setup, write = code.replace("range(1000)", "range(3_000_000)").splitlines()
    exec("\n".join([*setup, 'duckdb.sql("SELECT 1").fetchall()', write]), {})
    assert pyarrow.parquet.read_metadata("scaled.parquet").num_rows == 3_000_000


def test_datasets(recipe):
    scaled = recipe("Hugging Face `datasets`")["scaled"]
    train = np.sqrt(scaled["train"][:]["id"])
    assert (len(train), len(scaled["test"])) == (800, 200)
    for split in scaled.values():
        expected = (np.sqrt(split[:]["id"]) - train.mean()) / train.std()
        assert_allclose(split[:]["price"], expected, atol=1e-13)


def test_anndata(recipe):
    variables = recipe("AnnData")
    cells, counts = variables["cells"], variables["counts"].astype(float)
    mean, std = counts.mean(0), counts.std(0, ddof=1)
    assert_allclose(cells.layers["scaled"], ((counts - mean) / std).clip(-10, 10), atol=1e-6)
    assert_allclose(cells.var[["mean", "std"]].T, [mean, std])
    assert_allclose(cells.layers["still sparse"].toarray(), (counts / std).clip(0, 10), rtol=2e-7)


@pytest.mark.parametrize("examples", [1000, 2])
def test_ranks(tmp_path, examples):
    """Three ranks can share neither number evenly, and with two examples one rank has none."""
    (code,) = code_blocks(RECIPES["Statistics across PyTorch ranks"])
    code = code.replace("2000.0", str(2.0 * examples)).replace("1000", str(examples))
    (tmp_path / "ranks.py").write_text(code)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "ranks.py"], cwd=tmp_path, env=environment, timeout=200)
    X = np.sqrt(np.arange(2 * examples, dtype="f4")).astype(float).reshape(-1, 2)
    [text] = {(tmp_path / f"scaler-{rank}.json").read_text() for rank in range(3)}
    scaler = fastnorm.from_dict(json.loads(text))
    assert_allclose([scaler.center, scaler.scale], [X.mean(0), X.std(0)], 1e-6)


def test_checkpoint(recipe):
    variables = recipe("A PyTorch checkpoint without the training data")
    X, served = variables["X"], variables["served"]
    assert served(X).equal(variables["trained"](X))
    clipped = X.numpy().astype(float).clip(*np.percentile(X, [1, 99], 0))
    expected = ((clipped - clipped.mean(0)) / clipped.std(0)).clip(-2, 2)
    assert_allclose(served[0](X), expected, atol=1e-5)


def test_torchvision(recipe):
    variables = recipe("torchvision")
    torch, v2 = variables["torch"], variables["v2"]
    images, scaled = (torch.cat([x for x, _ in variables[name]]) for name in ("plain", "scaled"))
    pixels = v2.ToDtype(torch.float64, scale=True)(images)
    mean, std = pixels.mean((0, 2, 3)), pixels.std((0, 2, 3), correction=0)
    expected = v2.Normalize(mean.tolist(), std.tolist())(pixels)
    assert scaled.dtype == torch.float32
    assert_allclose(scaled, expected, atol=3e-7)
    published = fastnorm.Scaler(255 * mean.numpy(), 255 * std.numpy(), axis=(0, 2, 3))
    assert_allclose(published.transform(images), expected, atol=1e-13)
