#!/usr/bin/env bash
# Compiles and links for both architectures of macOS, with Zig's clang. Nothing is run.
source scripts/common.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Arguments: Apple's name for the architecture, conda's and Zig's, and the loops that it must get.
builds_for() {
    local cc="$python -m ziglang cc -target $3-macos.11.0" headers=$work/$1/python tree=$work/$1/project
    need_conda "$headers" "$2" "python=$version" numpy
    local includes="-I$headers/include/python$version"
    includes+=" -I$headers/lib/python$version/site-packages/numpy/_core/include"
    _PYTHON_HOST_PLATFORM=macosx-11.0-$1 SETUPTOOLS_EXT_SUFFIX=.so CC=$cc CFLAGS="-DNDEBUG $includes" \
        LDSHARED="$cc -shared -Wl,-undefined,dynamic_lookup" build "$tree"

    libraries=$(find "$tree/fastnorm" -name "*.so")
    formats=$(file --brief $libraries | cut -d " " -f 1-3 | sort -u)
    loops=$(sed -n 's/.*_loops_\(.*\)[.]so$/\1/p' <<< "$libraries" | sort -u | xargs)
    echo "macOS: $(wc -l <<< "$libraries") modules in $formats, with loops for $loops"
    [ "$formats" = "Mach-O 64-bit $1" ]
    [ "$loops" = "$4" ]
}

need_packages file
builds_for arm64 osx-arm64 aarch64 baseline
builds_for x86_64 osx-64 x86_64 "avx2 avx512 baseline"
