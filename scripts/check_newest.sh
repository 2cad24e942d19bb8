#!/usr/bin/env bash
# Runs the quick tests on the newest Python that the libraries support, with their newest releases.
source scripts/common.sh
newest=$PWD/build/newest/python
need_conda "$newest" native "python 3.14.* *_cp314" pip
"$newest/bin/python" -m pip install --quiet --upgrade --upgrade-strategy eager --group newest
build build/newest/project "$newest/bin/python"
cd build/newest/project
"$newest/bin/python" -m pytest "$@"
