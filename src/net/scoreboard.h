/* The segments in flight: when each was sent, and whether it has arrived or is lost. Loss is judged
 * by time, as RACK does (RFC 8985): a segment is lost when one that was sent after it has arrived, and
 * it is overdue. Times are microseconds that wrap.
 */
#pragma once

#include "base/heap.h"
#include "net/tcp_segment.h"

#define SCOREBOARD_INLINE_SEGMENTS 4u
#define SCOREBOARD_MAX_SEGMENTS    1024u /* bounds the work for one acknowledgement */

enum sent_state {
    SENT_IN_FLIGHT,
    SENT_SACKED,
    SENT_LOST, /* and not yet sent again */
    SENT_STATE_COUNT,
};

struct sent_segment {
    uint32_t sequence;
    uint32_t sent_us;
    uint16_t size;
    uint8_t state; /* enum sent_state */
    bool resent;
};

struct scoreboard {
    struct sent_segment *segments; /* the first of `count`, in order, within `storage` */
    struct sent_segment *storage;
    uint32_t count;
    uint32_t capacity;
    uint32_t bytes[SENT_STATE_COUNT];
    uint32_t sacked_count;

    /* Of the segments that have arrived, the one that was sent last. */
    bool has_newest;
    uint32_t newest_sent_us;
    uint32_t newest_end;
    uint32_t newest_rtt_us;

    uint32_t highest_arrived;
    uint32_t min_rtt_us; /* 0 until measured */
    bool reordering_seen;

    struct sent_segment inline_storage[SCOREBOARD_INLINE_SEGMENTS];
};

/* What one acknowledgement has told. The caller sets `now_us`, and zeroes the rest. */
struct delivery {
    uint32_t now_us;
    uint32_t bytes;  /* that are newly known to have arrived */
    uint32_t rtt_us; /* 0 if there is no sample that can be trusted */
};

/* The scoreboard must not move afterwards. */
void scoreboard_init(struct scoreboard *board, uint32_t sequence);
void scoreboard_clear(struct scoreboard *board, struct heap *heap);

/* Makes room for up to `wanted` calls of `scoreboard_add`, and returns for how many there is. */
MUST_USE uint32_t scoreboard_reserve(struct scoreboard *board, struct heap *heap, uint32_t wanted);
void scoreboard_add(struct scoreboard *board, uint32_t sequence, uint32_t size, uint32_t now_us);

void scoreboard_acknowledge(struct scoreboard *board, uint32_t acknowledgement, struct delivery *delivery);
void scoreboard_sack(struct scoreboard *board, struct sequence_range range, struct delivery *delivery);

/* Marks what is overdue. Returns how long until more could be, or 0. */
uint32_t scoreboard_detect_loss(struct scoreboard *board, uint32_t now_us, uint32_t reordering_window_us);

void scoreboard_mark(struct scoreboard *board, uint32_t index, enum sent_state state);
void scoreboard_mark_all(struct scoreboard *board, enum sent_state from, enum sent_state to);

/* There must be one. */
uint32_t scoreboard_first_lost(const struct scoreboard *board);

/* How many bytes of the lost segments from `index` on fit in one of `limit` bytes. Small ones are
 * joined, and a large one is split; 0 if there is no memory for that. */
uint32_t scoreboard_gather(struct scoreboard *board, struct heap *heap, uint32_t index, uint32_t limit);

/* Notes that what was gathered has been sent. */
void scoreboard_resent(struct scoreboard *board, uint32_t index, uint32_t size, uint32_t now_us);
