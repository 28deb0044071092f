.PHONY: test-bridge

test-bridge: build/keelmq build/asan/keelmq $(KERNELS) build/packages/test ## run the bridge's tests, on four cores too
	$(PYTHON) -m pytest tests/system/test_bridge.py -m 'matrix or not matrix' $(PYTEST_ARGS)
