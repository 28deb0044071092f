/* Our client against our server. The system tests run it against OpenSSL's own. */
#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/client.h"

static struct tls_rig rig;
static struct tls_client_settings settings;

/* What the last connection came to. */
static struct {
    struct tls_ticket *ticket;
    bool resumed;
    enum tls_failure failure;
    uint8_t alert;
    char description[LOG_LINE_MAX];
} last;

static struct tls_link *server;

static struct buffer to_server;

static uint8_t *extend(struct tls_sink *sink, size_t size)
{
    (void)sink;
    return buffer_extend(&to_server, rig.fake.env.heap, size);
}

static struct tls_sink sink = {extend};

static void begin(void)
{
    tls_rig_init(&rig);
    rig.settings.credentials[0] =
        tls_rig_credential(TEST_ISSUE(rig.pki, .name = "server", .issuer = rig.ca, .usage = TEST_USAGE_SERVER,
                                      .alternative_names = "DNS:*.plant.test,IP:10.0.0.5,IP:fd00::5"));
    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
    settings = (struct tls_client_settings){
        .server_name = BYTES_OF("mqtt.plant.test"),
        .cas = &rig.ca->der,
        .ca_count = 1,
        .credential = tls_rig_credential(rig.device),
    };
}

static void end(void)
{
    tls_ticket_free(last.ticket);
    last.ticket = NULL;
    tls_rig_finish(&rig);
}

static void deliver(void)
{
    tls_link_deliver(server, buffer_bytes(&to_server));
    buffer_clear(&to_server, rig.fake.env.heap);
}

static enum tls_progress shake_hands(struct tls_handshake *handshake)
{
    enum tls_progress progress = TLS_NEED_MORE;

    while (progress == TLS_NEED_MORE) {
        struct bytes input;

        deliver();
        input = buffer_bytes(&server->to_client);
        require(input.size > 0);
        progress = tls_handshake_feed(handshake, &input, &sink);
        buffer_consume(&server->to_client, rig.fake.env.heap, buffer_size(&server->to_client) - input.size);
    }
    deliver();
    return progress;
}

static void exchange(struct tls_core *core, struct tls_handshake *handshake, struct tls_records *records)
{
    struct buffer *input = &server->to_client;
    struct tls_record record = {0};

    require(tls_write(core, records, BYTES_OF("ping"), &sink));
    deliver();
    if (server->progress == TLS_DONE) {
        assert_bytes_equal(buffer_bytes(&server->received), BYTES_OF("ping"));
        require(tls_write(server->core, server->records, BYTES_OF("pong"), &server->sink));
    }
    tls_ticket_free(last.ticket);
    last.ticket = tls_client_find_ticket(handshake, buffer_bytes(input));
    while (record.plaintext_size == 0 && record.failure == TLS_FAILURE_NONE) {
        buffer_consume(input, rig.fake.env.heap, record.size);
        require(tls_read(core, records, buffer_data(input), buffer_size(input), &record) != TLS_NEED_MORE);
    }
    last.failure = record.failure;
    if (record.failure == TLS_FAILURE_PEER_ALERT)
        last.alert = tls_record_alert(&record);
    else
        assert_bytes_equal(BYTES(record.plaintext, record.plaintext_size), BYTES_OF("pong"));
}

static enum tls_failure connect_once(void)
{
    struct writer why = writer_of(last.description, sizeof last.description);
    struct tls_core *core = tls_core_create_for_clients(&rig.fake.env);
    struct tls_client *client = tls_client_create(core, &settings, &why);
    struct tls_handshake *handshake;

    require(client);
    server = tls_link_create(&rig, (struct test_client_options){0});
    handshake = tls_client_connect(client, last.ticket, &sink);
    if (shake_hands(handshake) == TLS_DONE) {
        struct tls_records *records;

        last.resumed = tls_client_has_resumed(handshake);
        tls_client_await_ticket(handshake);
        records = tls_handshake_take_records(handshake);
        exchange(core, handshake, records);
        tls_records_free(core, records);
    } else {
        last.failure = tls_handshake_failure(handshake, &why);
    }
    writer_string(&why);
    tls_handshake_free(handshake);
    tls_link_destroy(server);
    tls_client_destroy(client);
    tls_core_destroy(core);
    return last.failure;
}

TEST(connects_and_resumes_in_both_versions)
{
    for (int tls12 = 0; tls12 < 2; tls12++) {
        begin();
        settings.refuse_tls13 = tls12;
        assert_int_equal(connect_once(), TLS_FAILURE_NONE);
        assert_true(!last.resumed && last.ticket);
        assert_int_equal(connect_once(), TLS_FAILURE_NONE);
        assert_true(last.resumed);
        end();
    }
}

TEST(the_name_or_address_must_be_in_the_certificate)
{
    static const char *const names[] = {"10.0.0.5", "fd00::5", "10.0.0.6", "plant.test", "server"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        begin();
        settings.server_name = bytes_from_string(names[i]);
        assert_int_equal(connect_once(), i < 2 ? TLS_FAILURE_NONE : TLS_FAILURE_BAD_NAME);
        assert_true(i < 2 || strstr(last.description, "but for *.plant.test, 10.0.0.5, fd00::5"));
        end();
    }
}

TEST(a_server_of_another_ca_or_out_of_date_is_refused)
{
    begin();
    settings.cas = &TEST_ISSUE(rig.pki, .name = "Other", .usage = TEST_USAGE_CA)->der;
    assert_int_equal(connect_once(), TLS_FAILURE_UNTRUSTED);
    assert_non_null(strstr(last.description, "issued by \"Root\""));
    settings.cas = &rig.ca->der;
    rig.fake.env.unix_time_s += INT64_C(11) * 365 * 86400;
    assert_int_equal(connect_once(), TLS_FAILURE_EXPIRED);
    end();
}

TEST(the_servers_refusal_comes_as_an_alert)
{
    begin();
    settings.credential = (struct tls_credential){0};
    assert_int_equal(connect_once(), TLS_FAILURE_PEER_ALERT);
    assert_int_equal(last.alert, TLS_ALERT_CERTIFICATE_REQUIRED);
    end();
}
