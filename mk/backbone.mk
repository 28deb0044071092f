# The backbone, beside Debian's nats-server.

.PHONY: run-cluster test-backbone bench-scale

PACKAGES_nats := nats-server python3 util-linux

test-system: build/packages/nats

# CLUSTER_ARGS=--vm boots kernels.
run-cluster: build/keelmq $(if $(filter --vm,$(CLUSTER_ARGS)),build/kernel-$(HOST_ARCH)) build/packages/run build/packages/nats ## start three brokers on three NATS servers
	@exec $(PYTHON) examples/cluster.py build/cluster $(CLUSTER_ARGS)

test-backbone: build/keelmq build/asan/keelmq $(KERNELS) build/packages/test build/packages/nats ## run all tests of the backbone
	$(PYTHON) -m pytest tests/system/test_backbone*.py -m 'matrix or not matrix' $(PYTEST_ARGS)

bench-scale: build/keelmq build/packages/nats ## measure throughput with one, two and three nodes
	$(PYTHON) -m bench.scale $(SCALE_ARGS)
