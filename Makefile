PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

.PHONY: demo test test-oldest-pandas lint gpu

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

# In the environment of $(PYTHON), whose torch must suit the card. A part that fails does not stop the next.
gpu:
	$(PYTHON) -c 'import torch; print(torch.cuda.get_device_name())'
	failed=0; \
	OMP_NUM_THREADS=2 $(PYTHON) -m pytest -q -n auto --maxprocesses 8 --dist worksteal -k 'gpu or cuda' || failed=1; \
	$(PYTHON) -m benchmarks.speed_forecast --device cuda --only 'forecast`|Mamba2|predict' || failed=1; \
	$(PYTHON) -m benchmarks.speed --device cuda || failed=1; \
	exit $$failed

.venv/%.installed: %.txt requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -r $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
