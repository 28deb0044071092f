/* The entropy pool: it mixes every source, counts what each is worth, and hands out seeds.
 *
 * Its state is a SHA-512 chain. A source that turns out to be worthless, or hostile, takes nothing
 * away from what the others gave. One core at a time may call a pool.
 */
#pragma once

#include "base/env.h"
#include "crypto/digest.h"
#include "crypto/drbg.h"
#include "kernel/entropy/source.h"

#define ENTROPY_NEEDED_BITS 256u

/* How long a silent source is waited for: if the others have given enough, and if they have not. */
#define ENTROPY_SHORT_WAIT_MS 100
#define ENTROPY_LONG_WAIT_MS  3000

struct entropy_clock {
    uint64_t (*counter)(void); /* the finest that the CPU has */
    struct instant (*now)(void);
    void (*nap)(void); /* gives up the CPU for about a millisecond */
};

enum entropy_verdict {
    ENTROPY_ENOUGH,
    ENTROPY_NEEDS_JITTER, /* enough only if jitter counts */
    ENTROPY_TOO_LITTLE,
};

struct entropy_pool {
    const struct entropy_clock *clock;
    struct list sources;
    uint8_t state[SHA512_SIZE];
    unsigned jitter_bits;
    bool seeded;
};

/* The pool must not move afterwards. */
void entropy_pool_init(struct entropy_pool *pool, const struct entropy_clock *clock);
void entropy_pool_add_source(struct entropy_pool *pool, struct entropy_source *source);

/* Fills the pool at boot, and logs the sources with their credit. */
MUST_USE enum entropy_verdict entropy_pool_gather(struct entropy_pool *pool, struct env *env);

/* Mixes in what the sources have ready, without waiting. A source that fails now is logged. */
void entropy_pool_refresh(struct entropy_pool *pool, struct log *log);

/* A seed tells nothing of any other, and a later state tells nothing of it.
 * False if too little was gathered, or without memory. */
MUST_USE bool entropy_pool_seed(struct entropy_pool *pool, uint8_t seed[DRBG_SEED_SIZE]);
