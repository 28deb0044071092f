#include "base/table.h"

#define MIN_CHAINS    16u
#define STEPS_AT_ONCE 4 /* more than a change can call for, so that a table that is behind catches up */

void table_init(struct table *table, struct heap *heap,
                uint32_t (*hash_of)(const struct table *table, const struct table_link *link))
{
    *table = (struct table){
        .heap = heap,
        .hash_of = hash_of,
        .pages = &table->only_page,
        .only_page = &table->only_chain,
        .chain_count = 1,
        .load = TABLE_USUAL,
    };
}

static void push(struct table_link **chain, struct table_link *link)
{
    link->next = *chain;
    *chain = link;
}

static void free_array(struct table *table, void *array)
{
    if (array != &table->only_page && array != &table->only_chain)
        heap_free(table->heap, array);
}

struct table_link *table_take_all(struct table *table)
{
    struct table_link *all = NULL;
    enum table_load load = table->load;

    for (uint32_t i = 0; i < table->chain_count; i++) {
        for (struct table_link *link = table_chain(table, i), *next; link; link = next) {
            next = link->next;
            push(&all, link);
        }
    }
    for (uint32_t page = 0; page * TABLE_PAGE_CHAINS < table->chain_count; page++)
        free_array(table, table->pages[page]);
    free_array(table, table->pages);
    table_init(table, table->heap, table->hash_of);
    table->load = load;
    return all;
}

/* Returns an array of `count` pointers with room for one more, or NULL. Arrays double, so no capacity is kept. */
static void *make_room(struct table *table, void *array, uint32_t count)
{
    void *larger;

    if (count != 1 && (count < MIN_CHAINS || (count & (count - 1)) != 0))
        return array;
    larger = heap_alloc(table->heap, MAX(2 * count, MIN_CHAINS) * sizeof(void *));
    if (larger) {
        memcpy(larger, array, count * sizeof(void *));
        free_array(table, array);
    }
    return larger;
}

/* The page for one more chain, or NULL. Only the first page starts small. */
static struct table_link **reach_next_page(struct table *table)
{
    uint32_t number = table->chain_count / TABLE_PAGE_CHAINS;
    struct table_link ***pages;
    struct table_link **page;

    if (number == 0)
        return make_room(table, table->pages[0], table->chain_count);
    if (table->chain_count % TABLE_PAGE_CHAINS != 0)
        return table->pages[number];

    page = heap_alloc(table->heap, TABLE_PAGE_CHAINS * sizeof *page);
    pages = page ? make_room(table, table->pages, number) : NULL;
    if (!pages) {
        heap_free(table->heap, page);
        return NULL;
    }
    table->pages = pages;
    return page;
}

/* The new chain takes its members from the one whose number lacks its top bit. Both keep their order. */
static bool split_chain(struct table *table)
{
    uint32_t number = table->chain_count;
    struct table_link **page = reach_next_page(table);
    struct table_link **from;
    struct table_link **to;

    if (!page)
        return false;
    table->pages[number / TABLE_PAGE_CHAINS] = page;
    from = table_head(table, number);
    table->mask |= number;
    table->chain_count++;
    to = table_head(table, number);
    while (*from) {
        struct table_link *link = *from;

        if ((table->hash_of(table, link) & table->mask) == number) {
            *from = link->next;
            *to = link;
            to = &link->next;
        } else {
            from = &link->next;
        }
    }
    *to = NULL;
    return true;
}

static void merge_last_chain(struct table *table)
{
    uint32_t number = table->chain_count - 1;
    struct table_link *members = table_chain(table, number);
    struct table_link **end;

    table->chain_count--;
    if (number == table->mask / 2 + 1)
        table->mask /= 2;
    if (number % TABLE_PAGE_CHAINS == 0)
        heap_free(table->heap, table->pages[number / TABLE_PAGE_CHAINS]);
    for (end = table_head(table, number); *end;)
        end = &(*end)->next;
    *end = members;
}

void table_insert(struct table *table, struct table_link *link, uint32_t hash)
{
    while (table->count > 1 && table->chain_count < MIN_CHAINS && split_chain(table))
        ; /* the first array has room for them all */
    for (int i = 0; i < STEPS_AT_ONCE && table->count > table->load * table->chain_count; i++) {
        if (!split_chain(table))
            break;
    }
    push(table_head(table, hash), link);
    table->count++;
}

void table_remove(struct table *table, struct table_link *link, uint32_t hash)
{
    struct table_link **cursor = table_head(table, hash);

    for (; *cursor != link; cursor = &(*cursor)->next)
        ASSERT(*cursor);
    *cursor = link->next;
    table->count--;

    if (table->count == 0)
        table_take_all(table);
    for (int i = 0; i < STEPS_AT_ONCE && table->chain_count > MAX(2 * table->count, MIN_CHAINS); i++)
        merge_last_chain(table);
}

/* A member is no cache line of its own, so it is likely to reach into the next. */
static void prefetch_member(const struct table_link *link)
{
    if (!link)
        return;
    __builtin_prefetch(link);
    __builtin_prefetch((const void *)((uintptr_t)link + CACHE_LINE));
}

void table_warm(const struct table *table, const uint32_t *hashes, size_t count)
{
    const struct table_link *firsts[TABLE_WARM_MAX];

    ASSERT(count <= TABLE_WARM_MAX);
    for (size_t i = 0; i < count; i++)
        firsts[i] = table_chain(table, hashes[i]);
    for (size_t i = 0; i < count; i++)
        prefetch_member(firsts[i]);
    for (size_t i = 0; i < count; i++)
        prefetch_member(firsts[i] ? firsts[i]->next : NULL);
}
