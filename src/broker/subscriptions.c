#include "broker/subscriptions.h"

#include "base/writer.h"
#include "broker/keys.h"

#define CHAIN_MAX   8
#define DEEPEST_BIT 63u

/* What follows the literal levels of a run. */
enum ending {
    ENDS_FILTER,
    ENDS_IN_PLUS,
    ENDS_IN_HASH,
    ENDS_GROUP_NAME, /* not a run: a share group, below the last node of its filter */
};

struct run {
    struct bytes text; /* the literal levels, and the separators between them */
    uint32_t levels;
    enum ending ending;
};

struct filter_node {
    struct table_link link;
    struct filter_node *parent;
    struct list subscriptions;
    uint16_t size;
    uint8_t ending;
    bool has_levels; /* tells "/#", whose one level is empty, from "#" */
    uint8_t text[];
};

/* The root, and each node that ends in "+". A mask has a bit for each number of levels that a
 * child's run may have. Bits are cleared only with the last child; a stale one costs a look-up. */
struct branch {
    uint64_t wildcard_lengths;
    uint64_t final_lengths;
    size_t children;
    struct filter_node node;
};

struct group_node {
    struct share_group group;
    struct filter_node node;
};

/* A place in a match: the children of `branch` are being tried against ever longer runs of a topic. */
struct frame {
    struct branch *branch;
    struct mqtt_levels rest;
    struct run run;
};

struct subscriptions {
    struct table nodes;
    struct hash_key key;
    struct table groups; /* by their serials */
    struct list group_list;
    uint64_t group_changes;
    uint32_t last_group_serial;
    struct frame *frames; /* one for each level, so that a deep topic needs no deep stack */
    struct branch root;
};

static struct branch *branch_of(struct filter_node *node)
{
    return CONTAINER_OF(node, struct branch, node);
}

static struct share_group *group_of(struct filter_node *node)
{
    return &CONTAINER_OF(node, struct group_node, node)->group;
}

static uint64_t length_bit(uint32_t levels)
{
    return UINT64_C(1) << MIN(levels, DEEPEST_BIT);
}

/* The ending is left out, so that one chain holds every node that a run of a topic can match. */
static uint32_t hash_run(const struct subscriptions *index, const struct filter_node *parent, struct bytes text)
{
    return key_hash(&index->key, (uintptr_t)parent, text);
}

static uint32_t hash_node(const struct table *table, const struct table_link *link)
{
    const struct filter_node *node = CONTAINER_OF(link, struct filter_node, link);

    return hash_run(CONTAINER_OF(table, struct subscriptions, nodes), node->parent, BYTES(node->text, node->size));
}

static struct share_group *group_at(const struct table_link *link)
{
    return CONTAINER_OF(link, struct share_group, stand_in.in_set);
}

static uint32_t hash_group(const struct table *table __attribute__((unused)), const struct table_link *link)
{
    return group_at(link)->serial;
}

struct subscriptions *subscriptions_create(struct heap *heap, const struct hash_key *key, uint32_t max_levels)
{
    struct subscriptions *index = HEAP_NEW(heap, struct subscriptions);

    if (!index)
        return NULL;
    table_init(&index->nodes, heap, hash_node);
    index->nodes.load = TABLE_FAST;
    table_init(&index->groups, heap, hash_group);
    list_init(&index->group_list);
    index->key = *key;
    index->frames = heap_alloc(heap, (max_levels + 1) * sizeof *index->frames);
    if (index->frames)
        return index;
    heap_free(heap, index);
    return NULL;
}

void subscriptions_destroy(struct subscriptions *index)
{
    if (!index)
        return;
    ASSERT(index->nodes.count == 0);
    heap_free(index->nodes.heap, index->frames);
    heap_free(index->nodes.heap, index);
}

static void extend_run(struct run *run, struct bytes level)
{
    if (run->levels++ == 0)
        run->text = level;
    else
        run->text.size += 1 + level.size;
}

