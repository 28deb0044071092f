# The simulator. `make test` runs a few seeds, and `make sim` many.

SIM_SOURCES := $(wildcard tests/sim/*.c)
SIM_MAINS := $(filter tests/sim/test_%,$(SIM_SOURCES))
SIM_PROGRAMS := $(SIM_MAINS:%.c=build/asan/%)
SIM_COMMON := $(call objects,asan,$(filter-out $(SIM_MAINS),$(SIM_SOURCES))) build/asan/libtest.a
SIM_LDFLAGS := -lcmocka -Wl,--wrap=crypto_self_test

# A seed with a disk runs a real worker through several boots, and costs about as much as eight without.
SIM_SEEDS ?= 1000
SIM_DISK_SEEDS ?= $(shell expr $(SIM_SEEDS) / 50 + 1)

$(call objects,asan,$(call sources,tests/sim)): | build/packages/test

$(SIM_PROGRAMS): %: %.c.o $(SIM_COMMON) build/asan/libkeelmq.a
	$(call link_host,asan,$(SIM_LDFLAGS))

%/test_keyed_tables: private CFLAGS_asan += -Wl,--wrap=hash_bytes,--wrap=table_insert

.PHONY: sim test-allocations

test-unit: $(SIM_PROGRAMS:%=%.passed)

sim: $(SIM_PROGRAMS) ## run SIM_SEEDS seeds of the simulator, SIM_DISK_SEEDS with a disk, and every power cut
	KEELMQ_SIM_COUNT=$(SIM_SEEDS) build/asan/tests/sim/test_fleet
	KEELMQ_SIM_COUNT=$(SIM_DISK_SEEDS) build/asan/tests/sim/test_power

# The sweep of allocation sites. Files that name an allocator are compiled once more, with a site at each call.

ALLOCATORS := \b(heap_alloc|HEAP_NEW|arena_(alloc|copy)|ARENA_NEW|buffer_(append|extend)|channel_(add|send))
ALLOCATOR_SOURCES := $(addprefix src/base/,arena.c buffer.c channel.c)
OPENSSL_USERS := $(call sources,src/crypto src/tls)
SITE_SOURCES := $(sort $(shell grep -rlE '$(ALLOCATORS)' --include='*.c' src) $(OPENSSL_USERS))

SWEEP_VERDICT := tests/sim/allocations/verdict.c
SWEEP_OBJECTS := $(call objects,asan,$(filter-out $(SWEEP_VERDICT),$(call sources,tests/sim/allocations)) $(SWEEP_VERDICT))
SWEEP_ROUNDS ?= 1

build/library_sites.h: mk/library_sites.sh $(OPENSSL_USERS) $(wildcard src/crypto/*.h src/tls/*.h)
	@mkdir -p $(@D) && $^ >$@.new && { cmp -s $@.new $@ || cp $@.new $@; }

# $(call site_rules,VARIANT,SOURCES)
define site_rules
$(call compile_rules,$1,host)

$(call objects,$1,$2): | build/packages/test
$(call objects,$1,$(filter-out $(OPENSSL_USERS),$2)): private CFLAGS_FILE += -include tests/sim/allocations/sites.h
$(call objects,$1,$(ALLOCATOR_SOURCES)): private CFLAGS_FILE += -DDEFINES_AN_ALLOCATOR
$(call objects,$1,$(OPENSSL_USERS)): private CFLAGS_FILE += -include build/library_sites.h
$(call objects,$1,$(OPENSSL_USERS)): build/library_sites.h
endef

# Unoptimised, so that every caller has a frame.
CFLAGS_sites := $(CFLAGS_asan) -O0
$(eval $(call site_rules,sites,$(SITE_SOURCES)))

build/sites/sweep: $(SWEEP_OBJECTS) $(call objects,sites,$(SITE_SOURCES)) $(SIM_COMMON) build/asan/libkeelmq.a
	$(call link_host,asan,-lcmocka)

# The first line finds what would allocate without a site.
test-allocations: build/sites/sweep ## make every allocation site fail, for SWEEP_ROUNDS rounds
	@! { grep -rnE '$(ALLOCATORS)' --include='*.h' src; grep -rn '[.>]alloc(' src; } | \
	    grep -vE '^src/base/(heap|arena|buffer|channel)\.h'
	for round in $$(seq 0 $$(($(SWEEP_ROUNDS) - 1))); do KEELMQ_SIM_FIRST=$$round $< || exit; done
