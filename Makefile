# PyBullet has wheels up to Python 3.11; with a later Python pip compiles it.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin

.PHONY: demo install test test-slow lint validate wheel-test bench

demo: install
	$(BIN)/linkwright check two-link-snake --out report.html

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: install
	$(BIN)/linkwright validate --out validation.html

wheel-test:
	PYTHON=$(PYTHON) .ci/installed wheel

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks
