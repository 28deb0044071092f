# Checks that take a quiet machine or a long time. docs/security.md and docs/testing.md describe them.

.PHONY: test-timing soak

SOAK_MINUTES ?= 30

build/timing: $(call objects,host,$(call sources,tests/timing)) build/host/libkeelmq.a
	$(call link_host,host,-lm -Xlinker --wrap=CRYPTO_memcmp)

test-timing: build/timing ## look for time that depends on a secret, beside a control that leaks
	$< $(TIMING_ONLY)

soak: build/keelmq $(KERNELS) build/packages/test ## churn connections for SOAK_MINUTES in each guest, and compare the heap
	SOAK_MINUTES=$(SOAK_MINUTES) $(PYTHON) -m pytest tests/system/test_soak.py -m matrix -n 2 -rP $(PYTEST_ARGS)
