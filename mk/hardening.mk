# What the compiler adds to all our code that ships: the kernels, the worker and `keelmq`. See docs/security.md.
#
# A failed check is one trapping instruction, so no run-time library is needed.

TRAPPED := array-bounds,signed-integer-overflow
HARDENING := -ftrivial-auto-var-init=zero -fsanitize=kcfi,$(TRAPPED) -fsanitize-trap=$(TRAPPED)

# Signed return addresses and landing pads. A CPU that lacks them runs these instructions as no-ops.
HARDENING_aarch64 := -mbranch-protection=standard

# `make HARDENING=` builds without them, to measure their cost.
CFLAGS_host += $(HARDENING) $(HARDENING_$(HOST_ARCH)) -fstack-clash-protection

$(call objects,host,$(LIBRARY_SOURCES) $(TOOL_SOURCES)): mk/hardening.mk
