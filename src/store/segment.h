/* The records in one segment of the telemetry log. docs/disk-format.md specifies them.
 *
 * Each record says how much of its segment had been flushed when it was written. So bytes that fail
 * their checksum are damage if a later record vouches for them, and otherwise the end of a torn tail.
 */
#pragma once

#include "store/volume.h"

#define RECORD_HEADER_SIZE 24
#define RECORD_ALIGNMENT   8

enum record_kind {
    RECORD_PUBLISH = 1,
    RECORD_PADDING, /* the next record is at the start of the next block */
    RECORD_SEAL,    /* in the last block of every segment but the newest */
};

struct segment {
    struct volume *volume;
    uint64_t sequence;
    uint64_t start; /* in the telemetry region */
    bool is_newest;
};

/* The body of a seal. No publish of its segment is dated outside it, whatever the clock did. */
struct segment_span {
    int64_t earliest_ms;
    int64_t latest_ms;
};

#define SPAN_OF_NOTHING    ((struct segment_span){INT64_MAX, INT64_MIN})
#define SPAN_OF_EVERYTHING ((struct segment_span){INT64_MIN, INT64_MAX})

struct segment_visitor {
    bool (*visit)(void *context, const struct telemetry *record); /* NULL for none. False ends the reading. */
    void *context;
    bool reports_damage;
    uint32_t flushed; /* so much is known to have been flushed, whatever the records say */
    uint32_t start;   /* the `end` of an earlier reading that was stopped */
};

struct segment_summary {
    uint32_t end;
    bool can_go_on; /* `end` is between blocks, and nothing after it could be taken for a record */
    bool was_stopped;
    bool is_unreadable; /* from some point on */
    uint32_t damaged_places;
    int64_t newest_unix_time_ms;
};

/* Counted from the oldest. */
struct segment segment_at(struct volume *volume, uint32_t index);

static inline size_t record_size(size_t body_size)
{
    return ALIGN_UP(RECORD_HEADER_SIZE + body_size, RECORD_ALIGNMENT);
}

/* Fills in the header of the record at `record`, whose body follows it already. */
void segment_finish_record(const struct segment *segment, uint8_t *record, enum record_kind kind, uint32_t offset,
                           size_t body_size, uint32_t flushed);

/* Reads it through the volume's scratch memory. */
struct segment_summary segment_read(const struct segment *segment, const struct segment_visitor *visitor);

/* Reads only its last block. It spans everything unless a seal there says otherwise. */
struct segment_span segment_read_span(const struct segment *segment);
