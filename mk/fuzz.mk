# Fuzzing. `make test` drives the targets with a seeded mutator, from the objects that the unit tests have.
# `make fuzz` drives them with libFuzzer, and so compiles what they reach once more, with coverage.

FUZZ_SOURCES := $(call sources,tests/fuzz)
FUZZ_COMMON := $(call objects,asan,$(filter-out %/guided.c %/test_fuzz.c,$(FUZZ_SOURCES)))
FUZZ_LIBRARIES := build/asan/libtest.a build/asan/libkeelmq.a
FUZZ_LDFLAGS := -lcmocka -Wl,--wrap=superblock_checksum

FUZZ_COVERED := $(call sources,image $(addprefix src/,admin backbone base bridge broker config edge kit mqtt nats net store tls)) \
    $(filter kernel/firmware/% kernel/drivers/%,$(KERNEL_PORTABLE_SOURCES))

FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(shell sed -n 's/^FUZZ_TARGET.\([a-z_]*\),.*/\1/p' $(FUZZ_SOURCES))

CFLAGS_fuzz := $(CFLAGS_asan) -fsanitize=fuzzer-no-link
$(eval $(call compile_rules,fuzz,host))

$(call objects,asan,$(FUZZ_SOURCES)) $(call objects,fuzz,$(FUZZ_COVERED)): | build/packages/test

build/asan/tests/fuzz/test_fuzz: %: %.c.o $(FUZZ_COMMON) $(FUZZ_LIBRARIES)
	$(call link_host,asan,$(FUZZ_LDFLAGS))

build/fuzz/fuzz: build/asan/tests/fuzz/guided.c.o $(FUZZ_COMMON) $(call objects,fuzz,$(FUZZ_COVERED)) $(FUZZ_LIBRARIES)
	$(call link_host,asan,-fsanitize=fuzzer $(FUZZ_LDFLAGS))

test-unit: build/asan/tests/fuzz/test_fuzz.passed

.PHONY: fuzz

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## run libFuzzer on each of FUZZ_TARGETS for FUZZ_SECONDS

# The counting heaps find leaks, and a rig that serves many inputs would only send LeakSanitizer searching.
fuzz-%: build/fuzz/fuzz
	@mkdir -p build/fuzz/corpus/$* build/fuzz/found
	@$< $* build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=60 -detect_leaks=0 \
	    -artifact_prefix=build/fuzz/found/$*- >build/fuzz/$*.log 2>&1 || { tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 build/fuzz/$*.log)"
