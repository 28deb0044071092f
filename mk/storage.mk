.PHONY: test-power-cuts bench-storage disk-fixture

# POWER_CUTS is for each architecture with each driver.
test-power-cuts: build/keelmq $(KERNELS) build/packages/test ## cut the power of loaded guests 200 times
	POWER_CUTS=50 $(PYTHON) -m pytest tests/system/test_power_cut.py -n $(shell nproc) $(PYTEST_ARGS)

build/host/bench/backup_steps: build/host/bench/backup_steps.c.o build/host/libkeelmq.a
	$(call link_host,host)

# STORAGE_ARGS='--only rate --dir /mnt/ssd' picks a figure and a disk; `--help` lists the rest.
bench-storage: build/keelmq build/host/bench/backup_steps $(KERNELS) build/packages/test ## measure commits, backup, discard and boot
	$(PYTHON) -m bench.storage $(STORAGE_ARGS)

disk-fixture: build/keelmq build/asan/keelmq build/packages/test ## write the test disk of a format that is not yet released
	$(PYTHON) tests/system/make_disk_fixture.py
