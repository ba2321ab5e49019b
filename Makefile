# Each target sets up what it needs in .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
CONFIG = demo
RUNS = published-first published-second
# Set here, so that only make's own command line can change them, not the environment.
NAME =
OUTPUT_DIR =
ARGS =

ifneq ($(wildcard ../shared/data),)
export RECEIPTS_DATA ?= $(abspath ../shared/data)
endif

# Many tests start a process, which would otherwise compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

quote = '$(subst ','\'',$(1))'
SETTINGS = experiment=$(CONFIG) $(if $(NAME),$(call quote,name=$(NAME))) \
	$(if $(OUTPUT_DIR),$(call quote,output_dir=$(OUTPUT_DIR))) $(ARGS)

.DEFAULT_GOAL := help
.PHONY: help run plan compare ui test test-local lint bench lock

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "  make %-11s %s\n", $$1, $$2}'

run: .venv/.base ## run or resume a preset: CONFIG=full [NAME=…] [OUTPUT_DIR=…] [ARGS='…']; alone, the free demo
	@$(BIN)/receipts run $(SETTINGS)

plan: .venv/.base ## forecast what `make run` would cost, given the same variables
	@$(BIN)/receipts plan $(SETTINGS)

compare: .venv/.base ## set runs side by side: [RUNS='a b']; alone, the two published runs
	@$(BIN)/receipts compare $(RUNS) $(ARGS)

ui: .venv/.base ## open the MLflow UI
	@$(BIN)/receipts ui $(ARGS)

test: .venv/.test ## run the tests, which call no paid endpoint
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal $(ARGS)

test-local: .venv/.test .venv/.local ## run the tests that need a real small model behind llama-server
	$(BIN)/pytest -m local_model tests/local_model $(ARGS)

lint: .venv/.test ## check style, types and the imports between folders
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench ## measure speed, memory and scale against their targets: [ARGS='peers scale …']
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(BIN)/uv ## bring requirements.lock in line with pyproject.toml
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make lock' -o requirements.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install -q --disable-pip-version-check uv==0.13.15 >&2

# uv is quicker. pip takes over where only it knows the way to the packages.
EXTRAS_test = [dev,hybrid,joblib,mem0,submitit]
EXTRAS_local = [local]
EXTRAS_bench = [bench]
.venv/.%: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing into .venv, which takes a minute the first time." >&2
	@$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c requirements.lock -e '.$(EXTRAS_$*)' \
		|| $(BIN)/python -m pip install -q -c requirements.lock -e '.$(EXTRAS_$*)' >&2
	@touch $@ .venv/.base
