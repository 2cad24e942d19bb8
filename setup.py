"""Builds the kernels once per instruction set. The metadata is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("FASTNORM_SANITIZE") == "1"
BUILD = "build/checked" if SANITIZE else "build/release"

# None of these changes a value. Contraction into fused multiply-adds would, so it is off; the
# -fno-*math flags only let the compiler vectorize selects and square roots.
GNU_FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-fno-strict-aliasing",  # one buffer holds float32 or float64
]
SANITIZER_FLAGS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
MSVC_FLAGS = ["/O2", "/fp:precise"]


def targets_x86_64() -> bool:
    """ARCHFLAGS is how macOS cross-compiles; a universal build gets the portable kernels only."""
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    return ("x86_64" in target or "amd64" in target) and "arm64" not in target


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or True

    def build_extension(self, ext: Extension) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        ext.extra_compile_args = list(MSVC_FLAGS if msvc else GNU_FLAGS)
        if ext.name.endswith("avx2"):
            ext.extra_compile_args.append("/arch:AVX2" if msvc else "-mavx2")
        if SANITIZE:
            ext.extra_compile_args += SANITIZER_FLAGS
            ext.extra_link_args = SANITIZER_FLAGS
        super().build_extension(ext)


def extension(name: str) -> Extension:
    return Extension(
        f"fastnorm.{name}",
        [f"src/{name}.pyx"],
        depends=sorted(path.as_posix() for path in Path("src").glob("*.pxi")),
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    )


names = ["_cpu", "_kernels_baseline"] + (["_kernels_avx2"] if targets_x86_64() else [])
setup(
    options={"build": {"build_base": BUILD}},
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        [extension(name) for name in names],
        build_dir=f"{BUILD}/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
)
