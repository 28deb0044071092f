/* Every subscription, indexed by its filter. The index owns them; it does not know what a session is.
 *
 * A filter is cut after each "+" into runs, and a run is one node of a tree, found through a hash
 * table. So "devices/a/in" and "devices/a/#" are each one node, and a topic costs one look-up for each
 * length of run that could fit it, however many subscriptions there are.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "base/table.h"
#include "mqtt/topic.h"

struct session;

struct subscription {
    struct table_link in_set;
    struct link in_node;
    struct filter_node *node;
    struct session *session; /* NULL in the one that stands for a whole share group */
    uint32_t id;             /* 0: none */
    uint8_t qos;
    bool no_local;
    bool retain_as_published;
    bool screened; /* see acl.h */
};

/* The subscriptions of one session: a short chain, or a table once there are more. Zeroed, it is empty. */
struct subscription_set {
    union {
        struct table_link *chain;
        struct table *table;
    };
    uint32_t count : 31;
    uint32_t has_table : 1;
} PACKED __attribute__((aligned(4)));

/* The members of a shared subscription. Whoever picks among them may move them between the lists. */
struct share_group {
    struct subscription stand_in;
    struct list members;
    struct list absent;
    uint64_t absent_as_of;
    struct link listed; /* among all groups; its stand-in's `in_set` indexes it by its serial */
    uint64_t digest;    /* 0 until it is asked for */
    uint32_t serial;    /* names it to those who may outlive it; never 0 */
};

struct subscriptions;

/* No topic or filter has more than `max_levels`. NULL without memory. */
struct subscriptions *subscriptions_create(struct heap *heap, const struct hash_key *key, uint32_t max_levels);

/* All sets have been emptied. Accepts NULL. */
void subscriptions_destroy(struct subscriptions *index);

struct subscription *subscriptions_find(struct subscriptions *index, const struct subscription_set *set,
                                        const struct mqtt_filter *filter);

/* The set has no such filter yet. The options start as zero. NULL without memory. */
MUST_USE struct subscription *subscriptions_add(struct subscriptions *index, struct subscription_set *set,
                                                struct session *session, const struct mqtt_filter *filter);

void subscriptions_remove(struct subscriptions *index, struct subscription_set *set, struct subscription *subscription);

/* Removes any one from a set that is not empty. */
void subscriptions_remove_any(struct subscriptions *index, struct subscription_set *set);

/* Goes through a set that does not change meanwhile, in no order. `after` is NULL at first, and the result at last. */
struct subscription *subscriptions_next(const struct subscription_set *set, const struct subscription *after);

/* NULL, or empty, unless it is shared. */
struct share_group *subscriptions_group(const struct subscription *subscription);
struct bytes subscriptions_group_name(const struct subscription *subscription);

/* There is a group with that serial. */
struct share_group *subscriptions_find_group(struct subscriptions *index, uint32_t serial);

/* Goes through all groups, as `subscriptions_next` does through a set. */
struct share_group *subscriptions_next_group(struct subscriptions *index, const struct share_group *after);

/* How often a group has gained or lost a member. */
uint64_t subscriptions_group_changes(const struct subscriptions *index);

/* Of its name and its filter, and the same in any index. */
uint64_t subscriptions_digest(struct share_group *group);

/* Its filter, without any "$share/GROUP/", somewhere in `room`. No bytes if it does not fit. */
struct bytes subscriptions_spell(const struct subscription *subscription, uint8_t *room, size_t size);

/* Prefetches what up to TABLE_WARM_MAX topics will need if they match filters without wildcards. Gives the first
 * subscriber of each that has one, and returns their number. */
size_t subscriptions_warm(struct subscriptions *index, const struct bytes *topics, size_t count,
                          const struct session **sessions);

/* Calls `visit` with each list of subscriptions (linked by `in_node`) whose filter matches `topic`. */
void subscriptions_match(struct subscriptions *index, struct bytes topic,
                         void (*visit)(void *context, struct list *subscriptions), void *context);
