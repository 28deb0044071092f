/* What the files of src/nats share. */
#pragma once

#include "base/buffer.h"
#include "nats/client.h"

enum nats_phase {
    NATS_CLOSED,
    NATS_AWAITING_INFO,
    NATS_SECURING,
    NATS_LOGGING_IN,
    NATS_UP,
    NATS_LEAVING, /* the uplink has yet to close */
};

struct nats {
    struct env *env;
    const struct config_backbone *config;
    struct nats_handler *handler;
    struct uplink *uplink;
    struct uplink_handler uplink_handler;
    struct log_limit log_limit;

    enum nats_phase phase;
    bool was_up;    /* on this connection */
    bool is_silent; /* since our last PING */
    struct instant next_tick;
    size_t max_payload;
    unsigned unread_pongs; /* written since the uplink became congested */
    struct buffer input;
    size_t input_wanted; /* before it is worth parsing again */

    struct list tasks;
    struct list subscriptions;
    struct list requests; /* by deadline */
    uint64_t last_number; /* of requests and subscriptions. None is used twice, so a late message finds no taker. */
    struct nats_subscription replies;
    char inbox[NATS_INBOX_MAX]; /* the subject of `replies`. A request's number takes the place of its last letter. */
};

/* In exchange.c. */
void exchange_init(struct nats *nats);
void exchange_open(struct nats *nats);
void exchange_take_message(struct nats *nats, const struct nats_operation *operation);
void exchange_close(struct nats *nats);
void exchange_run(struct nats *nats);
struct instant exchange_deadline(const struct nats *nats);

/* Writes a subject that nobody else has, and returns the random number in it. */
uint64_t nats_write_inbox(struct nats *nats, struct writer *out);
