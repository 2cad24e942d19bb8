"""Chooses the build of the loops that this CPU runs."""

import importlib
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
    """The instruction sets that this CPU runs and this build holds, best last."""
    features, folder = cpu_features(), os.path.join(os.path.dirname(job.__file__), "..", "scaling")
    built = {file.partition(".")[0].rpartition("_")[2] for file in os.listdir(folder)}
    return [
        name
        for name, needs in INSTRUCTION_SETS.items()
        if name in built and needs.cpu_features <= features
    ]


def use(name: str) -> None:
    """Point the jobs at one build. No job may be running."""
    global _active
    modules = [importlib.import_module(f"fastnorm._kernels.{m}_{name}") for m in _LOOP_MODULES]
    (_active,) = {module.install(job.LOOP_TABLE) for module in modules}


def active() -> str:
    """The name that the compiled loops give themselves."""
    return _active


def _chosen() -> str:
    names = available()
    name = os.environ.get("FASTNORM_SIMD", "").strip().lower() or names[-1]
    if name not in names:
        raise ImportError(f"FASTNORM_SIMD is {name!r}, but this machine offers {names}: unset it")
    return name


use(_chosen())
