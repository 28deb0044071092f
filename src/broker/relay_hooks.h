/* Where the rest of the broker calls the relay (relay.h). All but the last need the broker to have one. */
#pragma once

#include "broker/client.h"
#include "broker/group.h"
#include "broker/relay.h"

/* A delivery in the relay's queue has no use for subscription identifiers, so they say what it is, and are stored with
 * it. The first has these bits, and each two that follow are a share group's digest. Most deliveries need none. */
enum {
    TAG_PRESENT = 1 << 0,
    TAG_RETAINED = 1 << 1,
    TAG_DELETED = 1 << 2,
    TAG_REVOCATION = 1 << 3,
    TAG_QOS_SHIFT = 4, /* of a retained message, whose delivery has QoS 1 */
    TAG_HOPS_SHIFT = 6,
};

struct share_group;

/* Each half is from 1 to MQTT_VARINT_MAX, as an identifier is. */
uint64_t relay_digest_of(struct share_group *group);

/* Finds or makes the session. False without memory. */
MUST_USE bool relay_find_session(struct broker *broker);

bool relay_shares(const struct broker *broker, struct bytes topic);
void relay_note_loss(struct broker *broker);

/* After `targets_find`: adds the queue, and takes out the share groups that another node serves. False without memory.
 */
MUST_USE bool relay_adjust_targets(struct broker *broker, const struct publication *publication);

/* Before the deliveries are queued, for a publication that sets the retained message or else deletes it. */
void relay_note_retaining(struct broker *broker, const struct publication *publication, bool retains);

/* An assigned client id is in use nowhere else. */
void relay_note_arrival(struct broker *broker, struct client *client, bool id_is_assigned);

void relay_write_counters(struct group *group);
void relay_settle_counters(struct broker *broker);

/* For a row of the counters, at boot. A broker that has left its backbone forgets them, so that it would join afresh.
 * False without memory. */
MUST_USE bool relay_restore_counter(struct broker *broker, struct bytes name, int64_t value);
