#!/usr/bin/env bash
# Checks that every build vectorizes and gives the same bits: gcc and clang, an x86-64 CPU
# without AVX2, and aarch64. Needs Debian or Ubuntu on x86-64, a .venv of the distribution's
# Python version, and: apt-get install clang qemu-user gcc-aarch64-linux-gnu
set -euo pipefail
root=$PWD
python=$root/.venv/bin/python
version=$("$python" -c "import sys; print('%d.%d' % sys.version_info[:2])")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
    mkdir "$work/$1"
    cp -r setup.py pyproject.toml README.md src fastnorm tests/digest.py "$work/$1"
    (cd "$work/$1" && find fastnorm -name "*.so" -delete && "$python" setup.py --quiet build_ext --inplace)
}

# Arguments: objdump, a build, an instruction set, and how that spells a packed float64 product.
vectorizes() {
    for loop in accumulate mapping; do
        library=("$work/$2/fastnorm/_kernels/loops/${loop}_$3"*.so)
        count=$("$1" --disassemble --no-show-raw-insn "${library[0]}" | grep -cE "$4")
        echo "$2, $3: $count packed products in $loop"
        [ "$count" -ge 64 ]
    done
}

# Arguments: a label, the instruction set that must run, and the command that runs digest.py,
# which fails unless it finds the known digest.
agrees() {
    found=$("${@:3}")
    echo "$1: $found"
    [ "${found% *}" = "$2" ]
}

runnable=$("$python" -c "from fastnorm._kernels import dispatch; print(*dispatch.available())")
for compiler in gcc clang; do
    CC=$compiler LDSHARED="$compiler -shared" build $compiler
    vectorizes objdump $compiler avx512 "vmulpd.*zmm"
    vectorizes objdump $compiler avx2 "vmulpd.*ymm"
    vectorizes objdump $compiler baseline "\smulpd"
    for simd in $runnable; do
        agrees $compiler $simd env FASTNORM_SIMD=$simd "$python" "$work/$compiler/digest.py"
    done
done
agrees "no AVX2" baseline env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem "$python" "$work/gcc/digest.py"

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
    CFLAGS="-I$arm/usr/include/python$version -idirafter $arm/usr/include" build aarch64
vectorizes $cross-objdump aarch64 baseline "fmul.*[.]2d"
agrees aarch64 baseline env -u OPENBLAS_CORETYPE PYTHONHOME="$arm/usr" PYTHONPATH="$work/numpy" \
    qemu-aarch64 -L "$arm" "$arm/usr/bin/python$version" "$work/aarch64/digest.py"
echo "all builds agree"
