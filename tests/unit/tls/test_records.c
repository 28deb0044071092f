#include <stdlib.h>

#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/core.h"

#define HEADER_SIZE 5

/* The last byte of what TLS 1.3 encrypts. */
#define ALERT     "\x15"
#define HANDSHAKE "\x16"
#define DATA      "\x17"

static struct tls_rig rig;

static void start(void)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
}

static struct tls_link *open_link(bool tls12)
{
    return TLS_CONNECT(&rig, .certificate = rig.device, .only_tls12 = tls12);
}

/* Sends what no client library would, under the key that the server expects. TLS 1.3 only. */
static void forge(struct tls_link *link, struct bytes inner)
{
    const struct tls_key *key = tls_keys_borrow(&rig.core->keys, link->records, TLS_IN);
    size_t size = HEADER_SIZE + inner.size + AEAD_TAG_SIZE;
    uint8_t *record = malloc(size);
    uint8_t nonce[AEAD_NONCE_SIZE];

    require(key && record);
    memcpy(nonce, key->iv, sizeof nonce);
    store_be64(nonce + 4, load_be64(nonce + 4) ^ link->records->lanes[TLS_IN].sequence);
    bytes_copy(record, BYTES_OF(DATA "\3\3"));
    store_be16(record + 3, (uint16_t)(size - HEADER_SIZE));
    bytes_copy(record + HEADER_SIZE, inner);
    assert_true(aead_seal(key->context, nonce, BYTES(record, HEADER_SIZE), record + HEADER_SIZE, inner.size));
    tls_link_deliver(link, BYTES(record, size));
    free(record);
}

static void assert_ends_with_alert(struct tls_link *link, int alert)
{
    tls_link_run(link);
    assert_int_equal(test_client_status(link->client).alert, alert);
    assert_int_equal(buffer_size(&link->received), 0);
    assert_false(tls_write(rig.core, link->records, BYTES_OF("late"), &link->sink));
    tls_link_assert_refused(link, TLS_FAILURE_BAD_RECORD, "");
}

TEST(an_idle_connection_keeps_80_bytes)
{
    struct tls_link *link;
    size_t before;

    start();
    tls_link_destroy(open_link(false)); /* The core notes each issuer once, for all of its clients. */
    before = rig.fake.heap.used;
    link = open_link(false);
    tls_link_assert_carries(link, 1000);
    assert_int_equal(rig.fake.heap.used - before, 80);
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

TEST(padding_is_removed)
{
    struct tls_link *link;

    start();
    link = TLS_CONNECT(&rig, .certificate = rig.device, .padding_block = 16 * KIB);
    test_client_write(link->client, BYTES_OF("\0a\0\0"));
    tls_link_run(link);
    assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("\0a\0\0"));
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

TEST(no_record_is_larger_than_the_client_asked)
{
    start();
    for (size_t size = 512; size <= 4096; size *= 2) {
        for (int tls12 = 0; tls12 <= 1; tls12++) {
            struct test_client_options options = {
                .certificate = rig.device, .only_tls12 = tls12, .max_fragment_size = size};
            struct tls_link *links[2];

            for (int resumed = 0; resumed <= 1; resumed++) {
                struct test_client_status status;

                links[resumed] = tls_link_run(tls_link_create(&rig, options));
                options.resume = links[resumed]->client;
                tls_link_assert_carries(links[resumed], 20000);
                status = test_client_status(links[resumed]->client);
                assert_int_equal(status.resumed, resumed);
                assert_in_range(status.largest_record - AEAD_TAG_SIZE, size, size + (tls12 ? 8 : 1));
            }
            tls_link_destroy(links[0]);
            tls_link_destroy(links[1]);
        }
    }
    tls_rig_finish(&rig);
}

TEST(keys_are_updated_both_ways)
{
    static const char *const suites[] = {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384",
                                         "TLS_CHACHA20_POLY1305_SHA256"};

    start();
    for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
        struct tls_link *link = TLS_CONNECT(&rig, .certificate = rig.device, .suites = suites[i]);

        for (unsigned round = 1; round <= 40; round++) {
            test_client_update_key(link->client, round % 2 == 0);
            tls_link_run(link);
            assert_int_equal(test_client_status(link->client).key_updates, round / 2);
            tls_link_assert_carries(link, round);
        }
        tls_link_destroy(link);
    }
    tls_rig_finish(&rig);
}

