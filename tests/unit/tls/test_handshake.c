#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"

#define ALERT_HANDSHAKE_FAILURE 40
#define ALERT_PROTOCOL_VERSION  70

static struct tls_rig rig;

static struct tls_credential server_credential(enum test_key_type type)
{
    return tls_rig_credential(
        TEST_ISSUE(rig.pki, .name = "server", .issuer = rig.ca, .usage = TEST_USAGE_SERVER, .key_type = type));
}

static void start_plainly(void)
{
    tls_rig_init(&rig);
    tls_rig_start(&rig);
}

static void start_with_everything(void)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    rig.settings.credentials[1] = server_credential(TEST_KEY_RSA);
    tls_rig_start(&rig);
}

TEST(every_suite_carries_data)
{
    static const char *const suites[] = {
        "TLS_AES_128_GCM_SHA256",        "TLS_AES_256_GCM_SHA384",        "TLS_CHACHA20_POLY1305_SHA256",
        "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305",
        "ECDHE-RSA-AES128-GCM-SHA256",   "ECDHE-RSA-AES256-GCM-SHA384",   "ECDHE-RSA-CHACHA20-POLY1305",
    };
    static const size_t sizes[] = {1, 16, 16383, 16384, 16385, 100000};

    start_with_everything();
    for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
        struct tls_link *link =
            TLS_CONNECT(&rig, .certificate = rig.device, .suites = suites[i], .only_tls12 = suites[i][0] == 'E');

        for (size_t j = 0; j < ARRAY_SIZE(sizes); j++)
            tls_link_assert_carries(link, sizes[j]);
        assert_string_equal(test_client_status(link->client).suite, suites[i]);
        tls_link_assert_admitted(link, "device-7");
    }
    tls_rig_finish(&rig);
}

TEST(aes_128_is_chosen_unless_chacha20_comes_first)
{
    static const char *const cases[][2] = {
        {"TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"},
        {"TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"},
    };

    start_plainly();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tls_link *link = TLS_CONNECT(&rig, .certificate = rig.device, .suites = cases[i][0]);

        assert_string_equal(test_client_status(link->client).suite, cases[i][1]);
        tls_link_destroy(link);
    }
    tls_rig_finish(&rig);
}

TEST(an_acceptable_share_is_taken_without_a_second_hello)
{
    static const struct {
        const char *offered; /* with a share for the first, or for those with a star */
        const char *chosen;
        unsigned hellos;
    } cases[] = {
        {"X25519:X25519MLKEM768", "x25519", 1},
        {"P-256:X25519:X25519MLKEM768", "secp256r1", 1},
        {"P-384:X25519", "secp384r1", 1},
        {"X25519MLKEM768", "X25519MLKEM768", 1},
        {"*X25519:*X25519MLKEM768", "X25519MLKEM768", 1},
        {"P-521:P-256", "secp256r1", 2},
    };

    start_plainly();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tls_link *link = TLS_CONNECT(&rig, .certificate = rig.device, .groups = cases[i].offered);

        assert_string_equal(test_client_status(link->client).group, cases[i].chosen);
        assert_int_equal(test_client_status(link->client).hellos_sent, cases[i].hellos);
        tls_link_assert_admitted(link, "device-7");
    }
    tls_rig_finish(&rig);
}

TEST(every_key_type_works_on_both_sides)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    for (enum test_key_type type = TEST_KEY_P256; type <= TEST_KEY_RSA; type++) {
        const struct test_certificate *ca =
            TEST_ISSUE(rig.pki, .name = "CA", .issuer = rig.ca, .usage = TEST_USAGE_CA, .key_type = type);
        const struct test_certificate *device = TEST_ISSUE(rig.pki, .name = "a", .issuer = ca, .key_type = type);

        rig.settings.credentials[0] = server_credential(type);
        tls_rig_start(&rig);
        tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = device), "a");
        tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = device, .only_tls12 = true), "a");
    }
    tls_rig_finish(&rig);
}

