#include "broker/aliases.h"

#include "broker/keys.h"

#define DIRECTIONS 2
#define PROBES     4

/* An incoming alias cannot be declined, so one of an ordinary size may use the heap's reserve. */
#define ORDINARY_TOPIC_BYTES 256

struct name {
    uint16_t size;
    uint8_t text[];
};

struct aliases {
    struct table_link link;
    const struct client *owner;
    size_t limit;
    struct name *names[][DIRECTIONS];
};

static uint32_t hash_aliases(const struct table *all __attribute__((unused)), const struct table_link *link)
{
    return address_hash(CONTAINER_OF(link, struct aliases, link)->owner);
}

void aliases_init(struct table *all, struct heap *heap)
{
    table_init(all, heap, hash_aliases);
    all->load = TABLE_FAST;
}

struct aliases *aliases_of(const struct table *all, const struct client *owner)
{
    for (struct table_link *link = table_chain(all, address_hash(owner)); link; link = link->next) {
        if (CONTAINER_OF(link, struct aliases, link)->owner == owner)
            return CONTAINER_OF(link, struct aliases, link);
    }
    return NULL;
}

struct bytes aliases_get(const struct aliases *aliases, enum alias_direction direction, uint16_t alias)
{
    const struct name *name = aliases ? aliases->names[alias - 1][direction] : NULL;

    return name ? BYTES(name->text, name->size) : NO_BYTES;
}

bool aliases_set(struct table *all, const struct client *owner, uint16_t limit, enum alias_direction direction,
                 uint16_t alias, struct bytes topic)
{
    struct heap *heap = all->heap;
    struct aliases *aliases = aliases_of(all, owner);
    size_t table_size = aliases ? 0 : sizeof *aliases + limit * sizeof aliases->names[0];
    struct name *name;

    if (bytes_equal(aliases_get(aliases, direction, alias), topic))
        return true;
    if ((direction == ALIAS_OUTGOING || topic.size > ORDINARY_TOPIC_BYTES) &&
        !heap_can_spare(heap, table_size + topic.size))
        return false;
    if (!aliases) {
        aliases = heap_alloc_zeroed(heap, table_size);
        if (!aliases)
            return false;
        aliases->owner = owner;
        aliases->limit = limit;
        table_insert(all, &aliases->link, address_hash(owner));
    }

    name = heap_alloc(heap, sizeof *name + topic.size);
    if (!name)
        return false;
    name->size = (uint16_t)topic.size;
    bytes_copy(name->text, topic);
    heap_free(heap, aliases->names[alias - 1][direction]);
    aliases->names[alias - 1][direction] = name;
    return true;
}

uint16_t aliases_choose(const struct aliases *aliases, const struct hash_key *key, uint16_t maximum, struct bytes topic)
{
    uint32_t hash = (uint32_t)hash_bytes(key, topic);

    for (uint32_t probe = 0; probe < PROBES; probe++) {
        uint16_t alias = (uint16_t)((hash + probe) % maximum + 1);
        struct bytes known = aliases_get(aliases, ALIAS_OUTGOING, alias);

        if (known.size == 0 || bytes_equal(known, topic))
            return alias;
    }
    return 0;
}

void aliases_free(struct table *all, const struct client *owner)
{
    struct aliases *aliases = aliases_of(all, owner);

    if (!aliases)
        return;
    for (size_t i = 0; i < aliases->limit; i++) {
        heap_free(all->heap, aliases->names[i][ALIAS_INCOMING]);
        heap_free(all->heap, aliases->names[i][ALIAS_OUTGOING]);
    }
    table_remove(all, &aliases->link, address_hash(owner));
    heap_free(all->heap, aliases);
}
