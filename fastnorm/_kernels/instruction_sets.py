"""The builds of the loops, best last. setup.py reads this file too."""

from typing import NamedTuple


class InstructionSet(NamedTuple):
    cpu_features: frozenset[str] = frozenset()  # as src/jobs/cpu.pyx names them
    gnu_flags: tuple[str, ...] = ()
    msvc_flags: tuple[str, ...] = ()


INSTRUCTION_SETS = {
    "baseline": InstructionSet(),
    "avx2": InstructionSet(frozenset({"avx2", "f16c"}), ("-mavx2", "-mf16c"), ("/arch:AVX2",)),
    "avx512": InstructionSet(
        frozenset({"avx2", "f16c", "avx512"}),
        (
            *(f"-mavx512{part}" for part in ("f", "dq", "bw", "vl")),
            "-mf16c",
            "-mprefer-vector-width=512",
        ),
        ("/arch:AVX512",),
    ),
}
