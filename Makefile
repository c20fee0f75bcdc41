PYTHON ?= python3
BIN := .venv/bin
# Packages are installed without bytecode, since most of it is never used. What is imported must then be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test accuracy lint docs clean

demo: .venv/.core
	$(BIN)/skcompose demo

test: .venv/.dev
	$(BIN)/pytest -n auto

# SUITES limits the gate to some suites, as in `make accuracy SUITES="calls levels"`.
accuracy: .venv/.dev
	$(BIN)/python benchmarks/accuracy.py $(SUITES)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/docstrings.py
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build

clean:
	rm -rf .venv docs/_build build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[test,lint,docs]"
	touch $@
