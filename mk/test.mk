# Unit tests, the simulator and system tests.
#
# tests/unit/DIR/test_NAME.c is one cmocka program. Other sources under tests/unit are their helpers.

UNIT_SOURCES := $(call sources,tests/unit)
UNIT_MAINS := $(foreach file,$(UNIT_SOURCES),$(if $(filter test_%,$(notdir $(file))),$(file)))
UNIT_HELPERS := $(filter-out $(UNIT_MAINS),$(UNIT_SOURCES))

# Kernel code that touches no CPU, so that it is tested on the host.
KERNEL_PORTABLE_SOURCES += $(wildcard kernel/firmware/*.c kernel/drivers/virtio/*.c kernel/entropy/*.c)
KERNEL_PORTABLE_SOURCES += kernel/drivers/pci/bus.c kernel/memory/slab.c

# Tests that start threads run under ThreadSanitizer too.
UNIT_THREADED := $(filter %_threads.c,$(UNIT_MAINS))

UNIT_PROGRAMS := $(UNIT_MAINS:%.c=build/asan/%) $(UNIT_THREADED:%.c=build/tsan/%)

define unit_rules
$(call objects,$1,$(UNIT_SOURCES) $(KERNEL_PORTABLE_SOURCES)): | build/packages/test

build/$1/libtest.a: $(call objects,$1,$(UNIT_HELPERS) $(KERNEL_PORTABLE_SOURCES))
	$$(call quiet,AR)rm -f $$@ && $$(AR) qcs --thin $$@ $$^

$(UNIT_MAINS:%.c=build/$1/%): %: %.c.o build/$1/libtest.a build/$1/libkeelmq.a
	$$(call link_host,$1,-lcmocka)
endef
$(foreach variant,asan tsan,$(eval $(call unit_rules,$(variant))))

.PHONY: test test-unit test-system

test: test-unit test-system ## run the unit, simulator and system tests

test-unit: $(UNIT_PROGRAMS:%=%.passed) ## run the unit tests, under ASan, UBSan and TSan

# Output is kept together, since programs run side by side.
%.passed: %
	@$< >$<.log 2>&1 || { cat $<.log; echo "FAILED: $<"; exit 1; }
	@echo "$$(grep -F '[  PASSED  ]' $<.log | tail -n 1) $<" && touch $@

# Debian's npm conflicts with a Node.js from elsewhere, so one that is on PATH is used.
PACKAGES_node := $(if $(shell command -v node >/dev/null && command -v npm),,nodejs npm)

node_modules/.package-lock.json: package.json package-lock.json | build/packages/node
	$(call quiet,NPM)npm ci --loglevel=error && touch $@

build/asan/tests/system/tls_pipe: build/asan/tests/system/tls_pipe.c.o
	$(call link_host,asan)

build/asan/tests/system/tls_pipe.c.o: | build/packages/test

SYSTEM_NEEDS := build/keelmq build/asan/keelmq $(KERNELS) build/packages/test node_modules/.package-lock.json \
    build/asan/tests/system/tls_pipe

# PYTEST_ARGS='-k "retained and aarch64"' picks tests. A file's tests share brokers, so they stay on one worker.
test-system: $(SYSTEM_NEEDS) | test-unit ## run real clients against both kernels and `keelmq serve`
	$(PYTHON) -m pytest tests/system -n $(shell nproc) --dist loadscope $(PYTEST_ARGS)
