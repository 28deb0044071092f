#include "tests/sim/allocations/failures.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "tests/unit/support/test.h"

#define CALLERS      3
#define WAYS_MAX     (1u << 17)
#define LATEST_VISIT 6
#define FRAME_MAX    MIB

/* What a frame pointer points to, on both CPUs. */
struct frame {
    const struct frame *caller;
    const char *return_address;
};

struct way {
    uint64_t key; /* 0: the slot is free */
    uint64_t visits;
};

extern struct allocation_site first_site[] __asm__("__start_allocation_sites");
extern struct allocation_site end_of_sites[] __asm__("__stop_allocation_sites");
extern const char start_of_code[] __asm__("__executable_start");
extern const char end_of_code[] __asm__("etext");

struct failures failures;

static struct way ways[WAYS_MAX];
static size_t way_count;

struct allocation_site *allocation_sites(size_t *count)
{
    *count = ((uintptr_t)end_of_sites - (uintptr_t)first_site) / sizeof *first_site;
    return first_site;
}

/* OpenSSL keeps no frame pointers, so the walk ends at the first record that makes no sense. Addresses are taken
 * relative to the program, so that a round repeats. */
__attribute__((no_sanitize("address", "undefined"))) static uint64_t key_of(const struct frame *frame, uintptr_t step)
{
    uintptr_t trail[CALLERS + 2] = {step};

    for (size_t i = 1; i < ARRAY_SIZE(trail); i++, frame = frame->caller) {
        uintptr_t distance = (uintptr_t)frame->caller - (uintptr_t)frame;

        if (frame->return_address < start_of_code || frame->return_address >= end_of_code)
            break;
        trail[i] = (uintptr_t)(frame->return_address - start_of_code);
        if (distance == 0 || distance > FRAME_MAX)
            break;
    }
    return hash_bytes(&(struct hash_key){{failures.round}}, BYTES(trail, sizeof trail)) | 1;
}

static struct way *way_of(uint64_t key)
{
    size_t slot = key / 2 % WAYS_MAX;

    while (ways[slot].key != key && ways[slot].key != 0)
        slot = (slot + 1) % WAYS_MAX;
    way_count += ways[slot].key == 0;
    require(way_count < WAYS_MAX / 2);
    ways[slot].key = key;
    return &ways[slot];
}

bool allocation_site_fails(struct allocation_site *site, const struct heap *heap)
{
    bool is_booting = failures.is_booting && *failures.is_booting;
    struct way *way;

    if (!failures.heap || (heap && heap != failures.heap))
        return false;
    way = way_of(key_of(__builtin_frame_address(0), is_booting ? 0 : failures.step));
    if (way->visits++ != (failures.round == 0 ? 0 : (way->key >> 32) % LATEST_VISIT))
        return false;

    if (getenv("KEELMQ_TEST_LOG"))
        fprintf(stderr, "%s:%u: %s fails\n", site->file, site->line, site->allocator);
    ++*(failures.is_booting ? &site->failures_in_node : &site->failures_elsewhere);
    failures.count++;
    return true;
}
