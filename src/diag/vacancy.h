/* Where on a disk nobody keeps anything. This only reads. */
#pragma once

#include "base/env.h"
#include "store/disk.h"

struct vacancy {
    uint64_t offset; /* both are whole MiB, and the first MiB of a disk is never among them */
    uint64_t size;
    bool is_presumed; /* there is no table, and both ends are blank: vacant only if all between is blank too */
};

/* Finds the largest gap that a sound GPT shows. Returns NULL, or why there is none. */
MUST_USE const char *vacancy_find(struct env *env, struct disk *disk, struct vacancy *vacancy);

bool vacancy_is_blank(struct bytes bytes);
