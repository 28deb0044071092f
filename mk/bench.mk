# Benchmarks. Each prints a table; `--help` in its ARGS lists its options.

.PHONY: bench bench-native bench-guest bench-memory bench-goodput bench-storm bench-hardening

PACKAGES_bench := $(qemu_$(HOST_ARCH)) mosquitto mosquitto-clients iproute2 lz4

BENCH_NEEDS_native := build/keelmq build/packages/bench
BENCH_NEEDS_guest := $(BENCH_NEEDS_native) build/kernel-$(HOST_ARCH)

# BENCH_ARGS='--peer /opt/flashmq' adds a broker, and '--rows pairs qos1 --rounds 1' makes a view brief.
bench: $(BENCH_NEEDS_guest) build/in_memory ## compare with other brokers, and write docs/performance.md
	$(PYTHON) -m bench.compare $(BENCH_ARGS)

bench-native: $(BENCH_NEEDS_native) ## only `keelmq serve` beside its peers
bench-guest: $(BENCH_NEEDS_guest) ## only the kernel beside Linux with Mosquitto
bench-memory: build/keelmq build/in_memory ## only the portable path in memory, stage by stage

bench-native bench-guest bench-memory:
	$(PYTHON) -m bench.compare --view $(@:bench-%=%) $(BENCH_ARGS)

IN_MEMORY_SOURCES := $(call sources,bench/in_memory) kernel/memory/pages.c kernel/memory/slab.c

build/in_memory: $(call objects,host,$(IN_MEMORY_SOURCES)) build/host/libkeelmq.a
	$(call link_host,host)

# The same program without the compiler's checks, and with a header that takes out the heap's.
CFLAGS_bare := $(CFLAGS_LINUX) -O2 -fno-stack-protector -iquote bench/bare
$(eval $(call compile_rules,bare,host))
$(call objects,bare,$(LTO_SOURCES)): private CFLAGS_FILE += -flto=thin

build/bare/in_memory: $(call objects,bare,$(IN_MEMORY_SOURCES) $(CORE_SOURCES) linux/assertion.c linux/printer.c \
    linux/system.c)
	$(call link_host,bare)

PACKAGES_valgrind := valgrind python3

bench-hardening: build/in_memory build/bare/in_memory build/packages/valgrind ## count what hardening costs
	$(PYTHON) -m bench.hardening $(filter %in_memory,$^)

test-unit: build/memory_budget.passed

build/memory_budget.passed: build/in_memory
	$< budget && touch $@

# GOODPUT_ARGS='--arch x86_64' measures a guest.
bench-goodput: build/keelmq $(KERNELS) build/packages/test ## measure TCP goodput over a lossy link, beside Linux's
	$(PYTHON) -m bench.goodput $(GOODPUT_ARGS)

bench-storm: build/keelmq $(KERNELS) build/packages/test ## measure the rate of handshakes as the crowd grows
	$(PYTHON) -m bench.storm $(STORM_ARGS)

$(addsuffix /tests/unit/bench/test_counting,build/asan build/coverage): \
    $(call objects,asan,tool/bench/tally.c tool/bench/histogram.c)
