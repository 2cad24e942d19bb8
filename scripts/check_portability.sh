#!/usr/bin/env bash
# Checks that every build uses vectors and gives the known bits: gcc and clang, an x86-64 CPU
# without AVX2, plain C, and aarch64. Needs Debian or Ubuntu on x86-64, and a .venv of the
# distribution's Python version.
source scripts/common.sh
need_packages clang qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Arguments: objdump, a build, an instruction set, and how that spells a packed float64 product.
vectorizes() {
    library=("$work/$2/fastnorm/_kernels/scaling/scaling_loops_$3"*.so)
    count=$("$1" --disassemble --no-show-raw-insn "${library[0]}" | grep -cE "$4")
    echo "$2, $3: $count packed products"
    [ "$count" -ge 128 ]
}

simds=$(runnable)
for compiler in gcc clang; do
    CC=$compiler LDSHARED="$compiler -shared" build "$work/$compiler"
    vectorizes objdump $compiler avx512 "vfmadd.*pd.*zmm"
    vectorizes objdump $compiler avx2 "vfmadd.*pd.*ymm"
    vectorizes objdump $compiler baseline "\smulpd"
    for simd in $simds; do
        agrees $compiler $simd env FASTNORM_SIMD=$simd "$python" "$work/$compiler/digest.py"
    done
done
agrees "no AVX2" baseline env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem "$python" "$work/gcc/digest.py"

# The vectors that other architectures get. A platform without an architecture has no other loops.
_PYTHON_HOST_PLATFORM=linux CFLAGS="-DNDEBUG -DPLAIN_C_VECTORS" build "$work/plain"
agrees "plain C" baseline "$python" "$work/plain/digest.py"

# An aarch64 Python and NumPy, unpacked into a folder: the system's packages are left alone.
arm=$work/arm
mkdir -p "$arm" "$work"/apt/{lists,archives}/partial
touch "$work/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt"
    -o Debug::NoLocking=1)
"${apt[@]}" update
mkdir "$work/debs"
packages=$("${apt[@]}" install --simulate --no-install-recommends "python$version" "libpython$version-dev" libstdc++6 | awk '/^Inst/ {print $2}')
(cd "$work/debs" && "${apt[@]}" download $packages)
for package in "$work"/debs/*.deb; do dpkg --extract "$package" "$arm"; done
"$python" -m pip install --quiet --target "$work/numpy" --only-binary :all: \
    --platform manylinux_2_28_aarch64 numpy

cross=aarch64-linux-gnu
_PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so CC=$cross-gcc LDSHARED="$cross-gcc -shared" \
    CFLAGS="-I$arm/usr/include/python$version -idirafter $arm/usr/include" build "$work/aarch64"
vectorizes $cross-objdump aarch64 baseline "fmla.*[.]2d"
agrees aarch64 baseline env -u OPENBLAS_CORETYPE PYTHONHOME="$arm/usr" PYTHONPATH="$work/numpy" \
    qemu-aarch64 -L "$arm" "$arm/usr/bin/python$version" "$work/aarch64/digest.py"
echo "all builds agree"
