/* Does an operation's time depend on its secret? docs/security.md has the method.
 *
 * A subject is given inputs of two classes, in random order. Welch's t-test then compares the classes' times.
 */
#pragma once

#include "base/env.h"
#include "crypto/library.h"

#define TIMING_BATCH 256

/* All of a batch are prepared before any is timed, so that the classes leave the same traces in the caches. */
struct input {
    bool is_special; /* its class */
    uint8_t bytes[192];
    size_t size;
    EVP_PKEY *key;
};

struct subject {
    const char *name;
    unsigned batches;
    void (*prepare)(const struct subject *subject, struct input *input);
    void (*run)(const struct subject *subject, struct input *input);
    const char *algorithm;
    unsigned secret_bits; /* that the control leaks */
};

extern const struct subject subjects[];
extern const size_t subject_count;

void subjects_open(struct env *env);

/* For the control: comparisons stop at the first difference, and a secret number takes a step for each bit that is set.
 */
extern bool subjects_leak;
