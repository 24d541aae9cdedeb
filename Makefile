PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint openapi lock

run: .venv/runtime
	$(BIN)/fitline serve

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/runtime
	$(BIN)/python -m fitline.api.openapi > openapi/openapi.json

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

lock:
	$(COMPILE) pyproject.toml --all-extras --group test --group lint -o requirements/dev.txt
	$(COMPILE) pyproject.toml --extra postgres --extra onnx -c requirements/dev.txt -o requirements/runtime.txt
	for peer in benchmarks/requirements/*.in; do $(COMPILE) $$peer -o $${peer%.in}.txt; done

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements/dev.txt uv

.venv/runtime .venv/dev: .venv/%: requirements/%.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r $< -e .
	touch $@
