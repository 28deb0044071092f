# Line coverage of src/, from the unit tests, the simulator, the sweep of allocation sites and the seeded fuzz run.
#
# Only src/ is compiled again, with counters and without sanitizers. The tests are the objects that `make test` has.

COVERAGE_LEAST_PERCENT := 90
COVERAGE_SOURCES := $(call sources,src)

CFLAGS_coverage := $(CFLAGS_LINUX) -O1 -fno-omit-frame-pointer -fno-optimize-sibling-calls -g0 \
    -fprofile-instr-generate -fcoverage-mapping
$(eval $(call site_rules,coverage,$(COVERAGE_SOURCES)))

COVERAGE_OBJECTS := $(call objects,coverage,$(COVERAGE_SOURCES))
COVERAGE_LIBRARIES := build/asan/libtest.a build/coverage/libkeelmq.a
COVERAGE_UNITS := $(UNIT_MAINS:%.c=build/coverage/%)
COVERAGE_SIMS := $(SIM_MAINS:%.c=build/coverage/%)
COVERAGE_PROGRAMS := build/coverage/sweep $(COVERAGE_SIMS) build/coverage/tests/fuzz/test_fuzz $(COVERAGE_UNITS)

link_coverage = @mkdir -p $(@D); $(CC) $(CFLAGS_asan) -fprofile-instr-generate -fuse-ld=lld -Wl,--gc-sections,--strip-debug \
    $(filter %.o %.a,$^) $(call openssl_libraries,host) $1 -o $@

build/coverage/libkeelmq.a: $(COVERAGE_OBJECTS) $(call objects,asan,$(filter-out src/%,$(LIBRARY_SOURCES)))
	$(call quiet,AR)rm -f $@ && $(AR) qcs --thin $@ $^

$(COVERAGE_UNITS): build/coverage/%: build/asan/%.c.o $(COVERAGE_LIBRARIES)
	$(call link_coverage,-lcmocka)

$(COVERAGE_SIMS): build/coverage/%: build/asan/%.c.o $(SIM_COMMON) $(COVERAGE_LIBRARIES)
	$(call link_coverage,$(SIM_LDFLAGS))

build/coverage/tests/fuzz/test_fuzz: build/asan/tests/fuzz/test_fuzz.c.o $(FUZZ_COMMON) $(COVERAGE_LIBRARIES)
	$(call link_coverage,$(FUZZ_LDFLAGS))

# It has every object, used or not, so its mapping is the denominator.
build/coverage/sweep: $(SWEEP_OBJECTS) $(COVERAGE_OBJECTS) $(SIM_COMMON) $(COVERAGE_LIBRARIES)
	$(call link_coverage,-lcmocka)

# With %m, a program's children add to its counts.
build/coverage/%.profdata: build/coverage/%
	@rm -rf $<.raw && LLVM_PROFILE_FILE=$<.raw/%m $< >$<.log 2>&1 || { tail -n 60 $<.log; echo "FAILED: $<"; exit 1; }
	$(call quiet,COVER)llvm-profdata-19 merge --sparse $<.raw -o $@ && rm -r $<.raw

.PHONY: coverage

coverage: $(COVERAGE_PROGRAMS:%=%.profdata) ## measure the line coverage of src/, and fail under 90%
	@llvm-profdata-19 merge --sparse $^ -o build/coverage/all.merged
	@llvm-cov-19 export --format=lcov --skip-functions --skip-branches --instr-profile=build/coverage/all.merged \
	    build/coverage/sweep >build/coverage/lines.lcov
	@$(PYTHON) mk/coverage.py build/coverage/lines.lcov $(COVERAGE_LEAST_PERCENT) build/coverage/missed.txt $(COVERAGE_SOURCES)
