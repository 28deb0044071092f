/* One node of several that share topics through a NATS cluster. docs/backbone.md has the rules.
 *
 * It runs on the broker's core, between the broker's notes, and reaches the cluster through its carrier (carrier.h).
 * So it sees and changes the broker's state directly, and what it has read is stored in one group with what came of it.
 */
#pragma once

#include "broker/broker.h"
#include "config/revocation.h"

struct backbone;

/* Before the broker's first turn. All is borrowed. NULL without memory. */
struct backbone *backbone_create(struct env *env, const struct config_backbone *config, struct broker *broker,
                                 struct registrar *registrar, struct channel *to_carrier);

/* Before the broker. */
void backbone_destroy(struct backbone *backbone);

void backbone_take_note(struct backbone *backbone, const struct note *note);

/* Does a bounded amount of work, after the turn's notes and before `broker_run`. */
void backbone_run(struct backbone *backbone);
struct instant backbone_deadline(const struct backbone *backbone);

/* For an orderly stop: whether the cluster has yet to store something of this node's, and is there to do so. */
bool backbone_is_draining(const struct backbone *backbone);

struct backbone_counts {
    uint64_t sent; /* messages, here and below */
    uint64_t received;
    uint64_t duplicates;
    uint64_t dropped;   /* too large for the cluster, or of no use here */
    uint64_t missed;    /* batches that left the log unread */
    uint64_t takeovers; /* connections closed here */
};

struct backbone_status {
    bool is_connected;
    uint64_t nodes; /* that are alive, with this one */
    uint64_t namesakes;
    uint64_t group_members; /* that are online, on those nodes */
    uint64_t queued;
    uint64_t queued_bytes;
    uint64_t unread; /* records of both streams */
    uint64_t lag_us;
    struct backbone_counts counts;
};

struct backbone_status backbone_status(const struct backbone *backbone);
