/* A client of a NATS cluster, over one uplink. It dials only `backbone.servers`, never what a server advertises.
 *
 * Runs on the network's core. A turn is `nats_run` before `uplinks_run`. Handlers are called from `nats_run` and from
 * the uplink's callbacks, never from a function that a handler calls. It never stops reading: readers (reader.h) bound
 * what arrives, so answers and pings always get through.
 *
 *     down ─▶ INFO ─▶ TLS, if configured ─▶ CONNECT, PING ─▶ PONG ─▶ up
 */
#pragma once

#include "base/list.h"
#include "bridge/uplink.h"
#include "config/backbone.h"
#include "nats/wire.h"

#define NATS_INBOX_MAX 64

struct nats;

struct nats_handler {
    void (*up)(struct nats_handler *handler);

    /* After `up` only, and after each open request has been answered with NATS_DOWN. */
    void (*down)(struct nats_handler *handler);
};

struct nats_status {
    bool is_up;
    size_t max_payload; /* of the latest server; 0 before the first */
    uint64_t failures;  /* of attempts and of connections */
    const char *last_failure;
};

/* Its log lines start with "backbone". NULL on failure, with the reason in `error`. */
struct nats *nats_create(struct env *env, const struct config_backbone *config, struct uplinks *uplinks,
                         struct nats_handler *handler, struct writer *error);

/* After `uplinks_destroy`. It calls no handler, and touches no request, subscription, stream or reader. */
void nats_destroy(struct nats *nats);

/* Also runs the streams and the readers. */
void nats_run(struct nats *nats);
struct instant nats_deadline(const struct nats *nats);
struct nats_status nats_status(const struct nats *nats);

/* Then the owner holds its messages back. One of any size may be sent while it is not. */
bool nats_is_congested(const struct nats *nats);

/* Logs why, and goes on to the next server. `down` follows. */
PRINTF(2, 3) void nats_drop(struct nats *nats, const char *format, ...);

/* A warning in the log, at a bounded rate. */
PRINTF(2, 3) void nats_warn(struct nats *nats, const char *format, ...);

enum nats_outcome {
    NATS_DONE,
    NATS_DOWN,          /* the link is down, or went down before the answer */
    NATS_TOO_LARGE,     /* for the server or the stream. Sending it again will not help. */
    NATS_TIMED_OUT,     /* it may have been carried out, or yet be */
    NATS_NO_RESPONDERS, /* as while a stream is missing, or has no leader */
    NATS_REFUSED,       /* by JetStream, as when it is full */
};

const char *nats_outcome_text(enum nats_outcome outcome);

/* At most once, to those who listen now. Gives NATS_DONE, NATS_DOWN or NATS_TOO_LARGE. */
enum nats_outcome nats_publish(struct nats *nats, const struct nats_publish *publish);

/* The owner sets `answered`, zeroes the rest, and keeps it in place while it is open. */
struct nats_request {
    /* It is closed by now, and may be sent again or freed. `reply` is NULL unless the outcome is NATS_DONE. */
    void (*answered)(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *reply);

    struct link link;
    uint64_t number; /* 0 while it is closed */
    struct instant deadline;
};

/* As `nats_publish`. After NATS_DONE it is open, and `answered` comes once. The owner bounds how many are open. */
MUST_USE enum nats_outcome nats_request(struct nats *nats, struct nats_request *request,
                                        const struct nats_publish *publish, uint32_t timeout_ms);

/* No answer comes. It may be closed already. */
void nats_cancel(struct nats_request *request);

/* The owner sets the first two members, zeroes the rest, and keeps it in place until it unsubscribes. */
struct nats_subscription {
    struct bytes subject; /* may have the wildcards * and > */
    void (*received)(struct nats_subscription *subscription, const struct nats_message *message);

    struct link link;
    uint64_t id; /* 0 while it is not subscribed */
};

/* At any time. It is renewed on each connection. What this client publishes comes back to it too. */
void nats_subscribe(struct nats *nats, struct nats_subscription *subscription);
void nats_unsubscribe(struct nats *nats, struct nats_subscription *subscription);

/* Work that `nats_run` does, and only while the link is up. */
struct nats_task {
    void (*due)(struct nats_task *task);  /* at `deadline`, which is NEVER by then, and when the link comes up */
    void (*lost)(struct nats_task *task); /* the link has gone down */
    struct instant deadline;
    struct link link;
};

/* For the client's life. */
void nats_add_task(struct nats *nats, struct nats_task *task);
