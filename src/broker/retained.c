#include "broker/retained.h"

#include "base/table.h"
#include "base/timer.h"
#include "broker/keys.h"
#include "mqtt/topic.h"

struct owner {
    struct table_link link;
    size_t messages;
    struct identity identity;
    uint8_t name[];
};

struct topic_node {
    struct table_link link;
    struct topic_node *parent;
    struct link sibling;
    struct list children;
    struct message *message; /* may be NULL; the next three go with it */
    struct owner *owner;
    struct timer expiry;
    uint64_t serial;
    uint32_t scans; /* that stand here, and so keep the node */
    uint16_t size;
    uint8_t level[];
};

struct retained {
    struct env *env;
    struct hash_key key;
    struct table nodes;
    struct table owners;
    struct timer_wheel expiries;
    size_t count;
    uint64_t next_serial;
    struct topic_node root;
};

struct retained_scan {
    struct topic_node *node; /* where it stands; NULL at the end */
    uint64_t serial;
    struct bytes filter;
    uint32_t depth; /* of the node; the root's is 0 */
    uint32_t level_count;
    struct bytes levels[]; /* the filter's text follows them */
};

static uint32_t hash_level(const struct retained *store, const struct topic_node *parent, struct bytes level)
{
    return key_hash(&store->key, (uintptr_t)parent, level);
}

static struct bytes level_of(const struct topic_node *node)
{
    return BYTES(node->level, node->size);
}

static uint32_t hash_node(const struct table *table, const struct table_link *link)
{
    const struct topic_node *node = CONTAINER_OF(link, struct topic_node, link);

    return hash_level(CONTAINER_OF(table, struct retained, nodes), node->parent, level_of(node));
}

static uint32_t hash_owner(const struct table *table, const struct table_link *link)
{
    return identity_hash(&CONTAINER_OF(table, struct retained, owners)->key,
                         &CONTAINER_OF(link, struct owner, link)->identity);
}

struct retained *retained_create(struct env *env, const struct hash_key *key)
{
    struct retained *store = HEAP_NEW(env->heap, struct retained);

    if (!store)
        return NULL;
    store->env = env;
    store->key = *key;
    table_init(&store->nodes, env->heap, hash_node);
    store->nodes.load = TABLE_FAST;
    table_init(&store->owners, env->heap, hash_owner);
    timer_wheel_init(&store->expiries, env->now);
    list_init(&store->root.children);
    return store;
}

void retained_destroy(struct retained *store)
{
    if (!store)
        return;
    for (struct table_link *link = table_take_all(&store->nodes), *next; link; link = next) {
        struct topic_node *node = CONTAINER_OF(link, struct topic_node, link);

        next = link->next;
        message_release(node->message, store->env->heap);
        heap_free(store->env->heap, node);
    }
    for (struct table_link *link = table_take_all(&store->owners), *next; link; link = next) {
        next = link->next;
        heap_free(store->env->heap, CONTAINER_OF(link, struct owner, link));
    }
    heap_free(store->env->heap, store);
}

size_t retained_count(const struct retained *store)
{
    return store->count;
}

static struct owner *find_owner(struct retained *store, const struct identity *identity)
{
    uint32_t hash = identity_hash(&store->key, identity);

    for (struct table_link *link = table_chain(&store->owners, hash); link; link = link->next) {
        struct owner *owner = CONTAINER_OF(link, struct owner, link);

        if (identity_equal(&owner->identity, identity))
            return owner;
    }
    return NULL;
}

/* Counts one more message for an identity. NULL without memory. */
static struct owner *charge_owner(struct retained *store, const struct identity *identity)
{
    struct owner *owner = find_owner(store, identity);

    if (!owner) {
        owner = heap_alloc(store->env->heap, sizeof *owner + identity->name.size);
        if (!owner)
            return NULL;
        *owner = (struct owner){.identity = *identity};
        owner->identity.name.data = owner->name;
        bytes_copy(owner->name, identity->name);
        table_insert(&store->owners, &owner->link, identity_hash(&store->key, identity));
    }
    owner->messages++;
    return owner;
}

static void discharge_owner(struct retained *store, struct owner *owner)
{
    if (--owner->messages > 0)
        return;
    table_remove(&store->owners, &owner->link, identity_hash(&store->key, &owner->identity));
    heap_free(store->env->heap, owner);
}

static struct topic_node *find_hashed(struct retained *store, const struct topic_node *parent, struct bytes level,
                                      uint32_t hash)
{
    for (struct table_link *link = table_chain(&store->nodes, hash); link; link = link->next) {
        struct topic_node *node = CONTAINER_OF(link, struct topic_node, link);

        if (node->parent == parent && bytes_equal(level_of(node), level))
            return node;
    }
    return NULL;
}

