#include "net/reassembly.h"

struct run {
    struct sequence_range range;
    uint64_t touched;
    struct reassembly_piece *first;
    struct reassembly_piece *last;
};

/* In order, with a gap between any two. */
struct reassembly_runs {
    unsigned count;
    unsigned pieces;
    uint64_t clock;
    struct run items[REASSEMBLY_MAX_RUNS];
};

static void remove_run(struct reassembly_runs *runs, unsigned index)
{
    runs->count--;
    memmove(&runs->items[index], &runs->items[index + 1], (runs->count - index) * sizeof(struct run));
}

static void join(struct run *front, const struct run *back)
{
    front->last->next = back->first;
    front->last = back->last;
    front->range.end = back->range.end;
}

/* Puts a piece into the gap before the run at `index`. False if that needs one run too many. */
static bool place(struct reassembly_runs *runs, unsigned index, struct reassembly_piece *piece)
{
    struct run run = {{piece->sequence, piece->sequence + piece->size}, ++runs->clock, piece, piece};

    if (index < runs->count && runs->items[index].range.start == run.range.end) {
        join(&run, &runs->items[index]);
        remove_run(runs, index);
    }
    if (index > 0 && runs->items[index - 1].range.end == run.range.start) {
        join(&runs->items[index - 1], &run);
        runs->items[index - 1].touched = run.touched;
    } else if (runs->count < REASSEMBLY_MAX_RUNS) {
        memmove(&runs->items[index + 1], &runs->items[index], (runs->count - index) * sizeof run);
        runs->items[index] = run;
        runs->count++;
    } else {
        return false;
    }
    runs->pieces++;
    return true;
}

/* Only what falls into one gap is kept. A segment that spans two is rare, and its sender will try again. */
static enum reassembly_result add(struct reassembly_runs *runs, struct reassembly_pool *pool, uint32_t sequence,
                                  struct bytes data)
{
    struct reassembly_piece *piece;
    unsigned index = 0;

    while (index < runs->count && !sequence_after(runs->items[index].range.start, sequence))
        index++;
    if (index > 0 && sequence_after(runs->items[index - 1].range.end, sequence)) {
        struct run *before = &runs->items[index - 1];

        data = bytes_after(data, before->range.end - sequence);
        sequence = before->range.end;
        before->touched = ++runs->clock;
    }
    if (index < runs->count)
        data = bytes_first(data, runs->items[index].range.start - sequence);
    if (data.size == 0)
        return REASSEMBLY_DUPLICATE;

    if (runs->pieces == REASSEMBLY_MAX_PIECES || sizeof *piece + data.size > pool->room ||
        !heap_can_spare(pool->heap, data.size))
        return REASSEMBLY_FULL;
    piece = heap_alloc(pool->heap, sizeof *piece + data.size);
    if (!piece)
        return REASSEMBLY_FULL;
    *piece = (struct reassembly_piece){.sequence = sequence, .size = (uint32_t)data.size};
    bytes_copy(piece->data, data);
    if (!place(runs, index, piece)) {
        heap_free(pool->heap, piece);
        return REASSEMBLY_FULL;
    }
    pool->room -= sizeof *piece + piece->size;
    return REASSEMBLY_KEPT;
}

static void free_if_empty(struct reassembly *reassembly, struct reassembly_pool *pool)
{
    if (reassembly->runs->count == 0) {
        heap_free(pool->heap, reassembly->runs);
        reassembly->runs = NULL;
    }
}

enum reassembly_result reassembly_add(struct reassembly *reassembly, struct reassembly_pool *pool, uint32_t sequence,
                                      struct bytes data)
{
    enum reassembly_result result;

    if (!reassembly->runs)
        reassembly->runs = HEAP_NEW(pool->heap, struct reassembly_runs);
    if (!reassembly->runs)
        return REASSEMBLY_FULL;
    result = add(reassembly->runs, pool, sequence, data);
    free_if_empty(reassembly, pool);
    return result;
}

struct reassembly_piece *reassembly_take(struct reassembly *reassembly, struct reassembly_pool *pool, uint32_t sequence)
{
    struct reassembly_runs *runs = reassembly->runs;
    struct reassembly_piece *piece;

    if (!runs || sequence_after(runs->items[0].range.start, sequence))
        return NULL;
    piece = runs->items[0].first;
    runs->items[0].first = piece->next;
    runs->items[0].range.start += piece->size;
    runs->pieces--;
    pool->room += sizeof *piece + piece->size;
    if (!piece->next)
        remove_run(runs, 0);
    free_if_empty(reassembly, pool);
    return piece;
}

unsigned reassembly_report(const struct reassembly *reassembly, struct sequence_range *ranges, unsigned limit)
{
    const struct reassembly_runs *runs = reassembly->runs;
    unsigned count = runs ? MIN(limit, runs->count) : 0;
    uint64_t listed = UINT64_MAX;

    for (unsigned i = 0; i < count; i++) {
        uint64_t newest = 0;

        for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
            if (run->touched < listed && run->touched > newest) {
                newest = run->touched;
                ranges[i] = run->range;
            }
        }
        listed = newest;
    }
    return count;
}

void reassembly_clear(struct reassembly *reassembly, struct reassembly_pool *pool)
{
    while (reassembly->runs)
        heap_free(pool->heap, reassembly_take(reassembly, pool, reassembly->runs->items[0].range.start));
}
