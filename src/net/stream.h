/* Byte streams between a transport (our TCP, or Linux's sockets) and the edge above it.
 *
 * Both run on one core. A transport calls its handler only from its own turn, never from inside one
 * of its operations, and the handler may call any operation from there.
 */
#pragma once

#include "base/address.h"

/* The most that `extend` is asked for at once: a full TLS record. */
#define STREAM_MAX_EXTEND (16 * KIB + 256)

/* The start of a transport's connection. The transport owns the memory. */
struct stream {
    void *owner; /* the handler's */
};

enum stream_end {
    STREAM_END_OF_INPUT, /* the peer has closed its side, and all it sent was delivered */
    STREAM_RESET,
    STREAM_TIMED_OUT,
};

/* An attempt to open a stream. Its caller owns it, and keeps it in place until it is answered or hung up. */
struct dial {
    struct endpoint peer;

    /* Called as a handler is. `stream` is NULL if the peer refuses; otherwise it is the handler's from now on. */
    void (*answered)(struct dial *dial, struct stream *stream);

    void *attempt; /* the transport's */
};

struct transport {
    /* False if there is no way to the peer, or no memory. The caller decides when it has waited long enough. */
    bool (*dial)(struct transport *transport, struct dial *dial);
    void (*hang_up)(struct transport *transport, struct dial *dial);

    /* Adds `size` bytes to the send queue, for the caller to fill before its next call. NULL when
     * memory has run out. Nothing is sent before the end of the turn, so small writes share a segment. */
    uint8_t *(*extend)(struct transport *transport, struct stream *stream, size_t size);

    /* Bytes in the send queue: for TCP, those not yet acknowledged. */
    size_t (*queued)(struct transport *transport, struct stream *stream);

    struct endpoint (*peer)(struct transport *transport, struct stream *stream);

    /* TCP's smoothed estimate, or 0 if it has none. May be NULL. */
    uint32_t (*round_trip_us)(struct transport *transport, struct stream *stream);

    /* While paused, the receive window is not moved on. What it already allowed still arrives. */
    void (*set_paused)(struct transport *transport, struct stream *stream, bool paused);

    /* For a paused stream, until it is resumed: there is no memory even for what the window allowed, so the peer
     * has to send that again. NULL in a transport that delivers nothing while paused. */
    void (*refuse_input)(struct transport *transport, struct stream *stream);

    /* These two end the handler's use of a stream. `close` sends what is queued and then a FIN, within
     * a deadline, and discards further input. `abort` sends a reset. */
    void (*close)(struct transport *transport, struct stream *stream);
    void (*abort)(struct transport *transport, struct stream *stream);
};

enum admission {
    ADMISSION_ACCEPT,
    ADMISSION_IGNORE,      /* say nothing, and keep no state */
    ADMISSION_BUSY,        /* the same, though the peer will be welcome later */
    ADMISSION_NO_LISTENER, /* answer with a reset */
};

struct stream_handler {
    /* Changes no state, in O(1). It is asked at the SYN, and again just before `opened`, so that a
     * cookie is no way around it. */
    enum admission (*admit)(struct stream_handler *handler, uint16_t port, const struct endpoint *peer);

    /* False (no memory) means that the stream was not taken; it is forgotten without a word. */
    bool (*opened)(struct stream_handler *handler, struct stream *stream, uint16_t port, const struct endpoint *peer);

    /* Bytes in order, all of which are taken. The handler may overwrite them, to decrypt in place. */
    void (*received)(struct stream_handler *handler, struct stream *stream, uint8_t *data, size_t size);

    /* The send queue has become shorter. */
    void (*drained)(struct stream_handler *handler, struct stream *stream);

    /* After STREAM_END_OF_INPUT the handler may still send, and must `close` or `abort`.
     * After the others, which may follow it, the stream is gone. */
    void (*ended)(struct stream_handler *handler, struct stream *stream, enum stream_end why);
};
