#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

#define BATCH_RUNS 200

struct fuzz_target *fuzz_targets;
struct fake_env fuzz_fake;
struct arena fuzz_arena;

static struct loan {
    struct loan *next;
    void *block;
} *loans;

static const struct fuzz_target *opened;
static unsigned batch_runs;

/* In place of those in test.c, whose `main` neither driver wants. */
void test_failed(const char *condition, const char *file, int line)
{
    assertion_failed(file, line, condition);
}

void test_compare_bytes(struct bytes actual, struct bytes expected, const char *file, int line)
{
    if (!bytes_equal(actual, expected))
        assertion_failed(file, line, "the bytes are equal");
}

struct writer fuzz_writer(size_t capacity)
{
    struct loan *loan = malloc(sizeof *loan);

    require(loan);
    *loan = (struct loan){loans, malloc(MAX(capacity, (size_t)1))};
    require(loan->block);
    loans = loan;
    return writer_of((uint8_t *)loan->block + (capacity == 0), capacity);
}

uint8_t *fuzz_copy(struct bytes bytes)
{
    struct writer copy = fuzz_writer(bytes.size);

    write_bytes(&copy, bytes);
    return copy.data;
}

struct bytes fuzz_take_part(struct bytes *rest)
{
    const uint8_t *end = rest->size > 0 ? memmem(rest->data, rest->size, NEXT, strlen(NEXT)) : NULL;
    struct bytes part = end ? BYTES(rest->data, (size_t)(end - rest->data)) : *rest;

    *rest = bytes_after(*rest, part.size + strlen(NEXT));
    return BYTES(fuzz_copy(part), part.size);
}

void fuzz_finish(void)
{
    if (opened && opened->close)
        opened->close();
    opened = NULL;
    batch_runs = 0;
}

static void begin(const struct fuzz_target *target)
{
    fake_env_init(&fuzz_fake, 1);
    fuzz_arena = (struct arena){.heap = fuzz_fake.env.heap};
    if (opened == target && ++batch_runs < BATCH_RUNS)
        return;
    fuzz_finish();
    if (target->open)
        target->open();
    opened = target;
}

static void end(void)
{
    arena_clear(&fuzz_arena);
    require(fuzz_fake.heap.blocks == 0);
    while (loans) {
        struct loan *loan = loans;

        loans = loan->next;
        free(loan->block);
        free(loan);
    }
}

void fuzz_sow(const struct fuzz_target *target)
{
    begin(target);
    target->sow();
    end();
}

bool fuzz_run(const struct fuzz_target *target, struct bytes input)
{
    bool is_accepted;

    begin(target);
    is_accepted = target->run(BYTES(fuzz_copy(input), input.size));
    end();
    return is_accepted;
}
