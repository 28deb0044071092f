#include "base/table.h"

#define MIN_BUCKETS 16

void table_init(struct table *table, struct heap *heap,
                uint32_t (*hash_of)(const struct table *table, const struct table_link *link))
{
    *table = (struct table){.heap = heap, .hash_of = hash_of, .buckets = &table->only_bucket};
}

static void push(struct table_link **chain, struct table_link *link)
{
    link->next = *chain;
    *chain = link;
}

struct table_link *table_take_all(struct table *table)
{
    struct table_link *all = NULL;

    for (size_t i = 0; i <= table->mask; i++) {
        for (struct table_link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            push(&all, link);
        }
    }
    if (table->buckets != &table->only_bucket)
        heap_free(table->heap, table->buckets);
    table_init(table, table->heap, table->hash_of);
    return all;
}

static void resize(struct table *table, uint32_t bucket_count)
{
    struct table_link **buckets = heap_alloc_zeroed(table->heap, bucket_count * sizeof *buckets);
    struct table_link *members;

    if (!buckets)
        return;
    members = table_take_all(table);
    table->buckets = buckets;
    table->mask = bucket_count - 1;
    for (struct table_link *link = members, *next; link; link = next) {
        next = link->next;
        push(&buckets[table->hash_of(table, link) & table->mask], link);
        table->count++;
    }
}

void table_insert(struct table *table, struct table_link *link, uint32_t hash)
{
    uint32_t bucket_count = table->mask + 1;

    if (table->count >= 2 * bucket_count)
        resize(table, MAX(2 * bucket_count, (uint32_t)MIN_BUCKETS));
    push(&table->buckets[hash & table->mask], link);
    table->count++;
}

void table_remove(struct table *table, struct table_link *link, uint32_t hash)
{
    struct table_link **cursor = &table->buckets[hash & table->mask];
    uint32_t bucket_count = table->mask + 1;

    for (; *cursor != link; cursor = &(*cursor)->next)
        ASSERT(*cursor);
    *cursor = link->next;
    table->count--;

    if (table->count == 0)
        table_take_all(table);
    else if (bucket_count > MIN_BUCKETS && table->count < bucket_count / 4)
        resize(table, bucket_count / 2);
}
