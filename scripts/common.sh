# What the scripts that build for other compilers and systems share. They run from the clone's root.
set -euo pipefail
python=$PWD/.venv/bin/python
version=$("$python" -c "import sys; print('%d.%d' % sys.version_info[:2])")

# Installs those of the Debian packages that are missing.
need_packages() {
    [ "$(dpkg-query --show --showformat '${Status}\n' "$@" 2>&1 | grep -c "ok installed")" = $# ] && return
    echo "Installing $*"
    local root=
    [ "$(id -u)" = 0 ] || root=sudo
    $root apt-get -qq update
    $root apt-get -qq install --no-install-recommends "$@"
}

# Arguments: a folder, a platform and packages, as for conda_env.py. A finished folder is kept.
need_conda() {
    [ -e "$1/ready" ] || { "$python" scripts/conda_env.py "$@" && touch "$1/ready"; }
}

# Arguments: a dependency group, the file that marks it as installed, and the command for pip.
need_group() {
    [ "$2" -nt pyproject.toml ] || { "${@:3}" --quiet --group "$1" && touch "$2"; }
}

# Sets $free_threaded to a Python without the GIL, which has what the tests need.
need_free_threaded() {
    local folder=$PWD/build/free-threaded/python
    free_threaded=$folder/bin/python
    need_conda "$folder" native python-freethreading=3.14 pip
    need_group free-threaded "$folder/has-group" "$free_threaded" -m pip install
}

# Arguments: a folder, and a Python if not that of .venv. Copies the project there and compiles it
# by setup.py, so with the flags that users get. A second time, only what has changed is compiled.
build() {
    echo "Compiling in $1, which takes a few minutes"
    [ "$1/build" -nt setup.py ] || rm -rf "$1"
    mkdir -p "$1"
    rm -rf "$1"/{benchmarks,docs,examples,fastnorm,src,tests}
    tar --create --exclude "*.so" --exclude __pycache__ setup.py pyproject.toml ./*.md \
        benchmarks docs examples fastnorm src tests | tar --extract --directory "$1"
    cp tests/digest.py "$1"  # beside the package, so that it imports this copy
    (cd "$1" && "${2:-$python}" setup.py --quiet build_ext --inplace > build.log)
}

# Arguments: a label, the instruction set that must run, and the command that runs digest.py,
# which fails unless it finds the known digest.
agrees() {
    printed=$("${@:3}")
    echo "$1: $printed"
    [ "${printed% *}" = "$2" ]
}

# The instruction sets that this CPU runs.
runnable() {
    "$python" -c "from fastnorm._kernels import dispatch; print(*dispatch.available())"
}