TEST(rsa_is_used_only_for_clients_that_need_it)
{
    const struct test_certificate *device;

    start_with_everything();
    device = TEST_ISSUE(rig.pki, .name = "a", .issuer = rig.ca, .key_type = TEST_KEY_RSA);
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        struct tls_link *either = TLS_CONNECT(&rig, .certificate = device, .only_tls12 = tls12,
                                              .signatures = "rsa_pss_rsae_sha256:ecdsa_secp256r1_sha256");
        struct tls_link *rsa =
            TLS_CONNECT(&rig, .certificate = device, .only_tls12 = tls12, .signatures = "rsa_pss_rsae_sha256");

        assert_string_equal(test_client_status(either->client).server_key_type, "EC");
        assert_string_equal(test_client_status(rsa->client).server_key_type, "RSA");
        tls_link_assert_admitted(either, "a");
        tls_link_assert_admitted(rsa, "a");
    }
    tls_rig_finish(&rig);
}

TEST(input_may_be_cut_anywhere_and_data_may_follow_finished)
{
    static const size_t piece_sizes[] = {0, 1, 2, 3, 4, 5, 6, 7, 64, 536, 1460};

    start_with_everything();
    for (size_t i = 0; i < 2 * ARRAY_SIZE(piece_sizes); i++) {
        struct tls_link *link = tls_link_create(
            &rig, (struct test_client_options){.certificate = rig.device, .only_tls12 = i % 2, .record_size = 512});

        link->piece_size = piece_sizes[i / 2];
        test_client_write(link->client, BYTES_OF("CONNECT"));
        tls_link_run(link);
        assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("CONNECT"));
        buffer_clear(&link->received, link->env->heap);
        tls_link_assert_admitted(link, "device-7");
    }
    tls_rig_finish(&rig);
}

static void deliver_in_records(struct tls_link *link, struct bytes message, size_t record_size)
{
    for (; message.size > 0; message = bytes_after(message, record_size)) {
        struct bytes piece = bytes_first(message, record_size);
        uint8_t header[] = {22, 3, 1, (uint8_t)(piece.size >> 8), (uint8_t)piece.size};

        tls_link_deliver(link, BYTES(header, sizeof header));
        tls_link_deliver(link, piece);
    }
}

TEST(a_client_hello_may_be_spread_over_records)
{
    static const size_t record_sizes[] = {1, 3, 4, 100};

    start_plainly();
    for (size_t i = 0; i < ARRAY_SIZE(record_sizes); i++) {
        struct tls_link *link = tls_link_create(&rig, (struct test_client_options){.certificate = rig.device});
        struct bytes hello = test_client_output(link->client);

        deliver_in_records(link, bytes_after(hello, 5), record_sizes[i]);
        test_client_output_sent(link->client, hello.size);
        tls_link_assert_admitted(tls_link_run(link), "device-7");
    }
    tls_rig_finish(&rig);
}

TEST(a_handshake_cannot_go_on_for_ever)
{
    static const uint8_t long_hello[100 * KIB] = {1, 0x01, 0xff, 0xff};
    struct tls_link *link;

    start_plainly();
    link = tls_link_create(&rig, (struct test_client_options){0});
    deliver_in_records(link, BYTES(long_hello, sizeof long_hello), KIB);
    tls_link_assert_refused(link, TLS_FAILURE_MALFORMED, "longer than 64 KiB");
    tls_rig_finish(&rig);
}

TEST(a_mismatch_is_named_with_the_offer)
{
    static const struct {
        struct test_client_options options;
        const char *description;
    } cases[] = {
        {{.only_tls12 = true, .suites = "ECDHE-RSA-AES128-GCM-SHA256"},
         "no RSA certificate is configured (tls.second_cert); client offers ECDHE-RSA-AES128-GCM-SHA256"},
        {{.only_tls12 = true, .suites = "ECDHE-ECDSA-AES128-SHA:AES128-GCM-SHA256:AES128-CCM"},
         "is accepted); client offers ECDHE-ECDSA-AES128-SHA AES128-GCM-SHA256 0xc09c"},
        {{.only_tls12 = true, .suites = "ALL:!AESGCM:!CHACHA20"}, " more"},
        {{.only_tls12 = true, .groups = "P-521"}, "for the TLS 1.2 suites; client offers P-521"},
        {{.suites = "TLS_AES_128_CCM_SHA256"}, "client offers TLS_AES_128_CCM_SHA256"},
        {{.groups = "X448:P-521"}, "no key exchange group in common; client offers X448 P-521"},
        {{.signatures = "rsa_pss_rsae_sha256"},
         "(no RSA certificate is configured); client offers rsa_pss_rsae_sha256"},
    };
    struct tls_link *link;

    start_plainly();
    link = TLS_CONNECT(&rig, .only_tls12 = true);
    assert_int_equal(test_client_status(link->client).alert, ALERT_PROTOCOL_VERSION);
    tls_link_assert_refused(link, TLS_FAILURE_MISMATCH, "client offers only TLS 1.2; set tls.allow_tls12");

    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        link = tls_link_run(tls_link_create(&rig, cases[i].options));
        assert_int_equal(test_client_status(link->client).alert, ALERT_HANDSHAKE_FAILURE);
        tls_link_assert_refused(link, TLS_FAILURE_MISMATCH, cases[i].description);
    }
    tls_rig_finish(&rig);
}

