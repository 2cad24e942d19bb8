import shutil

import pytest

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
        ("tqdm", "progress", "fastnorm.fit([1], progress=True)"),
        ("matplotlib", "plot", "fastnorm.report([1]).plot()"),
    ],
)
def test_a_missing_extra_gives_its_install_command(module, extra, use):
    error = run_python(f"import sys, fastnorm; sys.modules[{module!r}] = None; {use}", check=False)
    assert "ImportError" in error and f'pip install ".[{extra}]"' in error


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
