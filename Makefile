# Each target first builds cuferry and installs it, with what that target needs, into .venv.
# To use an environment that has the dependencies already, even offline: make test PYTHON=python3

PYTHON := .venv/bin/python
# More options for pytest, as in: make test TESTS="-k mirror"
TESTS :=
RESULTS := build/benchmarks
# The versions for `make wheels`. uv finds each on the PATH, or downloads it.
PYTHONS := 3.11 3.12 3.13 3.14 3.15

PIP := $(PYTHON) -m pip --disable-pip-version-check
# A few neighbouring tests hold most of the work, so a process that has none left takes over some.
PYTEST := $(PYTHON) -m pytest -n auto --dist worksteal
QUICK := -m 'not install and not thorough and not torch'
OLDEST_PIP := build/oldest/bin/pip install --quiet --constraint build/oldest/versions.txt
# The cu12 extra has no nvcc.
OLDEST_TESTS := -k 'not (nvcc or real_error or host_function)' tests/kernels/test_build.py \
	tests/transfer/test_numbers.py tests/transfer/test_round_trip.py \
	tests/transfer/test_unions.py tests/types/test_declarations_text.py
HAS_GPU := $(shell command -v nvidia-smi)
REBUILD := $(PIP) install --no-build-isolation --no-deps --editable .
DEPENDENCIES = $(shell python3 -c 'import tomllib; it = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*it["dependencies"], $(if $(HAS_GPU),*it["optional-dependencies"]["cu13"]))')
NATIVE_FILES = CMakeLists.txt $(shell find src/cuferry/native src/cuferry/include -type f)
CXX_FILES = $(shell find src tests examples benchmarks -name cases -prune -o -name build -prune -o \
	-type f \( -name '*.h' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.cu' \) -print)

.PHONY: demo test test-all test-gpu test-install test-oldest test-sanitize bench lint docs wheels install \
	install-demo install-gpu install-torch bytecode
.NOTPARALLEL:

demo: install-demo
	$(PYTHON) examples/forest.py

test: install bytecode
	$(PYTEST) $(QUICK) $(TESTS)

test-all: install-torch bytecode test-install test-sanitize
	$(PYTEST) $(TESTS)

# Forcing the back end makes the lack of a GPU a failure.
test-gpu: install-gpu bytecode
	CUFERRY_BACKEND=cuda XLA_PYTHON_CLIENT_PREALLOCATE=false $(PYTEST) -m 'not install and not thorough' $(TESTS)

test-install: install
	$(PYTEST) -m install $(TESTS)

# Each dependency at the lowest version that pyproject.toml allows, and so CUDA 12. They need Python 3.11 or 3.12.
test-oldest:
	rm -rf build/oldest
	python3 -m venv build/oldest
	grep -oE '"[^" ]+>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > build/oldest/versions.txt
	$(OLDEST_PIP) scikit-build-core nanobind numpy cmake ninja pytest pytest-timeout pytest-xdist hypothesis
	$(OLDEST_PIP) --no-build-isolation -C build-dir=build/oldest/extension '.[cu12]'
	build/oldest/bin/python -m pytest -n auto $(OLDEST_TESTS) $(TESTS)

# Python itself is not instrumented, so ASan is loaded ahead of it and does not look for leaks.
test-sanitize: install
	rm -f .venv/extension
	$(REBUILD) -C cmake.define.CUFERRY_SANITIZE=ON -C build-dir=build/sanitize
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0 PYTHONMALLOC=malloc \
	CUFERRY_BACKEND=cpu $(PYTEST) $(QUICK) --capture=sys $(or $(TESTS),tests/transfer); \
	status=$$?; $(REBUILD) --quiet && exit $$status

bench: install-gpu
	status=0; \
	$(PYTHON) benchmarks/transfer.py --out $(RESULTS) || status=1; \
	for name in check lint cpp; do $(PYTHON) benchmarks/$$name.py || status=1; done; \
	exit $$status

lint: install
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	@echo clang-format; clang-format --dry-run -Werror $(CXX_FILES)
	$(PYTHON) -m pytest -q tests/test_layers.py

# A broken link or anchor is a warning, and any warning fails.
docs: install
	rm -rf build/site
	$(PYTHON) -m sphinx --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

# Each wheel is built from the sdist, and auditwheel tags it with the oldest glibc that can load it.
wheels: install
	rm -rf build/wheels
	$(PYTHON) -m uv build --sdist --python $(PYTHON) --out-dir build/wheels
	for version in $(PYTHONS); do \
		$(PYTHON) -m uv build --wheel --python $$version --out-dir build/wheels build/wheels/*.tar.gz || exit; \
	done
	$(PYTHON) -m auditwheel repair --wheel-dir dist build/wheels/*.whl
	cp build/wheels/*.tar.gz dist

# pip does not compile an editable install. Where Python may not either, as in many containers, each of the
# processes that the tests start would compile cuferry again.
bytecode:
	$(PYTHON) -m compileall -q src/cuferry

ifeq ($(PYTHON),.venv/bin/python)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

install: .venv/extension
install-demo: $(if $(wildcard .venv/dependencies),install,.venv/demo)
install-gpu: install $(if $(HAS_GPU),.venv/gpu .venv/torch)
install-torch: install .venv/torch

# One pip builds cuferry while another installs what the demo imports.
.venv/demo: pyproject.toml $(NATIVE_FILES)
	python3 -m venv .venv
	printf '%s\n' '--no-deps --editable .' '--quiet scikit-learn $(DEPENDENCIES)' | \
		PIP_COMPILE=false xargs -L 1 -P 2 $(PIP) install
	touch $@

.venv/dependencies: pyproject.toml
	python3 -m venv .venv
	$(PIP) install --editable '.[dev]'
	touch $@ .venv/extension

.venv/extension: .venv/dependencies $(NATIVE_FILES)
	@[ -f $@ -a -z "$$(find $^ -newer $@ 2>/dev/null)" ] || $(REBUILD)
	@touch $@

.venv/gpu: .venv/dependencies
	$(PIP) install --no-build-isolation --editable '.[dev,bench]'
	touch $@

.venv/torch: .venv/dependencies
	$(PIP) install torch==2.13.0
	touch $@
else
export PATH := $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("scripts"))'):$(PATH)

install install-demo install-gpu install-torch:
	$(REBUILD)
endif
