PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/requirements.installed
	$(BIN)/python run.py model=MambaSimple

test: .venv/requirements-dev.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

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
