/* Password hashes, in the two forms that Mosquitto stores, with salt and hash in base64:
 *
 *     $7$ITERATIONS$salt$hash    PBKDF2-HMAC-SHA-512; the form that we make
 *     $6$salt$hash               one SHA-512 of the password, then the salt
 */
#pragma once

#include "base/heap.h"
#include "base/random.h"
#include "base/writer.h"

#define PASSWORD_ITERATIONS     20000
#define PASSWORD_MAX_ITERATIONS 10000000

MUST_USE bool password_hash(struct writer *out, struct bytes password, uint32_t iterations, struct random *random);

/* The iterations that checking takes, or 0 if `hash` is in neither form. */
uint32_t password_hash_cost(struct bytes hash);

/* A check that is done in steps, so that it never holds a core for long. */
struct password_check;

enum password_verdict {
    PASSWORD_UNDECIDED,
    PASSWORD_RIGHT,
    PASSWORD_WRONG,
};

/* An empty `hash` stands for an unknown user. A check takes `cost` iterations even if its hash needs
 * fewer, so its time tells nothing about the user. Nothing is borrowed. NULL without memory. */
struct password_check *password_check_start(struct heap *heap, struct bytes hash, struct bytes password, uint32_t cost);
enum password_verdict password_check_step(struct password_check *check, uint32_t iterations);
void password_check_free(struct heap *heap, struct password_check *check);
