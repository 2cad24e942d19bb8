#!/usr/bin/env bash
# For each Python given: installs the wheel made from the sdist, and the committed tree by git
# URL, in fresh environments outside the checkout, and runs the README's example and
# tests/digest.py in each. The git install builds with the oldest Cython that we declare.
set -euo pipefail
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
awk '/^```python/ {inside = 1; next} inside && /^```/ {exit} inside' README.md > "$work/example.py"
grep -q fastnorm "$work/example.py"
cp tests/digest.py "$work"
cython=$(sed -n 's/^requires = .*"Cython>=\([0-9.]*\)".*/\1/p' pyproject.toml)
cd "$work"
echo "Cython==$cython" > oldest.txt

run_example() {
    env/bin/python -W error example.py
    env/bin/python digest.py
    env/bin/python -c "
import sys, fastnorm, numpy
assert fastnorm.__file__.startswith(sys.prefix), fastnorm.__file__
print('ok: $1, Python', sys.version.split()[0], 'NumPy', numpy.__version__, fastnorm.info())"
}

for python in "$@"; do
    for source in wheel git; do
        "$python" -m venv --clear env
        if [ $source = git ]; then
            env/bin/pip install --quiet "pip>=25.3"
            env/bin/pip install --quiet --no-cache-dir --build-constraint oldest.txt "git+file://$root"
            # What Cython compiles registers a module named for its version.
            env/bin/python -c "import fastnorm, sys; assert '_cython_${cython//./_}' in sys.modules"
        else
            rm -rf wheels && mkdir wheels
            tag=$(env/bin/python -c "import sys; print('cp%d%d' % sys.version_info[:2])")
            cp "$root"/dist/*-"$tag"-*.whl wheels 2>/dev/null ||
                env/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$root"/dist/*.tar.gz
            env/bin/pip install --quiet wheels/*.whl
        fi
        run_example $source
        # NumPy 1.26 supports Python up to 3.12.
        if env/bin/python -c "import sys; sys.exit(sys.version_info >= (3, 13))"; then
            env/bin/pip install --quiet "numpy==1.26.*"
            run_example $source
        fi
    done
done
