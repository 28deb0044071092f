/* What the backbone, on the broker's core, and its carrier, on the network's, tell each other.
 *
 * Each is a note with the slot LINE_SLOT: a `struct line_note`, and then a record (wire.h) where one is named below.
 */
#pragma once

#include "backbone/wire.h"
#include "base/channel.h"
#include "config/bridges.h"

#define LINE_SLOT     BRIDGES_MAX
#define LINE_KEY_SIZE 16

/* A reader is paused while so much of what it has delivered is not yet taken. */
#define LINE_WINDOW_BYTES MIB

enum line_stream {
    LINE_LOG,
    LINE_STATE,
    LINE_STREAMS,
};

enum line_type {
    /* To the carrier, with a record of that `kind`. It is sent until it is answered, however long that takes. */
    LINE_APPEND,

    /* To the carrier: read what follows `position`, or what is appended from now on, under a new `generation`. */
    LINE_SEEK,
    LINE_SEEK_END,

    /* To the carrier: `amount` bytes of records have been taken in this generation. */
    LINE_TAKEN,

    /* From the carrier. A record may have `amount` bytes. */
    LINE_UP,
    LINE_DOWN,

    /* From the carrier, for an append of that `kind`. The first has the sequence in `position`. */
    LINE_STORED,
    LINE_TOO_LARGE,
    LINE_NO_MEMORY,

    /* From the carrier: it reads on from `position`, in a stream whose last sequence is `amount`. After the second,
     * that is a new stream, and the old one is gone. */
    LINE_OPENED,
    LINE_REPLACED,

    /* From the carrier, with the record at `position`. The stream has about `amount` more. */
    LINE_RECORD,
};

struct line_position {
    uint64_t sequence;
    uint64_t time_ns; /* when the record was stored, by the cluster's clock */
};

struct line_note {
    enum line_type type;
    enum line_stream stream;
    enum wire_kind kind;
    uint32_t generation;
    struct line_position position;
    uint64_t amount;
    uint8_t key[LINE_KEY_SIZE]; /* of an append: the state keeps one record of a kind for each */
};

static inline enum line_stream line_stream_of(enum wire_kind kind)
{
    return kind == WIRE_BATCH ? LINE_LOG : LINE_STATE;
}

/* Returns the room for a record of `size` bytes. Its data is NULL without memory. */
MUST_USE struct writer line_begin(struct channel *channel, const struct line_note *note, size_t size);

/* False without memory. */
MUST_USE static inline bool line_send(struct channel *channel, const struct line_note *note, struct bytes record)
{
    struct writer out = line_begin(channel, note, record.size);

    write_bytes(&out, record);
    return !out.failed;
}

/* Returns the record. */
static inline struct bytes line_parse(struct bytes body, struct line_note *out)
{
    struct reader in = reader_of(body);

    read_copy(&in, out, sizeof *out);
    return read_rest(&in);
}
