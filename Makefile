# `make demo` and `make test` set up all that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo lab test lint docs serve-docs bench

demo: .venv/tabq-installed
	$(BIN)/tabq train FrozenLake8x8-v1

lab: .venv/tabq-installed
	$(BIN)/tabq lab

test: .venv/tools-installed
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm install --no-package-lock --no-audit --no-fund
	npm run lint

docs: .venv/docs-installed
	$(BIN)/mkdocs build

serve-docs: .venv/docs-installed
	$(BIN)/mkdocs serve

bench: .venv/tools-installed
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/tabq-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/tools-installed: .venv/tabq-installed
	$(INSTALL) --editable '.[dev,cluster,atari]'
	touch $@

.venv/docs-installed: .venv/tabq-installed
	$(INSTALL) --editable '.[docs]'
	touch $@
