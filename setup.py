"""Builds the jobs once, and the loops once per instruction set. Metadata is in pyproject.toml."""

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
STAGE = BUILD / "cython"
# The folders whose jobs have hot loops of their own, which no instruction set would help.
SCALAR_LOOPS = ("groups", "quantiles", "sklearn", "sparse", "windows")
INSTRUCTION_SETS = runpy.run_path("fastnorm/_kernels/instruction_sets.py")["INSTRUCTION_SETS"]

# None of these changes a value. Contraction into fused multiply-adds would, so it is off; the
# -fno-*math flags only let the compiler vectorize selects and square roots.
GNU_FLAGS = [
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-Wno-unused-function",
    "-fno-strict-aliasing",  # one buffer holds float32 or float64
]
# Loops outside src/scaling/ leave vectorizing to the compiler. gcc would unroll one over 16 lanes
# first, and then fail to; and it would turn their copy into narrow stores, which stall wide loads.
GCC_LOOP_FLAGS = ["--param=max-completely-peel-times=8", "-fno-tree-loop-distribute-patterns"]
# It would also leave short loops to straddle two cache lines, which halves their speed.
GCC_LOOP_FLAGS += ["-falign-loops=32", "--param=align-threshold=10000"]
SANITIZER_FLAGS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# MinGW's own fmaf rounds twice, so the Universal CRT's is linked first. And its gcc spills vectors
# to a stack that Windows does not align for them.
MINGW_LIBRARIES = ["ucrt"]
MINGW_FLAGS = ["-DMS_WIN64", "-D_UCRT", "-Wa,-muse-unaligned-vector-move"]
MSVC_FLAGS = ["/O2", "/fp:precise"]  # platform.pxd turns contraction off, by a pragma


def targets_x86_64() -> bool:
    """ARCHFLAGS is how macOS cross-compiles; a universal build gets the portable loops only."""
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
            is_hot = simd or ext.name.split(".")[2] in SCALAR_LOOPS
            ext.extra_compile_args = [*GNU_FLAGS, "-O3" if is_hot else "-O2"]
            if sysconfig.get_platform().startswith("win"):
                ext.extra_compile_args += MINGW_FLAGS
                ext.libraries, ext.extra_link_args = MINGW_LIBRARIES, ["-static-libgcc"]
            else:
                ext.libraries = ["m"]  # for fmaf and fetestexcept, among others
            if simd:
                ext.extra_compile_args += simd.gnu_flags
            if simd and not ext.name.startswith(f"{PACKAGE}.scaling."):
                version = subprocess.check_output([*self.compiler.compiler_so, "--version"])
                if b"clang" not in version:
                    ext.extra_compile_args += GCC_LOOP_FLAGS
        if SANITIZE:
            ext.extra_compile_args += SANITIZER_FLAGS
            ext.extra_link_args = SANITIZER_FLAGS
        super().build_extension(ext)


def staged(path: Path, content: bytes) -> str:
    """Cython finds a cimport by its package path, so src/ is copied to one. An unchanged file
    keeps its time, and is not built again."""
    target = STAGE.joinpath(*PACKAGE.split("."), path)
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists() or target.read_bytes() != content:
        target.write_bytes(content)
    return target.as_posix()


def extensions() -> list[Extension]:
    """Each .pyx file is a module. One whose name ends in "_loops" is one per instruction set."""
    # Cython's memoryview code, once for all. It writes the C file itself.
    shared = STAGE.joinpath(*PACKAGE.split("."), "fastnorm_cython.c").as_posix()
    modules = [Extension(f"{PACKAGE}.fastnorm_cython", [shared])]
    simds = list(INSTRUCTION_SETS) if targets_x86_64() else ["baseline"]
    for folder in ("..", ".", *os.listdir("src")):
        staged(Path(folder, "__init__.py"), b"")
    for source in sorted(Path("src").glob("*/*")):
        path, content = source.relative_to("src"), source.read_bytes()
        name = f"{PACKAGE}.{path.parent}.{path.stem}"
        if source.suffix != ".pyx":
            staged(path, content)
        elif path.stem.endswith("_loops"):
            for simd in simds:
                copy = staged(path.with_stem(f"{path.stem}_{simd}"), content)
                modules.append(Extension(f"{name}_{simd}", [copy], define_macros=[("SIMD", simd)]))
        else:
            macros = [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")]
            if path.parent.name in SCALAR_LOOPS:
                macros.append(("HAS_LOOPS", None))
            options = {"include_dirs": [numpy.get_include()], "define_macros": macros}
            modules.append(Extension(name, [staged(path, content)], **options))
    return modules


if __name__ == "__main__":
    setup(
        options={"build": {"build_base": BUILD.as_posix()}},
        cmdclass={"build_ext": BuildKernels},
        ext_modules=cythonize(
            extensions(),
            include_path=[STAGE.as_posix()],
            shared_utility_qualified_name=f"{PACKAGE}.fastnorm_cython",
            nthreads=os.cpu_count() if os.name == "posix" else 0,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "initializedcheck": SANITIZE,
                "show_performance_hints": not SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "binding": False,
                "freethreading_compatible": True,
            },
        ),
    )
