VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := $(CURDIR)/.venv/bin
# TensorFlow's CUDA 12 libraries and PyTorch's CUDA 13 ones overwrite each other, so an environment has one set.
LIST_CUDA = uv pip freeze --quiet --python .venv | grep -o '^nvidia-[a-z-]*-cu$(1)'
GPU = $(shell nvidia-smi >/dev/null 2>&1 && ! $(BIN)/$(call LIST_CUDA,13) >/dev/null && echo ,gpu)
ACTIVE := PATH="$(BIN):$$PATH"

.PHONY: run setup pretrained test test-all lint bench bench-shapes bench-scale pins

run: setup
	$(ACTIVE) dvc repro
	@cat metrics/summary.md

setup: .venv/installed

pretrained: .venv/pretrained

test: pretrained
	$(ACTIVE) pytest -n 2 -m "not exhaustive"

test-all: pretrained .venv/jax
	$(ACTIVE) pytest -n 2

lint: setup
	$(ACTIVE) ruff check .
	$(ACTIVE) ruff format --check .
	$(ACTIVE) mypy
	$(ACTIVE) lint-imports --no-cache

bench: pretrained
	$(ACTIVE) python -m benchmarks $(if $(TUT),--tut "$(TUT)") $(if $(ESC10),--esc10 "$(ESC10)") $(if $(ONLY),--only $(ONLY))

bench-shapes: setup
	$(ACTIVE) python -m benchmarks.shapes $(if $(EPOCHS),--epochs $(EPOCHS))

bench-scale: setup
	$(ACTIVE) python -m benchmarks.shapes --scale $(if $(EPOCHS),--epochs $(EPOCHS))

pins: .venv/bin/uv
	$(ACTIVE) uv pip compile --quiet --upgrade --universal --all-extras --no-header --no-annotate \
		--python-version $(VERSION) pyproject.toml -o constraints.txt

.venv/bin/uv: .python-version
	@$(PYTHON) -V | grep -q " $(VERSION)\." || { echo "scenetree needs Python $(VERSION): install it, or name it with make PYTHON=PATH" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(ACTIVE) pip install --quiet uv==0.14.0

# Without bytecode, each stage would spend seconds longer importing TensorFlow.
.venv/installed: pyproject.toml constraints.txt | .venv/bin/uv
	$(ACTIVE) uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt -e ".[dev,dask$(GPU)]"
	$(ACTIVE) python -m compileall -q scenetree stages
	$(ACTIVE) python -m scenetree.inference.precompile
	touch $@

.venv/jax: .venv/installed
	$(ACTIVE) uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt jax
	touch $@

# PyTorch comes through pip, which follows the user's pip settings and so can take the small CPU build.
.venv/pretrained: GPU =
.venv/pretrained: .venv/installed
	@packages=$$($(BIN)/$(call LIST_CUDA,12)); [ -z "$$packages" ] || { \
		echo "Removing TensorFlow's CUDA 12 libraries, which conflict with PyTorch's. See docs/scale.md#gpus." >&2; \
		$(BIN)/uv pip uninstall --quiet --python .venv $$packages; }
	$(ACTIVE) pip install --quiet --no-compile -c constraints.txt torch
	$(ACTIVE) uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt transformers
	touch $@
