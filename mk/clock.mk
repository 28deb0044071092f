# The date of the source, below which the broker's clock never is; and what the tests of time need.
#
# It is in an object of its own, so a new commit only relinks. The same source always gives the same date.

SOURCE_DATE_EPOCH ?= $(shell [ -e .git ] && git log -1 --format=%ct 2>/dev/null || date -r Makefile +%s)
BUILT_SOURCE := build/built/at-$(SOURCE_DATE_EPOCH).c

build/built/at-%.c:
	@rm -rf $(@D) build/*/$(@D) && mkdir -p $(@D)
	@printf '#include "base/built.h"\nconst int64_t built_unix_time_s = %d;\n' $* >$@

$(foreach variant,$(HOST_VARIANTS),$(eval build/$(variant)/keelmq: $(call objects,$(variant),$(BUILT_SOURCE))))
$(foreach arch,$(ARCHES),$(eval $(KERNEL_KINDS:%=build/$(arch)/%.elf): $(call objects,$(arch),$(BUILT_SOURCE))))

$(foreach arch,$(ARCHES),$(eval build/$(arch)/faulty-kernel.elf: $(call objects,$(arch),tests/faulty/dawdle.c)))
$(ARCHES:%=build/%/faulty-kernel.elf): private KIND_LDFLAGS += --wrap=broker_take_note --wrap=inbound_take_stream \
    --wrap=net_poll

# Unpacked and not installed, since installing it would hand it this machine's clock.
build/chronyd: | build/packages/test
	$(call quiet,CHRONY)if [ -x /usr/sbin/chronyd ]; then ln -sf /usr/sbin/chronyd $@; else \
	    rm -rf build/chrony && mkdir build/chrony && cd build/chrony && apt-get -qq download chrony && \
	    dpkg-deb -x chrony_*.deb . && ln -sf chrony/usr/sbin/chronyd ../chronyd; fi

test-system: build/chronyd
