"""Which module may import which. Imports inside functions count too."""

import ast
from graphlib import TopologicalSorter

from ..helpers import ROOT

# Each may import only from its own line and those below it.
LAYERS = [
    {"__init__", "preprocessing", "_report", "_torch"},
    {"_api"},
    {"_methods"},
    {"_engine"},
    {"_sources"},
    {"_quantiles", "_windows"},
    {"_groups"},
    {"_inputs", "_saving"},
    {"_scaling"},
    {"_kernels"},
    {"_core", "_version"},
]
# Scaler.from_sklearn and Scaler.to_torch
UPWARD = {("_api.scaler", "preprocessing._convert"), ("_api.scaler", "_torch")}


def imports():
    """Pairs of modules, each named by its path in the package."""
    package = ROOT / "fastnorm"
    paths = {
        path.relative_to(package).with_suffix("").parts: path for path in package.rglob("*.py")
    }
    stubs = {path.relative_to(package).with_suffix("").parts for path in package.rglob("*.pyi")}
    for parts, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*parts[: -node.level], *(node.module.split(".") if node.module else ()))
                for alias in node.names:
                    meant = [(*base, alias.name), base, (*base, "__init__")]
                    used = next(each for each in meant if each in paths or each in stubs)
                    yield ".".join(parts), ".".join(used)


def test_imports_go_down_the_layers():
    depth = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    found = {pair: [depth[module.partition(".")[0]] for module in pair] for pair in imports()}
    assert {pair for pair, (user, used) in found.items() if user > used} == UPWARD


def test_no_import_runs_in_a_circle():
    graph = TopologicalSorter()
    for user, used in imports():
        graph.add(user, used)
    order = list(graph.static_order())  # which raises CycleError
    assert order.index("_sources.memory") < order.index("_sources.opening")
