# The versions for which every dependency has a build, in order of preference.
PYTHON_VERSIONS := $(shell cat .python-version) 3.13 3.12
PYTHON ?= "$$(sh scripts/find_python.sh $(PYTHON_VERSIONS))"
BIN := .venv/bin
READY := .venv/.ready

# A second environment, with the Python and the libraries of Orange's installers.
INSTALLER_PYTHON ?= "$$(PYTHON_VARIABLE=INSTALLER_PYTHON sh scripts/find_python.sh 3.13)"
INSTALLER_ENV := .venv-installer
INSTALLER_REQUIREMENTS := scripts/installer-requirements.txt
# The code that depends most on those libraries. It runs no miner, since compiling one is slow.
INSTALLER_QUICK_TESTS := tests/core/test_statistics.py tests/core/test_transactions.py \
	tests/io/test_decoding.py tests/io/test_formats.py tests/io/test_reader.py tests/io/test_xlsx.py \
	tests/preprocessing/test_adapters.py tests/preprocessing/test_conversion.py \
	tests/preprocessing/test_datetime_parsing.py \
	tests/widgets/test_owbasketfile.py tests/widgets/test_owmakebaskets.py

# Packages are installed without bytecode, since most of their modules are never imported.
unexport PYTHONDONTWRITEBYTECODE

# $(call create_environment,interpreter,directory). Fails if `interpreter` is empty.
create_environment = set -- $(1) && [ -n "$$1" ] && echo "$$* -m venv $(2)" && "$$@" -m venv --clear $(2)

.PHONY: setup demo test test-plain test-bounds test-thorough lint benchmark doc screenshots wheel-check
.PHONY: setup-installer test-installer test-installer-quick

setup: $(READY)

demo: $(READY)
	$(BIN)/python -m orangecontrib.patterns.tutorials

test: $(READY)
	$(MAKE) --no-print-directory -j2 test-plain test-bounds

# Compiling comes first, or both workers would do it.
test-plain: $(READY)
	$(BIN)/python -m orangecontrib.patterns.preparing
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

# The property-based tests again, on kernels that check every index.
test-bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -q -m hypothesis -p no:cacheprovider

# The property-based tests with 50 times the examples. Run it after an upgrade of hypothesis.
test-thorough: $(READY)
	EXAMPLE_FACTOR=50 $(BIN)/python -m pytest -q -m hypothesis -n 2

setup-installer: $(INSTALLER_ENV)/.libraries

test-installer: $(INSTALLER_ENV)/.ready
	$(INSTALLER_ENV)/bin/python -m orangecontrib.patterns.preparing
	$(INSTALLER_ENV)/bin/python -m pytest -q -n 2 --dist loadfile -p no:cacheprovider

test-installer-quick: $(INSTALLER_ENV)/.ready
	$(INSTALLER_ENV)/bin/python -m pytest -q -p no:cacheprovider $(INSTALLER_QUICK_TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make benchmark PEER=path/to/fic
benchmark: $(READY)
	$(BIN)/python -m benchmarks.codetables $(if $(PEER),--peer $(PEER))

doc: $(READY)
	$(BIN)/sphinx-build -q -W -b html doc doc/_build/html

screenshots: $(READY)
	$(BIN)/python -m scripts.screenshots

# The wheel, built from the sdist, in an environment that borrows only the dependencies.
wheel-check: $(READY)
	rm -rf build dist
	$(BIN)/python -m build >/dev/null
	$(BIN)/python -m venv --without-pip build/env
	$(BIN)/pip -q --python build/env install --no-deps dist/*.whl
	echo $(CURDIR)/.venv/lib/python*/site-packages >$$(echo build/env/lib/python*/site-packages)/dependencies.pth
	build/env/bin/python -I scripts/check_install.py

$(READY): setup.py pyproject.toml .python-version
	@$(call create_environment,$(PYTHON),.venv)
	$(BIN)/pip install -q --no-compile -e ".[qt,dev]"
	touch $@

# This step does not build the add-on, so it can run in parallel with `setup`.
$(INSTALLER_ENV)/.libraries: $(INSTALLER_REQUIREMENTS)
	@$(call create_environment,$(INSTALLER_PYTHON),$(INSTALLER_ENV))
	$(INSTALLER_ENV)/bin/pip install -q --no-compile --prefer-binary -r $<
	touch $@

# Fails if the add-on's requirements exclude one of the installers' versions.
$(INSTALLER_ENV)/.ready: $(INSTALLER_ENV)/.libraries setup.py pyproject.toml
	$(INSTALLER_ENV)/bin/pip install -q --no-compile --prefer-binary -r $(INSTALLER_REQUIREMENTS) -e ".[test]"
	touch $@
