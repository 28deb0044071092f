#include "config/envelope.h"
#include "crypto/digest.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

/* Fields, written out as the manual describes them. */
#define PORT(value) "\x00\x64\x08tls.port\0\0\0\4\0\0" value
#define CERT        "\x00\x65\x08tls.cert\0\0\0\5\0\0\0\1C"
#define KEY         "\x00\x66\x07tls.key\0\0\0\1K"
#define CLIENT_CA   "\x00\x69\x0dtls.client_ca\0\0\0\5\0\0\0\1A"
#define REQUIRED    CERT KEY CLIENT_CA

#define HASH                   \
    "$7$101$c2FsdHNhbHRzYWx0$" \
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="

#define TRAILER_SIZE (CONFIG_FINGERPRINT_SIZE + 2)

static struct fake_env fake;
static struct arena arena;
static char reason[512];
static uint8_t memory[4 * KIB];

static void start(void)
{
    fake_env_init(&fake, 1);
    arena = (struct arena){.heap = fake.env.heap};
}

static void finish(void)
{
    arena_clear(&arena);
    assert_int_equal(fake.heap.blocks, 0);
}

static struct config *decode(struct bytes blob)
{
    struct writer error = writer_of(reason, sizeof reason);
    struct config *config = config_decode(fake.env.heap, blob, &error);

    assert_int_equal(!config, error.size > 0);
    writer_string(&error);
    return config;
}

static void assert_refused(struct bytes blob, const char *cause)
{
    assert_null(decode(blob));
    if (!strstr(reason, cause))
        fail_msg("\"%s\" lacks \"%s\"", reason, cause);
}

/* Gives the blob in `memory` the fingerprint of what it now holds. */
static struct bytes seal(size_t size)
{
    require(digest_sha256(BYTES(memory, size - TRAILER_SIZE), memory + size - TRAILER_SIZE));
    return BYTES(memory, size);
}

static struct bytes blob_of(struct bytes fields)
{
    struct writer out = writer_of(memory, sizeof memory);

    memset(memory, 0, sizeof memory);
    write_bytes(&out, BYTES_OF("\x89KMQCFG\n\0\1\0\0"));
    write_be32(&out, (uint32_t)fields.size);
    write_bytes(&out, fields);
    return seal(out.size + TRAILER_SIZE);
}

static struct config smallest(void)
{
    static const struct bytes certificate = {(const uint8_t *)"C", 1};
    static const struct bytes authority = {(const uint8_t *)"A", 1};
    struct config config;

    config_set_defaults(&config);
    config.tls.cert = (struct bytes_list){&certificate, 1};
    config.tls.key = BYTES_OF("K");
    config.tls.client_ca = (struct bytes_list){&authority, 1};
    return config;
}

/* One with a value of every type. */
static struct bytes rich_blob(void)
{
    const struct bytes filters[] = {BYTES_OF("a/{id}/#"), BYTES_OF("+/b")};
    const struct config_user users[] = {{BYTES_OF("ann"), BYTES_OF(HASH), ROLE_SERVICE},
                                        {BYTES_OF("bob"), BYTES_OF(HASH), ROLE_DEVICE}};
    struct config_acl_rule rule = {.publish = {filters, 2}, .deny = {filters + 1, 1}};
    struct config config = smallest();
    struct prefix networks[2];

    require(prefix_parse(BYTES_OF("10.0.0.5/8"), &networks[0]) && prefix_parse(BYTES_OF("FD00:0::/8"), &networks[1]));
    require(config_parse_who(BYTES_OF("ip:10.1.0.0/16"), &rule.who));
    config.plain.enabled = true;
    config.plain.allow_from = (struct prefix_list){networks, 2};
    config.plain.auth = PLAIN_AUTH_IP;
    config.network.address = networks[0];
    config.network.gateway = address_from_ipv4(0x0a000001);
    config.network.ipv6 = false;
    config.user = (struct config_user_list){users, 2};
    config.acl = (struct config_acl_list){&rule, 1};
    config.limits.role[ROLE_PLAIN].queue_bytes = UINT32_MAX;
    return config_encode(&arena, &config);
}

TEST(the_format_is_the_documented_one)
{
    struct config config = smallest();

    start();
    config.tls.port = 443;
    assert_bytes_equal(config_encode(&arena, &config), blob_of(BYTES_OF(PORT("\x01\xbb") REQUIRED)));
    finish();
}

/* This digest must hold in every later release, whatever keys it adds. */
TEST(a_fingerprint_never_changes)
{
    char text[2 * CONFIG_FINGERPRINT_SIZE + 1];
    struct writer hex = writer_of(text, sizeof text);
    struct config *config;

    start();
    config = decode(rich_blob());
    require(config);
    write_hex(&hex, BYTES(config->fingerprint, sizeof config->fingerprint));
    assert_string_equal(writer_string(&hex), "c29c97c3f3158ca40950eef81e5a8058ce5217de62593a8405f2803b057bb6b8");
    config_free(fake.env.heap, config);
    finish();
}

TEST(values_and_defaults_come_back)
{
    struct config *config;

    start();
    config = decode(rich_blob());
    require(config && config->acl.count == 1 && config->plain.allow_from.count == 2);
    assert_true(config->plain.enabled && config->plain.auth == PLAIN_AUTH_IP && !config->network.ipv6);
    assert_string_equal(prefix_text(&config->plain.allow_from.items[1]).text, "fd00::/8");
    assert_string_equal(address_text(&config->network.gateway).text, "10.0.0.1");
    assert_int_equal(config->acl.items[0].who.realm, REALM_ADDRESS);
    assert_bytes_equal(config->acl.items[0].deny.items[0], BYTES_OF("+/b"));
    assert_int_equal(config_find_user(config, BYTES_OF("ann"))->role, ROLE_SERVICE);
    assert_int_equal(config_find_user(config, BYTES_OF("bob"))->role, ROLE_DEVICE);
    assert_null(config_find_user(config, BYTES_OF("an")));
    assert_int_equal(config->limits.role[ROLE_PLAIN].queue_bytes, UINT32_MAX);
    assert_int_equal(config->limits.topic_levels, 128);
    config_free(fake.env.heap, config);
    finish();
}

TEST(only_zeros_may_follow)
{
    size_t size = blob_of(BYTES_OF(REQUIRED)).size;
    struct config *config;

    start();
    config = decode(BYTES(memory, sizeof memory));
    assert_non_null(config);
    config_free(fake.env.heap, config);
    memory[sizeof memory - 1] = 1;
    assert_refused(BYTES(memory, sizeof memory), "followed by other data");
    memory[size - 1] = 1;
    assert_refused(BYTES(memory, size + 1), "has a signature");
    finish();
}

TEST(what_is_not_canonical_or_not_valid_is_refused)
{
    start();
    assert_refused(NO_BYTES, "there is no configuration");
    assert_refused(BYTES_OF("[tls]\nport = 8883\ncert = 'server.pem'\n"), "not a packed configuration");
    assert_refused(blob_of(BYTES_OF(KEY CERT CLIENT_CA)), "malformed list of fields");
    assert_refused(blob_of(BYTES_OF(CERT KEY KEY CLIENT_CA)), "malformed list of fields");
    assert_refused(blob_of(BYTES_OF(PORT("\x22\xb3") REQUIRED)), "canonical");
    assert_refused(blob_of(BYTES_OF(CERT "\x00\x66\x07tls.KEY\0\0\0\1K" CLIENT_CA)), "canonical");
    assert_refused(blob_of(BYTES_OF(REQUIRED "\x00\x6a\x07tls.crl\0\0\0\0")), "canonical");
    assert_refused(blob_of(BYTES_OF(REQUIRED "\x00\x6d\x0ftls.allow_tls12\0\0\0\1\2")), "canonical");
    assert_refused(blob_of(BYTES_OF(PORT("\0\0") REQUIRED)), "tls.port: the number is out of range");
    assert_refused(blob_of(BYTES_OF(CERT CLIENT_CA)), "tls.key: this key is required");
    assert_refused(blob_of(BYTES_OF(REQUIRED "\x00\xc8\x0dplain.enabled\0\0\0\1\1")), "plain.allow_from");
    finish();
}

TEST(what_is_newer_is_refused_by_name)
{
    size_t size;

    start();
    assert_refused(blob_of(BYTES_OF(REQUIRED "\xf0\x00\x0cmoon.gravity\0\0\0\1\1")),
                   "sets moon.gravity, which this release does not know. Use a newer release");
    assert_refused(blob_of(BYTES_OF(REQUIRED "\x00\xcc\x0aplain.auth\0\0\0\5token")), "plain.auth is \"token\"");
    size = blob_of(BYTES_OF(REQUIRED)).size;
    memory[11] = CONFIG_FLAG_DEVELOPMENT;
    assert_refused(seal(size), "canonical"); /* the flag goes with boot.development */
    memory[11] = 2;
    assert_refused(seal(size), "has a flag");
    memory[9] = 2;
    assert_refused(seal(size), "has format 2");
    finish();
}

TEST(every_cut_and_every_changed_bit_is_refused)
{
    struct bytes blob;

    start();
    blob = rich_blob();
    for (size_t size = 0; size < blob.size; size++)
        assert_null(decode(bytes_first(blob, size)));
    for (size_t bit = 0; bit < 8 * blob.size; bit++) {
        bytes_copy(memory, blob);
        memory[bit / 8] ^= 1 << bit % 8;
        assert_null(decode(BYTES(memory, blob.size)));
    }
    finish();
}

TEST(the_development_key_sets_the_flag)
{
    size_t size = blob_of(BYTES_OF(REQUIRED "\x07\x09\x10"
                                            "boot.development\0\0\0\1\1"))
                      .size;
    struct config *config;

    start();
    assert_refused(BYTES(memory, size), "canonical");
    memory[11] = CONFIG_FLAG_DEVELOPMENT;
    config = decode(seal(size));
    assert_true(config && config->boot.development);
    config_free(fake.env.heap, config);
    finish();
}

static struct bytes signed_blob(struct bytes blob, uint8_t seed)
{
    struct writer error = writer_of(reason, sizeof reason);
    struct envelope envelope;

    require(envelope_open(blob, &envelope, &error));
    return envelope_sign(&arena, &envelope, &(struct secret_key){{seed}});
}

TEST(a_signature_names_its_key_and_keeps_the_fingerprint)
{
    struct writer error = writer_of(reason, sizeof reason);
    struct public_key second;
    struct config *bare, *resigned;

    start();
    require(signature_public_key(&(struct secret_key){{2}}, &second));
    bare = decode(blob_of(BYTES_OF(REQUIRED)));
    resigned = decode(signed_blob(signed_blob(blob_of(BYTES_OF(REQUIRED)), 1), 2));
    require(bare && resigned);
    assert_memory_equal(bare->fingerprint, resigned->fingerprint, CONFIG_FINGERPRINT_SIZE);
    assert_bytes_equal(resigned->signer, BYTES(second.bytes, sizeof second.bytes));

    assert_true(envelope_check_signer(bare->signer, NO_BYTES, &error));
    assert_true(envelope_check_signer(resigned->signer, resigned->signer, &error));
    assert_false(envelope_check_signer(bare->signer, resigned->signer, &error));
    assert_false(envelope_check_signer(BYTES(bare->fingerprint, SIGNATURE_KEY_SIZE), resigned->signer, &error));
    config_free(fake.env.heap, bare);
    config_free(fake.env.heap, resigned);
    finish();
}

TEST(a_signed_blob_that_is_cut_or_altered_is_refused)
{
    size_t bare_size = blob_of(BYTES_OF(REQUIRED)).size;
    struct bytes blob;

    start();
    blob = signed_blob(BYTES(memory, bare_size), 1);
    for (size_t i = 0; i < blob.size; i++) {
        assert_null(decode(bytes_first(blob, i)));
        bytes_copy(memory, blob);
        memory[i] ^= 1;
        assert_null(decode(BYTES(memory, blob.size)));
    }

    bytes_copy(memory, blob);
    memory[bare_size - TRAILER_SIZE - 1] = 'B'; /* another CA, under a right fingerprint */
    seal(bare_size);
    assert_refused(BYTES(memory, blob.size), "signature is wrong");
    finish();
}

TEST(a_changed_blob_with_a_right_fingerprint_is_refused_or_canonical)
{
    unsigned accepted = 0;
    struct bytes blob;

    start();
    blob = rich_blob();
    for (int round = 0; round < 10000; round++) {
        struct config *config;

        bytes_copy(memory, blob);
        for (uint32_t changes = 1 + fake_env_pick(&fake, 2); changes > 0; changes--)
            memory[fake_env_pick(&fake, (uint32_t)blob.size - TRAILER_SIZE)] += fake_env_pick(&fake, 9) - 4;
        config = decode(seal(blob.size));
        if (config)
            assert_bytes_equal(config_encode(&arena, config), BYTES(memory, blob.size));
        accepted += config != NULL;
        config_free(fake.env.heap, config);
    }
    assert_in_range(accepted, 100, 9000);
    finish();
}

TEST(decoding_survives_every_failed_allocation)
{
    struct config *config = NULL;
    struct bytes blob;

    start();
    blob = rich_blob();
    for (size_t failing = 1; !config; failing++) {
        fake.heap.fail_in = failing;
        config = decode(blob);
        require(config || strstr(reason, "not enough memory"));
    }
    config_free(fake.env.heap, config);
    finish();
}
