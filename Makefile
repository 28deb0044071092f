# One build graph for every target. `make help` lists the entry points.

MAKEFLAGS += --no-builtin-rules --jobs=$(shell nproc)
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/toolchain.mk
include mk/lto.mk
include mk/draw.mk
include mk/host.mk
include mk/kernel.mk
include mk/worker.mk
include mk/sandbox.mk
include mk/screen.mk
include mk/test.mk
include mk/sim.mk
include mk/fuzz.mk
include mk/coverage.mk
include mk/bench.mk
include mk/storage.mk
include mk/clock.mk
include mk/preview.mk
include mk/iso.mk
include mk/monitoring.mk
include mk/bridge.mk
include mk/backbone.mk
include mk/release.mk
include mk/web.mk
include mk/wasm.mk
include mk/web_release.mk
include mk/proofs.mk
include mk/endurance.mk
include mk/lint.mk

.PHONY: all run clean help

all: build/keelmq $(KERNELS) ## build the tool and both kernels

run: build/keelmq build/kernel-$(HOST_ARCH) build/packages/run ## boot a demo broker in QEMU
	@[ -e build/demo/keelmq.toml ] || build/keelmq init build/demo
	@exec build/keelmq vm build/demo/keelmq.toml --disk build/demo/disk.raw

clean: ## remove build/; the dependency cache stays
	rm -rf build

help: ## list these targets
	@grep -hE '^[a-z-]+:.* ## ' $(MAKEFILE_LIST) | sed 's/:.* ## /\t/' | expand -t 16

# Only what the compiler wrote: packages that are unpacked in build/ have folders such as init.d.
-include $(shell find build -name '*.[cS].d' -o -name '*.ok.d' 2>/dev/null)
