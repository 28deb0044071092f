# The simulator. `make test` runs a few seeds, and `make sim` many.

SIM_SOURCES := $(call sources,tests/sim)
SIM_MAINS := $(filter tests/sim/test_%,$(SIM_SOURCES))
SIM_PROGRAMS := $(SIM_MAINS:%.c=build/asan/%)
SIM_SEEDS ?= 1000

$(call objects,asan,$(SIM_SOURCES)): | build/packages/test

$(SIM_PROGRAMS): %: %.c.o $(call objects,asan,$(filter-out $(SIM_MAINS),$(SIM_SOURCES))) build/asan/libtest.a build/asan/libkeelmq.a
	$(call link_host,asan,-lcmocka)

build/asan/tests/sim/test_keyed_tables build/asan/tests/unit/broker/test_keyed_tables: \
    private CFLAGS_asan += -Wl,--wrap=hash_bytes,--wrap=table_insert

.PHONY: sim

test-unit: $(SIM_PROGRAMS:%=%.passed)

sim: $(SIM_PROGRAMS) ## run SIM_SEEDS seeds of the simulator
	for program in $^; do KEELMQ_SIM_COUNT=$(SIM_SEEDS) $$program || exit; done
