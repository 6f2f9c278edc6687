PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.base
	$(BIN)/assembler explain specs/support.context.yaml specs/support/inputs.yaml

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/assembler validate --strict

# prompt-poet pins an old tiktoken, so it is installed without its pins; the bench extra lists what it imports.
bench: $(VENV)/.bench
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps 'prompt-poet>=0.0.52'
	$(BIN)/python -m benchmarks

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
