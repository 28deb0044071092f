/* The telemetry log: a ring of segments, each one chunk, that the superblock lists.
 *
 * Records are appended in batches: any number of telemetry_append, then telemetry_write_batch, then a
 * flush of the volume, which a commit of the database may share, then telemetry_settle. Until it is
 * written a batch is in the volume's scratch memory. A block that was flushed is never written again.
 * What returns false has said why in the volume's `problem`.
 */
#pragma once

#include "store/segment.h"

struct telemetry_log {
    struct volume *volume;

    /* Of the newest segment, which is first read when there is something to append. */
    bool end_is_known;
    bool can_go_on;
    uint32_t flushed;
    uint32_t written;
    size_t staged;
    struct segment_span span;

    uint64_t unsettled; /* records that are appended and not known to be durable */
    bool lacks_voucher; /* no record yet says that the last batch was flushed */

    uint64_t dated_sequence; /* 1 more than that of the segment whose newest record has this date */
    int64_t dated_unix_time_ms;
};

/* Takes the body of a NOTE_TELEMETRY. */
MUST_USE bool telemetry_append(struct telemetry_log *log, struct bytes record);
MUST_USE bool telemetry_write_batch(struct telemetry_log *log);
void telemetry_settle(struct telemetry_log *log);

/* After a failure: forgets the unsettled records, for the caller to append again. */
void telemetry_rewind(struct telemetry_log *log);

/* Before a stop, so that damage to the last batch is not later taken for a torn tail. */
MUST_USE bool telemetry_vouch(struct telemetry_log *log);

/* Whether the oldest segment holds nothing as new as this. */
bool telemetry_oldest_is_before(struct telemetry_log *log, int64_t unix_time_ms);

/* Discards its space only once the superblock is durable without it. */
MUST_USE bool telemetry_drop_oldest(struct telemetry_log *log, bool discard);

/* Reports damage, and visits the records unless `visit` is NULL. False if that asked to stop. */
bool telemetry_read_segment(struct telemetry_log *log, uint32_t index,
                            bool (*visit)(void *context, const struct telemetry *record), void *context);

static inline uint64_t telemetry_used_bytes(const struct telemetry_log *log)
{
    return (uint64_t)log->volume->super.ring.count * log->volume->super.chunk_size;
}
