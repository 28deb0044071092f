/* The registry: when each identity was first and last seen. It is kept only with a disk.
 *
 * Nothing waits for it. A sighting is left out when the store or memory is short, and a new identity
 * once the registry has its share of the heap.
 */
#pragma once

#include "broker/journal.h"
#include "broker/session.h"

void devices_init(struct broker *broker);
void devices_clear(struct broker *broker);

/* The session has got a connection, or has lost it. */
void devices_note_seen(struct broker *broker, const struct session *session);

/* At boot. False without memory. */
MUST_USE bool devices_restore(struct broker *broker, enum realm realm, struct bytes name, int64_t first_seen_s,
                              int64_t last_seen_s);
