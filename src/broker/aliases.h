/* The topic aliases of connections, in both directions (section 3.3.2.3.4).
 *
 * Few connections have any, so one table holds them all, by their owner's address. Aliases count from 1
 * up to `limit`, which is the same in every call.
 */
#pragma once

#include "base/hash.h"
#include "base/table.h"

enum alias_direction {
    ALIAS_INCOMING,
    ALIAS_OUTGOING,
};

struct aliases;
struct client;

void aliases_init(struct table *all, struct heap *heap);

/* NULL, which the next functions accept, until its first alias is set. */
struct aliases *aliases_of(const struct table *all, const struct client *owner);

/* Empty if the alias stands for nothing. */
struct bytes aliases_get(const struct aliases *aliases, enum alias_direction direction, uint16_t alias);

/* False if the memory cannot be spared. The alias is then unchanged. */
MUST_USE bool aliases_set(struct table *all, const struct client *owner, uint16_t limit, enum alias_direction direction,
                          uint16_t alias, struct bytes topic);

/* The outgoing alias up to `maximum` that stands for `topic`, or one that is free for it, or 0.
 * An alias is never reassigned, so a stream of ever new topics costs no allocations. */
uint16_t aliases_choose(const struct aliases *aliases, const struct hash_key *key, uint16_t maximum,
                        struct bytes topic);

void aliases_free(struct table *all, const struct client *owner);
