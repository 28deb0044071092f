/* The firmware that `keelmq vm` boots an ISO or an installed disk with. */
#pragma once

#include "tool/tool.h"

/* The values of QEMU's -drive options for its flash memory. Both are NULL for the BIOS, which QEMU brings along. */
struct qemu_firmware {
    const char *code;
    const char *variables;
};

/* Follows --firmware. On failure it says why. */
MUST_USE bool qemu_firmware_find(struct tool *tool, const char *arch, struct qemu_firmware *out);
