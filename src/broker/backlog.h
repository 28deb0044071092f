/* The state of pager.h. It is the end of a stored session's outbox. */
#pragma once

#include "base/timer.h"

struct tally {
    uint64_t bytes;
    uint32_t count;
};

struct backlog {
    struct session *session;
    struct list behind;
    int64_t gap_start; /* positions; the end is not part of it */
    int64_t gap_end;
    struct tally paged;  /* the rows in the gap */
    struct tally queued; /* all rows of the queue */

    struct fetch *fetch; /* or NULL */
    int64_t read_position;
    int64_t read_end;
    uint64_t read_ticket;
    struct instant read_rest; /* after a failure */
    struct timer timer;

    struct instant first_expiry; /* in the gap, or earlier */
    struct instant sweep_rest;
    int64_t sweep_position; /* 0 unless a sweep is under way */
    bool is_sweeping;       /* what the fetch is for */
    bool wants_page;
    bool may_expire; /* some message has had an expiry since the outbox was last empty */
};

static inline bool backlog_has_gap(const struct backlog *backlog)
{
    return backlog->gap_start < backlog->gap_end;
}

static inline bool backlog_is_empty(const struct backlog *backlog)
{
    return !backlog_has_gap(backlog) && list_is_empty(&backlog->behind);
}
