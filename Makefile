# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
PYTHONS ?= $(PYTHON)
FIGURES ?= build/figures
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
KERNELS := setup.py fastnorm/_kernels/instruction_sets.py $(wildcard src/*/*)
TESTING := --quiet -rs --numprocesses auto --maxprocesses 4 --dist worksteal
QUICK := $(TESTING) --hypothesis-profile quick -m "not slow"
EXAMPLES := wine_report wine_scales outliers wine_pca gradient_descent covariance photo_channels \
	forecast panel windows served_model served_table
BENCH := $(BIN)/pytest --quiet -W default --benchmark-quiet --benchmark-json

.PHONY: demo test test-all test-oldest test-newest test-free-threaded lint examples recipes bench \
	publish-bench sanitize races dist dist-check portability windows clean
.PRECIOUS: .venv/has-% .venv-%/ready

demo: .venv/built .venv/has-demo
	$(BIN)/python examples/demo.py

test: .venv/built .venv/has-test
	@echo "Running the tests, which takes about three minutes on two cores"
	$(BIN)/pytest $(QUICK)

test-all: .venv/built .venv/has-test-all
	$(BIN)/pytest $(TESTING) --no-skips --sweep wide

test-oldest: .venv/built .venv-oldest/ready
	.venv-oldest/bin/pytest $(QUICK) --ignore tests/project

test-newest: .venv/has-conda
	scripts/check_newest.sh $(QUICK)

test-free-threaded: .venv/has-conda
	scripts/check_free_threading.sh

lint: .venv/built .venv/has-lint build/actionlint/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint src/*/*.pyx src/*/*.pxi src/*/*.pxd
	$(BIN)/mypy
	build/actionlint/bin/actionlint .github/workflows/*.yml

examples: .venv/built .venv/has-examples
	set -e; for name in $(EXAMPLES); do $(BIN)/python examples/$$name.py $(FIGURES); done

recipes: .venv/built .venv-recipes/ready
	.venv-recipes/bin/pytest --quiet tests/recipes

# On some CPUs NumPy selects much faster without AVX-512, so it gets a second turn.
bench: .venv/built .venv/has-bench
	-$(INSTALL) --group peers
	mkdir -p build/bench
	$(BENCH) build/bench/results.json benchmarks
	NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL" $(BENCH) build/bench/no-avx512.json \
		benchmarks/test_quantiles.py benchmarks/test_outliers.py -k "robust or plain or many"
	$(BIN)/python -m benchmarks.report build/bench $(REPORT)

publish-bench:
	$(MAKE) bench REPORT=--publish

sanitize: .venv/built .venv/has-test
	scripts/sanitize.sh

races: .venv/has-conda
	scripts/check_races.sh

dist: .venv/has-dist
	rm -rf dist
	$(BIN)/python -m build

dist-check: dist
	scripts/check_install.sh $(PYTHONS)

portability: .venv/built .venv/has-portability
	scripts/check_portability.sh
	scripts/check_macos.sh

windows: .venv/built .venv/has-dist .venv/has-conda
	scripts/check_windows.sh

clean:
	rm -rf .venv .venv-* build dist *.egg-info $$(find fastnorm -name "*.so")

.venv/ready:
	@echo "Making a virtual environment in .venv"
	@$(PYTHON) -m venv .venv
	@$(INSTALL) "pip>=25.1"
	@touch $@

.venv/built: .venv/ready pyproject.toml $(KERNELS)
	@echo "Compiling the kernels. This is done once, and takes about a minute on two cores"
	@$(INSTALL) --editable .
	@touch $@

.venv/has-%: .venv/ready pyproject.toml
	@echo "Installing the '$*' packages that pyproject.toml lists, which may take a minute or more"
	@$(INSTALL) --group $*
	@touch $@

# For packages that would conflict with those in .venv. It uses the kernels built in this folder.
.venv-%/ready: .venv/ready pyproject.toml
	$(PYTHON) -m venv .venv-$*
	$(BIN)/python -m pip --python .venv-$*/bin/python install --quiet --group $*
	touch $@

build/actionlint/ready: | .venv/has-conda
	$(BIN)/python scripts/conda_env.py build/actionlint native actionlint=1.7
	touch $@
