# `make demo` and `make test` do all their own set-up, in .venv.
PYTHON ?= python3
SHARED ?= ../shared
BIN := .venv/bin
NATIVE := setup.py paddleio/_core.pyx $(wildcard paddleio/_bindings/*.pxi csrc/*.c csrc/*.h)
CONFORM := --step read --kind dense --kind selected_rows --kind model $(SHARED)/corpus/paddle $(SHARED)/corpus/public

.PHONY: build demo test lint conform test-c oracle bench bench-check clean

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,dev]"
	touch $@ .venv/built

.venv/built: $(NATIVE) | .venv/installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

build: .venv/built

demo: build
	$(BIN)/paddleio inspect examples/digits
	$(BIN)/paddleio check examples/digits
	$(BIN)/python examples/demo.py

test: build
	$(BIN)/python -m pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for file in csrc/*.c; do $(CC) -std=c11 -O2 -Wall -Wextra -Werror -c $$file -o /dev/null || exit 1; done

conform: build
	$(BIN)/python $(SHARED)/conform.py $(CONFORM)

clean:
	rm -rf .venv .envs build dist *.egg-info paddleio/*.so
