#include "base/text.h"
#include "broker/desk.h"
#include "tests/unit/admin/office.h"

#define CROWD  3000
#define RETAIN 0x01

static struct peer *root;
static unsigned seen[CROWD];

static void start(bool is_durable)
{
    if (is_durable)
        stage_start_durable();
    else
        stage_start();
    office_open();
    root = office_connect("o c root", "root", false);
    memset(seen, 0, sizeof seen);
}

static const char *numbered(const char *prefix, unsigned number)
{
    static char memory[32];
    struct writer out = writer_of(memory, sizeof memory);

    write_format(&out, "%s%u", prefix, number);
    return writer_string(&out);
}

static struct bytes unquoted(struct json string)
{
    require(string.type == JSON_STRING);
    return BYTES(string.text.data + 1, string.text.size - 2);
}

/* Notes the rows whose `key` is a letter, a slash and a number. Returns the next cursor, or 0. */
static unsigned long long take_page(struct json page, const char *list, const char *key)
{
    struct json_items rows = json_items_of(json_member(page, list));
    uint64_t number = 0;
    size_t count = 0;

    for (struct json row; json_next(&rows, NULL, &row); count++) {
        if (text_parse_number(bytes_after(unquoted(json_member(row, key)), 2), 10, CROWD - 1, &number))
            seen[number]++;
    }
    assert_true(count <= 120);
    if (json_member(page, "next").type == JSON_NULL)
        return 0;
    require(text_parse_number(unquoted(json_member(page, "next")), 10, UINT64_MAX, &number));
    return number;
}

static size_t count_rows(struct json page, const char *list)
{
    struct json_items rows = json_items_of(json_member(page, list));
    size_t count = 0;

    for (struct json row; json_next(&rows, NULL, &row);)
        count++;
    return count;
}

TEST(a_listing_has_each_client_once_while_the_table_grows)
{
    unsigned long long cursor;
    unsigned count = 0;

    start(false);
    while (count < 500)
        office_connect("d c lamp", numbered("c/", count++), false);
    cursor = take_page(office_run(root, "clients"), "clients", "client_id");
    while (cursor != 0) {
        for (int i = 0; i < 400 && count < CROWD; i++)
            office_connect("d c lamp", numbered("c/", count++), false);
        cursor = take_page(office_run(root, "clients --after %llu", cursor), "clients", "client_id");
    }
    for (unsigned i = 0; i < CROWD; i++)
        assert_in_range(seen[i], i < 500, 1);
    assert_int_equal(count_rows(office_run(root, "clients c/299*"), "clients"), 11);
    assert_int_equal(office_number(office_run(root, "kick lamp"), "closed"), CROWD);
    office_close();
}

TEST(a_listing_misses_no_session_while_the_table_shrinks)
{
    unsigned long long cursor;

    start(false);
    for (unsigned i = 0; i < CROWD; i++)
        stage_drop(office_connect(i < 200 ? "d c lamp" : "d c old", numbered("c/", i), true));
    assert_int_equal(count_rows(office_run(root, "clients"), "clients"), 1);
    cursor = take_page(office_run(root, "sessions"), "sessions", "client_id");
    assert_int_equal(office_number(office_run(root, "sessions delete old"), "deleted"), CROWD - 200);
    while (cursor != 0)
        cursor = take_page(office_run(root, "sessions --after %llu", cursor), "sessions", "client_id");
    for (unsigned i = 0; i < 200; i++)
        assert_true(seen[i] >= 1);
    assert_int_equal(stage_stats()->sessions, 200 + 1);
    office_close();
}

TEST(a_client_id_cannot_stand_in_for_anothers_name)
{
    struct peer *impostor;
    struct peer *login;
    struct peer *lamp;

    start(false);
    impostor = office_connect("d c impostor", "lamp", false);
    login = office_connect("d l lamp", "a", false);
    lamp = office_connect("d c lamp", "a", true);
    office_run(root, "kick cert:lamp");
    assert_true(lamp->closed && !login->closed);
    office_run(root, "kick lamp");
    assert_true(json_is(json_member(office_ask(root, "kick lamp"), "error"), "not_found"));
    office_run(root, "sessions delete lamp");
    assert_true(login->closed && !impostor->closed);

    office_run(root, "kick lamp");
    assert_true(impostor->closed);
    assert_true(json_is(json_member(office_ask(root, "kick root"), "error"), "not_found"));
    office_close();
}