static struct topic_node *find_child(struct retained *store, const struct topic_node *parent, struct bytes level)
{
    return find_hashed(store, parent, level, hash_level(store, parent, level));
}

/* All descend together, a level at a time. One that arrives or is lost leaves its place to the next. */
void retained_warm(struct retained *store, const struct bytes *topics, size_t count)
{
    struct descent {
        const struct topic_node *node;
        struct bytes level;
        struct mqtt_levels rest;
    } descents[TABLE_WARM_MAX];
    uint32_t hashes[TABLE_WARM_MAX];

    for (size_t i = 0; i < count; i++)
        descents[i] = (struct descent){.node = &store->root, .rest = mqtt_levels_of(topics[i])};
    for (size_t going_on; count > 0; count = going_on) {
        for (size_t i = 0; i < count; i++) {
            descents[i].level = mqtt_take_level(&descents[i].rest);
            hashes[i] = hash_level(store, descents[i].node, descents[i].level);
        }
        table_warm(&store->nodes, hashes, count);
        going_on = 0;
        for (size_t i = 0; i < count; i++) {
            descents[i].node = find_hashed(store, descents[i].node, descents[i].level, hashes[i]);
            if (descents[i].node && descents[i].rest.ended)
                __builtin_prefetch(descents[i].node->message);
            else if (descents[i].node)
                descents[going_on++] = descents[i];
        }
    }
}

static struct topic_node *find_topic(struct retained *store, struct bytes topic)
{
    struct mqtt_levels levels = mqtt_levels_of(topic);
    struct topic_node *node = &store->root;

    while (node && !levels.ended)
        node = find_child(store, node, mqtt_take_level(&levels));
    return node;
}

static void prune(struct retained *store, struct topic_node *node)
{
    while (node->parent && !node->message && node->scans == 0 && list_is_empty(&node->children)) {
        struct topic_node *parent = node->parent;

        link_remove(&node->sibling);
        table_remove(&store->nodes, &node->link, hash_level(store, parent, level_of(node)));
        heap_free(store->env->heap, node);
        node = parent;
    }
}

static struct topic_node *add_child(struct retained *store, struct topic_node *parent, struct bytes level)
{
    struct topic_node *node = heap_alloc(store->env->heap, sizeof *node + level.size);

    if (!node) {
        prune(store, parent);
        return NULL;
    }
    *node = (struct topic_node){.parent = parent, .size = (uint16_t)level.size};
    bytes_copy(node->level, level);
    list_init(&node->children);
    list_append(&parent->children, &node->sibling);
    table_insert(&store->nodes, &node->link, hash_level(store, parent, level));
    return node;
}

static struct topic_node *reach_topic(struct retained *store, struct bytes topic)
{
    struct mqtt_levels levels = mqtt_levels_of(topic);
    struct topic_node *node = &store->root;

    while (node && !levels.ended) {
        struct bytes level = mqtt_take_level(&levels);
        struct topic_node *child = find_child(store, node, level);

        node = child ? child : add_child(store, node, level);
    }
    return node;
}

static void clear_node(struct retained *store, struct topic_node *node)
{
    if (!node->message)
        return;
    timer_cancel(&node->expiry);
    discharge_owner(store, node->owner);
    message_release(node->message, store->env->heap);
    node->message = NULL;
    node->owner = NULL;
    store->count--;
}

enum retained_room retained_check_room(struct retained *store, struct bytes topic, size_t size,
                                       const struct identity *identity, uint32_t quota)
{
    const struct topic_node *node = find_topic(store, topic);
    const struct owner *owner = find_owner(store, identity);
    size_t replaced_size = node && node->message ? message_size(node->message) : 0;

    if (quota > 0 && owner && owner->messages >= quota && !(node && node->owner == owner))
        return RETAINED_OVER_QUOTA;
    if (size > replaced_size && !heap_can_spare(store->env->heap, size - replaced_size))
        return RETAINED_NO_MEMORY;
    return RETAINED_FITS;
}

bool retained_put(struct retained *store, struct message *message, const struct identity *identity)
{
    struct owner *owner = charge_owner(store, identity);
    struct topic_node *node = owner ? reach_topic(store, message_topic(message)) : NULL;

    if (!node) {
        if (owner)
            discharge_owner(store, owner);
        return false;
    }
    clear_node(store, node);
    node->message = message_share(message);
    node->owner = owner;
    node->serial = store->next_serial++;
    timer_set(&store->expiries, &node->expiry, message->expires);
    store->count++;
    return true;
}

const struct identity *retained_owner(struct retained *store, struct bytes topic)
{
    const struct topic_node *node = find_topic(store, topic);

    return node && node->message ? &node->owner->identity : NULL;
}

static void delete_node(struct retained *store, struct topic_node *node)
{
    clear_node(store, node);
    prune(store, node);
}

