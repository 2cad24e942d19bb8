"""The builds of the loops, best last. setup.py reads this file too."""

from typing import NamedTuple


class InstructionSet(NamedTuple):
    cpu_features: frozenset[str] = frozenset()  # They are named in src/runtime/cpu.pxi.
    gnu_flags: tuple[str, ...] = ()
    msvc_flags: tuple[str, ...] = ()


_AVX2 = frozenset({"avx2", "f16c", "fma"})
_AVX2_FLAGS = ("-mavx2", "-mf16c", "-mfma", "-mpopcnt")
_AVX512_FLAGS = ("-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512")

INSTRUCTION_SETS = {
    "baseline": InstructionSet(),
    "avx2": InstructionSet(_AVX2, _AVX2_FLAGS, ("/arch:AVX2",)),
    "avx512": InstructionSet(_AVX2 | {"avx512"}, _AVX2_FLAGS + _AVX512_FLAGS, ("/arch:AVX512",)),
}
