/* Reads one page of rows from the store, each with the whole of the message that it holds.
 *
 * Rows are untrusted. A message is checked here; all else is for whoever takes the row.
 */
#pragma once

#include "base/buffer.h"
#include "broker/journal.h"

enum fetch_result {
    FETCH_COMPLETE,
    FETCH_PARTIAL,   /* there may be more after the last row that was taken */
    FETCH_NO_MEMORY, /* the same, but it is better to wait */
    FETCH_FAILED,
};

struct fetch_handler {
    /* Called just before the scan is sent, and again if it could not be. */
    struct store_scan (*describe)(struct broker *broker, void *owner);

    /* `message` is borrowed, and NULL unless the row holds one that is sound and within the limits.
     * False without memory, and then no more rows come. */
    bool (*take)(struct broker *broker, void *owner, const struct row *row, struct message *message);

    /* The fetch has been freed. */
    void (*end)(struct broker *broker, void *owner, enum fetch_result result);
};

/* The journal owns it. NULL without memory. */
MUST_USE struct fetch *fetch_start(struct broker *broker, const struct fetch_handler *handler, void *owner);

/* Its handler is not called again. Accepts NULL. */
void fetch_cancel(struct broker *broker, struct fetch *fetch);

/* Sends as many scans as may be under way. False if memory ran out. */
MUST_USE bool fetches_send(struct broker *broker);
bool fetches_can_send(const struct broker *broker);

/* Takes NOTE_ROW and NOTE_SCAN_END. */
void fetches_take_note(struct broker *broker, const struct note *note);

/* Frees them all. They have been cancelled. */
void fetches_clear(struct broker *broker);

/* Logs a row that is being skipped. */
void fetch_complain(struct broker *broker, const struct row *row, const char *why);
