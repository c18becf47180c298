PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

.PHONY: demo test test-oldest-pandas lint

demo: .venv/requirements.installed
	$(BIN)/python run.py model=MambaSimple

test: .venv/requirements-dev.installed
	$(PYTEST)

test-oldest-pandas: .venv/requirements-dev.installed
	$(BIN)/python -m pip install -q --upgrade --no-deps --target .venv/oldest-pandas 'pandas==2.2.*' pytz
	PYTHONPATH=$(CURDIR)/.venv/oldest-pandas $(PYTEST) tests/tables tests/forecast

lint: .venv/requirements-dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/%.installed: %.txt requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -r $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
