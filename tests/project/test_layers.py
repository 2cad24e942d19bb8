"""Which module may import which."""

import ast

from ..helpers import ROOT

# Each may import only those below it, and its own line's.
LAYERS = [
    {"__init__", "preprocessing", "_report", "_torch"},
    {"_api", "_textbook", "_zscore", "_loading"},
    {"_scaler", "_stats", "_groups"},
    {"_fitting"},
    {"_saving"},
    {"_sources"},
    {"_statistics"},
    {"_core"},
    {"_kernels", "_version"},
]
EXCEPTIONS = {("_scaler", "preprocessing"), ("_scaler", "_torch")}


def imports():
    for path in (ROOT / "fastnorm").rglob("*.py"):
        parts = path.relative_to(ROOT / "fastnorm").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = [*parts[: len(parts) - node.level], *(node.module or "").split(".")]
                for alias in node.names:
                    yield parts[0], next(name for name in [*base, alias.name] if name)


def test_imports_go_down_the_layers():
    depth = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    found = set(imports())
    assert {pair for pair in found if depth[pair[0]] > depth[pair[1]]} == EXCEPTIONS
    assert {user for user, used in found if used == "_kernels"} == {"_core"}
