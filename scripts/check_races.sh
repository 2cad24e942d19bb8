#!/usr/bin/env bash
# Runs tests of threads on free-threaded Python, with ThreadSanitizer on the kernels (Linux, gcc).
source scripts/common.sh
work=$PWD/build/free-threaded/races
hints=$PWD/build/free-threaded/race_hints.o
export TSAN_OPTIONS="ignore_noninstrumented_modules=1 history_size=7"
TSAN_OPTIONS+=" suppressions=$PWD/scripts/races_ignored.txt"

need_free_threaded
gcc -c -fPIC -fvisibility=hidden $("$free_threaded"3-config --includes) -o "$hints" scripts/race_hints.c
wrapped=--wrap=PyCriticalSection_Begin,--wrap=PyCriticalSection_End,--wrap=_Py_DecRefShared
# A platform without an architecture gets the portable loops alone. Threads do the same in the others.
_PYTHON_HOST_PLATFORM=linux CC=gcc CFLAGS="-DNDEBUG -fsanitize=thread" \
    LDSHARED="gcc -shared -fsanitize=thread $hints -Wl,$wrapped" build "$work" "$free_threaded"
cd "$work"

# ThreadSanitizer's fixed addresses can collide with randomized ones. A race makes it exit with 66.
watched() {
    setarch --addr-no-randomize env LD_PRELOAD="$(gcc -print-file-name=libtsan.so)" "$free_threaded" "$@"
}

# First a race on purpose, which it must find in spite of the hints: two threads write one array.
status=0
watched - 2> /dev/null <<'PYTHON' || status=$?
import threading, numpy as np, fastnorm
X, scaler, start = np.ones((500, 20)), fastnorm.Scaler(np.zeros(20), 1), threading.Barrier(2)
def work():
    start.wait()
    for _ in range(200):
        scaler.transform(X, out=X)
for _ in range(2):
    threading.Thread(target=work).start()
PYTHON
[ $status = 66 ] || { echo "ThreadSanitizer missed a known race"; exit 1; }

watched -m pytest --quiet --capture=sys tests/runtime/test_shared_scalers.py \
    tests/runtime/test_threads.py::test_same_bits_on_every_instruction_set_and_thread_count "$@"