static struct run take_run(struct mqtt_levels *filter)
{
    struct run run = {.ending = ENDS_FILTER};

    while (!filter->ended && run.ending == ENDS_FILTER) {
        struct bytes level = mqtt_take_level(filter);

        if (mqtt_level_is(level, '+'))
            run.ending = ENDS_IN_PLUS;
        else if (mqtt_level_is(level, '#'))
            run.ending = ENDS_IN_HASH;
        else
            extend_run(&run, level);
    }
    return run;
}

static bool has_run(const struct filter_node *node, const struct filter_node *parent, const struct run *run)
{
    return node->parent == parent && node->has_levels == (run->levels > 0) &&
           bytes_equal(BYTES(node->text, node->size), run->text);
}

static struct filter_node *find_child(struct subscriptions *index, struct filter_node *parent, const struct run *run)
{
    uint32_t hash = hash_run(index, parent, run->text);

    for (struct table_link *link = table_chain(&index->nodes, hash); link; link = link->next) {
        struct filter_node *node = CONTAINER_OF(link, struct filter_node, link);

        if (node->ending == run->ending && has_run(node, parent, run))
            return node;
    }
    return NULL;
}

/* How far into its block a node lies. */
static size_t node_offset(enum ending ending)
{
    if (ending == ENDS_IN_PLUS)
        return offsetof(struct branch, node);
    return ending == ENDS_GROUP_NAME ? offsetof(struct group_node, node) : 0;
}

static void adopt(struct subscriptions *index, struct filter_node *parent, struct filter_node *node,
                  const struct run *run)
{
    if (run->ending == ENDS_GROUP_NAME) {
        index->last_group_serial = index->last_group_serial % UINT32_MAX + 1;
        group_of(node)->serial = index->last_group_serial;
        group_of(node)->stand_in.node = node;
        table_insert(&index->groups, &group_of(node)->stand_in.in_set, index->last_group_serial);
        list_append(&index->group_list, &group_of(node)->listed);
        list_init(&group_of(node)->members);
        list_init(&group_of(node)->absent);
        list_append(&parent->subscriptions, &group_of(node)->stand_in.in_node);
        return;
    }
    branch_of(parent)->children++;
    if (run->ending == ENDS_FILTER)
        branch_of(parent)->final_lengths |= length_bit(run->levels);
    else
        branch_of(parent)->wildcard_lengths |= length_bit(run->levels);
}

static struct filter_node *add_child(struct subscriptions *index, struct filter_node *parent, const struct run *run)
{
    size_t offset = node_offset(run->ending);
    size_t size = MAX(offsetof(struct filter_node, text) + run->text.size, sizeof(struct filter_node));
    uint8_t *block = heap_alloc_zeroed(index->nodes.heap, offset + size);
    struct filter_node *node;

    if (!block)
        return NULL;
    node = (struct filter_node *)(block + offset);
    node->parent = parent;
    node->size = (uint16_t)run->text.size;
    node->ending = run->ending;
    node->has_levels = run->levels > 0;
    list_init(&node->subscriptions);
    bytes_copy(node->text, run->text);
    table_insert(&index->nodes, &node->link, hash_run(index, parent, run->text));
    adopt(index, parent, node, run);
    return node;
}

static bool is_unused(struct filter_node *node)
{
    if (node->ending == ENDS_GROUP_NAME)
        return list_is_empty(&group_of(node)->members) && list_is_empty(&group_of(node)->absent);
    return list_is_empty(&node->subscriptions) && (node->ending != ENDS_IN_PLUS || branch_of(node)->children == 0);
}

