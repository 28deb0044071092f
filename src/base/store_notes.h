/* What the broker and the store tell each other, through one channel each way. Handles are unused.
 *
 * The broker sends changes, and closes a group of them with NOTE_COMMIT. Groups become durable in order,
 * each wholly or not at all; all that are closed when the store turns to them share one flush. So close
 * a group in each turn in which something waits for one. A commit takes at least a block of the telemetry
 * log, so let records that nothing waits for gather for a second. The store keeps a group in memory until
 * it is committed, and the broker bounds that by pausing publishers. A few MiB keep the store busy.
 *
 * A group that cannot be committed is never dropped. It waits, with those behind it, until their deletions
 * or a larger disk make room, or the disk works again. Only STORE_FAILED discards changes.
 */
#pragma once

#include "base/channel.h"
#include "base/rows.h"

enum store_state {
    STORE_LOADING, /* until the first status */
    STORE_READY,
    STORE_FULL,    /* refuse what would add rows. Groups still commit while a reserve lasts. */
    STORE_FAILING, /* the disk gives errors; commits and scans wait, and are tried each second */
    STORE_FAILED,  /* until the next boot. Nothing more is committed, and scans fail. */
};

/* NOTE_STATUS. Sent after each commit, and when the state changes. */
struct store_status {
    uint64_t committed; /* the last group that is durable, or 0 */
    uint64_t database_used_bytes;
    uint64_t database_capacity_bytes;
    uint64_t telemetry_used_bytes;
    uint64_t telemetry_capacity_bytes;
    int64_t backup_unix_time_s; /* 0: there is none */
    uint64_t damage_found;      /* since boot */
    uint32_t worker_restarts;
    uint32_t state; /* enum store_state */
};

/* NOTE_SCAN. Scans are answered in order, each by its NOTE_ROWs and one NOTE_SCAN_END, with nothing between.
 * A scan sees every group that was closed before it, unless those cannot be committed, and may see later ones. */
struct store_scan {
    uint64_t tag;       /* the broker's own */
    uint32_t max_bytes; /* it ends with the row that reaches this, or before the one that would pass 316 KiB */
    bool with_messages; /* a row that holds a message is preceded by that message's row of TABLE_MESSAGES */
    struct row_range range;
};

enum scan_result {
    SCAN_COMPLETE,
    SCAN_PARTIAL, /* there is more after the last row */
    SCAN_FAILED,  /* there are no rows: the store has failed, or what they are in cannot be read */
};

/* NOTE_SCAN_END */
struct store_scan_end {
    uint64_t tag;
    uint64_t committed; /* the last group that it saw */
    uint64_t result;    /* enum scan_result */
};

/* NOTE_TELEMETRY: one publish. A payload above ROW_PART_SIZE goes in several, in order, with nothing between. */
struct telemetry {
    int64_t unix_time_ms;
    uint8_t qos;
    bool retain;
    uint8_t realm;         /* enum realm */
    struct bytes identity; /* the publisher's name */
    struct bytes topic;
    uint32_t payload_size; /* of the whole payload */
    uint32_t part_offset;
    struct bytes part;
};

/* Each fails only without memory, and then adds nothing. */

/* Adds the row, or replaces the one that has its key. */
MUST_USE bool store_send_put(struct channel *channel, const struct row *row);

/* Deletes the rows within the group, which takes as long as they are many. */
MUST_USE bool store_send_delete(struct channel *channel, const struct row_range *range);

/* For a range of any size whose keys are never used again. The decision is part of the group, but the rows
 * go later, a few at a time. Until then scans still find them, even after a boot. */
MUST_USE bool store_send_purge(struct channel *channel, const struct row_range *range);

/* The record is durable when its group is. A power cut may also keep those of a group that was not committed. */
MUST_USE bool store_send_telemetry(struct channel *channel, const struct telemetry *record);

/* Groups are numbered upwards from 1 at each boot. */
MUST_USE bool store_send_commit(struct channel *channel, uint64_t group);

MUST_USE bool store_send_scan(struct channel *channel, const struct store_scan *scan);

/* For NOTE_STATUS and NOTE_SCAN_END, whose bodies are not aligned for their structs. Use row_parse for NOTE_ROW. */
struct store_status store_status_of(const struct note *note);
struct store_scan_end store_scan_end_of(const struct note *note);

MUST_USE bool store_scan_parse(struct bytes encoded, struct store_scan *out);

size_t telemetry_size(const struct telemetry *record);
void telemetry_write(struct writer *out, const struct telemetry *record);
MUST_USE bool telemetry_parse(struct bytes encoded, struct telemetry *out);
