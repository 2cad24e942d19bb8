#!/usr/bin/env bash
# Cross-builds for Windows with MinGW, and runs the digest and the tests under Wine. Needs Debian or
# Ubuntu on x86-64. Arguments go to pytest.
source scripts/common.sh
work=$PWD/build/windows
windows=$work/python
packages=$windows/Lib/site-packages
cross=x86_64-w64-mingw32-gcc

need_packages wine wine64 gcc-mingw-w64-x86-64-win32
need_conda "$windows" win-64 "python=$version"
need_group windows "$windows/has-group" "$python" -m pip install --upgrade --no-warn-conflicts \
    --target "$packages" --platform win_amd64 --only-binary :all:

# Wine 8 lacks this library, from which Polars, like all Rust code, takes random numbers.
$cross -shared -o "$windows/bcryptprimitives.dll" -x c - -ladvapi32 <<'C'
#include <windows.h>
#include <ntsecapi.h>
BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
C

_PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.pyd CC=$cross \
    CFLAGS="-DNDEBUG -I$windows/include -I$packages/numpy/_core/include" \
    LDSHARED="$cross -shared $windows/python${version/./}.dll" build "$work/project"
simds=$(runnable)

# NumPy crashes on Wine's own C runtime, so Microsoft's is preferred.
export WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b" WINEDEBUG=-all WINEPATH=$windows/Library/bin
# Wine's own folder links to the root of the disk, so it is kept out of the clone.
WINEPREFIX=$(mktemp -d)
export WINEPREFIX
trap 'wineserver --kill || true; rm -rf "$WINEPREFIX"' EXIT
cd "$work/project"

# Python under Wine starts only if its streams are pipes.
on_windows() {
    wine "$windows/python.exe" "$@" < /dev/null 2>&1 | stdbuf -o0 tr -d '\r'
}

wineboot --init 2> /dev/null
for simd in $simds; do
    FASTNORM_SIMD=$simd agrees Windows "$simd" on_windows digest.py
done
on_windows -m pytest --quiet -rsf --numprocesses auto --maxprocesses 4 --dist worksteal \
    --hypothesis-profile quick -o faulthandler_timeout=180 -o faulthandler_exit_on_timeout=true "$@"
