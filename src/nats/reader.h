/* Reads a stream in order, each message once, from a position that the owner keeps.
 *
 * The servers hold nothing that matters: only a pull consumer in the memory of one of them, which needs no
 * acknowledgements. After a gap in its numbering, silence, or a new connection, the reader makes another at its
 * position. It asks for one batch at a time, which is its flow control.
 *
 *     waiting for the stream ─▶ checking the position ─▶ creating ─▶ idle ◀─▶ pulling
 */
#pragma once

#include "nats/stream.h"

/* A batch has at most so many messages, and so many bytes. A larger message comes alone. */
#define NATS_BATCH_MESSAGES 512
#define NATS_BATCH_BYTES    MIB

/* Of the last message that was read. Zeroed, it is before the first. */
struct nats_position {
    uint64_t sequence;
    uint64_t time_ns; /* when it was stored, as Unix time. It shows a replaced stream. 0 if unknown. */
};

struct nats_reader;

struct nats_reader_handler {
    /* Before the first message of each consumer; `pending` is set. If the stream `is_replaced` by a new one, or has
     * lost its end, the position is back at zero. If its `state.first_sequence` is beyond the next, some have aged out.
     */
    void (*opened)(struct nats_reader *reader, bool is_replaced);

    /* `position` is this message's, and `pending` what follows it. */
    void (*delivered)(struct nats_reader *reader, const struct nats_message *message);
};

enum nats_reader_phase {
    NATS_READER_WAITING,
    NATS_READER_CHECKING,
    NATS_READER_CREATING,
    NATS_READER_IDLE,
    NATS_READER_PULLING,
};

/* The owner zeroes it, reads the first three members, and keeps it in place for the client's life. */
struct nats_reader {
    struct nats_position position;
    uint64_t pending;   /* messages yet to be read, when a server last said so */
    uint64_t consumers; /* that it has made */

    struct nats_stream *stream;
    const struct nats_reader_handler *handler;
    enum nats_reader_phase phase;
    bool is_paused;
    bool is_replaced; /* and the owner has yet to hear of it */
    bool is_next_large;
    uint64_t consumer_id;
    uint64_t delivered;     /* by this consumer */
    uint32_t messages_left; /* of the batch */
    size_t bytes_left;
    uint64_t owed_sequence; /* the stream had it before the last pull or heartbeat */
    struct nats_waiter waiter;
    struct nats_task task;
    struct nats_request request;
    struct nats_subscription subscription;
    char inbox[NATS_INBOX_MAX];
};

/* It reads what follows `after`. */
void nats_reader_start(struct nats_reader *reader, struct nats_stream *stream, struct nats_position after,
                       const struct nats_reader_handler *handler);

/* While paused it asks for no more, but the rest of a batch still comes. */
void nats_reader_set_paused(struct nats_reader *reader, bool paused);

/* Nothing more comes but what follows `after`. Also from a handler, as for a message that could not be taken. */
void nats_reader_seek(struct nats_reader *reader, struct nats_position after);

static inline bool nats_reader_is_open(const struct nats_reader *reader)
{
    return reader->phase >= NATS_READER_IDLE;
}
