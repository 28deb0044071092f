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
