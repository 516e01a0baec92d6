# Each target makes its own virtual environment. To choose: make test PYTHON=python3.12 VENV=../env
PYTHON ?= python3
VENV ?= .venv
export VELAS ?= $(CURDIR)/build/velas
VELA_VERSIONS := $(shell cat conformance/graphs/releases.txt)
# What installs them. "uv pip" is much faster, but does not read pip's configuration.
VELA_INSTALLER ?= $(VENV)/bin/python -m pip

.PHONY: demo examples firmware quick test test-rtl icarus lint rtl-cycles rtl-faults velas conformance-graphs conformance-tosa
.PHONY: conformance-fuzz conformance-executorch test-executorch

demo: $(VENV)/.npusim
	$(VENV)/bin/npusim demo

examples: demo
	mkdir -p traces/examples
	cp traces/demo.json traces/demo.png traces/examples/
	cp traces/demo.png docs/how-to/timeline.png
	$(VENV)/bin/python docs/explanation/convolution_picture.py

# Builds the example firmware round the demo's model, as build/firmware/firmware.elf.
firmware: demo
	$(MAKE) -C examples/firmware OUT=../../build/firmware PYTHON=$(abspath $(VENV))/bin/python

.PHONY: docs reference

# Builds the manual into build/site, and fails on a broken link.
docs: $(VENV)/.npusim-dev
	$(VENV)/bin/mkdocs build

# Renews the manual's pages that are made from help texts and docstrings.
reference: $(VENV)/.npusim-dev
	$(VENV)/bin/python docs/generate.py

# One BLAS thread a worker, because the workers already fill the cores. Each takes tests that lie together, and so
# share their models, until it runs out and takes over some of another's.
PYTEST = OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m pytest -n auto --dist worksteal -rfEs

# For the edit loop: lint, and a few cases of every test that needs no real files and is not marked slow.
quick: lint
	NPUSIM_DATA= $(PYTEST) -q -rfE --quick tests rtl_tb/test_constants.py

# Without the older releases of Vela, the tests that need them are skipped, or fail if CI is set.
test: $(VENV)/.npusim-dev icarus
	-$(MAKE) --keep-going --silent velas
	$(PYTEST)

# SIM=verilator picks that simulator, SEED=7 other stimulus, and WAVES=1 keeps waveforms in build/waves.
test-rtl: $(VENV)/.npusim-dev icarus
	$(PYTEST) rtl_tb

# This never asks for a password and never fails: without Icarus the benches are skipped, or fail if CI is set.
icarus:
	@test "$(SIM)" = verilator || command -v iverilog >/dev/null || { \
	  echo "Icarus Verilog, which runs the RTL benches, is missing. Trying to install it."; \
	  if [ "$$(uname)" = Darwin ]; then \
	    by_hand="brew install icarus-verilog"; $$by_hand; \
	  else \
	    by_hand="sudo apt-get install iverilog"; as_root=$$(test "$$(id -u)" = 0 || echo sudo -n); \
	    $$as_root apt-get update -qq; $$as_root apt-get install -y -qq iverilog; \
	  fi; \
	  command -v iverilog >/dev/null || echo "It could not be installed, so the benches cannot run. Run: $$by_hand"; }

rtl-cycles: $(VENV)/.npusim-dev icarus
	$(VENV)/bin/python -m pytest -q -rs rtl_tb/test_streams.py::test_cycles

rtl-faults: $(VENV)/.npusim-dev icarus
	$(VENV)/bin/python -m rtl_tb.plant_faults

conformance-graphs: $(VENV)/.npusim-dev velas
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m conformance.graphs

conformance-fuzz: $(VENV)/.npusim-dev
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m conformance.fuzz

conformance-tosa: $(VENV)/.npusim-dev
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m conformance.tosa

# PyTorch is large and ExecuTorch pins Vela, so they have an environment of their own. SAMPLE=500 runs only so many tests.
EXECUTORCH_VENV ?= build/executorch
conformance-executorch: $(EXECUTORCH_VENV)/.executorch
	$(EXECUTORCH_VENV)/bin/python -m conformance.executorch $(if $(SAMPLE),--sample $(SAMPLE))

test-executorch: $(EXECUTORCH_VENV)/.executorch
	$(EXECUTORCH_VENV)/bin/python -m pytest -rfEs tests/test_executorch_programs.py tests/test_docs.py -k "torch"

$(EXECUTORCH_VENV)/.executorch: pyproject.toml
	$(PYTHON) -m venv $(EXECUTORCH_VENV)
	$(EXECUTORCH_VENV)/bin/python -m pip install --disable-pip-version-check --editable '.[executorch]' \
	  'executorch[ethos-u]==1.4.1' torch==2.13.0 pytest pytest-xdist
	touch $@

velas: $(VELA_VERSIONS:%=$(VELAS)/%/bin/vela)

# Each release has an environment of its own. Vela 3 is built from source, for the libraries of its day.
$(VELAS)/%/bin/vela: | $(VENV)/bin/pip3
	$(VENV)/bin/python -m venv --without-pip $(VELAS)/$*
	PIP_PYTHON=$(VELAS)/$* UV_PYTHON=$(VELAS)/$* $(VELA_INSTALLER) install --quiet --no-compile ethos-u-vela==$* \
	  $(if $(filter 3.%,$*),"numpy<2; python_version<'3.13'" "setuptools<80")

lint: $(VENV)/.npusim-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/.npusim: pyproject.toml | $(VENV)/bin/pip3
	$(VENV)/bin/python -m pip install --disable-pip-version-check --editable .
	touch $@

$(VENV)/.npusim-dev: pyproject.toml | $(VENV)/bin/pip3
	$(VENV)/bin/python -m pip install --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/.npusim

# An environment that is already there keeps its Python, and gains pip if it lacks it.
$(VENV)/bin/pip3:
	@test -x $(VENV)/bin/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "npusim needs Python 3.11 or newer, and '$(PYTHON)' is older or missing. Try: make PYTHON=python3.11" >&2; \
	  exit 1; }
	test -x $(VENV)/bin/python || $(PYTHON) -m venv --without-pip $(VENV)
	$(VENV)/bin/python -m ensurepip