static void prune(struct subscriptions *index, struct filter_node *node)
{
    while (node->parent && is_unused(node)) {
        struct filter_node *parent = node->parent;

        if (node->ending == ENDS_GROUP_NAME) {
            link_remove(&group_of(node)->stand_in.in_node);
            link_remove(&group_of(node)->listed);
            table_remove(&index->groups, &group_of(node)->stand_in.in_set, group_of(node)->serial);
        } else if (--branch_of(parent)->children == 0) {
            branch_of(parent)->wildcard_lengths = 0;
            branch_of(parent)->final_lengths = 0;
        }
        table_remove(&index->nodes, &node->link, hash_node(&index->nodes, &node->link));
        heap_free(index->nodes.heap, (uint8_t *)node - node_offset(node->ending));
        node = parent;
    }
}

static struct filter_node *descend(struct subscriptions *index, struct filter_node *parent, struct run run, bool create)
{
    struct filter_node *node = find_child(index, parent, &run);

    if (node || !create)
        return node;
    node = add_child(index, parent, &run);
    if (!node)
        prune(index, parent);
    return node;
}

static struct filter_node *reach(struct subscriptions *index, const struct mqtt_filter *filter, bool create)
{
    struct mqtt_levels levels = mqtt_levels_of(filter->topics);
    struct filter_node *node = &index->root.node;

    while (node && !levels.ended)
        node = descend(index, node, take_run(&levels), create);
    if (node && filter->group.size > 0)
        node = descend(index, node, (struct run){.text = filter->group, .ending = ENDS_GROUP_NAME}, create);
    return node;
}

static struct subscription *subscription_of(const struct table_link *link)
{
    return CONTAINER_OF(link, struct subscription, in_set);
}

static uint32_t hash_subscription(const struct table *table __attribute__((unused)), const struct table_link *link)
{
    return address_hash(subscription_of(link)->node);
}

/* Without memory, the chain just grows longer. */
static void change_to_table(struct subscription_set *set, struct heap *heap)
{
    struct table *table = heap_alloc(heap, sizeof *table);

    if (!table)
        return;
    table_init(table, heap, hash_subscription);
    for (struct table_link *link = set->chain, *next; link; link = next) {
        next = link->next;
        table_insert(table, link, hash_subscription(table, link));
    }
    set->table = table;
    set->has_table = true;
}

static void change_to_chain(struct subscription_set *set)
{
    struct table *table = set->table;

    set->chain = table_take_all(table);
    set->has_table = false;
    heap_free(table->heap, table);
}

static void put_in_set(struct subscription_set *set, struct heap *heap, struct subscription *subscription)
{
    if (!set->has_table && set->count >= CHAIN_MAX)
        change_to_table(set, heap);
    set->count++;
    if (set->has_table) {
        table_insert(set->table, &subscription->in_set, address_hash(subscription->node));
    } else {
        subscription->in_set.next = set->chain;
        set->chain = &subscription->in_set;
    }
}

static void take_from_set(struct subscription_set *set, struct subscription *subscription)
{
    struct table_link before = {set->chain};
    struct table_link *link = &before;

    set->count--;
    if (set->has_table) {
        table_remove(set->table, &subscription->in_set, address_hash(subscription->node));
        if (set->count <= CHAIN_MAX / 2)
            change_to_chain(set);
        return;
    }
    while (link->next != &subscription->in_set)
        link = link->next;
    link->next = subscription->in_set.next;
    set->chain = before.next;
}

struct subscription *subscriptions_find(struct subscriptions *index, const struct subscription_set *set,
                                        const struct mqtt_filter *filter)
{
    struct filter_node *node = reach(index, filter, false);
    struct table_link *link = set->has_table ? table_chain(set->table, address_hash(node)) : set->chain;

    while (link && subscription_of(link)->node != node)
        link = link->next;
    return link ? subscription_of(link) : NULL;
}

struct subscription *subscriptions_next(const struct subscription_set *set, const struct subscription *after)
{
    struct table_link *link = after ? after->in_set.next : NULL;

