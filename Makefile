PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
NEWEST := .venv/newest
NOT_ENGINE := tests/browser tests/widgets tests/test_cli.py tests/test_course.py tdaxai/widgets

.PHONY: lab test test-newest check docs

lab: .venv/tutorials.installed
	$(BIN)/tdaxai lab --folder notebooks $(ARGS)

test: .venv/test.installed
	$(BIN)/pytest $(ARGS)

# The engine's tests and tests/newest, on the newest Python with the newest libraries.
test-newest: $(NEWEST)/installed
	$(NEWEST)/bin/pytest --newest tests tdaxai $(addprefix --ignore=,$(NOT_ENGINE)) $(ARGS)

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

# A dependency of imbalanced-learn holds scikit-learn back, so that is upgraded afterwards.
$(NEWEST)/installed: pyproject.toml
	test -x $(NEWEST)/bin/pip || $(NEWEST_PYTHON) -m venv $(NEWEST)
	$(NEWEST)/bin/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[test]'
	$(NEWEST)/bin/pip install --quiet --upgrade --no-warn-conflicts 'scikit-learn>=1.10'
	touch $@
