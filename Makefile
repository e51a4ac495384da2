# Each target sets up what it needs in .venv. With PYTHON=... it uses that interpreter as it is.
VENV := .venv
PYTHON := $(CURDIR)/$(VENV)/bin/python
# uv installs several times as fast as pip, but has to be given pip's index and the system's roots.
INSTALL := $(PYTHON) -m uv pip install --quiet
export UV_DEFAULT_INDEX := $(or $(UV_DEFAULT_INDEX),$(PIP_INDEX_URL),$(shell \
    python3 -m pip config get global.index-url 2>/dev/null),https://pypi.org/simple)
export UV_SYSTEM_CERTS := true
# Python compiles, and keeps, only the modules that are imported, which are few of those installed.
unexport PYTHONDONTWRITEBYTECODE
.DELETE_ON_ERROR:

C_FILES := $(shell find benchmarks csrc kernels tests -name '*.[ch]' -o -name '*.inc' -o -name '*.cu*')
BUILD_INPUTS := setup.py pyproject.toml $(shell find csrc kernels)

# NVRTC may not be newer than the driver, and NVRTC 13 needs sm_75 or later. Empty with no GPU.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
OLDEST_GPU := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
    | tr -d . | sort -n | head -n 1)
NVRTC := $(if $(DRIVER_CUDA),$(shell [ "$(DRIVER_CUDA)" -ge 13 ] && [ "$(OLDEST_GPU)" -ge 75 ] \
    && echo cuda13 || echo cuda12))

# $(call installed,EXTRAS) gives the prerequisites for gpured with those extras, and `tools` those for
# the extras alone.
ifeq ($(origin PYTHON),file)
installed = $(VENV)/built $(call tools,$(1))
tools = $(addprefix $(VENV)/extra-,$(1))
endif

.PHONY: demo test test-simulated benchmark clean setup lint tidy check-packages check-gpu
.PHONY: sanitize sanitize-address sanitize-thread
.PHONY: wheels check-oldest check-newest check-free-threaded check-aarch64

demo: $(call installed,$(NVRTC))
	$(PYTHON) -m gpured

# The tests compile kernels with NVRTC even where there is no GPU.
TEST_EXTRAS := test $(or $(NVRTC),cuda13)
PYTEST := -m pytest -q -n auto --maxprocesses 8 --dist worksteal
test: $(call installed,$(TEST_EXTRAS))
	$(PYTHON) $(PYTEST) --devices cpu,sim-auto,cuda,auto $(ARGS)
# Some tests need the GPU to themselves. Status 5 says that ARGS chose none of them.
ifneq ($(DRIVER_CUDA),)
	$(PYTHON) -m pytest -q $(ARGS) -m alone || [ $$? = 5 ]
endif

# The rest of the suite: every kernel on the simulated driver, each of which has to be compiled.
test-simulated: $(call installed,$(TEST_EXTRAS))
	$(PYTHON) $(PYTEST) --devices sim $(ARGS)

