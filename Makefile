PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test check docs

lab: .venv/tutorials.installed
	$(BIN)/tdaxai lab --folder notebooks $(ARGS)

test: .venv/test.installed
	$(BIN)/pytest $(ARGS)

check: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev.installed
	$(BIN)/mkdocs build --strict

.venv/%.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
