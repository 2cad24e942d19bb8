import importlib
import re
import shutil
import tomllib

import pytest

import fastnorm
from fastnorm._core.optional import OLDEST

from ..helpers import ROOT, run_python


def test_import_and_plain_use_load_no_optional_library():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import fastnorm
        fastnorm.standardize([1, 2]), fastnorm.zscore([1, 2]), str(fastnorm.report([1, 2]))
        loaded = {name.split(".")[0] for name in set(sys.modules) - before}
        print(*sorted(n for n in loaded - sys.stdlib_module_names - {"numpy"} if "cython" not in n))
    """
    assert run_python(code) == "fastnorm"


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("sklearn", "sklearn", "from fastnorm import preprocessing"),
        ("torch", "torch", "fastnorm.fit([1]).to_torch()"),
        ("skl2onnx", "onnx", "fastnorm.preprocessing.register_onnx()"),
        ("pandas", "pandas", "fastnorm.fit([1]).to_frame()"),
        ("tqdm", "progress", "fastnorm.fit([1], progress=True)"),
        ("matplotlib", "plot", "fastnorm.report([1]).plot()"),
    ],
)
def test_a_missing_extra_gives_its_install_command(module, extra, use):
    error = run_python(f"import sys, fastnorm; sys.modules[{module!r}] = None; {use}", check=False)
    assert "ImportError" in error and f'pip install ".[{extra}]"' in error


def test_an_extra_that_is_there_but_broken_is_not_called_missing(tmp_path):
    (tmp_path / "skl2onnx.py").write_text("from sklearn.linear_model import LongGone")
    code = "from fastnorm import preprocessing; preprocessing.register_onnx()"
    error = run_python(code, check=False, PYTHONPATH=str(tmp_path))
    assert "installed but cannot be imported" in error and "LongGone" in error
    assert "pip install" not in error


@pytest.mark.parametrize(
    ("library", "version", "make"),
    [
        ("pandas", "2.1.4", "Series"),
        ("polars", "1.9.0", "Series"),
        ("pyarrow", "17.0.0", "array"),
        ("zarr", "3.1.2", "array"),
    ],
)
def test_a_library_that_is_too_old_is_named(library, version, make, monkeypatch):
    module = importlib.import_module(library)
    data = getattr(module, make)([1.0, 3])
    monkeypatch.setattr(module, "__version__", version)
    with pytest.raises(TypeError, match=f"needs {library} {OLDEST[library]} or later"):
        fastnorm.stats(data)


def test_the_oldest_versions_that_are_stated_are_those_that_are_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())

    def versions(requirements, relation):
        pattern = rf"([\w-]+)(?:\[\S*\])?{relation}(\d+(?:\.\d+)*)"
        return dict(re.findall(pattern, " ".join(requirements)))

    tested = versions(project["dependency-groups"]["oldest"], "==")
    table = (ROOT / "docs" / "building.md").read_text().partition("## Oldest versions")[2]
    assert dict(re.findall(r"`([\w-]+)` (\d+(?:\.\d+)*)", table.partition("##")[0])) == tested
    assert OLDEST.items() <= tested.items()
    for requirements in project["project"]["optional-dependencies"].values():
        assert versions(requirements, ">=").items() <= tested.items()


def test_an_unbuilt_clone_says_what_to_do(tmp_path):
    shutil.copytree(
        ROOT / "fastnorm", tmp_path / "fastnorm", ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    code = f"""
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if "editable" not in f.__module__]
        sys.path.insert(0, {str(tmp_path)!r})
        import fastnorm
    """
    assert "pip install -e ." in run_python(code, check=False)
