PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS_ENV ?= $(HOME)/peers-env
KERNELS ?= 5000
GROUP_KERNELS ?= 2000
PATTERN_KERNELS ?= 3000
CONFLICT_KERNELS ?= 5000
OVERFLOW_KERNELS ?= 1000
OBJECT_PROGRAMS ?= 1000
ARRAY_KERNELS ?= 5000
SEED ?= 0
DEVICE ?= cpu
DURATION ?= 600
# `make test FULL=1` installs every package for development, and runs every test.
FULL ?=
# The devices and tools whose absence fails `make test`. Any other that is missing is skipped.
REQUIRE ?= cpu,python

.PHONY: demo test soak test-gpu lint snapshots fuzz bench

demo: $(VENV)/.base
	$(BIN)/lanewise demo

# Many tests start a process, which PYTHONDONTWRITEBYTECODE would have compile the sources again.
# For another version of Python: make test PYTHON=python3.14 VENV=/tmp/venv-3.14
test: $(VENV)/$(if $(FULL),.dev,.test)
	$(BIN)/python -m compileall -q src tests/fuzz tests/harness tests/shim
	LANEWISE_REQUIRE=$(REQUIRE) $(BIN)/pytest -q $(if $(FULL),,--core) -n auto --dist worksteal $(ARGS)

soak: $(VENV)/.base
	$(BIN)/python -m tests.soak --seconds $(DURATION) --seed $(SEED)

# Installs nothing: it uses the Python on PATH, with the sources of this checkout.
test-gpu: export PYTHONPATH := $(CURDIR)/src$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu:
	gpus=$$($(PYTHON) -m tests.harness.devices) && \
	jobs=$$($(PYTHON) -c 'import xdist; print("-n auto --maxprocesses 12")' 2>/dev/null || true) && \
	LANEWISE_REQUIRE=$$gpus $(PYTHON) -m pytest -q $$jobs --devices $$gpus $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

snapshots: $(VENV)/.test
	$(BIN)/pytest -q tests/test_snapshots.py --update-snapshots

fuzz: $(VENV)/.dev
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.fuzz --device $(DEVICE) --count $(KERNELS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.fuzz --device $(DEVICE) --groups --count $(GROUP_KERNELS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.fuzz --device $(DEVICE) --patterns --count $(PATTERN_KERNELS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.fuzz --device $(DEVICE) --conflicts --count $(CONFLICT_KERNELS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.fuzz --device $(DEVICE) --overflows --count $(OVERFLOW_KERNELS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.frontend.objects --device $(DEVICE) --count $(OBJECT_PROGRAMS) --seed $(SEED)
	LANEWISE_VERIFY=1 $(BIN)/python -m tests.arrays --device $(DEVICE) --count $(ARRAY_KERNELS) --seed $(SEED)
	$(BIN)/python -m tests.ir.mutations 60 $(SEED)

bench: $(VENV)/.base $(PEERS_ENV)/venv/bin/python
	$(BIN)/python benchmarks/run.py --env $(PEERS_ENV) $(ARGS)
	$(BIN)/python benchmarks/latency.py --env $(PEERS_ENV)

$(PEERS_ENV)/venv/bin/python:
	bash benchmarks/peers/setup.sh $(PEERS_ENV)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(BIN)/pip install -q -e '.[test]'
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
