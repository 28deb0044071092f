/* Takes one message to every session that is to have it, and to the retained store.
 *
 * Routing is all or nothing. It finds the targets, decides for each, and gets all the memory that
 * QoS 1 and 2 need, before it changes anything. So a publish that has to wait can simply be tried
 * again, and one that is acknowledged has been queued.
 */
#pragma once

#include "broker/outbox.h"

/* What can be done with the sender. */
enum route_options {
    ROUTE_AS_WILL = 0,
    ROUTE_MAY_PAUSE = 1 << 0,
    ROUTE_MAY_REFUSE = 1 << 1,   /* it expects an acknowledgement */
    ROUTE_HEARS_REASON = 1 << 2, /* and that can say no, so refusing does not end its connection */
    ROUTE_MAY_DEFER = 1 << 3,    /* there is none, and the message is safe where it is */
    ROUTE_IMPORTED = 1 << 4,     /* another node has retained, logged and acknowledged it */
};

struct route_result {
    enum {
        ROUTE_DELIVERED,
        ROUTE_NO_SUBSCRIBERS,
        ROUTE_REFUSED,
        ROUTE_PAUSED, /* the sender's client will be woken */
        ROUTE_RETRY,  /* there was no memory, or it is deferred */
    } outcome;
    enum broker_refusal refusal;
    uint64_t ticket; /* for what it has left in the store, or 0 */
};

/* The ACL lets the sender publish this. The caller releases the publication's `kept`. */
MUST_USE struct route_result route(struct broker *broker, struct publication *publication, struct session *sender,
                                   unsigned options);

/* For a session that has ended: another member of the share group with that serial gets the message (section 4.8.2).
 * The serial 0 is no group. */
void route_hand_on(struct broker *broker, struct session *session, const struct delivery *delivery, uint32_t group);

/* The same, but false, with nothing changed, while that member is behind, or memory or the disk is short. */
MUST_USE bool route_offer(struct broker *broker, struct session *session, const struct delivery *delivery,
                          uint32_t group);
