"""Chooses the build of the loops that this CPU runs."""

import importlib.util
import os

from .instruction_sets import INSTRUCTION_SETS
from .runtime import job
from .runtime.system import cpu_features

_LOOP_MODULES = [
    "arrays.convert_loops",
    "scaling.scaling_loops",
    "quantiles.quantile_loops",
    "windows.window_loops",
    "sklearn.sklearn_loops",
]
_active = ""


def available() -> list[str]:
    """List the instruction sets that this CPU runs and this build holds, best last."""
    features = cpu_features()
    runnable = [name for name, needs in INSTRUCTION_SETS.items() if needs.cpu_features <= features]
    module = f"fastnorm._kernels.{_LOOP_MODULES[0]}"
    return [name for name in runnable if importlib.util.find_spec(f"{module}_{name}")]


def use(name: str) -> None:
    """Point the jobs at one build. No job may be running."""
    global _active
    modules = [importlib.import_module(f"fastnorm._kernels.{m}_{name}") for m in _LOOP_MODULES]
    (_active,) = {module.install(job.LOOP_TABLE) for module in modules}


def active() -> str:
    """Return the instruction set in use, as the compiled loops themselves report it."""
    return _active


def _chosen() -> str:
    names = available()
    name = os.environ.get("FASTNORM_SIMD", "").strip().lower() or names[-1]
    if name not in names:
        raise ImportError(f"FASTNORM_SIMD is {name!r}, but this machine offers {names}: unset it")
    return name


use(_chosen())
