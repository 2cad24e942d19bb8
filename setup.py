"""Builds a module from each .pyx file in src/. The metadata is in pyproject.toml.

A file whose name ends in "_loops" becomes one module for each instruction set."""

import copy
import os
import runpy
import subprocess
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("FASTNORM_SANITIZE") == "1"
BUILD = Path("build/checked" if SANITIZE else "build/release")
PACKAGE = "fastnorm._kernels"
# Cython finds a cimport by its package path, so src/ is copied to a folder with that path.
STAGE = BUILD / "cython" / "fastnorm" / "_kernels"
# Only these folders have no hot loops in their jobs, and so need less optimizing.
COLD_FOLDERS = ("arrays", "runtime")
INSTRUCTION_SETS = runpy.run_path("fastnorm/_kernels/instruction_sets.py")["INSTRUCTION_SETS"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "initializedcheck": SANITIZE,
    "emit_code_comments": SANITIZE,  # Quoting the source would nearly double the size of the C.
    "show_performance_hints": not SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "freethreading_compatible": True,
}

# None of these changes a value. Contraction into fused multiply-adds would, so it is off; the
# -fno-*math flags only let the compiler vectorize selects and square roots.
GNU_FLAGS = [
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-Wno-unused-function",
    "-fno-strict-aliasing",  # One buffer holds float32 or float64.
]
# Loops outside src/scaling/ leave vectorizing to the compiler. gcc would unroll one over 16 lanes
# first, and then fail to; and it would turn their copy into narrow stores, which stall wide loads.
GCC_LOOP_FLAGS = ["--param=max-completely-peel-times=8", "-fno-tree-loop-distribute-patterns"]
# It would also leave short loops to straddle two cache lines, which slows them.
GCC_LOOP_FLAGS += ["-falign-loops=32", "--param=align-threshold=10000"]
SANITIZER_FLAGS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# MinGW's own fmaf rounds twice, so the Universal CRT's is linked first. And its gcc spills vectors
# to a stack that Windows does not align for them.
MINGW_LIBRARIES = ["ucrt"]
MINGW_FLAGS = ["-DMS_WIN64", "-D_UCRT", "-Wa,-muse-unaligned-vector-move"]
MSVC_FLAGS = ["/O2", "/fp:precise"]  # A pragma in platform.pxd turns contraction off.


def targets_x86_64() -> bool:
    """Tell whether the build is for x86-64 alone. macOS sets ARCHFLAGS to cross-compile."""
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    return ("x86_64" in target or "amd64" in target) and "arm64" not in target


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or True

    def build_extension(self, ext: Extension) -> None:
        simd = INSTRUCTION_SETS.get(ext.name.rpartition("_")[2])
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = [*MSVC_FLAGS, *(simd.msvc_flags if simd else ())]
        else:
            has_loops = simd or ext.name.split(".")[2] not in COLD_FOLDERS
            ext.extra_compile_args = GNU_FLAGS + (["-O3", "-DHAS_LOOPS"] if has_loops else ["-O2"])
            if sysconfig.get_platform().startswith("win"):
                ext.extra_compile_args += MINGW_FLAGS
                ext.libraries, ext.extra_link_args = MINGW_LIBRARIES, ["-static-libgcc"]
            else:
                ext.libraries = ["m"]  # It has fmaf and fetestexcept, among others.
            if simd:
                ext.extra_compile_args += simd.gnu_flags
            if ext.name.endswith(".window_jobs"):
                # Packed into one vector, the mean of a running sum would wait for its variance.
                ext.extra_compile_args += ["-fno-tree-slp-vectorize"]
            if simd and not ext.name.startswith(f"{PACKAGE}.scaling."):
                version = subprocess.check_output([*self.compiler.compiler_so, "--version"])
                if b"clang" not in version:
                    ext.extra_compile_args += GCC_LOOP_FLAGS
        if SANITIZE:
            ext.extra_compile_args += SANITIZER_FLAGS
            ext.extra_link_args = SANITIZER_FLAGS
        super().build_extension(ext)


def write_if_changed(path: Path, content: bytes) -> None:
    """Write a file. An unchanged one keeps its time, so that it is not built again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


def stage_sources() -> None:
    """Copy src/ to STAGE, and remove the copies of files that no longer exist."""
    for folder in ("..", ".", *os.listdir("src")):
        write_if_changed(STAGE / folder / "__init__.py", b"")
    for source in Path("src").glob("*/*"):
        write_if_changed(STAGE / source.relative_to("src"), source.read_bytes())
    for staged in list(STAGE.glob("*/*.p[xy][dix]")):
        if not ("src" / staged.relative_to(STAGE)).exists():
            staged.unlink()


def translate_to_c() -> list[Extension]:
    """Make a module of each .pyx file, and one of the helper code that Cython lets them share."""
    shared = Extension(f"{PACKAGE}.fastnorm_cython", [(STAGE / "fastnorm_cython.c").as_posix()])
    modules = [
        Extension(
            f"{PACKAGE}.{source.parent.name}.{source.stem}",
            [source.as_posix()],
            include_dirs=[numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for source in sorted(STAGE.glob("*/*.pyx"))
    ]
    return cythonize(
        [shared, *modules],
        include_path=[STAGE.parent.parent.as_posix()],
        shared_utility_qualified_name=shared.name,
        nthreads=os.cpu_count() if os.name == "posix" else 0,
        compiler_directives=DIRECTIVES,
    )


def for_instruction_set(loops: Extension, simd: str) -> Extension:
    """Return a module that compiles the same C under a name that ends in the instruction set."""
    source = Path(loops.sources[0])
    wrapper = source.with_stem(f"{source.stem}_{simd}")
    lines = [
        f'#define SIMD_NAME "{simd}"',
        f"#define PyInit_{source.stem} PyInit_{wrapper.stem}",
        f'#include "{source.name}"',
    ]
    write_if_changed(wrapper, "".join(f"{line}\n" for line in lines).encode())
    module = copy.deepcopy(loops)
    module.name = f"{loops.name}_{simd}"
    module.sources = [wrapper.as_posix()]
    module.depends += loops.sources
    return module


def extensions() -> list[Extension]:
    """List the modules. The slowest to compile come first, so that no core is left idle."""
    stage_sources()
    modules = sorted(translate_to_c(), key=lambda module: -os.path.getsize(module.sources[0]))
    loops = [module for module in modules if module.name.endswith("_loops")]
    jobs = [module for module in modules if not module.name.endswith("_loops")]
    simds = list(INSTRUCTION_SETS) if targets_x86_64() else ["baseline"]
    return [for_instruction_set(module, simd) for module in loops for simd in simds] + jobs


if __name__ == "__main__":
    setup(
        options={"build": {"build_base": BUILD.as_posix()}},
        cmdclass={"build_ext": BuildKernels},
        ext_modules=extensions(),
    )
