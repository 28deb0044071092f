#include "tests/unit/tls/link.h"

#include <stdlib.h>

#include "net/stream.h"
#include "tests/unit/support/test.h"

struct tls_credential tls_rig_credential(const struct test_certificate *certificate)
{
    return (struct tls_credential){certificate->chain, certificate->chain_length, certificate->key};
}

void tls_rig_init(struct tls_rig *rig)
{
    fake_env_init(&rig->fake, 1);
    rig->pki = test_pki_create(2, rig->fake.env.unix_time_s);
    rig->ca = TEST_ISSUE(rig->pki, .name = "Root", .usage = TEST_USAGE_CA);
    rig->device = TEST_ISSUE(rig->pki, .name = "device-7", .issuer = rig->ca);
    rig->settings = (struct tls_settings){
        .credentials[0] =
            tls_rig_credential(TEST_ISSUE(rig->pki, .name = "server", .issuer = rig->ca, .usage = TEST_USAGE_SERVER)),
        .client_cas = &rig->ca->der,
        .client_ca_count = 1,
        .ticket_lifetime_s = TLS_RIG_TICKET_LIFETIME_S,
    };
    rig->server = NULL;
    rig->core = NULL;
}

static void stop(struct tls_rig *rig)
{
    tls_core_destroy(rig->core);
    tls_server_destroy(&rig->fake.env, rig->server);
}

void tls_rig_start(struct tls_rig *rig)
{
    char room[LOG_LINE_MAX];
    struct writer error = writer_of(room, sizeof room);

    stop(rig);
    rig->server = tls_server_create(&rig->fake.env, &rig->settings, &error);
    rig->core = rig->server ? tls_core_create(&rig->fake.env, rig->server, &error) : NULL;
    assert_string_equal(writer_string(&error), "");
    require(rig->core);
}

void tls_rig_change(struct tls_rig *rig)
{
    char room[LOG_LINE_MAX];
    struct writer error = writer_of(room, sizeof room);
    struct tls_server *server = tls_server_create_after(&rig->fake.env, rig->server, &rig->settings, &error);

    require(server && tls_core_prepare_spare(rig->core, server, &error));
    tls_core_swap_with_spare(rig->core);
    tls_core_drop_spare(rig->core);
    tls_server_destroy(&rig->fake.env, rig->server);
    rig->server = server;
}

void tls_rig_finish(struct tls_rig *rig)
{
    stop(rig);
    test_pki_destroy(rig->pki);
    assert_int_equal(rig->fake.heap.blocks, 0);
}

static uint8_t *extend(struct tls_sink *sink, size_t size)
{
    struct tls_link *link = CONTAINER_OF(sink, struct tls_link, sink);

    require(size > 0 && size <= STREAM_MAX_EXTEND);
    return buffer_extend(&link->to_client, link->env->heap, size);
}

struct tls_link *tls_link_create(struct tls_rig *rig, struct test_client_options options)
{
    struct tls_link *link = calloc(1, sizeof *link);

    require(link);
    if (!options.trusted)
        options.trusted = rig->ca;
    link->sink.extend = extend;
    link->env = &rig->fake.env;
    link->core = rig->core;
    link->client = test_client_create(rig->pki, &options);
    return link;
}

void tls_link_destroy(struct tls_link *link)
{
    test_client_destroy(link->client);
    tls_handshake_free(link->handshake);
    tls_records_free(link->core, link->records);
    buffer_clear(&link->to_client, link->env->heap);
    buffer_clear(&link->unopened, link->env->heap);
    buffer_clear(&link->received, link->env->heap);
    free(link);
}

static void run_out_of_memory(struct tls_link *link)
{
    link->progress = TLS_FAILED;
    link->failure = TLS_FAILURE_NO_MEMORY;
}

