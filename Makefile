# PyBullet has a wheel for Python 3.11 on Linux x86-64; elsewhere pip compiles it.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
HAS_WHEEL := import platform, sys; sys.exit((sys.version_info[:2], sys.platform, platform.machine()) != ((3, 11), "linux", "x86_64"))

.PHONY: demo install test test-slow lint validate wheel-test lowest-test conda-test bench docs

demo: install
	$(BIN)/linkwright check two-link-snake --out report.html

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@$(BIN)/python -c '$(HAS_WHEEL)' || printf '%s\n' \
		"note: PyBullet has no wheel for $$($(BIN)/python --version) on this system, so pip will compile it." \
		"That takes minutes and needs a C++ compiler. docs/install.md has a route through conda-forge that needs none." >&2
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

docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

wheel-test:
	PYTHON=$(PYTHON) .ci/installed wheel

lowest-test:
	.ci/lowest

conda-test:
	.ci/conda 3.12
	.ci/conda 3.13

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks
