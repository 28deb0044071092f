/* TLS: what precedes a handshake's keys, and the records that follow it. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/tls/link.h"
#include "tls/core.h"

#define HEADER_SIZE 5

static struct tls_rig rig;

static void open_server(void)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
}

static void close_server(void)
{
    tls_rig_finish(&rig);
}

/* No recording passes for a client. */
static bool run_hello(struct bytes input)
{
    struct tls_link *link = tls_link_create(&rig, (struct test_client_options){.groups = "X25519"});
    struct writer offer = fuzz_writer(LOG_LINE_MAX);
    bool is_answered;

    while (input.size > 0)
        tls_link_deliver(link, fuzz_take_part(&input));
    require(link->progress != TLS_DONE);
    if (link->handshake) {
        tls_handshake_write_versions(link->handshake, &offer);
        tls_handshake_write_suites(link->handshake, &offer);
    }
    is_answered = link->progress == TLS_NEED_MORE && buffer_size(&link->to_client) > 0;
    tls_link_destroy(link);
    return is_answered;
}

static void sow_hello(void)
{
    for (int is_old = 0; is_old <= 1; is_old++) {
        struct tls_link *first = TLS_CONNECT(&rig, .certificate = rig.device, .only_tls12 = is_old);
        struct test_client_options options = {.resume = first->client, .only_tls12 = is_old};

        for (int round = 0; round < 2; round++, options.resume = NULL) {
            struct test_client *client = test_client_create(rig.pki, &options);

            if (!options.resume || is_old)
                fuzz_seed(test_client_output(client));
            test_client_destroy(client);
        }
        tls_link_destroy(first);
    }
}

FUZZ_TARGET(tls_hello, sow_hello, run_hello, 100, open_server, close_server)

/* As a client of TLS 1.3 would. The content's type is the last byte of `inner` that is not 0. */
static struct bytes sealed(struct tls_link *link, struct bytes inner)
{
    const struct tls_key *key = tls_keys_borrow(&rig.core->keys, link->records, TLS_IN);
    struct writer record = fuzz_writer(HEADER_SIZE + inner.size + AEAD_TAG_SIZE);
    uint8_t nonce[AEAD_NONCE_SIZE] = {0};

    require(key);
    store_be64(nonce + AEAD_NONCE_SIZE - 8, link->records->lanes[TLS_IN].sequence);
    for (size_t i = 0; i < sizeof nonce; i++)
        nonce[i] ^= key->iv[i];
    write_bytes(&record, BYTES_OF("\x17\3\3"));
    write_be16(&record, (uint16_t)(inner.size + AEAD_TAG_SIZE));
    write_bytes(&record, inner);
    require(aead_seal(key->context, nonce, BYTES(record.data, HEADER_SIZE), record.data + HEADER_SIZE, inner.size));
    return BYTES(record.data, record.capacity);
}

/* The first byte of a part is 's' if the rest is to be sealed. An input that starts with '2' speaks TLS 1.2.
 * Plaintext comes only of what was sealed. */
static bool run_records(struct bytes input)
{
    bool is_old = bytes_start_with(input, BYTES_OF("2"));
    struct tls_link *link = TLS_CONNECT(&rig, .certificate = rig.device, .only_tls12 = is_old, .groups = "P-256");
    size_t sealed_size = 0;
    size_t received;

    require(link->progress == TLS_DONE);
    while (input.size > 0 && link->progress == TLS_DONE) {
        struct bytes part = fuzz_take_part(&input);
        bool is_sealed = !is_old && bytes_start_with(part, BYTES_OF("s"));

        part = bytes_after(part, 1);
        sealed_size += is_sealed ? part.size : 0;
        tls_link_deliver(link, is_sealed ? sealed(link, part) : part);
    }
    received = buffer_size(&link->received);
    require(received <= sealed_size);
    tls_link_destroy(link);
    return received > 0 || is_old;
}

static void sow_records(void)
{
    fuzz_seed(BYTES_OF("sdata\x17\0\0" NEXT "s\x18\0\0\1\1\x16" NEXT "s\x17" NEXT "s\x18\0\x16" NEXT "s\0\1\0\x16" NEXT
                       "s\1\0\x15"));
    fuzz_seed(BYTES_OF("sdata\x17" NEXT "r\x14\3\3\0\1\1"));
    fuzz_seed(BYTES_OF("2\x17\3\3\0\x19nonce678xa tag of sixteen"));
}

FUZZ_TARGET(tls_records, sow_records, run_records, 60, open_server, close_server)
