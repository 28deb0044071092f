/* The short run: each target gets its seeds, and then seeds that are changed at random, the same way every time.
 * It needs no coverage, so it links the objects of the unit tests. An argument such as "virtio_*" picks targets. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

#define TARGETS_MAX 64
#define SEEDS_MAX   64

struct input {
    size_t size;
    uint8_t data[FUZZ_INPUT_MAX];
};

static struct input seeds[SEEDS_MAX];
static uint32_t seed_count;
static struct fake_env dice;

void fuzz_seed(struct bytes input)
{
    require(seed_count < SEEDS_MAX && input.size > 0 && input.size <= FUZZ_INPUT_MAX);
    seeds[seed_count].size = input.size;
    bytes_copy(seeds[seed_count++].data, input);
}

static size_t pick(size_t bound)
{
    return fake_env_pick(&dice, (uint32_t)bound);
}

/* Puts `added` in the place of up to `removed` bytes. */
static void splice(struct input *input, size_t at, size_t removed, struct bytes added)
{
    struct bytes tail = bytes_after(BYTES(input->data, input->size), at + removed);

    if (at + added.size + tail.size > FUZZ_INPUT_MAX)
        return;
    if (tail.size > 0)
        memmove(input->data + at + added.size, tail.data, tail.size);
    bytes_copy(input->data + at, added);
    input->size = at + added.size + tail.size;
}

static void mutate(struct input *input)
{
    static const uint8_t edges[] = {0, 0, 0, 0, 0x80, 0xff, 0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 1};
    const struct input *other = &seeds[pick(seed_count)];
    struct bytes borrowed = bytes_first(bytes_after(BYTES(other->data, other->size), pick(other->size)), 1 + pick(32));
    struct bytes edge = bytes_first(bytes_after(BYTES(edges, sizeof edges), pick(sizeof edges)), 1u << pick(3));
    size_t at = pick(input->size + 1);
    size_t kind = pick(16);

    if (kind == 0)
        input->size = at;
    else if (kind == 1)
        splice(input, at, 1 + pick(8), NO_BYTES);
    else if (kind < 5)
        splice(input, at, pick(2) * borrowed.size, borrowed);
    else if (kind < 8)
        splice(input, at, edge.size, edge);
    else if (at < input->size)
        input->data[at] += kind < 12 ? pick(256) : pick(9) - 4;
}

static void try_target(void **state)
{
    static struct input input;
    const struct fuzz_target *target = *state;
    unsigned accepted = 0;

    seed_count = 0;
    fake_env_init(&dice, 1);
    fuzz_sow(target);
    require(seed_count > 0);
    for (uint32_t i = 0; i < seed_count; i++) {
        if (!fuzz_run(target, BYTES(seeds[i].data, seeds[i].size)))
            fail_msg("seed %u does not get in", i);
    }

    for (unsigned run = 0; run < target->short_runs; run++) {
        input = seeds[run % seed_count];
        for (size_t changes = 1u << pick(4); changes > 0; changes--)
            mutate(&input);
        accepted += fuzz_run(target, BYTES(input.data, input.size));
    }
    fuzz_finish();
    printf("%s: %u of %u got in\n", target->name, accepted, target->short_runs);
    assert_true(accepted > 0);
}

int main(int argc, char **argv)
{
    static struct CMUnitTest tests[TARGETS_MAX];
    size_t count = 0;

    for (struct fuzz_target *target = fuzz_targets; target; target = target->next) {
        require(count < TARGETS_MAX);
        tests[count++] = (struct CMUnitTest){target->name, try_target, .initial_state = target};
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) != 0;
}