TEST(requests_for_updates_share_an_answer_until_data_is_sent)
{
    struct tls_link *link;

    start();
    link = open_link(false);
    for (int i = 0; i < 100; i++) {
        test_client_update_key(link->client, true);
        test_client_write(link->client, BYTES_OF("x"));
        tls_link_run(link);
    }
    assert_int_equal(test_client_status(link->client).key_updates, 1);
    buffer_clear(&link->received, link->env->heap);
    tls_link_assert_carries(link, 1);
    assert_int_equal(test_client_status(link->client).key_updates, 2);
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

/* The client cannot follow a jump in the sequence, so these look at the server's side only. */
TEST(no_key_is_used_past_its_limit)
{
    static const uint8_t two_records[16 * KIB + 1];
    uint8_t secret[32];
    struct tls_link *link;

    start();
    link = open_link(false);
    memcpy(secret, tls_secret(link->records, TLS_OUT), sizeof secret);
    link->records->lanes[TLS_OUT].sequence = (1 << 24) - 1;
    assert_true(tls_write(rig.core, link->records, BYTES(two_records, sizeof two_records), &link->sink));
    assert_int_equal(link->records->lanes[TLS_OUT].sequence, 1);
    assert_memory_not_equal(secret, tls_secret(link->records, TLS_OUT), sizeof secret);

    link->records->lanes[TLS_IN].sequence = (UINT64_C(1) << TLS_SEQUENCE_BITS) - 2;
    forge(link, BYTES_OF("a" DATA));
    forge(link, BYTES_OF("b" DATA));
    assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("a"));
    tls_link_assert_refused(link, TLS_FAILURE_BAD_RECORD, "");

    link = open_link(true);
    link->records->lanes[TLS_OUT].sequence = UINT32_MAX;
    assert_true(tls_write(rig.core, link->records, BYTES_OF("a"), &link->sink));
    assert_false(tls_write(rig.core, link->records, BYTES_OF("b"), &link->sink));
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

TEST(a_key_update_may_be_spread_over_records)
{
    struct tls_link *link;

    start();
    link = open_link(false);
    forge(link, BYTES_OF("\x18" HANDSHAKE));
    forge(link, BYTES_OF("\0\0\1" HANDSHAKE));
    forge(link, BYTES_OF("\1" HANDSHAKE));
    assert_int_equal(link->records->lanes[TLS_IN].sequence, 0);
    forge(link, BYTES_OF("\1\x5a" ALERT)); /* user_canceled, which ends nothing */
    forge(link, BYTES_OF("after" DATA));
    tls_link_run(link);
    assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("after"));
    assert_int_equal(test_client_status(link->client).key_updates, 1);
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

TEST(bad_content_gets_the_right_alert)
{
    static const uint8_t too_long[16 * KIB + 2] = {'a', 23};
    const struct {
        struct bytes first;
        struct bytes second;
        int alert;
    } cases[] = {
        {NO_BYTES, NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\0\0\0"), NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\1\x14"), NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF(HANDSHAKE), NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\1\0\0\1\0" HANDSHAKE), NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\x18\0\0\2\0\0" HANDSHAKE), NO_BYTES, SSL_AD_DECODE_ERROR},
        {BYTES_OF("\x18\0\0\1\2" HANDSHAKE), NO_BYTES, SSL_AD_ILLEGAL_PARAMETER},
        {BYTES_OF("\x18\0\0\1\0\x18" HANDSHAKE), NO_BYTES, SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\x18\0" HANDSHAKE), BYTES_OF("between" DATA), SSL_AD_UNEXPECTED_MESSAGE},
        {BYTES_OF("\1" ALERT), NO_BYTES, SSL_AD_DECODE_ERROR},
        {BYTES_OF("\1\0\0" ALERT), NO_BYTES, SSL_AD_DECODE_ERROR},
        {BYTES(too_long, sizeof too_long), NO_BYTES, SSL_AD_RECORD_OVERFLOW},
    };

    start();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tls_link *link = open_link(false);

        forge(link, cases[i].first);
        if (cases[i].second.size > 0)
            forge(link, cases[i].second);
        assert_ends_with_alert(link, cases[i].alert);
    }
    tls_rig_finish(&rig);
}

