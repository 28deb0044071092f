/* A source of entropy that hardware or the hypervisor vouches for. Its driver embeds this. */
#pragma once

#include "base/list.h"

#define ENTROPY_READ_SIZE 64

struct entropy_source {
    const char *name;
    unsigned bits_per_byte; /* what its output is credited with */

    /* Returns how many bytes it gave, which is 0 if none are ready. It never waits. */
    size_t (*read)(struct entropy_source *source, uint8_t out[ENTROPY_READ_SIZE]);

    /* Set by the source or by the pool. After either, it is not read again. */
    bool exhausted;
    const char *fault;

    /* The pool's. */
    struct link link;
    unsigned credited_bits;
    uint64_t last_word;
    size_t word_bytes;
    uint64_t word;
};
