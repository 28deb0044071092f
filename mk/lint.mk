# `make lint`: formatting, static analysis, the direction of includes, and the scripts.

tracked = $(sort $(shell find $1 -type f \( $(foreach pattern,$2,-name '$(pattern)' -o) -false \) \
    -not -path '*/node_modules/*' 2>/dev/null))

C_FILES := $(call tracked,src kernel preview worker linux image tool web/core tests bench,*.c *.h)
PYTHON_SOURCES := $(call tracked,mk mirror bench examples tests/proofs,*.py)
SHELL_FILES := $(call tracked,mk bench tests,*.sh) .ci/run

# Each file is analysed once, with the flags of one variant that compiles it. Only Frama-C reads the proofs.
tidy_variant = $(or $(if $(filter kernel/arch/aarch64/%,$1),aarch64),$(if $(filter preview/%,$1),i386), \
    $(if $(filter kernel/% tests/kernel/% worker/% tests/worker/%,$1),x86_64),$(if $(filter web/%,$1),wasm),host)
TIDY_STAMPS := $(patsubst %,build/tidy/%.ok,$(filter-out tests/proofs/%,$(filter %.c,$(C_FILES))))

.PHONY: lint lint-format lint-tidy lint-layers lint-scripts format

lint: lint-format lint-layers lint-scripts lint-tidy ## check formatting, includes, C, Python and shell

format: build/packages/lint ## format the C sources
	clang-format-19 -i $(C_FILES)

lint-format: build/packages/lint
	@clang-format-19 --dry-run --Werror $(C_FILES)

lint-layers: build/packages/lint
	@$(PYTHON) mk/check_layers.py $(C_FILES)

lint-scripts: build/packages/lint
	@shellcheck $(SHELL_FILES)
	@$(PYTHON) -m flake8 $(PYTHON_SOURCES) $(call tracked,tests,*.py)
	@$(PYTHON) -m mypy --strict --cache-dir build/mypy --no-error-summary $(PYTHON_SOURCES)

lint-tidy: $(TIDY_STAMPS)

build/tidy/%.ok: % .clang-tidy build/packages/lint build/deps/host/openssl.stamp $(ARCHES:%=build/deps/%/musl.stamp)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS_COMMON) $(CFLAGS_$(call tidy_variant,$<)) -MM -MP -MT $@ -MF $@.d $<
	$(call quiet,TIDY)clang-tidy-19 --quiet $< -- $(CFLAGS_COMMON) $(CFLAGS_$(call tidy_variant,$<)) -fno-caret-diagnostics
	@touch $@
