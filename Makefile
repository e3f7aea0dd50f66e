PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed
WORKERS ?= 2
# Many containers set this. Each process that a test starts would then compile TensorFlow's Python again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-models test-slow test-gpu test-install lint benchmarks

install: $(READY)

$(READY): pyproject.toml constraints.txt setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dvc-tf needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/dvc-tf demo --out demo

test: $(READY)
	$(BIN)/pytest -m 'not slow and not models' -n $(WORKERS) --dist loadfile --no-loadscope-reorder

# The first thing that a user does. It downloads the default models, 3 GB, once.
test-models: $(READY)
	$(BIN)/pytest -m models tests/endtoend/test_default_models.py

test-slow: $(READY)
	$(BIN)/pytest -m slow --ignore tests/endtoend/test_install.py

# With a GPU in sight, these tests run on it. TF32 would round more than they allow.
test-gpu: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[cuda]'
	$(BIN)/python -c 'import sys, tensorflow as tf; sys.exit(None if tf.config.list_physical_devices("GPU") else "TensorFlow sees no GPU")'
	NVIDIA_TF32_OVERRIDE=0 TF_FORCE_GPU_ALLOW_GROWTH=true \
	  $(BIN)/pytest -m 'not slow' tests/gpu tests/models tests/endtoend/test_systems.py

test-install: $(READY)
	$(BIN)/pytest tests/endtoend/test_install.py

# serving/ is installed as dvc_tf.serving, so mypy and import-linter get a copy laid out that way.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -R dvc_tf beam_jobs benchmarks pyproject.toml build/lint && cp -R serving configs build/lint/dvc_tf
	cd build/lint && $(BIN)/mypy --cache-dir ../../.mypy_cache dvc_tf beam_jobs benchmarks
	cd build/lint && $(BIN)/lint-imports --no-cache

benchmarks: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)
