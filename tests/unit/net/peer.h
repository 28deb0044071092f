/* The other end: a host on the same link with one TCP connection, which it opens, over IPv4.
 *
 * Frames go in by `peer_input` and come out of `peer_output`, so the caller decides what is lost,
 * delayed or doubled. It answers ARP, retransmits for ever, keeps what arrives out of order, and has
 * a receive window that shuts when the caller does not read. It has no congestion control.
 */
#pragma once

#include "base/instant.h"
#include "tests/unit/net/wire.h"

#define PEER_BUFFER_SIZE 65536u /* each way */

struct peer_options {
    struct wire_host host;
    uint16_t port;
    struct address server;
    uint16_t server_port;
    uint32_t first_sequence;
    uint16_t mss; /* 0: 1460 */
    bool bare;    /* no SACK, timestamps or window scaling, like lwIP */
};

struct peer {
    /* For the caller to read. */
    struct peer_options options;
    bool connected;
    bool was_reset;
    bool fin_received; /* and all before it */
    bool fin_acknowledged;

    struct wire_host server;
    bool server_known;
    bool arp_reply_due;
    bool ack_due;
    bool reset_due;
    bool resend_due;
    bool closing;
    unsigned duplicate_acks;
    unsigned backoff;
    struct instant retry_at;
    uint16_t server_mss;
    uint8_t server_shift;
    uint32_t server_timestamp;

    /* Sequence numbers. Modulo the buffers' size, they are places in those too. */
    uint32_t unacknowledged;
    uint32_t send_next;
    uint32_t highest_sent;
    uint32_t send_edge;
    uint32_t written;
    uint32_t unread;
    uint32_t receive_next;
    uint32_t highest_received;
    uint32_t latest_received;

    uint8_t outgoing[PEER_BUFFER_SIZE];
    uint8_t incoming[PEER_BUFFER_SIZE];
    bool arrived[PEER_BUFFER_SIZE];
};

/* It starts to connect with the first `peer_output`. It holds no other memory. */
void peer_init(struct peer *peer, const struct peer_options *options);

/* Frames for other hosts and ports are ignored. */
void peer_input(struct peer *peer, struct instant now, struct bytes frame);

/* Call it until it returns false, after anything else and at the deadline. */
bool peer_output(struct peer *peer, struct instant now, struct wire_frame *frame);

static inline struct instant peer_deadline(const struct peer *peer)
{
    return peer->retry_at;
}

/* These return how many bytes there was room for, or data. Writing may start before it is connected. */
size_t peer_write(struct peer *peer, struct bytes data);
size_t peer_read(struct peer *peer, uint8_t *to, size_t size);

/* A FIN after what was written, or a reset now. */
void peer_close(struct peer *peer);
void peer_abort(struct peer *peer);
