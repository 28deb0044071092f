/* The registry: when each identity was first and last seen. It is kept only with a disk.
 *
 * Nothing waits for it. A sighting is left out when the store or memory is short, and a new identity
 * once the registry has its share of the heap.
 */
#pragma once

#include "broker/broker.h"

struct session;

struct sighting {
    enum realm realm;
    struct bytes name;
    int64_t first_seen_s;
    int64_t last_seen_s; /* to the minute; 0 if that is not known */
};

bool devices_are_kept(const struct broker *broker);
MUST_USE bool devices_find(struct broker *broker, enum realm realm, struct bytes name, struct sighting *out);

/* For listing them, chain by chain. If the table grows meanwhile some come twice, but none is missed. The second
 * returns how many it visited. */
uint32_t devices_chain_count(const struct broker *broker);
size_t devices_visit_chain(const struct broker *broker, uint32_t chain,
                           void (*visit)(void *context, const struct sighting *sighting), void *context);

/* The rest is for the files of this folder. */

void devices_init(struct broker *broker);
void devices_clear(struct broker *broker);

/* The session has got a connection, or has lost it. */
void devices_note_seen(struct broker *broker, const struct session *session);

/* At boot. False without memory. */
MUST_USE bool devices_restore(struct broker *broker, enum realm realm, struct bytes name, int64_t first_seen_s,
                              int64_t last_seen_s);
