/* What a publish leaves in the store beside its queue entries: a retained message or the lack of one, and
 * a record of telemetry. It follows the steps of routing, and is used only with a disk. */
#pragma once

#include "broker/journal.h"
#include "broker/session.h"

struct deposit {
    /* Set by the router. */
    bool queues; /* for a stored session */
    bool retains;
    bool clears_retained;
    bool is_logged;

    struct change *retained;
    struct change *telemetry;
};

/* Whether the topic matches telemetry.filters. */
bool deposit_is_telemetry(const struct broker *broker, const struct session *sender, struct bytes topic);

static inline bool deposit_leaves_state(const struct deposit *deposit)
{
    return deposit->queues || deposit->retains || deposit->clears_retained || deposit->is_logged;
}

/* Why the store cannot take it, or REFUSAL_COUNT. */
enum broker_refusal deposit_obstacle(const struct broker *broker, const struct deposit *deposit,
                                     const struct publication *publication);

/* False without memory. One of the next two follows either way. */
MUST_USE bool deposit_prepare(struct broker *broker, struct deposit *deposit, struct publication *publication,
                              const struct identity *sender);
void deposit_undo(struct broker *broker, struct deposit *deposit);

/* Returns the ticket for all that the publish leaves, or 0. */
uint64_t deposit_commit(struct broker *broker, struct deposit *deposit);

/* For a retained message that has expired. Without memory its row stays until the next boot. */
void deposit_forget_retained(struct broker *broker, struct bytes topic);
