/* Finds the sessions that a topic is for: each session once, and one member of each share group. */
#pragma once

#include "broker/pace.h"

#define TARGETS_WITHOUT_ALLOCATION 256

struct target {
    struct session *session; /* NULL in one that only carries another identifier */
    uint32_t subscription_id;
    uint32_t more_ids; /* the index of one that carries another, or 0 */
    uint32_t group;    /* the serial of the share group that picked it, or 0 */
    uint8_t qos;       /* the highest of its subscriptions */
    bool retain_as_published : 1;
    bool keeps_qos : 1; /* even above the message's; see relay_route.c */

    /* The router's. */
    uint8_t fate;
    uint8_t state; /* enum pace_state */
    struct delivery *delivery;
};

struct targets {
    struct target *items;
    uint32_t count;
    uint32_t capacity;
    bool may_be_reused; /* they got the last PUBLISH, and nothing else came of it; see burst.h */
    struct target first_items[TARGETS_WITHOUT_ALLOCATION];
};

/* It must not move afterwards. */
void targets_init(struct targets *targets);

/* Frees what it has allocated. It can be used again. */
void targets_trim(struct targets *targets, struct heap *heap);

/* False without memory. The others may move. */
MUST_USE bool targets_add(struct targets *targets, struct heap *heap, struct target target);

/* Replaces the last result. Unless `only_group` is 0, it looks at nothing but that share group. False without memory.
 */
MUST_USE bool targets_find(struct targets *targets, struct broker *broker, struct bytes topic,
                           const struct session *sender, uint32_t only_group);

/* Returns how many subscription identifiers a target has, and writes them unless `ids` is NULL. */
uint32_t targets_list_ids(const struct targets *targets, const struct target *target, uint32_t *ids);
