/* The broker's own state, for the files of this folder. A packet passes through them in this order:
 *
 *     broker    notes in, and the turn's timers and jobs
 *     input     packets in order, holding those that must wait; credit
 *     connect, subscribe, publish     what each packet means
 *     route     one message to all its subscribers, or to none
 *     outbox    a session's queue, and its messages in flight
 *     output    bytes to the edge, within the window
 *
 * `client` is a connection, `session` is what can outlast it, and `pace` says who waits for whom.
 * With a disk there is a `journal` too, whose header names the files that go with it. So does that of the `relay`,
 * which is there with a backbone.
 */
#pragma once

#include "base/hash.h"
#include "base/table.h"
#include "base/timer.h"
#include "broker/broker.h"
#include "broker/desk.h"
#include "broker/roster.h"
#include "config/bridges.h"

/* Effort is counted in packets, deliveries and steps of a scan. After this much, a note or a turn
 * leaves the rest for later. */
#define EFFORT_MAX 8192

/* After an allocation has failed. */
#define RETRY_MS 10

/* For connections that could be given neither any memory nor their NOTE_CLOSE. */
#define OWED_CLOSES_MAX 1024

/* What became of a packet. */
enum step {
    STEP_DONE,
    STEP_WAIT, /* nothing has changed; it is to be held, and the client will be woken */
    STEP_STOP, /* the connection has ended, and what follows on it is void */
};

struct edge_link {
    struct channel *channel;
    struct roster roster;
};

struct owed_close {
    struct handle handle;
    unsigned edge;
};

/* See rights.h. */
struct review {
    bool is_under_way;
    bool covers_acl;
    bool covers_holders; /* of revoked certificates */
    uint32_t cursor;     /* in the table of sessions */
    uint64_t closed;
};

struct broker {
    struct env *env;
    struct heap *heap;
    const struct config *config;
    const struct policy *policy; /* may be NULL */
    struct review review;
    struct hash_key key;
    uint32_t effort;

    size_t window_budget; /* for all clients' windows together; see output.c */
    size_t window_bytes;  /* what is used of it */
    uint32_t active_clients;

    struct subscriptions *subscriptions;
    struct retained *retained;
    struct targets *targets; /* of the message that is being routed */
    struct journal *journal; /* NULL without a disk */
    struct relay *relay;     /* NULL without a backbone */
    struct desk *desk;       /* may be NULL */
    struct desk_seat desk_seats[DESK_SEATS];

    struct table aliases;
    struct table sessions;
    struct table_link *discarded_sessions; /* still being freed */
    uint64_t resumptions;                  /* how often a session has come back */

    struct list takeovers;              /* of struct arrival, longest waiting first */
    struct list runnable;               /* of struct activity */
    struct timer_wheel client_timers;   /* of struct activity */
    struct timer_wheel session_timers;  /* of struct departure */
    struct timer_wheel delivery_timers; /* of queued messages that expire */

    /* A client that could not even be marked for a retry is found by visiting them all. */
    struct {
        struct instant next; /* NEVER if none is due */
        unsigned edge;       /* edge_count unless one is under way */
        uint32_t slot;
    } sweep;

    struct owed_close owed_closes[OWED_CLOSES_MAX];
    size_t owed_close_count;

    struct broker_stats stats;
    uint64_t bridge_drops[BRIDGES_MAX]; /* see bridge_queues.h */
    struct log_limit log_limit;
    struct log_limit drop_log_limit; /* apart, so that a flood of drops hides nothing else */

    unsigned edge_count;
    struct edge_link edges[];
};

static inline bool broker_is_spent(const struct broker *broker)
{
    return broker->effort >= EFFORT_MAX;
}

static inline void broker_sweep_soon(struct broker *broker)
{
    broker->sweep.next = instant_earlier(broker->sweep.next, instant_plus_ms(broker->env->now, RETRY_MS));
}
