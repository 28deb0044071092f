/* Reads the telemetry log by time and filter, a bounded step at a time, while the store serves.
 *
 * The store keeps nothing between steps. A reader that retention overtakes goes on at the oldest segment, and is told.
 */
#pragma once

#include "base/rows.h"
#include "base/store_call.h"

/* A step ends once it has found this much. */
#define HISTORY_PAGE_SIZE  (64 * KIB)
#define HISTORY_REPLY_SIZE (sizeof(struct history_step) + HISTORY_PAGE_SIZE + sizeof(uint32_t) + ROW_SIZE_MAX)

struct store;

/* Zeroed, it is the start. */
struct history_place {
    uint64_t sequence;     /* of a segment */
    uint64_t end_sequence; /* the first that was begun after the reading was */
    uint64_t offset;
};

/* The request of CALL_HISTORY. A topic filter follows. */
struct history_query {
    int64_t since_ms;
    int64_t until_ms; /* excluded */
    struct history_place place;
};

/* Its reply. Bodies of NOTE_TELEMETRY follow, each behind its big-endian 32-bit size. */
struct history_step {
    struct history_place next;
    uint32_t is_last;
    uint32_t gaps; /* places where records were damaged, or were dropped before they were reached */
};

enum call_result history_answer(struct store *store, struct bytes request, struct writer *reply);