benchmark: $(call installed,test $(NVRTC))
	$(PYTHON) -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist gpured.egg-info gpured/*.so

# Set-up

# Once this is made, the checks can run side by side.
setup: $(call installed,lint $(TEST_EXTRAS))

$(VENV)/bin/uv:
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile 'uv>=0.11'

# These extras are fetched while the extension compiles.
setup test test-simulated: EARLY_EXTRAS := $(TEST_EXTRAS)
$(VENV)/built: $(BUILD_INPUTS) | $(VENV)/bin/uv
	$(INSTALL) --reinstall-package gpured --editable . \
	    --requirements pyproject.toml $(EARLY_EXTRAS:%=--extra %)
	@touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --requirements pyproject.toml --extra $*
	@touch $@

# Linters

lint: $(call installed,lint test)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	clang-format --dry-run -Werror $(C_FILES)
	$(MAKE) tidy

# The analyser chases pointers through a large heap, which huge pages speed up.
TIDY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000 \
    xargs -P $(shell getconf _NPROCESSORS_ONLN) -I FILE clang-tidy --quiet FILE
# The analyser's budget for a function. Most loops would use up its usual 225000, at thrice the time.
ANALYSED_NODES := 25000
TIDY_FLAGS = -- -Xclang -analyzer-config -Xclang max-nodes=$(ANALYSED_NODES) \
    -x c -std=c11 -D_GNU_SOURCE -Icsrc -Ikernels $(shell $(PYTHON) -c \
    'import numpy, sysconfig; print("-isystem", numpy.get_include(), "-isystem", sysconfig.get_path("include"))')
TIDY_KERNEL_FLAGS = --checks=-bugprone-implicit-widening-of-multiplication-result \
    $(TIDY_FLAGS) -include tests/tidy_variant.h

# Kernel headers are checked where they are included. The .cu files are checked as C; they
# index in 32 bits on purpose, which is cheaper on a GPU. cub_sum.cu needs the CUDA toolkit's
# headers, so only its format is checked.
tidy: $(call installed,)
	find csrc tests/simulator -name '*.c' | $(TIDY) $(TIDY_FLAGS)
ifeq ($(shell uname -m),x86_64)
	echo csrc/cpu/stretches.c | $(TIDY) $(TIDY_FLAGS) -DGR_VECTOR_BITS=512 -march=x86-64-v4
endif
	find kernels -name '*.cu' ! -name contract.cu | $(TIDY) $(TIDY_KERNEL_FLAGS)
	echo kernels/cuda/contract.cu | $(TIDY) $(TIDY_KERNEL_FLAGS) -DTIDY_PRODUCTS
	clang-tidy --quiet --checks=-bugprone-implicit-widening-of-multiplication-result \
	    benchmarks/validator/kernels.cu -- -x c++ -include tests/tidy_cuda.h

# Builds that are only checked need no speed, and these flags take a quarter of the time.
QUICK_BUILD := -O0 -Dalways_inline=unused

check-packages: $(call tools,lint)
	CFLAGS='$(QUICK_BUILD)' .ci/check-packages $(PYTHON)

# Sanitizers, over the extension and the simulated kernels. The builds stay under build/.

SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv
SANITIZE_thread := -fsanitize=thread
# Python keeps memory until it exits, so leak reports would be noise. The stack that GCC 13
# keeps for use after return is not aligned for AVX-512.
RUN_address = ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 \
    LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so)
# GCC's TSan cannot start under the wider address randomisation of recent Linux kernels.
RUN_thread = TSAN_OPTIONS=halt_on_error=1 $(shell setarch -R echo setarch -R 2>/dev/null) \
    env LD_PRELOAD=$(shell $(CC) -print-file-name=libtsan.so)
TESTS_thread := core/test_schedules core/test_traversals runtime/test_threads
TESTS_address := $(TESTS_thread) core/test_plain_loops \
    compiler/test_formula_fuzz streaming/test_state_fuzz
SANITIZED_TESTS := kernel_kind or at_once or uncertain or fuzz or special_floats or height \
    or (cpu and (tasks or portable or fused))

sanitize: sanitize-address sanitize-thread

sanitize-address sanitize-thread: sanitize-%: $(call installed,lint test)
	CFLAGS='$(QUICK_BUILD) -g1 $(SANITIZE_$*)' $(PYTHON) setup.py --quiet build \
	    --build-base build/$* --build-lib build/$*/lib
	cd build/$*/lib && GPURED_SIMULATOR_CFLAGS='$(QUICK_BUILD) -g1 $(SANITIZE_$*)' \
	    OPENBLAS_NUM_THREADS=1 $(RUN_$*) $(PYTHON) -m pytest -q -n 2 --dist worksteal \
	    --capture=sys --devices cpu,sim -k '$(SANITIZED_TESTS)' \
	    $(TESTS_$*:%=$(CURDIR)/tests/%.py) $(ARGS)

# NVIDIA's own checks, which need a GPU and compute-sanitizer from the CUDA toolkit.

COMPUTE_SANITIZER := compute-sanitizer
GPU_CHECKS := memcheck racecheck initcheck
.PHONY: $(GPU_CHECKS)

check-gpu: $(call installed,$(NVRTC))
	$(MAKE) --jobs 3 --keep-going --output-sync $(GPU_CHECKS)

$(GPU_CHECKS):
	$(COMPUTE_SANITIZER) --tool $@ --error-exitcode 1 \
	    $(PYTHON) tests/every_traversal.py

# Wheels, and the checks of them on other Pythons and machines, which come from conda-forge.

SUPPORTED_PYTHONS := 3.10 3.11 3.12 3.13 3.14 3.14t 3.15
OLDEST := $(firstword $(SUPPORTED_PYTHONS))
NEWEST := 3.14
FREE_THREADED := $(firstword $(filter %t,$(SUPPORTED_PYTHONS)))
CONDA := $(CURDIR)/build/conda
CREATE := micromamba create --quiet --yes --override-channels --channel conda-forge --prefix

$(CONDA)/python-%/bin/python:
	$(CREATE) $(CONDA)/python-$* 'python=$(*:t=)$(if $(filter %t,$*),=*t)'

# PYTHONS is `all`, or versions such as `3.12 3.14t`. Without it, the wheels are for $(PYTHON).
OTHER_PYTHONS := $(patsubst %,$(CONDA)/python-%/bin/python,$(PYTHONS:all=$(SUPPORTED_PYTHONS)))
wheels: $(call tools,wheels) $(OTHER_PYTHONS)
	scripts/wheels $(PYTHON) dist 'x86_64 aarch64' $(or $(OTHER_PYTHONS),$(PYTHON))

