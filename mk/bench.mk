# Benchmarks. Each prints a table; `--help` in its ARGS lists its options.

.PHONY: bench-goodput bench-storm

# GOODPUT_ARGS='--arch x86_64' measures a guest.
bench-goodput: build/keelmq $(KERNELS) build/packages/test ## measure TCP goodput over a lossy link, beside Linux's
	$(PYTHON) -m bench.goodput $(GOODPUT_ARGS)

bench-storm: build/keelmq $(KERNELS) build/packages/test ## measure the rate of handshakes as the crowd grows
	$(PYTHON) -m bench.storm $(STORM_ARGS)
