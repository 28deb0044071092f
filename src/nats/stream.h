/* A JetStream stream: making sure that it exists, and appending to it. */
#pragma once

#include "nats/client.h"

#define NATS_NAME_MAX 64

/* For creating it, on the servers' disks. One that exists is taken as it is. 0 is no limit. All is borrowed. */
struct nats_stream_settings {
    struct bytes name;     /* up to NATS_NAME_MAX letters, digits, - and _ */
    struct bytes subjects; /* such as "keelmq.log.>". No two streams may overlap. */
    uint32_t replicas;
    uint32_t max_age_s;
    uint64_t max_bytes; /* above it, the oldest messages go */
    uint32_t max_messages_per_subject;
    uint32_t duplicate_window_s;
};

struct nats_stream_state {
    uint64_t first_sequence;
    uint64_t last_sequence;
    uint64_t created_ns; /* Unix time, by the servers' clocks */
};

/* The owner zeroes it, reads the first four members, and keeps it in place for the client's life. */
struct nats_stream {
    struct nats *nats;
    struct nats_stream_settings settings;
    bool is_ready;                  /* it was found on this connection, and is not in doubt */
    struct nats_stream_state state; /* as it was then */

    struct nats_task task;
    struct nats_request request;
    struct list waiting;
    uint64_t appended_sequence; /* the highest since it became ready */
    struct instant calm_at;
    unsigned doubts;
    bool is_creating;

    /* Of the looks that have failed in a row, and in one way. */
    enum nats_trouble {
        NATS_UNTROUBLED,
        NATS_UNANSWERED,
        NATS_DECLINED,
    } trouble;
    struct instant leave_at;
    struct instant warn_at;
};

/* While it is in a stream's `waiting`, its task is due when that becomes ready. */
struct nats_waiter {
    struct link link;
    struct nats_task *task;
};

/* From now on the stream is looked for on each connection, and created if it is missing, until that works. */
void nats_stream_start(struct nats_stream *stream, struct nats *nats, const struct nats_stream_settings *settings);

/* Looks for it again. Appends and readers do that themselves when they fail. */
void nats_stream_doubt(struct nats_stream *stream);

/* Likewise, and the next `state` is from after this call. */
void nats_stream_refresh(struct nats_stream *stream);

/* The owner sets `answered`, zeroes the rest, and keeps it in place until then, or until `nats_cancel(&request)`. */
struct nats_append {
    /* NATS_DONE: a majority of the replicas has it. After any other outcome but NATS_TOO_LARGE, send it again with the
     * same id, once the stream `is_ready`; that takes a round trip at least, and longer while failures go on. */
    void (*answered)(struct nats_append *append, enum nats_outcome outcome);
    uint64_t sequence;
    bool is_duplicate; /* the stream had this id already, at `sequence` */

    struct nats_stream *stream;
    struct nats_request request;
};

/* As `nats_request`. Several may be open, but when a leader changes, a later one can be stored and an earlier one not.
 * So only one at a time keeps its order. */
MUST_USE enum nats_outcome nats_append(struct nats_stream *stream, struct nats_append *append,
                                       const struct nats_publish *publish);
