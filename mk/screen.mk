# The parts of the console that touch no device, so that they are tested on the host.

KERNEL_PORTABLE_SOURCES += $(addprefix kernel/console/,keys.c log_stream.c status.c view.c)

test-system: build/template.iso
