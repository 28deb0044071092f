.PHONY: bench-goodput

# GOODPUT_ARGS='--arch x86_64' measures a guest; `--help` lists the rest.
bench-goodput: build/keelmq $(KERNELS) build/packages/test ## measure TCP goodput over a lossy link, beside Linux's
	$(PYTHON) -m bench.goodput $(GOODPUT_ARGS)
