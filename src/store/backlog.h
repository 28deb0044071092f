/* Notes that the store has taken and is not done with, in order. Unlike a channel, it can be read again.
 *
 * Items are numbered from 0 as they are added. A zeroed backlog is empty.
 */
#pragma once

#include "base/heap.h"
#include "store/calls.h"

struct backlog_chunk;

struct backlog {
    struct backlog_chunk *oldest;
    struct backlog_chunk *newest;
    size_t offset;  /* of the first item, in the oldest chunk */
    uint64_t first; /* the number of that item */
    uint64_t end;
};

struct backlog_cursor {
    const struct backlog_chunk *chunk;
    size_t offset;
};

MUST_USE bool backlog_add(struct backlog *backlog, struct heap *heap, struct item item);

/* Drops the items that are numbered below `end`. */
void backlog_drop(struct backlog *backlog, struct heap *heap, uint64_t end);

static inline struct backlog_cursor backlog_begin(const struct backlog *backlog)
{
    return (struct backlog_cursor){backlog->oldest, backlog->offset};
}

/* There must be another item. It is borrowed until it is dropped. */
struct item backlog_next(struct backlog_cursor *cursor);
