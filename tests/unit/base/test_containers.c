#include "base/buffer.h"
#include "base/channel.h"
#include "base/table.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static struct heap *const heap = &fake.heap.heap;

struct member {
    struct table_link link;
    uint32_t key;
    unsigned visits;
};

static unsigned hashes_asked;

static uint32_t hash_of(const struct table *table, const struct table_link *link)
{
    (void)table;
    hashes_asked++;
    return CONTAINER_OF(link, struct member, link)->key;
}

static bool table_has(const struct table *table, const struct member *member)
{
    for (const struct table_link *link = table_chain(table, member->key); link; link = link->next) {
        if (link == &member->link)
            return true;
    }
    return false;
}

TEST(a_table_grows_and_shrinks_and_survives_a_failed_resize)
{
    static struct member members[5000];
    struct table table;

    fake_env_init(&fake, 1);
    table_init(&table, heap, hash_of);
    fake.heap.fail_in = 3;
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        members[i].key = fake_env_pick(&fake, UINT32_MAX);
        table_insert(&table, &members[i].link, members[i].key);
    }
    assert_in_range(table.chain_count, ARRAY_SIZE(members) / 2, ARRAY_SIZE(members));

    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        assert_true(table_has(&table, &members[i]));
        table_remove(&table, &members[i].link, members[i].key);
        assert_false(table_has(&table, &members[i]));
        assert_true(table.chain_count <= 2 * table.count + 16);
    }
    assert_int_equal(fake.heap.blocks, 0);
}

TEST(no_change_of_a_table_rehashes_more_than_a_few_members)
{
    static struct member members[40000];
    struct table table;

    fake_env_init(&fake, 1);
    table_init(&table, heap, hash_of);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(members); i++) {
        struct member *member = &members[i % ARRAY_SIZE(members)];

        hashes_asked = 0;
        fake.heap.fail_in = fake_env_pick(&fake, 4);
        if (i < ARRAY_SIZE(members)) {
            member->key = fake_env_pick(&fake, UINT32_MAX);
            table_insert(&table, &member->link, member->key);
        } else {
            table_remove(&table, &member->link, member->key);
        }
        require(hashes_asked <= 40);
    }
    assert_int_equal(fake.heap.blocks, 0);
}

/* The first members stay. Between steps the others come, or if they were all there, go. */
static void walk_while_changing(bool grows)
{
    enum {
        STAYING = 300,
        ALL = 6000,
        AT_ONCE = 17
    };
    static struct member members[ALL];
    size_t count = grows ? STAYING : ALL;
    struct table table;
    uint32_t cursor = 0;

    table_init(&table, heap, hash_of);
    for (size_t i = 0; i < ALL; i++)
        members[i] = (struct member){.key = fake_env_pick(&fake, UINT32_MAX)};
    for (size_t i = 0; i < count; i++)
        table_insert(&table, &members[i].link, members[i].key);
    do {
        for (struct table_link *link = table_chain(&table, cursor); link; link = link->next)
            CONTAINER_OF(link, struct member, link)->visits++;
        cursor = table_next_cursor(&table, cursor);
        for (size_t i = 0; i < AT_ONCE && grows && count < ALL; i++, count++)
            table_insert(&table, &members[count].link, members[count].key);
        for (size_t i = 0; i < AT_ONCE && !grows && count > STAYING; i++, count--)
            table_remove(&table, &members[count - 1].link, members[count - 1].key);
    } while (cursor != 0);
    for (size_t i = 0; i < STAYING; i++)
        require(grows ? members[i].visits == 1 : members[i].visits >= 1);
    table_take_all(&table);
}

TEST(a_walk_over_a_table_that_changes_misses_no_member)
{
    fake_env_init(&fake, 1);
    for (int i = 0; i < 20; i++)
        walk_while_changing(i % 2);
    assert_int_equal(fake.heap.blocks, 0);
}

TEST(a_buffer_is_a_queue_that_holds_no_memory_when_empty)
{
    struct buffer buffer = {0};
    uint8_t written = 0;
    uint8_t read = 0;

    fake_env_init(&fake, 2);
    for (int step = 0; step < 5000; step++) {
        size_t count = 1 + fake_env_pick(&fake, 600);
        uint8_t *room;

        fake.heap.fail_in = step % 3 == 0;
        room = buffer_extend(&buffer, heap, count);
        for (size_t i = 0; room && i < count; i++)
            room[i] = written++;

        count = MIN((size_t)fake_env_pick(&fake, 600), buffer_size(&buffer));
        for (size_t i = 0; i < count; i++)
            assert_int_equal(buffer_data(&buffer)[i], read++);
        buffer_consume(&buffer, heap, count);
        assert_int_equal(fake.heap.blocks, buffer_size(&buffer) > 0);
    }
    assert_null(buffer_extend(&buffer, heap, SIZE_MAX));
    buffer_clear(&buffer, heap);
}

static void open_channel(struct channel *channel)
{
    fake_env_init(&fake, 3);
    *channel = (struct channel){0};
    channel_init_producer(channel, heap);
    channel_init_consumer(channel, heap);
}

TEST(a_channel_joins_only_data_of_one_connection)
{
    const struct handle first = {1, 1};
    const struct handle reused = {1, 2};
    struct channel channel;

    open_channel(&channel);
    assert_true(channel_send(&channel, NOTE_DATA, first, BYTES_OF("abc")));
    assert_true(channel_send(&channel, NOTE_DATA, first, BYTES_OF("defg")));
    assert_true(channel_send(&channel, NOTE_DATA, reused, BYTES_OF("h")));
    assert_true(channel_send(&channel, NOTE_CLOSE, reused, NO_BYTES));
    assert_null(channel_receive(&channel));

    assert_true(channel_flush(&channel));
    assert_bytes_equal(note_body(channel_receive(&channel)), BYTES_OF("abcdefg"));
    assert_bytes_equal(note_body(channel_receive(&channel)), BYTES_OF("h"));
    assert_int_equal(channel_receive(&channel)->type, NOTE_CLOSE);
    assert_null(channel_receive(&channel));
    assert_int_equal(fake.heap.blocks, 0);
}

TEST(batches_wait_in_order_while_the_ring_is_full)
{
    const uint32_t count = 3 * RING_SLOTS;
    struct channel channel;

    open_channel(&channel);
    for (uint32_t slot = 0; slot < count; slot++) {
        assert_true(channel_send(&channel, NOTE_GONE, (struct handle){.slot = slot}, NO_BYTES));
        assert_int_equal(channel_flush(&channel), slot < RING_SLOTS);
    }
    for (uint32_t slot = 0; slot < count; slot++) {
        channel_flush(&channel);
        assert_int_equal(channel_receive(&channel)->slot, slot);
    }
    channel_clear(&channel);
    assert_int_equal(fake.heap.blocks, 0);
}