    if (!set->has_table) {
        link = after ? link : set->chain;
    } else {
        uint32_t hash = after ? address_hash(after->node) : 0;
        uint32_t chain = after ? (hash & table_mask_for(set->table, hash)) + 1 : 0;

        for (; !link && chain < set->table->chain_count; chain++)
            link = table_chain(set->table, chain);
    }
    return link ? subscription_of(link) : NULL;
}

struct share_group *subscriptions_group(const struct subscription *subscription)
{
    return subscription->node->ending == ENDS_GROUP_NAME ? group_of(subscription->node) : NULL;
}

struct bytes subscriptions_group_name(const struct subscription *subscription)
{
    const struct filter_node *node = subscription->node;

    return node->ending == ENDS_GROUP_NAME ? BYTES(node->text, node->size) : NO_BYTES;
}

struct share_group *subscriptions_find_group(struct subscriptions *index, uint32_t serial)
{
    struct table_link *link = table_chain(&index->groups, serial);

    while (group_at(link)->serial != serial)
        link = link->next;
    return group_at(link);
}

struct share_group *subscriptions_next_group(struct subscriptions *index, const struct share_group *after)
{
    struct link *link = list_next(&index->group_list, after ? &after->listed : &index->group_list.ends);

    return link ? CONTAINER_OF(link, struct share_group, listed) : NULL;
}

uint64_t subscriptions_group_changes(const struct subscriptions *index)
{
    return index->group_changes;
}

uint64_t subscriptions_digest(struct share_group *group)
{
    if (group->digest != 0)
        return group->digest;
    for (const struct filter_node *node = group->stand_in.node; node->parent; node = node->parent) {
        struct hash_key key = {{group->digest, (uint64_t)node->ending << 1 | node->has_levels}};

        group->digest = hash_bytes_strong(&key, BYTES(node->text, node->size));
    }
    return group->digest;
}

/* From the last run back to the first. Each level is written with a separator behind it. */
struct bytes subscriptions_spell(const struct subscription *subscription, uint8_t *room, size_t size)
{
    size_t start = size;

    for (const struct filter_node *node = subscription->node; node->parent; node = node->parent) {
        const char *wildcard = node->ending == ENDS_IN_PLUS ? "+/" : node->ending == ENDS_IN_HASH ? "#/" : "";
        size_t run_size = (node->has_levels ? node->size + 1u : 0) + strlen(wildcard);

        if (node->ending == ENDS_GROUP_NAME)
            continue;
        if (run_size > start)
            return NO_BYTES;
        start -= run_size;

        struct writer run = writer_of(room + start, run_size);

        write_format(&run, "%.*s%s%s", BYTES_ARG(BYTES(node->text, node->size)), node->has_levels ? "/" : "", wildcard);
    }
    return BYTES(room + start, size - start - 1);
}

struct subscription *subscriptions_add(struct subscriptions *index, struct subscription_set *set,
                                       struct session *session, const struct mqtt_filter *filter)
{
    struct subscription *subscription = HEAP_NEW(index->nodes.heap, struct subscription);
    struct filter_node *node = subscription ? reach(index, filter, true) : NULL;

    if (!node) {
        heap_free(index->nodes.heap, subscription);
        return NULL;
    }
    subscription->node = node;
    subscription->session = session;
    list_append(filter->group.size > 0 ? &group_of(node)->members : &node->subscriptions, &subscription->in_node);
    index->group_changes += filter->group.size > 0;
    put_in_set(set, index->nodes.heap, subscription);
    return subscription;
}

void subscriptions_remove(struct subscriptions *index, struct subscription_set *set, struct subscription *subscription)
{
    index->group_changes += subscription->node->ending == ENDS_GROUP_NAME;
    take_from_set(set, subscription);
    link_remove(&subscription->in_node);
    prune(index, subscription->node);
    heap_free(index->nodes.heap, subscription);
}

void subscriptions_remove_any(struct subscriptions *index, struct subscription_set *set)
{
    if (set->has_table)
        change_to_chain(set);
    subscriptions_remove(index, set, subscription_of(set->chain));
}

