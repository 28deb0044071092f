/* The command line that boots a configuration in QEMU. */
#pragma once

#include "config/config.h"
#include "tool/tool.h"

struct qemu_command {
    const char *package; /* Debian's, which has the program */
    struct words words;  /* NULL follows the last */
};

/* QEMU reads the blob from `blob_path`. If that is NULL, firmware boots the ISO or the disk, and `config` only shapes
 * the network, or is NULL too. On failure it says why. */
MUST_USE bool qemu_command_for(struct tool *tool, const struct config *config, const char *blob_path,
                               struct qemu_command *command);
