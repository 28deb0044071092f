/* A deterministic random bit generator (SP 800-90A) for one core, seeded by its caller. */
#pragma once

#include "base/heap.h"
#include "base/random.h"

#define DRBG_SEED_SIZE 64

struct drbg;

/* The seed holds at least 256 bits of entropy. NULL without memory. */
struct drbg *drbg_create(struct heap *heap, const uint8_t seed[DRBG_SEED_SIZE]);
void drbg_destroy(struct drbg *drbg);

/* Mixes more in; nothing that was there is lost. */
void drbg_reseed(struct drbg *drbg, const uint8_t seed[DRBG_SEED_SIZE]);

/* Drawing from it allocates nothing. */
struct random *drbg_random(struct drbg *drbg);
