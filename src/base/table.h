/* A chained hash table whose links live inside its members. The caller hashes and compares.
 *
 * Inserting never fails: without memory to grow, the chains get longer. The table shrinks as it
 * empties, and holds no memory when empty.
 *
 *     for (struct table_link *link = table_chain(table, hash); link; link = link->next)
 */
#pragma once

#include "base/heap.h"

struct table_link {
    struct table_link *next;
};

struct table {
    struct heap *heap;
    uint32_t (*hash_of)(const struct table *table, const struct table_link *link); /* asked when resizing */
    struct table_link **buckets;
    struct table_link *only_bucket;
    uint32_t mask;
    uint32_t count;
};

/* The table must not move afterwards. */
void table_init(struct table *table, struct heap *heap,
                uint32_t (*hash_of)(const struct table *table, const struct table_link *link));

void table_insert(struct table *table, struct table_link *link, uint32_t hash);
void table_remove(struct table *table, struct table_link *link, uint32_t hash);

/* Empties the table, frees its buckets, and returns the members chained through `next`. */
struct table_link *table_take_all(struct table *table);

static inline struct table_link *table_chain(const struct table *table, uint32_t hash)
{
    return table->buckets[hash & table->mask];
}
