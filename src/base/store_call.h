/* Calls from the broker's core to the store, for all that is not the broker's own state: one NOTE_REQUEST, answered
 * by one NOTE_REPLY.
 *
 * The store answers in order, one call between two commits. It has by then tried to commit the groups that were
 * closed before the call. It answers while its database has failed too, and before it stops.
 */
#pragma once

#include "base/channel.h"
#include "base/list.h"
#include "base/writer.h"

/* Each has a row in src/store/requests.c. The header of its handler says what goes there and back. */
enum call_kind {
    CALL_SYNC, /* does nothing */
    CALL_AUDIT_APPEND,
    CALL_AUDIT_READ,
    CALL_HISTORY,
    CALL_DOWNLOAD_PREPARE,
    CALL_DOWNLOAD_READ,
    CALL_SAVE_TIME_FLOOR, /* takes a Unix time, in 8 bytes */
    CALL_SAVE_ACCESS,
    CALL_KIND_COUNT,
};

/* With any but the first, the reply is a sentence that says why. */
enum call_result {
    CALL_OK,
    CALL_FAILED,
    CALL_NOT_NOW, /* it may work later */
};

/* What both notes start with. */
struct call_header {
    uint32_t tag;
    uint32_t word; /* enum call_kind in a request, and enum call_result in a reply */
};

/* The caller owns it, and it does not move while it is pending. Zeroed, it is not pending. */
struct store_call {
    /* The reply is borrowed. The call is no longer pending, so this may free it or make it again. */
    void (*done)(struct store_call *call, enum call_result result, struct bytes reply);
    struct link link;
    uint32_t tag;
};

struct store_line {
    struct channel *channel; /* NULL with no disk */
    struct list pending;
    uint32_t last_tag;
};

void store_line_init(struct store_line *line, struct channel *to_store);
void store_line_take_reply(struct store_line *line, const struct note *note);

/* Returns room for a request of `size` bytes, which the caller fills at once. NULL with no disk or no memory, and
 * `done` is then never called. With no `call`, the reply is dropped. */
MUST_USE uint8_t *store_call_begin(struct store_line *line, struct store_call *call, enum call_kind kind, size_t size);
MUST_USE bool store_call(struct store_line *line, struct store_call *call, enum call_kind kind, struct bytes request);

static inline bool store_call_is_pending(const struct store_call *call)
{
    return link_is_listed(&call->link);
}

/* The store still does what it was asked, but `done` is not called. */
static inline void store_call_cancel(struct store_call *call)
{
    link_remove(&call->link);
}

/* Of either note. */
static inline struct call_header call_header_of(const struct note *note)
{
    return (struct call_header){load_le32(note->body), load_le32(note->body + offsetof(struct call_header, word))};
}

static inline struct bytes call_body_of(const struct note *note)
{
    return bytes_after(note_body(note), sizeof(struct call_header));
}
