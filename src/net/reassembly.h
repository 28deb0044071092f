/* Bytes that arrived ahead of a gap, kept as the runs that SACK reports. Nothing that was reported is
 * ever thrown away. It holds no memory while empty, and zeroed it is empty. */
#pragma once

#include "base/heap.h"
#include "net/tcp_segment.h"

#define REASSEMBLY_MAX_RUNS   32u
#define REASSEMBLY_MAX_PIECES 1024u

struct reassembly_piece {
    struct reassembly_piece *next;
    uint32_t sequence;
    uint32_t size;
    uint8_t data[];
};

/* What all of a core's connections may hold together, since the peers decide how long it stays. */
struct reassembly_pool {
    struct heap *heap;
    size_t room;
};

struct reassembly {
    struct reassembly_runs *runs;
};

enum reassembly_result {
    REASSEMBLY_KEPT,
    REASSEMBLY_DUPLICATE,
    REASSEMBLY_FULL,
};

static inline bool reassembly_is_empty(const struct reassembly *reassembly)
{
    return !reassembly->runs;
}

enum reassembly_result reassembly_add(struct reassembly *reassembly, struct reassembly_pool *pool, uint32_t sequence,
                                      struct bytes data);

/* Removes the first piece, unless it starts after `sequence`. The caller frees it. */
struct reassembly_piece *reassembly_take(struct reassembly *reassembly, struct reassembly_pool *pool,
                                         uint32_t sequence);

/* Lists up to `limit` runs, the one that last changed first (RFC 2018 4), and returns their number. */
unsigned reassembly_report(const struct reassembly *reassembly, struct sequence_range *ranges, unsigned limit);

void reassembly_clear(struct reassembly *reassembly, struct reassembly_pool *pool);