TEST(a_bad_header_is_refused_before_its_body_comes)
{
    static const struct {
        uint8_t header[HEADER_SIZE];
        int alert;
    } cases[] = {
        {{20, 3, 3, 0, 100}, SSL_AD_UNEXPECTED_MESSAGE},
        {{23, 3, 3, 0xff, 0xff}, SSL_AD_RECORD_OVERFLOW},
        {{23, 3, 3, 0x40, 25}, SSL_AD_RECORD_OVERFLOW},
        {{23, 3, 3, 0, 15}, SSL_AD_BAD_RECORD_MAC},
    };

    start();
    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
        struct tls_link *link = open_link(i % 2);

        tls_link_deliver(link, BYTES(cases[i / 2].header, HEADER_SIZE));
        assert_ends_with_alert(link, cases[i / 2].alert);
    }
    tls_rig_finish(&rig);
}

TEST(a_change_to_any_byte_yields_no_plaintext)
{
    start();
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        for (size_t offset = 0, size = 1; offset < size; offset++) {
            struct tls_link *link = open_link(tls12);
            struct bytes record;

            test_client_write(link->client, BYTES_OF("abc"));
            record = test_client_output(link->client);
            size = record.size;
            ((uint8_t *)record.data)[offset] ^= 1;
            tls_link_run(link);
            assert_int_equal(buffer_size(&link->received), 0);
            assert_true(link->progress == TLS_FAILED || offset == 3 || offset == 4); /* it may wait for more */
            tls_link_destroy(link);
        }
    }
    tls_rig_finish(&rig);
}

TEST(a_record_cannot_be_replayed)
{
    start();
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        struct tls_link *link = open_link(tls12);

        test_client_write(link->client, BYTES_OF("once"));
        tls_link_deliver(link, test_client_output(link->client));
        assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("once"));
        buffer_clear(&link->received, link->env->heap);
        assert_ends_with_alert(link, SSL_AD_BAD_RECORD_MAC);
    }
    tls_rig_finish(&rig);
}

TEST(only_32_records_in_a_row_may_carry_no_data)
{
    struct tls_link *link;

    start();
    link = open_link(false);
    for (int i = 0; i < 65; i++)
        forge(link, i == 32 ? BYTES_OF("x" DATA) : BYTES_OF(DATA));
    assert_int_equal(link->progress, TLS_DONE);
    buffer_clear(&link->received, link->env->heap);
    forge(link, BYTES_OF(DATA));
    assert_ends_with_alert(link, SSL_AD_UNEXPECTED_MESSAGE);
    tls_rig_finish(&rig);
}

TEST(closing_is_answered_and_a_fatal_alert_is_not)
{
    struct tls_link *link;

    start();
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        link = open_link(tls12);
        test_client_close(link->client);
        tls_link_run(link);
        assert_int_equal(link->progress, TLS_CLOSED);
        assert_int_equal(test_client_status(link->client).state, TEST_CLIENT_CLOSED);
        tls_link_destroy(link);
    }
    link = open_link(false);
    forge(link, BYTES_OF("\1\x50" ALERT)); /* fatal, whatever level it claims */
    assert_int_equal(buffer_size(&link->to_client), 0);
    tls_link_assert_refused(link, TLS_FAILURE_PEER_ALERT, "");
    tls_rig_finish(&rig);
}

TEST(renegotiation_is_refused)
{
    struct tls_link *link;

    start();
    link = open_link(true);
    test_client_renegotiate(link->client);
    assert_ends_with_alert(link, SSL_AD_NO_RENEGOTIATION);
    tls_rig_finish(&rig);
}

TEST(more_connections_than_cached_keys_take_turns)
{
    static const char *const suites[] = {"TLS_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384",
                                         "TLS_CHACHA20_POLY1305_SHA256"};
    static struct tls_link *links[TLS_KEY_CACHE_SIZE / 2 + 30];

    start();
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        links[i] = TLS_CONNECT(&rig, .certificate = rig.device, .groups = "X25519:P-256", .suites = suites[i % 3],
                               .only_tls12 = i % 3 == 1);
    for (int turn = 0; turn < 2000; turn++)
        tls_link_assert_carries(links[fake_env_pick(&rig.fake, ARRAY_SIZE(links))], 50);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        tls_link_destroy(links[i]);
    for (size_t i = 0; i < TLS_KEY_CACHE_SIZE; i++)
        assert_null(rig.core->keys.cache[i].context);
    tls_rig_finish(&rig);
}
