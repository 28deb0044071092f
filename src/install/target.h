/* Which disk the installer takes without being told. */
#pragma once

#include "base/bytes.h"

enum target_kind {
    TARGET_UNUSABLE, /* read-only, too small, or the ISO itself */
    TARGET_BLANK,
    TARGET_FOREIGN,
    TARGET_KEELMQ,
    TARGET_IN_DOUBT, /* it may be KeelMQ's, but is damaged, unreadable or of a newer release */
};

struct target {
    enum target_kind kind;
    const char *serial;
};

/* `named` is install.target. `are_all` is false if the machine may have disks that are not listed.
 * Returns an index, or `count` and in `why` the reason that somebody has to choose. */
size_t target_choose(const struct target *targets, size_t count, bool are_all, struct bytes named, const char **why);

/* Whether another disk is KeelMQ's. A broker that finds two refuses to serve. */
bool target_has_rival(const struct target *targets, size_t count, size_t index);
