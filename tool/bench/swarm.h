/* MQTT clients on sockets, with or without TLS, all driven by one thread. swarm.c has the sockets and TLS, and
 * dialogue.c the packets.
 *
 * A client connects, subscribes if it is to, and acknowledges what it gets. The first thing that goes wrong with
 * any of them is reported, and fails the swarm.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "tool/bench/identities.h"

#define SWARM_TOPIC_SIZE 64

enum client_state {
    CLIENT_CLOSED,
    CLIENT_IN_HANDSHAKE,
    CLIENT_AWAITING_CONNACK,
    CLIENT_AWAITING_SUBACK,
    CLIENT_READY,
    CLIENT_LEAVING, /* the broker closes first, so that our ports are free at once */
};

struct client {
    /* The caller sets these before `swarm_connect`. */
    uint32_t number;               /* in its client id */
    char filter[SWARM_TOPIC_SIZE]; /* or empty */
    const struct tls_credential *credential;

    enum client_state state;
    uint16_t receive_maximum; /* the broker's */
    uint32_t completed;       /* publishes whose last acknowledgement has come */
    uint32_t refused;         /* of those */
    bool was_resumed;

    int fd;
    bool is_blocked; /* Linux takes no more for now */
    struct link flush_link;
    struct tls_handshake *handshake; /* kept until the CONNACK, for the ticket */
    struct tls_records *records;
    struct tls_ticket *ticket;
    struct buffer partial_record;
    struct buffer partial_packet;
    struct buffer unsealed;
    struct buffer unsent;
};

struct swarm {
    struct tool *tool;
    const struct plan *plan;
    struct heap *heap;
    struct identities identities;
    struct client *clients;
    uint32_t client_count;
    uint32_t ready_count;
    uint32_t open_count;
    uint64_t now_ns;      /* when input was last read */
    uint64_t heard_at_ns; /* or since when it has been awaited */
    bool has_failed;

    void (*take_message)(struct swarm *swarm, struct client *client, struct bytes payload); /* optional */

    int epoll_fd;
    struct list to_flush;
    uint8_t *input;
};

/* How many clients one process can have. */
uint32_t swarm_capacity(void);

/* The swarm must be closed even after a failure. */
MUST_USE bool swarm_open(struct swarm *swarm, struct tool *tool, const struct plan *plan, uint32_t client_count);
void swarm_close(struct swarm *swarm);

PRINTF(3, 4) void swarm_fail(struct swarm *swarm, const char *remedy, const char *format, ...);

/* With --resume, a client that has been connected before offers its ticket. */
void swarm_connect(struct swarm *swarm, struct client *client);
void swarm_disconnect(struct swarm *swarm, struct client *client);

/* Connects them all, a few at a time. `prepare` is called just before each one's turn. */
MUST_USE bool swarm_connect_all(struct swarm *swarm, void (*prepare)(struct swarm *swarm, struct client *client));

/* Room for one packet, for the caller to fill before its next call. NULL if the swarm has failed. */
uint8_t *swarm_add_packet(struct swarm *swarm, struct client *client, size_t size);

/* Sends what was added, waits at most so long (-1: for ever) for input, and takes it. False if the swarm has failed. */
MUST_USE bool swarm_turn(struct swarm *swarm, int timeout_ms);

/* A turn that fails the swarm if the broker has been silent for --timeout. */
MUST_USE bool swarm_await(struct swarm *swarm);

/* dialogue.c: CONNECT, and whatever follows from the plaintext that comes. */
void dialogue_begin(struct swarm *swarm, struct client *client);
void dialogue_take(struct swarm *swarm, struct client *client, struct bytes plaintext);

/* For both: adds to a buffer, or fails the swarm. */
bool swarm_keep(struct swarm *swarm, struct buffer *buffer, struct bytes bytes);
