PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# pip compiles what it copies, but an editable install copies nothing.
COMPILE := $(BIN)/python -m compileall -q risk_models fhir_mappings cards cds_service

.PHONY: demo install test lint bench lock

demo: .venv/.runtime
	$(BIN)/onco-cds demo

install: .venv/.everything

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks

# Needs uv. Add UPGRADE=--upgrade to move the pins.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--quiet $(UPGRADE) --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "onco-cds needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing onco-cds into .venv"
	@$(INSTALL) .
	@$(COMPILE)
	@touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing onco-cds, its extras and its test tools into .venv"
	@$(INSTALL) '.[fit,postgres,dask,dev]'
	@$(COMPILE)
	@touch .venv/.runtime $@
