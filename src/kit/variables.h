/* GRUB's environment block: a signature, then a line NAME=VALUE for each variable. Ours need no escapes. */
#pragma once

#include "base/bytes.h"

#define VARIABLES_SIGNATURE "# GRUB Environment Block\n"

/* No bytes if it is not there, or `block` is no such block. */
static inline struct bytes variables_get(struct bytes block, const char *name)
{
    if (!bytes_start_with(block, BYTES_OF(VARIABLES_SIGNATURE)))
        return NO_BYTES;
    while (block.size > 0) {
        struct bytes line = bytes_split(&block, '\n');

        if (bytes_equal(bytes_split(&line, '='), bytes_from_string(name)))
            return line;
    }
    return NO_BYTES;
}