# A check installs wheels under $(PLACE), and runs there so as not to import the checkout.
PLACE = $(CURDIR)/build/$@

# $(call wheel_installed,PYTHON,uv's further arguments)
define wheel_installed
rm -rf $(PLACE)
scripts/wheels $(PYTHON) $(PLACE) $(shell uname -m) $(1)
$(PYTHON) -m uv venv --quiet --python $(1) $(PLACE)/venv
$(INSTALL) --python $(PLACE)/venv $(PLACE)/*.whl $(2)
endef

# The floors of the package and of its users' extras, with whatever test tools suit them. Those of
# the accessors need a later Python.
OLDEST_CHECKS := check-oldest-$(OLDEST) check-oldest-3.11
check-oldest-$(OLDEST): FLOORS := dask
check-oldest-3.11: FLOORS := dask pandas xarray
check-oldest-3.11: FOLDER := accessors
.PHONY: $(OLDEST_CHECKS)

check-oldest: $(OLDEST_CHECKS)

$(OLDEST_CHECKS): check-oldest-%: $(CONDA)/python-%/bin/python $(call tools,wheels)
	$(PYTHON) -m uv pip compile --quiet --python $< --resolution lowest-direct --no-deps \
	    $(FLOORS:%=--extra %) pyproject.toml >$(PLACE).txt
	$(call wheel_installed,$<,-c $(PLACE).txt -r pyproject.toml $(TEST_EXTRAS:%=--extra %))
	cd $(PLACE) && ln -s $(CURDIR)/benchmarks && \
	    venv/bin/python $(PYTEST) --devices cpu $(CURDIR)/tests/$(FOLDER) $(ARGS)

# The latest NumPy and others leave older Pythons behind, and so does what they deprecate.
check-newest: $(CONDA)/python-$(NEWEST)/bin/python $(call tools,wheels)
	$(call wheel_installed,$<,-r pyproject.toml $(TEST_EXTRAS:%=--extra %))
	cd $(PLACE) && ln -s $(CURDIR)/benchmarks && \
	    venv/bin/python $(PYTEST) --devices cpu,sim-auto $(CURDIR)/tests $(ARGS)

# Not every library of the `test` extra has wheels for such a Python, or leaves the GIL off.
CORE_TEST_TOOLS := ml_dtypes mpmath pytest pytest-xdist scipy
THREADING_TESTS := threads interrupts processes context_reset

check-free-threaded: $(CONDA)/python-$(FREE_THREADED)/bin/python $(call tools,wheels)
	$(call wheel_installed,$<,$(CORE_TEST_TOOLS))
	cd $(PLACE) && venv/bin/python $(PYTEST) --devices cpu,sim \
	    $(THREADING_TESTS:%=$(CURDIR)/tests/runtime/test_%.py) $(ARGS)

# With the oldest glibc that the wheels allow.
ARM := $(CONDA)/aarch64
$(ARM)/bin/python:
	$(CREATE) $(ARM) --platform linux-aarch64 python=$(OLDEST) sysroot_linux-aarch64=2.28

QEMU := $(CONDA)/qemu/bin/qemu-execve-aarch64
$(QEMU):
	$(CREATE) $(CONDA)/qemu qemu-execve-aarch64

# The options are in the environment so that child processes are emulated too.
EMULATED_PYTHON = PYTHONPATH=$(PLACE)/aarch64 QEMU_EXECVE=$(QEMU) QEMU_CPU=neoverse-n1 \
    QEMU_LD_PREFIX=$(ARM)/aarch64-conda-linux-gnu/sysroot $(QEMU) $(ARM)/bin/python
EMULATED_TESTS := core runtime/test_float_modes.py

check-aarch64: $(CONDA)/python-$(OLDEST)/bin/python $(call tools,wheels) $(ARM)/bin/python $(QEMU)
	$(call wheel_installed,$<,$(CORE_TEST_TOOLS))
	scripts/wheels $(PYTHON) $(PLACE) aarch64 $<
	$(INSTALL) --python $< --python-platform aarch64-manylinux_2_28 --target $(PLACE)/aarch64 \
	    $(PLACE)/*aarch64.whl $(CORE_TEST_TOOLS)
	$(PLACE)/venv/bin/python tests/every_result.py >$(PLACE)/native.txt
	$(EMULATED_PYTHON) tests/every_result.py >$(PLACE)/emulated.txt
	diff $(PLACE)/native.txt $(PLACE)/emulated.txt
	cd $(PLACE) && $(EMULATED_PYTHON) -m pytest -q --devices cpu \
	    $(EMULATED_TESTS:%=$(CURDIR)/tests/%) $(ARGS)
