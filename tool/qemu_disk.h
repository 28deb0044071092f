/* The disk of `keelmq vm --disk FILE`. */
#pragma once

#include "tool/tool.h"

/* The values of QEMU's options. */
struct qemu_disk {
    const char *drive;
    const char *controller; /* NULL if the device needs none */
    const char *device;
};

/* Makes the file if it is missing. If it `must_be_ours`, a raw one is formatted if blank and refused if foreign.
 * On failure it says why. */
MUST_USE bool qemu_disk_prepare(struct tool *tool, const char *path, bool must_be_ours, struct qemu_disk *out);

/* The value of -drive for an ISO. */
const char *qemu_disk_cd(struct tool *tool, const char *path);
