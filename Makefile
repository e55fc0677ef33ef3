# `make demo` and `make test` do all their own set-up, in .venv.
PYTHON ?= python3
SHARED ?= ../shared
BIN := .venv/bin
NATIVE := setup.py paddleio/_core.pyx $(wildcard paddleio/_bindings/*.pxi csrc/*.c csrc/*.h)

# ONNX Runtime and OpenVINO would report their use.
export ORT_DISABLE_TELEMETRY := 1
export CI := true

.PHONY: build demo test test-windows-rules lint conform test-browser test-c ocr elsewhere runtimes zoo oracle oracle-arm cuda sweep fixtures bench bench-check dist test-install test-ports fuzz clean

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,test-services,dev]"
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

test-windows-rules: build
	$(BIN)/python -m pytest -q -p windows_rules $(patsubst %,tests/*/test_%.py,streams open save mobile)

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for file in csrc/*.c; do $(CC) -std=c11 -O2 -Wall -Wextra -Werror -c $$file -o /dev/null || exit 1; done

# The page of `paddleio report` in Chromium, which must be installed.
test-browser: build
	$(BIN)/python -m pytest -q tests/oracle/test_report_page.py

# The C tests, under the sanitizers.
CTEST_FLAGS ?= -fsanitize=address,undefined -fno-sanitize-recover=all

test-c:
	mkdir -p build
	for test in tests/c/test_*.c; do \
	    $(CC) -std=c11 -O2 -Wall -Wextra -Werror -ffp-contract=off -pthread $(CTEST_FLAGS) -Icsrc $$test csrc/*.c -lm \
	        -o build/ctest && $(RUN) build/ctest || exit 1; done

conform: build
	$(BIN)/python $(SHARED)/conform.py
	$(BIN)/python $(SHARED)/conform.py $(SHARED)/wanted/operators $(SHARED)/wanted/quantised

# The real programs, as oracles and rivals. Paddle 1.8.5 and Paddle-Lite need Python 3.7.
PYTHON37 ?= python3.7

.envs/paddle1/installed:
	$(PYTHON37) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --upgrade pip
	$(@D)/bin/python -m pip install --quiet paddlepaddle==1.8.5 paddlelite==2.12 'protobuf<3.21'
	touch $@

.envs/paddle2/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet paddlepaddle==2.6.2 'numpy<2' setuptools openvino paddle2onnx==1.3.1
	touch $@

.envs/paddle3/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet paddlepaddle==3.3.1 safetensors torch==2.13.0 flatbuffers tqdm \
	    ml_dtypes onnxruntime xxhash 'dask[array,distributed]' matplotlib pyyaml transformers==4.46.3
	$(@D)/bin/python -m pip install --quiet --no-deps paddlenlp==2.8.1
	touch $@

.envs/paddle3.0/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet paddlepaddle==3.0.0 setuptools
	touch $@

LITES := $(foreach release,2.10 2.11 2.13 2.14,.envs/lite$(release)/installed)

.envs/lite%/installed:
	$(PYTHON37) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --upgrade pip
	$(@D)/bin/python -m pip install --quiet numpy paddlelite==$*$(if $(filter 2.13 2.14,$*),rc0)
	touch $@

# LITE_ARM holds paddle_api.h, paddle_place.h and libpaddle_light_api_shared.so for 64-bit Arm Linux, with the extra
# kernels. With 2.12, this rewrites tests/data/arm_forms.txt.
LITE_ARM_RELEASE ?= 2.12

oracle-arm: build .envs/paddle1/installed .envs/paddle2/installed .envs/paddle3/installed
	test -d "$(LITE_ARM)"
	SHARED=$(SHARED) LITE_ARM=$(LITE_ARM) LITE_ARM_RELEASE=$(LITE_ARM_RELEASE) $(BIN)/python -m pytest -q \
	    tests/oracle/test_lite_runtimes.py tests/oracle/test_lite_reading.py -k "arm-2. or page_is_read"
	SHARED=$(SHARED) LITE_ARM=$(LITE_ARM) LITE_ARM_RELEASE=$(LITE_ARM_RELEASE) $(BIN)/python -m pytest -q \
	    tests/oracle/test_lite_int8.py -k arm-2.

.envs/cuda/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'onnxruntime-gpu[cuda,cudnn]' torch safetensors pytest hypothesis onnx fsspec \
	    ml_dtypes xxhash tqdm pyyaml
	touch $@

cuda: build .envs/cuda/installed
	nvidia-smi -L
	PYTHONPATH=. .envs/cuda/bin/python -m pytest -q tests/oracle/test_cuda.py
	PYTHONPATH=. .envs/cuda/bin/python benchmarks/bench_cuda.py

IN_RUNTIMES := tests/oracle/test_runtimes.py tests/oracle/test_spellings.py tests/oracle/test_quantised_runtimes.py

.envs/ocr/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile paddleocr==3.7.0 rapidocr==3.10.0 onnxruntime ml_dtypes xxhash
	touch $@

# PaddleOCR, PaddleX and RapidOCR read a page with no Paddle and no network.
ocr: build .envs/ocr/installed
	SHARED=$(SHARED) $(BIN)/python -m pytest -q tests/oracle/test_without_paddle.py

oracle: build $(patsubst %,.envs/%/installed,paddle1 paddle2 paddle3 paddle3.0 ocr) $(LITES)
	SHARED=$(SHARED) $(BIN)/python -m pytest -q tests/oracle $(addprefix --ignore ,$(IN_RUNTIMES) tests/oracle/test_report_page.py)

# Published models in every runtime that pip installs. Each gets an environment in .envs on first use.
ELSEWHERE = $(BIN)/python $(SHARED)/elsewhere.py --home .envs --python37 $(PYTHON37)
PUBLISHED = $(wildcard $(SHARED)/corpus/public/*)
ALL_MODELS = $(PUBLISHED) $(SHARED)/wanted/onnx
# Lite's wheel gives a boolean output the stride 0, so the checker sees only the first element of this case's.
FOR_LITE = $(filter-out %/all_of_negative_floats,$(wildcard $(SHARED)/wanted/lite/*))
WITHOUT_LOOPS = $(filter-out %/slanet_plus,$(PUBLISHED))
# ncnn has no QuantizeLinear, and opset 11 no scale for each channel, so they get these simulated.
QUANTISED = $(filter %_slim %_int8,$(PUBLISHED))
FLOATS = $(filter-out $(QUANTISED),$(WITHOUT_LOOPS))

elsewhere: build
	$(ELSEWHERE) $(addprefix --in ,onnxruntime1.15 openvino mnn opencv5 paddle2 lite2.12 lite2.14) $(ALL_MODELS)
	$(ELSEWHERE) --in paddle3 $(ALL_MODELS)
	$(ELSEWHERE) --in lite2.12 $(FOR_LITE)
	$(ELSEWHERE) --in opencv4 $(WITHOUT_LOOPS)
	$(ELSEWHERE) --in ncnn $(filter-out %_slim,$(WITHOUT_LOOPS))
	$(ELSEWHERE) --in opencv4 --in opencv5 --in ncnn --option opset=11 $(FLOATS)
	$(ELSEWHERE) --in ncnn --option opset=11 --option optimize=False $(QUANTISED)
	$(ELSEWHERE) $(addprefix --in ,onnxruntime1.15 openvino mnn opencv4 opencv5 paddle2 paddle3) $(SHARED)/wanted/quantised
	$(ELSEWHERE) --in lite2.10 --allow rejected $(ALL_MODELS)
	$(ELSEWHERE) --in lite2.10 --option 'lite_version="2.10"' $(filter %/ppocr_cls %_det %_rec,$(PUBLISHED))

# Our own operator cases and networks in the runtimes for ONNX.
runtimes: elsewhere .envs/paddle3/installed
	$(BIN)/python tests/oracle/exports --version 3.3 networks
	$(BIN)/python -m pytest -q $(IN_RUNTIMES)

# The toolkits are only imported, by Paddle 2.6 and 3.3 alike, so they need none of their dependencies.
.envs/zoo/installed: tests/zoo/toolkits.txt | .venv/installed
	rm -rf $(@D) build/zoo
	$(BIN)/python -m pip install --quiet --no-deps --only-binary :all: --no-compile --target $(@D) --requirement $<
	touch $@

.envs/onnxruntime/installed .envs/openvino/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(notdir $(@D))
	touch $@

# `make zoo ZOO="--paddle 3.3 --in nb picodet swin"` runs part of it.
zoo: build $(patsubst %,.envs/%/installed,zoo paddle1 paddle2 paddle3 onnxruntime openvino)
	$(BIN)/python tests/zoo $(ZOO)

# Each function of Paddle's public API, exported once and run. It renews the docs' list of what does not run.
sweep: build .envs/paddle3/installed
	.envs/paddle3/bin/python -B -W ignore tests/oracle/exports/worker.py build/sweep public_api || test -d build/sweep
	PYTHONPATH=tests/helpers $(BIN)/python tests/oracle/sweep.py build/sweep
	$(BIN)/python docs/make_operators.py

fixtures: build .envs/paddle1/installed .envs/paddle2/installed .envs/paddle3/installed
	$(BIN)/python tests/oracle/exports
	$(BIN)/python tests/oracle/pack_operators.py
	$(BIN)/python docs/make_operators.py
	.envs/paddle3/bin/python tests/oracle/make_pytorch.py tests/data/pytorch
	for n in 2 3; do .envs/paddle$$n/bin/python tests/oracle/make_finetuned.py tests/data/finetuned/v$$n; done

# Paddle 3.3.1 fails on PP-OCRv5's detector with oneDNN, which is PaddleOCR's default.
.envs/ocr-paddle/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet paddleocr==3.7.0 paddlepaddle==3.2.2 onnxruntime ml_dtypes xxhash shtab
	touch $@

# `make bench BENCH=core` runs one file of benchmarks/.
BENCH ?= $(patsubst benchmarks/bench_%.py,%,$(wildcard benchmarks/bench_*.py))

bench: build $(patsubst %,.envs/%/installed,paddle2 paddle3 ocr ocr-paddle)
	status=0; for name in $(BENCH); do \
	    SHARED=$(SHARED) PYTHONPATH=. .envs/paddle3/bin/python benchmarks/bench_$$name.py || status=1; done; exit $$status

bench-check: build
	$(BIN)/python benchmarks/regression.py

.venv/fuzzing: | .venv/installed
	$(BIN)/python -m pip install --quiet atheris
	touch $@

# `make fuzz FUZZ="--scale 0.01 pickles"` runs part of it.
fuzz: build .venv/fuzzing
	$(BIN)/python fuzz/run.py $(FUZZ)

.envs/release/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet build abi3audit auditwheel patchelf cibuildwheel
	touch $@

RELEASE_TOOLS := PATH="$(CURDIR)/.envs/release/bin:$$PATH"

dist: .envs/release/installed
	$(RELEASE_TOOLS) release/build_dist.sh

# The oldest Python first: make test-install PYTHONS="python3.11 python3.14"
PYTHONS ?= $(PYTHON)

test-install: dist
	release/check_install.sh $(PYTHONS)

test-ports: .envs/release/installed
	.envs/release/bin/python -m pip install --quiet ziglang
	$(RELEASE_TOOLS) release/check_ports.sh

clean:
	rm -rf .venv .envs build dist *.egg-info paddleio/*.so
