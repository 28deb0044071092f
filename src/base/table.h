/* A chained hash table whose links live inside its members. The caller hashes and compares.
 *
 * It grows and shrinks by one chain at a time (linear hashing), so no step takes long and no size is favoured.
 * Inserting never fails: without memory to grow, the chains get longer. An empty table holds no memory.
 *
 *     for (struct table_link *link = table_chain(table, hash); link; link = link->next)
 */
#pragma once

#include "base/heap.h"

#define TABLE_PAGE_CHAINS 512u
#define TABLE_WARM_MAX    16

/* Members for each chain. A chain costs a pointer, and each member that a search passes may cost a cache miss. */
enum table_load {
    TABLE_FAST = 1,
    TABLE_USUAL = 2,
    TABLE_SMALL = 4,
};

struct table_link {
    struct table_link *next;
};

struct table {
    struct heap *heap;
    uint32_t (*hash_of)(const struct table *table, const struct table_link *link); /* asked when a chain is split */
    struct table_link ***pages;
    struct table_link **only_page;
    struct table_link *only_chain;
    uint32_t chain_count;
    uint32_t mask; /* covers every chain's number */
    uint32_t count;
    enum table_load load; /* the owner may set it */
};

/* The table must not move afterwards. */
void table_init(struct table *table, struct heap *heap,
                uint32_t (*hash_of)(const struct table *table, const struct table_link *link));

/* Either may move other members from chain to chain. */
void table_insert(struct table *table, struct table_link *link, uint32_t hash);
void table_remove(struct table *table, struct table_link *link, uint32_t hash);

/* Empties the table, frees its pages, and returns the members chained through `next`. */
struct table_link *table_take_all(struct table *table);

/* Prefetches the first members of the chains of up to TABLE_WARM_MAX hashes, so that their cache misses overlap. */
void table_warm(const struct table *table, const uint32_t *hashes, size_t count);

/* The bits that choose a hash's chain. Until that chain has been split, they are one fewer. */
static inline uint32_t table_mask_for(const struct table *table, uint32_t hash)
{
    uint32_t upper_half = (hash | ~(table->mask >> 1)) & table->mask;

    return table->mask >> (upper_half >= table->chain_count);
}

static inline struct table_link **table_head(const struct table *table, uint32_t hash)
{
    uint32_t number = hash & table_mask_for(table, hash);

    return &table->pages[number / TABLE_PAGE_CHAINS][number % TABLE_PAGE_CHAINS];
}

static inline struct table_link *table_chain(const struct table *table, uint32_t hash)
{
    return *table_head(table, hash);
}

/* For a walk over all chains, which starts at 0 and ends when this is 0 again. A cursor is used as a hash.
 *
 * Counting from the top bit down visits the two halves of a chain that splits one after the other. So however the
 * table changes between steps, no member that stays is missed. One comes twice only if the table shrinks. */
static inline uint32_t table_next_cursor(const struct table *table, uint32_t cursor)
{
    return __builtin_bitreverse32(__builtin_bitreverse32(cursor | ~table_mask_for(table, cursor)) + 1);
}
