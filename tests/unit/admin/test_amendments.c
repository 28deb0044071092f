/* Changes of the rules, with memory that runs out and a disk that is slow or fails. */
#include "broker/desk.h"
#include "broker/rights.h"
#include "config/blob.h"
#include "tests/unit/admin/office.h"
#include "tests/unit/tls/pki.h"

static struct test_pki *pki;
static struct arena arena;
static struct config image;
static struct rulebook *const book = &office.host.rulebook;
static struct peer *chief;

static void begin(void)
{
    static const struct bytes operators[] = {{(const uint8_t *)"chief", 5}};
    const struct test_certificate *ca;
    const struct test_certificate *server;
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);

    stage_start();
    office_open();
    arena = (struct arena){.heap = stage.outside.env.heap};
    pki = test_pki_create(2, stage.fake.env.unix_time_s);
    ca = TEST_ISSUE(pki, .usage = TEST_USAGE_CA, .name = "ca");
    server = TEST_ISSUE(pki, .issuer = ca, .usage = TEST_USAGE_SERVER, .name = "server");
    config_set_defaults(&image);
    image.tls.cert = (struct bytes_list){server->chain, server->chain_length};
    image.tls.key = server->key;
    image.tls.client_ca = (struct bytes_list){&ca->der, 1};
    image.roles.operators = (struct bytes_list){operators, 1};
    book->image = &image;
    require(rulebook_open(book, &stage.fake.env, &error));
    rights_set_policy(stage.broker, &book->current->policy);
    chief = office_connect("o c chief", "c", false);
}

static void end(void)
{
    static struct policy last;

    last.config = stage.config;
    rights_set_policy(stage.broker, &last);
    rulebook_close(book, &stage.fake.env);
    arena_clear(&arena);
    office_close();
    test_pki_destroy(pki);
}

static void send_line(const char *line, struct bytes attachment)
{
    uint8_t memory[4 * KIB];
    struct writer out = writer_of(memory, sizeof memory);

    write_format(&out, "1 %s\n\n", line);
    write_bytes(&out, attachment);
    office_publish(chief, 0, DESK_REQUEST_TOPIC, writer_bytes(&out));
}

static bool said(struct json result, const char *words)
{
    return memmem(result.text.data, result.text.size, words, strlen(words)) != NULL;
}

/* Returns false once there was no allocation left to fail. */
static bool fail_once_during(const char *line, struct bytes attachment, size_t failing)
{
    bool has_failed;

    send_line(line, attachment);
    stage.fake.heap.fail_in = failing;
    office_advance_ms(200);
    has_failed = stage.fake.heap.fail_in == 0;
    stage.fake.heap.fail_in = 0;
    if (chief->closed)
        chief = office_connect("o c chief", "c", false);
    while (office_take(chief).topic.size > 0)
        continue;
    return has_failed;
}

TEST(without_memory_an_apply_is_whole_or_changes_nothing)
{
    struct config changed;
    struct bytes blob;
    unsigned refused = 0;
    bool has_failed = true;

    begin();
    changed = image;
    changed.registry.mode = REGISTRY_ALLOWLIST;
    blob = config_encode(&arena, &changed);
    for (size_t failing = 1; has_failed; failing++) {
        struct peer *lamp = office_connect("d c lamp", "l", false);

        has_failed = fail_once_during("apply", blob, failing);
        if (book->current->policy.config.registry.mode == REGISTRY_ALLOWLIST) {
            assert_true(lamp->closed);
            office_advance_ms(image.admin.rollback_s * UINT64_C(1000));
        } else {
            assert_true(has_failed && !lamp->closed);
            refused++;
            stage_drop(lamp);
        }
        assert_ptr_equal(book->current->edition, book->booted_edition);
    }
    assert_true(refused >= 5);
    end();
}

TEST(without_memory_a_revocation_is_whole_or_changes_nothing)
{
    bool has_failed = true;

    begin();
    for (size_t failing = 1; has_failed; failing++) {
        struct peer *lamp = office_connect("d c lamp", "l", false);

        has_failed = fail_once_during("revoke lamp", NO_BYTES, failing);
        assert_int_equal(lamp->closed, book->current->state.entries.count);
        assert_true(has_failed || lamp->closed);
        if (!lamp->closed)
            stage_drop(lamp);
        office_run(chief, "unrevoke lamp");
    }
    end();
}

TEST(a_revocation_during_a_trial_outlasts_the_rollback_or_changes_nothing)
{
    struct config changed;
    struct bytes blob;
    bool has_failed = true;

    begin();
    changed = image;
    changed.limits.login_failures++;
    blob = config_encode(&arena, &changed);
    for (size_t failing = 1; has_failed; failing++) {
        struct peer *lamp = office_connect("d c lamp", "l", false);

        fail_once_during("apply", blob, 0);
        has_failed = fail_once_during("revoke lamp", NO_BYTES, failing);
        assert_ptr_not_equal(book->current->edition, book->booted_edition);
        assert_true(has_failed || lamp->closed);
        office_run(chief, "rollback");
        assert_int_equal(lamp->closed, book->current->state.entries.count);
        if (!lamp->closed)
            stage_drop(lamp);
        office_run(chief, "unrevoke lamp");
    }
    end();
}

/* Answers every call but a save at once. Returns that one's header, if there was one. */
static struct call_header answer_calls(struct channel *to_store, struct call_header save, enum call_result result)
{
    _Alignas(struct note) uint8_t memory[sizeof(struct note) + sizeof save];
    struct note *reply = (struct note *)memory;
    struct call_header waiting = {0};
    struct call_header header = {save.tag, result};
    const struct note *request;

    *reply = (struct note){.size = sizeof header, .type = NOTE_REPLY};
    do {
        memcpy(reply->body, &header, sizeof header);
        if (header.tag != 0)
            store_line_take_reply(&office.store_line, reply);
        office_advance_ms(200);
        channel_flush(to_store);
        request = channel_receive(to_store);
        if (request && call_header_of(request).word == CALL_SAVE_ACCESS)
            waiting = call_header_of(request);
        header = (struct call_header){request && waiting.tag == 0 ? call_header_of(request).tag : 0, CALL_OK};
    } while (request);
    return waiting;
}

TEST(a_revocation_acts_before_the_disk_answers_and_is_confirmed_only_after)
{
    static struct channel to_store;
    struct peer *lamp;

    begin();
    lamp = office_connect("d c lamp", "l", false);
    channel_init_producer(&to_store, stage.outside.env.heap);
    channel_init_consumer(&to_store, stage.outside.env.heap);
    office.store_line.channel = &to_store;
    for (unsigned works = 0; works <= 1; works++) {
        struct call_header save;

        send_line("revoke lamp", NO_BYTES);
        save = answer_calls(&to_store, (struct call_header){0}, CALL_OK);
        assert_int_equal(save.word, CALL_SAVE_ACCESS);
        assert_true(lamp->closed);
        stage_expect_nothing(chief);
        answer_calls(&to_store, save, works ? CALL_OK : CALL_FAILED);
        assert_true(said(office_take_result(chief), works ? "\"durable\":true" : "in force, but NOT DURABLE"));
    }
    channel_clear(&to_store);
    end();
}

TEST(a_pinned_signer_is_required_of_what_is_applied)
{
    static const uint8_t pinned[32] = {1};

    begin();
    book->signer = BYTES(pinned, sizeof pinned);
    send_line("apply", config_encode(&arena, &image));
    office_advance_ms(200);
    assert_true(said(office_take_result(chief), "sign"));
    assert_ptr_equal(book->current->edition, book->booted_edition);
    end();
}
