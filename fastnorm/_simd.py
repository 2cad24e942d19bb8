"""Chooses the build of the kernels that this CPU runs."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

try:
    from ._cpu import has_avx2
except ImportError as error:
    raise ImportError(
        f"fastnorm's compiled kernels are not built in {os.path.dirname(__file__)}. In a clone, "
        "run `pip install -e .`; if fastnorm is installed elsewhere, start Python outside the "
        "clone, whose fastnorm/ folder hides the installed one."
    ) from error


def available() -> list[str]:
    """The instruction sets that this CPU runs and this build holds, best last."""
    if has_avx2():
        from importlib.util import find_spec

        if find_spec("fastnorm._kernels_avx2"):
            return ["baseline", "avx2"]
    return ["baseline"]


def load(name: str) -> ModuleType:
    return importlib.import_module(f"fastnorm._kernels_{name}")


def _chosen() -> str:
    names = available()
    name = os.environ.get("FASTNORM_SIMD", "").strip().lower() or names[-1]
    if name not in names:
        raise ImportError(f"FASTNORM_SIMD is {name!r}, but this machine offers {names}: unset it")
    return name


if TYPE_CHECKING:
    from . import _kernels_baseline

    kernels = _kernels_baseline
else:
    kernels = load(_chosen())
