#!/usr/bin/env bash
# Builds for free-threaded Python, and runs the tests of threads and of the public calls there.
source scripts/common.sh
need_free_threaded
build build/free-threaded/project "$free_threaded"
cd build/free-threaded/project
"$free_threaded" -c "import sys, fastnorm; assert not sys._is_gil_enabled()"
"$free_threaded" -m pytest --quiet -rs --hypothesis-profile quick \
    tests/runtime tests/scaling/test_jobs.py tests/api/test_{compiled_shortcut,textbook}.py "$@"