TEST(a_deleted_session_leaves_its_will_and_nothing_else)
{
    struct peer *watcher;
    struct peer *service;

    start(true);
    watcher = office_connect("o c root", "watcher", false);
    stage_subscribe(watcher, 4, "will", 0);
    service = stage_open("s c service");
    stage_send(service, "10[`MQTT` 04 04 0000 `s` `will` `gone`] 82[0001 `a` 01]");
    office_publish(watcher, 0x02, "a", BYTES_OF("queued"));
    stage_expect(watcher, "40[0001]");
    assert_int_equal(office_number(office_run(root, "sessions delete service"), "deleted"), 1);
    assert_true(service->closed);
    stage_expect(watcher, "30[`will` 'gone']");
    assert_int_equal(model_store_count(TABLE_SESSIONS) + model_store_count(TABLE_SUBSCRIPTIONS), 0);
    office_close();
}

TEST(a_deletion_is_confirmed_only_once_it_is_stored)
{
    start(true);
    office_publish(root, RETAIN, "a", BYTES_OF("1"));
    office_publish(root, RETAIN, "b", BYTES_OF("1"));
    model_store.holds_commits = true;
    office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 retained delete a"));
    office_advance_ms(1000);
    stage_expect_nothing(root);
    model_store_commit();
    office_settle();
    office_success(office_take_result(root));
    assert_int_equal(model_store_count(TABLE_RETAINED), 1);

    office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 retained delete b"));
    office_advance_ms(30000);
    assert_true(json_is(json_member(office_take_result(root), "error"), "store"));
    office_close();
}

TEST(retained_messages_are_paged_while_they_are_deleted_or_replaced)
{
    unsigned long long cursor;

    start(true);
    for (unsigned i = 0; i < CROWD; i++)
        office_publish(root, RETAIN, numbered(i < 2000 ? "a/" : "b/", i), BYTES_OF("\xff\x1b"));
    cursor = take_page(office_run(root, "retained"), "retained", "topic");
    assert_int_equal(office_number(office_run(root, "retained delete a/+"), "deleted"), 2000);
    office_publish(root, RETAIN, "b/2500", BYTES_OF("newer"));
    while (cursor != 0)
        cursor = take_page(office_run(root, "retained --after %llu", cursor), "retained", "topic");
    for (unsigned i = 0; i < CROWD; i++)
        assert_int_equal(seen[i], i < 100 || i >= 2000);
    assert_int_equal(model_store_count(TABLE_RETAINED), CROWD - 2000);

    /* Lists that are abandoned leave nothing behind. */
    for (int i = 0; i < 20; i++)
        office_run(root, "retained");
    office_close();
}

TEST(the_longest_names_and_many_subscriptions_fit_their_pages)
{
    char name[4 + IDENTITY_NAME_MAX + 1] = "s c ";
    char client_id[400] = {0};
    struct json_items rows;
    struct json row;
    struct peer *peer = NULL;
    size_t listed = 0;

    start(false);
    memset(name + 4, 1, IDENTITY_NAME_MAX);
    memset(client_id, 1, sizeof client_id - 1);
    for (unsigned i = 0; i < 100; i++) {
        client_id[300] = (char)('0' + i / 10);
        client_id[301] = (char)('0' + i % 10);
        office_connect(name, client_id, false);
    }
    assert_in_range(count_rows(office_run(root, "clients"), "clients"), 5, 20);

    peer = office_connect("s c wide", "w", false);
    for (unsigned i = 0; i < 900; i++)
        stage_subscribe(peer, 4, numbered("f/", i), 0);
    while (listed < 900) {
        rows = json_items_of(json_member(office_run(root, "client wide --skip %zu", listed), "client"));
        require(json_next(&rows, NULL, &row) && count_rows(row, "filters") > 0);
        listed += count_rows(row, "filters");
    }
    assert_int_equal(listed, 900);
    office_close();
}

TEST(a_client_that_keeps_trying_takes_one_place_among_the_refusals)
{
    struct refused_client client = {.cause = "test"};
    unsigned long long cursor;

    start(false);
    for (unsigned i = 0; i < 200 + 1000; i++) {
        client.peer.port = (uint16_t)i;
        client.texts[REFUSAL_NAME] = bytes_from_string(numbered("r/", MIN(i, 199u)));
        refusals_add(&office.host.refusals, &stage.fake.env, &client);
    }
    cursor = take_page(office_run(root, "refusals"), "refusals", "name");
    assert_int_equal(take_page(office_run(root, "refusals --after %llu", cursor), "refusals", "name"), 0);
    for (unsigned i = 0; i < 200; i++)
        assert_int_equal(seen[i], i >= 200 - REFUSALS_KEPT);
    office_close();
}