static void assert_opening_refused(struct bytes opening, enum tls_failure failure, const char *description)
{
    struct tls_link *link = tls_link_create(&rig, (struct test_client_options){0});

    tls_link_deliver(link, opening);
    tls_link_assert_refused(link, failure, description);
}

TEST(other_protocols_are_named)
{
    start_plainly();
    assert_opening_refused(BYTES_OF("\x10\x0c\0\4MQTT"), TLS_FAILURE_MALFORMED, "this is plain MQTT, not TLS");
    assert_opening_refused(BYTES_OF("GET / HTTP/1.1\r\n"), TLS_FAILURE_MALFORMED, "this is plain HTTP, not TLS");
    assert_opening_refused(BYTES_OF("\r\n\r\n\0\r\nQUIT\n"), TLS_FAILURE_MALFORMED, "this is a PROXY header, not TLS");
    assert_opening_refused(BYTES_OF("\xff"), TLS_FAILURE_MALFORMED, "unknown protocol");
    assert_opening_refused(BYTES_OF("\x16\3\1\0\4\2\0\0\0"), TLS_FAILURE_MALFORMED, "unexpected message");
    assert_opening_refused(BYTES_OF("\x16\3\1\0\x2d\1\0\0\x29\3\2"
                                    "32 bytes that stand for a random"
                                    "\0\0\2\0\x2f\1\0"),
                           TLS_FAILURE_MISMATCH, "only TLS 1.1");
    tls_rig_finish(&rig);
}

TEST(a_client_that_distrusts_the_server_is_reported)
{
    start_with_everything();
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        const struct test_certificate *other = TEST_ISSUE(rig.pki, .name = "Other", .usage = TEST_USAGE_CA);

        tls_link_assert_refused(TLS_CONNECT(&rig, .trusted = other, .only_tls12 = tls12), TLS_FAILURE_PEER_ALERT,
                                "\"unknown CA\": it does not accept the server's certificate");
    }
    tls_rig_finish(&rig);
}

TEST(damage_to_a_hello_never_opens_a_connection)
{
    start_with_everything();
    for (size_t i = 0; i < 150; i++) {
        struct tls_link *link = tls_link_create(
            &rig,
            (struct test_client_options){.certificate = rig.device, .groups = "X25519:P-256", .only_tls12 = i % 2});
        struct bytes message = bytes_after(test_client_output(link->client), 5);

        require(message.data);
        ((uint8_t *)message.data)[fake_env_pick(&rig.fake, (uint32_t)message.size)] ^=
            1 + fake_env_pick(&rig.fake, 255);
        tls_link_run(link);
        assert_int_not_equal(link->progress, TLS_DONE);
        assert_true(link->progress == TLS_NEED_MORE || link->description[0]);
        tls_link_destroy(link);
    }
    tls_rig_finish(&rig);
}

static struct bytes answer_to_a_hello(uint8_t *room)
{
    struct tls_link *link = tls_link_create(&rig, (struct test_client_options){.certificate = rig.device});
    size_t size;

    tls_link_deliver(link, test_client_output(link->client));
    size = buffer_size(&link->to_client);
    bytes_copy(room, buffer_bytes(&link->to_client));
    tls_link_destroy(link);
    return BYTES(room, size);
}

TEST(the_same_seed_gives_the_same_bytes)
{
    static uint8_t rooms[3][8 * KIB];
    struct bytes answers[3];

    start_plainly();
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        struct test_pki *original = rig.pki;

        rig.pki = test_pki_create(5, 0);
        rig.fake.random.state = i / 2;
        answers[i] = answer_to_a_hello(rooms[i]);
        test_pki_destroy(rig.pki);
        rig.pki = original;
    }
    assert_bytes_equal(answers[0], answers[1]);
    assert_false(bytes_equal(answers[0], answers[2]));
    tls_rig_finish(&rig);
}