void retained_delete(struct retained *store, struct bytes topic)
{
    struct topic_node *node = find_topic(store, topic);

    if (node)
        delete_node(store, node);
}

struct message *retained_take_expired(struct retained *store)
{
    struct timer *timer = timer_wheel_take_expired(&store->expiries, store->env->now);
    struct topic_node *node;
    struct message *message;

    if (!timer)
        return NULL;
    node = CONTAINER_OF(timer, struct topic_node, expiry);
    message = message_share(node->message);
    delete_node(store, node);
    return message;
}

void retained_set_serial(struct retained *store, uint64_t next)
{
    store->next_serial = next;
}

struct instant retained_deadline(const struct retained *store)
{
    return timer_wheel_next(&store->expiries);
}

struct retained_scan *retained_scan_begin(struct retained *store, struct bytes filter)
{
    struct mqtt_levels levels = mqtt_levels_of(filter);
    struct retained_scan header = {.node = &store->root, .serial = store->next_serial, .filter = filter};
    struct retained_scan *scan;

    for (; !levels.ended; header.level_count++)
        mqtt_take_level(&levels);
    scan = heap_alloc(store->env->heap, retained_scan_size(&header));
    if (!scan)
        return NULL;

    *scan = header;
    bytes_copy(scan->levels + scan->level_count, filter);
    scan->filter = BYTES(scan->levels + scan->level_count, filter.size);
    levels = mqtt_levels_of(scan->filter);
    for (uint32_t i = 0; i < scan->level_count; i++)
        scan->levels[i] = mqtt_take_level(&levels);
    store->root.scans++;
    return scan;
}

void retained_scan_include_later(struct retained_scan *scan)
{
    scan->serial = UINT64_MAX;
}

static void move_scan(struct retained *store, struct retained_scan *scan, struct topic_node *to)
{
    struct topic_node *from = scan->node;

    scan->node = to;
    if (to)
        to->scans++;
    from->scans--;
    prune(store, from);
}

void retained_scan_end(struct retained *store, struct retained_scan *scan)
{
    if (scan->node)
        move_scan(store, scan, NULL);
    heap_free(store->env->heap, scan);
}

static bool ends_in_hash(const struct retained_scan *scan)
{
    return mqtt_level_is(scan->levels[scan->level_count - 1], '#');
}

/* Whether the filter takes any child of a node at `depth`. */
static bool is_wildcard_below(const struct retained_scan *scan, uint32_t depth)
{
    return depth < scan->level_count ? mqtt_has_wildcard(bytes_first(scan->levels[depth], 1)) : ends_in_hash(scan);
}

/* MQTT-4.7.2-1 */
static bool is_hidden(const struct retained_scan *scan)
{
    return scan->depth == 1 && mqtt_topic_is_reserved(level_of(scan->node)) && is_wildcard_below(scan, 0);
}

static struct topic_node *node_of_sibling(struct link *link)
{
    return link ? CONTAINER_OF(link, struct topic_node, sibling) : NULL;
}

static struct topic_node *first_child(struct retained *store, const struct retained_scan *scan)
{
    if (is_hidden(scan))
        return NULL;
    if (is_wildcard_below(scan, scan->depth))
        return node_of_sibling(list_first(&scan->node->children));
    return scan->depth < scan->level_count ? find_child(store, scan->node, scan->levels[scan->depth]) : NULL;
}

/* Depth first. Sets the scan's depth to that of the result. */
static struct topic_node *next_node(struct retained *store, struct retained_scan *scan)
{
    struct topic_node *next = first_child(store, scan);

    if (next) {
        scan->depth++;
        return next;
    }
    for (struct topic_node *node = scan->node; node->parent; node = node->parent, scan->depth--) {
        if (is_wildcard_below(scan, scan->depth - 1))
            next = node_of_sibling(list_next(&node->parent->children, &node->sibling));
        if (next)
            return next;
    }
    return NULL;
}

void retained_scan_advance(struct retained *store, struct retained_scan *scan)
{
    move_scan(store, scan, next_node(store, scan));
}

struct message *retained_scan_current(const struct retained_scan *scan)
{
    const struct topic_node *node = scan->node;

    if (!node || !node->message || node->serial >= scan->serial || is_hidden(scan))
        return NULL;

    /* "#" matches its parent too (section 4.7.1.2). */
    return scan->depth + ends_in_hash(scan) >= scan->level_count ? node->message : NULL;
}

bool retained_scan_is_finished(const struct retained_scan *scan)
{
    return !scan->node;
}

struct bytes retained_scan_filter(const struct retained_scan *scan)
{
    return scan->filter;
}

size_t retained_scan_size(const struct retained_scan *scan)
{
    return sizeof *scan + scan->level_count * sizeof scan->levels[0] + scan->filter.size;
}
