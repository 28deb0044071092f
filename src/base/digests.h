/* A set of 64-bit digests that never changes, so that any core may read it. Zeroed, it is empty. */
#pragma once

#include "base/arena.h"

/* Little-endian, in ascending order, each once, at any alignment. */
struct digests {
    struct bytes bytes;
};

static inline size_t digests_count(struct digests set)
{
    return set.bytes.size / sizeof(uint64_t);
}

bool digests_have(struct digests set, uint64_t digest);

/* For bytes from a disk. */
bool digests_are_sound(struct digests set);

/* These leave the arena `failed` if they find no memory. */
struct digests digests_of(struct arena *arena, const uint64_t *values, size_t count);
struct digests digests_with(struct arena *arena, struct digests set, struct digests more);
struct digests digests_without(struct arena *arena, struct digests set, struct digests less);