static void shake_hands(struct tls_link *link, struct bytes *input)
{
    struct writer description = writer_of(link->description, sizeof link->description);

    if (!link->handshake)
        link->handshake = tls_handshake_start(link->core);
    if (!link->handshake) {
        run_out_of_memory(link);
        return;
    }
    link->progress = tls_handshake_feed(link->handshake, input, &link->sink);
    if (link->progress == TLS_FAILED)
        link->failure = tls_handshake_failure(link->handshake, &description);
    writer_string(&description);
    if (link->progress != TLS_DONE) {
        assert_int_equal(input->size, 0);
        return;
    }
    bytes_copy(link->name, tls_handshake_peer_name(link->handshake));
    if (tls_handshake_standing(link->handshake, &link->standing))
        link->records = tls_handshake_take_records(link->handshake);
    tls_handshake_free(link->handshake);
    link->handshake = NULL;
    if (!link->records)
        run_out_of_memory(link);
}

static void open_records(struct tls_link *link, struct bytes input)
{
    struct buffer *unopened = &link->unopened;
    struct heap *heap = link->env->heap;

    if (!buffer_append(unopened, heap, input))
        run_out_of_memory(link);
    while (link->progress == TLS_DONE) {
        struct tls_record record;
        enum tls_progress progress =
            tls_read(link->core, link->records, buffer_data(unopened), buffer_size(unopened), &record);

        if (progress == TLS_NEED_MORE) {
            assert_in_range(record.size, buffer_size(unopened) + 1, TLS_MAX_RECORD_SIZE);
            return;
        }
        link->progress = progress;
        link->failure = record.failure;
        if (progress != TLS_DONE) {
            tls_write_close(link->core, link->records, &link->sink);
            return;
        }
        if (!buffer_append(&link->received, heap, BYTES(record.plaintext, record.plaintext_size)) ||
            !tls_write(link->core, link->records, NO_BYTES, &link->sink))
            run_out_of_memory(link);
        buffer_consume(unopened, heap, record.size);
    }
}

void tls_link_deliver(struct tls_link *link, struct bytes bytes)
{
    while (bytes.size > 0) {
        struct bytes piece = link->piece_size > 0 ? bytes_first(bytes, link->piece_size) : bytes;

        bytes = bytes_after(bytes, piece.size);
        if (link->progress == TLS_NEED_MORE)
            shake_hands(link, &piece);
        if (link->progress == TLS_DONE)
            open_records(link, piece);
    }
}

struct tls_link *tls_link_run(struct tls_link *link)
{
    do {
        struct bytes output = test_client_output(link->client);

        tls_link_deliver(link, output);
        test_client_output_sent(link->client, output.size);
        test_client_feed(link->client, buffer_bytes(&link->to_client));
        buffer_clear(&link->to_client, link->env->heap);
    } while (test_client_output(link->client).size > 0);
    return link;
}

void tls_link_assert_carries(struct tls_link *link, size_t size)
{
    uint8_t *sent = malloc(size);
    uint8_t *echo = malloc(size + 1);

    assert_string_equal(link->description, "");
    require(sent && echo && link->progress == TLS_DONE);
    random_fill(link->env->random, sent, size);
    test_client_write(link->client, BYTES(sent, size));
    tls_link_run(link);
    assert_bytes_equal(buffer_bytes(&link->received), BYTES(sent, size));
    buffer_clear(&link->received, link->env->heap);

    assert_true(tls_write(link->core, link->records, BYTES(sent, size), &link->sink));
    tls_link_run(link);
    assert_int_equal(test_client_read(link->client, echo, size + 1), size);
    assert_memory_equal(echo, sent, size);
    free(sent);
    free(echo);
}

void tls_link_assert_admitted(struct tls_link *link, const char *name)
{
    tls_link_assert_carries(link, 100);
    assert_string_equal(link->name, name);
    tls_link_destroy(link);
}

void tls_link_assert_refused(struct tls_link *link, enum tls_failure failure, const char *part_of_description)
{
    if (!strstr(link->description, part_of_description))
        fail_msg("\"%s\" is not in \"%s\"", part_of_description, link->description);
    assert_int_equal(link->progress, TLS_FAILED);
    assert_int_equal(link->failure, failure);
    tls_link_destroy(link);
}
