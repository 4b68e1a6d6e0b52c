# Every verb sets up what it needs in .venv. A machine needs only Python 3.15 or later and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
CYTHON_SOURCES := $(wildcard $(foreach folder,mshadowpy mshadowpy/* mshadowpy/*/*,$(folder)/*.pyx $(folder)/*.pxd))

.NOTPARALLEL:
.PHONY: demo test build checked lint annotate bench gpu clean

demo: build .venv/extra-examples
	$(BIN)/python examples/digits.py $(ARGS)

test: build .venv/extra-test
	$(BIN)/python -m pytest $(ARGS)

build: .venv/built

# Bounds checks and debug information, until `make clean`.
checked: .venv/tools
	rm -rf build
	MSHADOWPY_CHECKED=1 $(BIN)/python setup.py --quiet build_ext --inplace
	$(MAKE) build

lint: .venv/extra-lint
	$(BIN)/ruff check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy

# Pages that show where each line of Cython calls into Python.
annotate: .venv/tools
	for source in $(filter %.pyx,$(CYTHON_SOURCES)); do \
		mkdir -p build/annotated/$$(dirname $$source) && \
		$(BIN)/cython -3 --annotate $$source -o build/annotated/$${source%.pyx}.c || exit; \
	done
	@echo "The pages are in build/annotated."

bench: build .venv/extra-bench
	$(BIN)/python -m bench $(ARGS)

# On a machine with an NVIDIA GPU: the tests that use one, and then the gauntlet there beside its peers.
gpu: build .venv/extra-test .venv/extra-cuda .venv/extra-bench-cuda
	$(BIN)/python -c 'import mshadowpy; mshadowpy.synchronize("cuda")'
	$(BIN)/python -m pytest -m cuda
	$(BIN)/python -m bench.cuda $(ARGS)

clean:
	rm -rf build dist .venv/built mshadowpy/*/*.so mshadowpy/*/*/*.so

.venv/tools: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "mshadowpy needs Python 3.15 or later; set PYTHON")'
	$(PYTHON) -m venv .venv
	$(call install,["build-system"]["requires"])
	$(call install,["project"]["dependencies"])
	touch $@

# Built in place and put on the path: an editable install would compile every module again each time.
.venv/built: .venv/tools setup.py $(CYTHON_SOURCES)
	@echo "Compiling the Cython modules. The first time, this takes a few minutes."
	$(BIN)/python setup.py --quiet build_ext --inplace
	pwd > "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/mshadowpy.pth"
	touch $@

.venv/extra-%: .venv/tools
	$(call install,["project"]["optional-dependencies"]["$*"])
	touch $@

# Installs one of pyproject.toml's lists of requirements, without building the project.
install = $(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")' \
	> $@.txt && $(BIN)/python -m pip install --quiet --requirement $@.txt
