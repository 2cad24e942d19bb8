# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
PYTHONS ?= $(PYTHON)
FIGURES ?= build/figures
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
KERNELS := setup.py fastnorm/_kernels/instruction_sets.py $(wildcard src/*/*)
PYTEST := $(BIN)/pytest --quiet -rs --numprocesses auto --maxprocesses 4 --dist worksteal
EXAMPLES := wine_report wine_scales outliers wine_pca gradient_descent covariance photo_channels \
	forecast panel windows served_model
BENCH := $(BIN)/pytest benchmarks --quiet -W default --benchmark-quiet --benchmark-json

.PHONY: demo test test-all test-oldest lint examples bench publish-bench sanitize dist dist-check \
	portability clean
.PRECIOUS: .venv/has-%

demo: .venv/built .venv/has-demo
	$(BIN)/python examples/demo.py

test: .venv/built .venv/has-test
	$(PYTEST) --hypothesis-profile quick

test-all: .venv/built .venv/has-test-all
	$(PYTEST) --no-skips --sweep wide

test-oldest: .venv/built .venv-oldest/ready
	.venv-oldest/bin/pytest --quiet tests/preprocessing tests/methods $(patsubst %,tests/%.py, \
		public/test_calls_and_errors public/test_compiled_shortcut public/test_textbook \
		kernels/test_hard_inputs saving/test_files sources/test_frames sources/test_sparse)

lint: .venv/built .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint src/*/*
	$(BIN)/mypy

examples: .venv/built .venv/has-examples
	set -e; for name in $(EXAMPLES); do $(BIN)/python examples/$$name.py $(FIGURES); done

bench: .venv/built .venv/has-bench
	-$(INSTALL) --group peers
	mkdir -p build/bench
	$(BENCH) build/bench/results.json
	$(BIN)/python -m benchmarks.report build/bench $(REPORT)

publish-bench:
	$(MAKE) bench REPORT=--publish

sanitize: .venv/built .venv/has-test
	scripts/sanitize.sh

dist: .venv/has-dist
	rm -rf dist
	$(BIN)/python -m build

dist-check: dist
	scripts/check_install.sh $(PYTHONS)

portability: .venv/built .venv/has-dist
	scripts/check_portability.sh

clean:
	rm -rf .venv .venv-oldest build dist *.egg-info $$(find fastnorm -name "*.so")

.venv/ready:
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	touch $@

.venv/built: .venv/ready pyproject.toml $(KERNELS)
	$(INSTALL) --editable .
	touch $@

.venv/has-%: .venv/ready pyproject.toml
	$(INSTALL) --group $*
	touch $@

.venv-oldest/ready: .venv/ready pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	$(BIN)/python -m pip --python .venv-oldest/bin/python install --quiet --group oldest
	touch $@
