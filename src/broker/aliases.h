/* The topic aliases of one connection, in both directions (section 3.3.2.3.4).
 *
 * The connection owns a pointer, which stays NULL until the first alias is set. Aliases count from 1
 * up to `limit`, which is the same in every call.
 */
#pragma once

#include "base/hash.h"
#include "base/heap.h"

enum alias_direction {
    ALIAS_INCOMING,
    ALIAS_OUTGOING,
};

struct aliases;

/* Empty if the alias stands for nothing. */
struct bytes aliases_get(const struct aliases *aliases, enum alias_direction direction, uint16_t alias);

/* False if the memory cannot be spared. The alias is then unchanged. */
MUST_USE bool aliases_set(struct aliases **aliases, struct heap *heap, uint16_t limit, enum alias_direction direction,
                          uint16_t alias, struct bytes topic);

/* The outgoing alias up to `maximum` that stands for `topic`, or one that is free for it, or 0.
 * An alias is never reassigned, so a stream of ever new topics costs no allocations. */
uint16_t aliases_choose(const struct aliases *aliases, const struct hash_key *key, uint16_t maximum,
                        struct bytes topic);

void aliases_free(struct aliases *aliases, struct heap *heap);
