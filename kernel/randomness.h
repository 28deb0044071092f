/* Each core's random generator, and the machine's sources of entropy behind them. */
#pragma once

#include "crypto/drbg.h"
#include "kernel/entropy/pool.h"
#include "kernel/firmware/machine.h"

struct randomness {
    struct drbg *drbg;
    struct instant reseed_at;
};

/* Gathers from every source, once, on core 0 and after devices_discover. A later call repeats the verdict. */
MUST_USE enum entropy_verdict randomness_gather(const struct machine *machine, struct env *env);

/* After that, and while no other core runs: the sources and their credit. */
const struct entropy_pool *randomness_pool(void);

/* Seeds a generator for the calling core, and makes it `env->random`. False without memory. */
MUST_USE bool randomness_start(struct randomness *randomness, struct env *env);

void randomness_reseed(struct randomness *randomness, struct env *env);

/* For the start of each turn. A sleeping core draws nothing, so none is ever woken for this. */
static inline void randomness_keep_fresh(struct randomness *randomness, struct env *env)
{
    if (UNLIKELY(instant_reached(randomness->reseed_at, env->now)))
        randomness_reseed(randomness, env);
}
