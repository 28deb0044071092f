#include "broker/aliases.h"

#define DIRECTIONS 2
#define PROBES     4

/* An incoming alias cannot be declined, so one of an ordinary size may use the heap's reserve. */
#define ORDINARY_TOPIC_BYTES 256

struct name {
    uint16_t size;
    uint8_t text[];
};

struct aliases {
    size_t limit;
    struct name *names[][DIRECTIONS];
};

struct bytes aliases_get(const struct aliases *aliases, enum alias_direction direction, uint16_t alias)
{
    const struct name *name = aliases ? aliases->names[alias - 1][direction] : NULL;

    return name ? BYTES(name->text, name->size) : NO_BYTES;
}

bool aliases_set(struct aliases **aliases, struct heap *heap, uint16_t limit, enum alias_direction direction,
                 uint16_t alias, struct bytes topic)
{
    size_t table_size = *aliases ? 0 : sizeof **aliases + limit * sizeof(*aliases)->names[0];
    struct name *name;

    if (bytes_equal(aliases_get(*aliases, direction, alias), topic))
        return true;
    if ((direction == ALIAS_OUTGOING || topic.size > ORDINARY_TOPIC_BYTES) &&
        !heap_can_spare(heap, table_size + topic.size))
        return false;
    if (!*aliases)
        *aliases = heap_alloc_zeroed(heap, table_size);
    if (!*aliases)
        return false;
    (*aliases)->limit = limit;

    name = heap_alloc(heap, sizeof *name + topic.size);
    if (!name)
        return false;
    name->size = (uint16_t)topic.size;
    bytes_copy(name->text, topic);
    heap_free(heap, (*aliases)->names[alias - 1][direction]);
    (*aliases)->names[alias - 1][direction] = name;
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

void aliases_free(struct aliases *aliases, struct heap *heap)
{
    for (size_t i = 0; aliases && i < aliases->limit; i++) {
        heap_free(heap, aliases->names[i][ALIAS_INCOMING]);
        heap_free(heap, aliases->names[i][ALIAS_OUTGOING]);
    }
    heap_free(heap, aliases);
}
