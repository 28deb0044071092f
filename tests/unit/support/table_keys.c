#include "tests/unit/support/table_keys.h"

#include "base/hash.h"
#include "base/table.h"
#include "tests/unit/support/test.h"

#define HASHES_KEPT 4096
#define KINDS_MAX   16

/* A scope changes only a key's first word, so the second stands for the key. */
struct hashed {
    uint32_t hash;
    uint64_t key;
};

/* A kind of table is known by its function. */
static struct boot {
    struct hashed latest[HASHES_KEPT];
    size_t hash_count;
    const void *kinds[KINDS_MAX];
    uint64_t keys[KINDS_MAX];
    size_t kind_count;
} boots[2], *boot;

uint64_t __real_hash_bytes(const struct hash_key *key, struct bytes bytes);
uint64_t __wrap_hash_bytes(const struct hash_key *key, struct bytes bytes);
void __real_table_insert(struct table *table, struct table_link *link, uint32_t hash);
void __wrap_table_insert(struct table *table, struct table_link *link, uint32_t hash);

uint64_t __wrap_hash_bytes(const struct hash_key *key, struct bytes bytes)
{
    uint64_t hash = __real_hash_bytes(key, bytes);

    boot->latest[boot->hash_count++ % HASHES_KEPT] = (struct hashed){(uint32_t)hash, key->words[1]};
    return hash;
}

static uint64_t key_behind(uint32_t hash)
{
    for (size_t i = 0; i < HASHES_KEPT; i++) {
        if (boot->latest[i].hash == hash)
            return boot->latest[i].key;
    }
    fail_msg("a table was given a hash that SipHash did not make");
    return 0;
}

void __wrap_table_insert(struct table *table, struct table_link *link, uint32_t hash)
{
    size_t kind = 0;

    while (kind < boot->kind_count && boot->kinds[kind] != table->hash_of)
        kind++;
    require(kind < KINDS_MAX);
    boot->kind_count = MAX(boot->kind_count, kind + 1);
    boot->kinds[kind] = table->hash_of;
    boot->keys[kind] = key_behind(hash);
    __real_table_insert(table, link, hash);
}

void expect_new_table_keys(void (*fill_tables)(uint64_t seed), size_t kind_count)
{
    memset(boots, 0, sizeof boots);
    for (boot = boots; boot < boots + ARRAY_SIZE(boots); boot++) {
        fill_tables((uint64_t)(boot - boots));
        assert_int_equal(boot->kind_count, kind_count);
    }
    for (size_t first = 0; first < kind_count; first++) {
        for (size_t second = 0; second < kind_count; second++)
            assert_int_not_equal(boots[0].keys[first], boots[1].keys[second]);
    }
}
