/* Unpredictable bytes for one core. The platform seeds the generator behind it; it cannot fail. */
#pragma once

#include "base/base.h"

struct random {
    void (*fill)(struct random *random, void *to, size_t size);
};

static inline void random_fill(struct random *random, void *to, size_t size)
{
    random->fill(random, to, size);
}

static inline uint32_t random_u32(struct random *random)
{
    uint32_t value;

    random_fill(random, &value, sizeof value);
    return value;
}
