# The store's worker: one freestanding program for each CPU, and the Linux executable that `keelmq` carries.

WORKER_SOURCES := $(wildcard worker/*.c) $(addprefix src/base/,rows.c store_notes.c tables.c writer.c)

# What makes the worker that tests use from the one that ships.
WORKER_FAULT_SOURCES := tests/worker/faults.c src/base/text.c
WORKER_FAULT_LDFLAGS := --wrap=worker_trap

# $(call worker_libraries,ARCH) follows the objects on a linker's command line.
worker_libraries = build/deps/$1/sqlite3/lib/libsqlite3.a build/deps/$1/musl/lib/libc.a

build/deps/%/sqlite3.stamp: mk/recipes/sqlite3.sh build/deps/%/musl.stamp | build/packages/build
	@mk/dependency.sh sqlite3 $* $(basename $@) && touch $@

define worker_rules
CFLAGS_$1 += -isystem build/deps/$1/sqlite3/include
$(call objects,$1,$(wildcard worker/*.c)): build/deps/$1/sqlite3.stamp
endef
$(foreach arch,$(ARCHES),$(eval $(call worker_rules,$(arch))))

$(patsubst %,build/tidy/%.ok,$(wildcard worker/*.c)): build/deps/x86_64/sqlite3.stamp

build/linux-worker build/linux-test-worker: $(call objects,$(HOST_ARCH),$(WORKER_SOURCES) worker/linux/entry.c)
	$(call quiet,LD)ld.lld-19 -static --gc-sections --strip-debug $(WORKER_LDFLAGS) $^ \
	    $(call worker_libraries,$(HOST_ARCH)) -o $@

build/linux-test-worker: $(call objects,$(HOST_ARCH),$(WORKER_FAULT_SOURCES))
build/linux-test-worker: WORKER_LDFLAGS := $(WORKER_FAULT_LDFLAGS)

# These hold an executable, by .incbin.
$(foreach variant,$(HOST_VARIANTS),$(call objects,$(variant),linux/sandbox.c)): build/linux-worker
$(foreach variant,$(HOST_VARIANTS),$(call objects,$(variant),tests/unit/store/bed.c)): build/linux-test-worker
