/* An env for tests: a heap that counts and can be made to fail, a log that remembers, and
 * randomness from a seed. The test moves the clock. */
#pragma once

#include "base/env.h"

struct fake_heap {
    struct heap heap;
    size_t used; /* bytes, as asked for */
    size_t blocks;
    size_t fail_in; /* if above 0, the allocation that takes it to 0 fails */
};

struct fake_random {
    struct random random;
    uint64_t state;
};

struct fake_log {
    struct log log;
    size_t size;
    char text[64 * KIB]; /* the latest lines; they are printed too when KEELMQ_TEST_LOG is set */
};

struct fake_env {
    struct env env;
    struct fake_heap heap;
    struct fake_random random;
    struct fake_log log;
};

/* The heap starts with a capacity of 1 GiB, and the date is the real one, for certificates' sake. */
void fake_env_init(struct fake_env *fake, uint64_t seed);

void fake_env_advance_ms(struct fake_env *fake, uint64_t ms);
bool fake_env_logged(const struct fake_env *fake, const char *text);

/* A number below `bound`. */
uint32_t fake_env_pick(struct fake_env *fake, uint32_t bound);
