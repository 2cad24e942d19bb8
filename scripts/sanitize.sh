#!/usr/bin/env bash
# Runs the tests on kernels built with bounds checks, AddressSanitizer and UBSan (Linux, gcc).
set -euo pipefail
bin=$PWD/.venv/bin
tree=build/sanitize

rm -rf "$tree"
CC=gcc FASTNORM_SANITIZE=1 "$bin/pip" install --quiet --no-deps --target "$tree" .
cp -r src tests benchmarks docs examples README.md CHANGELOG.md pyproject.toml "$tree"
cd "$tree"

# libstdc++ must load with ASan, or the first C++ exception in another library aborts.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
# CPython itself frees little at exit, so a leak report would be all noise.
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1

for library in $(find fastnorm -name "*.so"); do grep -q __asan_init "$library"; done
"$bin/python" -c "import fastnorm, os; assert fastnorm.__file__.startswith(os.getcwd())"
# Two files only run other people's code. And a fork can leave ASan's own allocator locked, if
# another thread is in it. Nor can ASan run under a limit on the address space.
"$bin/python" -m pytest --quiet --capture=sys --numprocesses auto --maxprocesses 4 --dist worksteal \
    --hypothesis-profile quick --ignore tests/api/test_docstrings_and_types.py \
    --ignore tests/project/test_benchmark_peers.py \
    --deselect tests/rules/test_nothing_crashes.py::test_a_fit_that_runs_out_of_memory_says_so \
    --deselect tests/saving/test_npz.py::test_false_sizes_are_refused_under_a_memory_cap \
    --deselect tests/runtime/test_threads.py::test_forking_while_another_thread_computes "$@"
