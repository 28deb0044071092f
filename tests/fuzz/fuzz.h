/* Fuzz targets, for two drivers: libFuzzer (guided.c) and a seeded mutator (test_fuzz.c). docs/testing.md has the rest.
 */
#pragma once

#include "base/arena.h"
#include "base/reader.h"
#include "base/writer.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define FUZZ_INPUT_MAX (8 * KIB)

struct fuzz_target {
    const char *name;

    /* Calls fuzz_seed with inputs that `run` accepts. An input that once showed a fault is added here too. */
    void (*sow)(void);

    /* True if the input got all the way in. A broken invariant ends the program. */
    bool (*run)(struct bytes input);

    unsigned short_runs; /* in `make test` */

    /* Optional, for a rig that is too dear to make for each input. It serves a batch of them, and `sow`. */
    void (*open)(void);
    void (*close)(void);

    struct fuzz_target *next;
};

#define FUZZ_TARGET(target, ...)                                       \
    __attribute__((constructor)) static void add_##target(void)        \
    {                                                                  \
        static struct fuzz_target it = {.name = #target, __VA_ARGS__}; \
        it.next = fuzz_targets;                                        \
        fuzz_targets = &it;                                            \
    }

extern struct fuzz_target *fuzz_targets;

/* Both are fresh for each input. Afterwards the arena is cleared, and the heap must be empty. */
extern struct fake_env fuzz_fake;
extern struct arena fuzz_arena;

/* The driver defines this. */
void fuzz_seed(struct bytes input);

/* These three are for drivers. */
void fuzz_sow(const struct fuzz_target *target);
bool fuzz_run(const struct fuzz_target *target, struct bytes input);
void fuzz_finish(void);

/* Each of these is in a block of exactly its size, so that ASan sees any overrun, and lasts until the input is done. */
struct writer fuzz_writer(size_t capacity);
uint8_t *fuzz_copy(struct bytes bytes);

/* An input that is several things has this between them. Unlike a length, it survives an insertion. */
#define NEXT "\xf5~"

struct bytes fuzz_take_part(struct bytes *rest);

/* Gives a blob the fingerprint of what it holds. */
void fuzz_mend_blob(uint8_t *blob, size_t size);

/* In Mosquitto's notation, and of no known password. */
#define FUZZ_HASH          \
    "$6$c2FsdHNhbHRzYWx0$" \
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="
