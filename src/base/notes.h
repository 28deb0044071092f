/* What edges and the broker tell each other, through channels.
 *
 * Either side may end a connection at any time, and then forgets it. Notes that were already on
 * their way name a handle that is no longer in use, and are ignored.
 *
 * Flow control is the same in both directions. The sender counts the NOTE_DATA bytes for which no
 * NOTE_CREDIT has come back, and stops when they reach its window: NOTE_WINDOW, or as little as
 * NOTE_WINDOW_MIN when memory is short. The receiver gives credit for bytes it is done with, but only
 * while it owes at least NOTE_WINDOW_MIN: a quiet connection causes no credit notes, and a blocked
 * sender hears of every bit of progress.
 *
 *   to the broker  An edge stops by closing the TCP window, so some more may follow, and a packet is
 *                  never split. The broker pauses a publisher by holding credit back.
 *   to an edge     The broker may stop in the middle of a packet. The edge is done with bytes when
 *                  the peer has acknowledged them.
 */
#pragma once

#include "base/address.h"
#include "base/identity.h"

#define NOTE_WINDOW     (256 * KIB)
#define NOTE_WINDOW_MIN (4 * KIB)

/* A connection, as its edge names it. Slots are dense from 0, so the broker can index an array. */
struct handle {
    uint32_t slot;
    uint16_t generation;
};

enum note_type {
    /* Both ways. To the broker: whole packets, none above limits.max_packet_bytes. To an edge: any bytes. */
    NOTE_DATA,

    /* Both ways: a uint32_t, the number of bytes. */
    NOTE_CREDIT,

    /* To the broker: struct note_open. NOTE_DATA follows, and starts with a CONNECT that parses. */
    NOTE_OPEN,

    /* To the broker: a uint8_t MQTT 5 reason code. The edge reads no more (a keep-alive has passed, a
     * packet is too large or cannot be framed). The broker says why, if it can, and sends NOTE_CLOSE.
     * Code 0 means that the peer has closed its side: there is nothing to say, but the replies so far. */
    NOTE_FAULT,

    /* To the broker, empty: the connection is gone. */
    NOTE_GONE,

    /* To an edge: a uint16_t, the keep-alive in seconds, or 0 for none. The client is accepted. */
    NOTE_ACCEPTED,

    /* To an edge, empty: send what is left, then close. */
    NOTE_CLOSE,

    /* Between edges: opaque bytes from one core's network stack to another's. The handle is unused. */
    NOTE_NETWORK,

    /* To the store, and then from it: see store_notes.h. */
    NOTE_PUT,
    NOTE_DELETE,
    NOTE_PURGE,
    NOTE_TELEMETRY,
    NOTE_COMMIT,
    NOTE_SCAN,
    NOTE_ROW,
    NOTE_SCAN_END,
    NOTE_STATUS,

    /* To the store, and from it: see store_call.h. */
    NOTE_REQUEST,
    NOTE_REPLY,
};

struct note_open {
    struct endpoint peer;
    uint8_t realm;  /* enum realm */
    uint8_t role;   /* enum role */
    uint8_t name[]; /* to the end of the note */
};

struct note {
    uint32_t size; /* of the body */
    uint32_t slot;
    uint16_t generation;
    uint16_t type;  /* enum note_type */
    uint8_t body[]; /* aligned to 4 */
};

static inline struct bytes note_body(const struct note *note)
{
    return BYTES(note->body, note->size);
}
