#include "base/digests.h"

#include "base/order.h"
#include "base/writer.h"

static uint64_t digest_at(struct digests set, size_t index)
{
    return load_le64(set.bytes.data + index * sizeof(uint64_t));
}

bool digests_have(struct digests set, uint64_t digest)
{
    size_t low = 0;
    size_t high = digests_count(set);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (digest_at(set, middle) < digest)
            low = middle + 1;
        else
            high = middle;
    }
    return low < digests_count(set) && digest_at(set, low) == digest;
}

bool digests_are_sound(struct digests set)
{
    for (size_t i = 1; i < digests_count(set); i++) {
        if (digest_at(set, i - 1) >= digest_at(set, i))
            return false;
    }
    return set.bytes.size % sizeof(uint64_t) == 0;
}

static struct writer room_for(struct arena *arena, size_t count)
{
    void *room = arena_alloc(arena, count, sizeof(uint64_t));

    return writer_of(room, room ? count * sizeof(uint64_t) : 0);
}

static int compare(const void *a, const void *b)
{
    return (load_le64(a) > load_le64(b)) - (load_le64(a) < load_le64(b));
}

struct digests digests_of(struct arena *arena, const uint64_t *values, size_t count)
{
    struct arena scratch = {.heap = arena->heap};
    const void **sorted = arena_alloc(&scratch, count, sizeof *sorted);
    struct writer out = room_for(arena, count);

    if (!sorted) {
        arena->failed = true;
        return (struct digests){0};
    }
    for (size_t i = 0; i < count; i++)
        sorted[i] = &values[i];
    order_sort(sorted, count, compare);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare(sorted[i - 1], sorted[i]) != 0)
            write_le64(&out, load_le64(sorted[i]));
    }
    arena_clear(&scratch);
    return (struct digests){writer_bytes(&out)};
}

struct digests digests_with(struct arena *arena, struct digests set, struct digests more)
{
    struct writer out = room_for(arena, digests_count(set) + digests_count(more));
    size_t taken = 0;

    for (size_t i = 0; i < digests_count(more); i++) {
        for (; taken < digests_count(set) && digest_at(set, taken) < digest_at(more, i); taken++)
            write_le64(&out, digest_at(set, taken));
        if (!digests_have(set, digest_at(more, i)))
            write_le64(&out, digest_at(more, i));
    }
    write_bytes(&out, bytes_after(set.bytes, taken * sizeof(uint64_t)));
    return (struct digests){writer_bytes(&out)};
}

struct digests digests_without(struct arena *arena, struct digests set, struct digests less)
{
    struct writer out = room_for(arena, digests_count(set));

    for (size_t i = 0; i < digests_count(set); i++) {
        if (!digests_have(less, digest_at(set, i)))
            write_le64(&out, digest_at(set, i));
    }
    return (struct digests){writer_bytes(&out)};
}