static const struct subscription *first_exact(struct subscriptions *index, struct bytes topic, uint32_t hash)
{
    for (struct table_link *link = table_chain(&index->nodes, hash); link; link = link->next) {
        struct filter_node *node = CONTAINER_OF(link, struct filter_node, link);

        if (bytes_equal(BYTES(node->text, node->size), topic) && !list_is_empty(&node->subscriptions))
            return CONTAINER_OF(list_first(&node->subscriptions), struct subscription, in_node);
    }
    return NULL;
}

size_t subscriptions_warm(struct subscriptions *index, const struct bytes *topics, size_t count,
                          const struct session **sessions)
{
    uint32_t hashes[TABLE_WARM_MAX];
    const struct subscription *firsts[TABLE_WARM_MAX];
    size_t found = 0;

    if (index->root.final_lengths == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_run(index, &index->root.node, topics[i]);
    table_warm(&index->nodes, hashes, count);
    for (size_t i = 0; i < count; i++) {
        firsts[i] = first_exact(index, topics[i], hashes[i]);
        if (firsts[i]) {
            __builtin_prefetch(&firsts[i]->in_node);
            __builtin_prefetch(&firsts[i]->screened);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (firsts[i] && firsts[i]->session)
            sessions[found++] = firsts[i]->session;
    }
    return found;
}

struct visitor {
    void (*visit)(void *context, struct list *subscriptions);
    void *context;
};

/* Visits the children that match with the frame's run. Returns the one that ends in "+", if it can. */
static struct filter_node *try_run(struct subscriptions *index, const struct frame *frame, struct visitor visitor)
{
    const struct branch *branch = frame->branch;
    uint64_t lengths = branch->wildcard_lengths | (frame->rest.ended ? branch->final_lengths : 0);
    struct filter_node *plus = NULL;
    uint32_t hash;

    if (!(lengths & length_bit(frame->run.levels)))
        return NULL;
    hash = hash_run(index, &branch->node, frame->run.text);
    for (struct table_link *link = table_chain(&index->nodes, hash); link; link = link->next) {
        struct filter_node *node = CONTAINER_OF(link, struct filter_node, link);

        if (!has_run(node, &branch->node, &frame->run))
            continue;
        if (node->ending == ENDS_IN_HASH || (node->ending == ENDS_FILTER && frame->rest.ended))
            visitor.visit(visitor.context, &node->subscriptions);
        else if (node->ending == ENDS_IN_PLUS)
            plus = node;
    }
    return plus;
}

/* Member by member: a whole frame would be copied with loads that are wider than the stores before them, and stall. */
static void begin_frame(struct frame *frame, struct branch *branch, struct bytes rest, bool ended)
{
    frame->branch = branch;
    frame->rest.rest = rest;
    frame->rest.ended = ended;
    frame->run.text = NO_BYTES;
    frame->run.levels = 0;
}

void subscriptions_match(struct subscriptions *index, struct bytes topic,
                         void (*visit)(void *context, struct list *subscriptions), void *context)
{
    struct visitor visitor = {visit, context};
    size_t depth = 1;

    begin_frame(&index->frames[0], &index->root, topic, false);
    if (mqtt_topic_is_reserved(topic)) /* MQTT-4.7.2-1: its first level has to be spelled out */
        extend_run(&index->frames[0].run, mqtt_take_level(&index->frames[0].rest));

    while (depth > 0) {
        struct frame *frame = &index->frames[depth - 1];
        struct filter_node *plus = try_run(index, frame, visitor);

        if (frame->rest.ended) {
            depth--;
            continue;
        }
        extend_run(&frame->run, mqtt_take_level(&frame->rest));
        if (!plus)
            continue;
        if (frame->rest.ended)
            visit(context, &plus->subscriptions);
        begin_frame(&index->frames[depth++], branch_of(plus), frame->rest.rest, frame->rest.ended);
    }
}
