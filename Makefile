PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test bench

run: .venv/run.done
	$(BIN)/facefuse run

test: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

bench: .venv/dev.done
	$(BIN)/python scripts/bench.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run.done: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.done: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,open3d,dask]'
	touch $@ .venv/run.done
