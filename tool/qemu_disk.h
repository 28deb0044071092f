/* The disk of `keelmq vm --disk FILE`. */
#pragma once

#include "tool/tool.h"

/* The values of QEMU's options. */
struct qemu_disk {
    const char *drive;
    const char *controller; /* NULL if the device needs none */
    const char *device;
};

/* Makes the file if it is missing, and formats it if it is raw and blank. On failure it says why. */
MUST_USE bool qemu_disk_prepare(struct tool *tool, const char *path, struct qemu_disk *out);
