PYTHON ?= python$(shell cat .python-version)
OUT ?= demo-output
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test test-quick lint example

install: $(READY)

# Static tools cannot follow the package-dir mapping, so they get a link named after the package.
$(READY): pyproject.toml
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	mkdir -p .venv/src
	ln -sfn ../.. .venv/src/putamen
	touch $@

demo: $(READY)
	$(BIN)/putamen demo '$(OUT)'

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-quick: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/src $(BIN)/lint-imports

example: $(READY)
	rm -rf bids_example
	$(BIN)/putamen simulate bids_example --design example
