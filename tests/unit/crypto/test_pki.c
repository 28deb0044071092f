#include "crypto/pki.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define START_S      1800000000
#define AFTER_2050_S 4000000000 /* where certificates change their way of writing a date */

static struct fake_env fake;
static struct arena arena;
static struct pki *pki;
static struct pki_credential authority;
static struct pki_credential server;

static struct pki_credential make(enum pki_purpose purpose, const char *name, const struct pki_credential *issuer)
{
    static const char *const hosts[] = {"broker.example", "192.0.2.1", "2001:db8::1"};
    size_t host_count = purpose == PKI_FOR_SERVER ? ARRAY_SIZE(hosts) : 0;
    struct pki_request request = {purpose,      bytes_from_string(name), hosts, host_count, START_S,
                                  AFTER_2050_S, .issuer = issuer};
    struct pki_credential made;

    require(pki_make_credential(pki, &request, &made));
    return made;
}

static void start(uint64_t seed)
{
    fake_env_init(&fake, seed);
    arena = (struct arena){.heap = fake.env.heap};
    pki = pki_open(&arena, fake.env.random);
    require(pki);
    authority = make(PKI_FOR_AUTHORITY, "authority", NULL);
    server = make(PKI_FOR_SERVER, "server", &authority);
}

static void finish(void)
{
    pki_close(pki);
    arena_clear(&arena);
    assert_int_equal(fake.heap.blocks, 0);
}

static const struct pki_item *read_back(const struct pki_item *item)
{
    struct pki_item *items = NULL;

    require(pki_read(pki, item->der, NULL, &items) == PKI_READ && items && !items->next);
    assert_int_equal(items->kind, item->kind);
    assert_bytes_equal(items->der, item->der);
    return items;
}

TEST(what_is_made_reads_back_with_its_facts)
{
    const struct pki_item *item;

    start(1);
    item = read_back(server.certificate);
    assert_string_equal(item->name, "/CN=server");
    assert_true(item->not_before_s == START_S && item->not_after_s == AFTER_2050_S);
    assert_true(item->serves_tls && !item->is_authority && item->key_type == PKI_KEY_ECDSA);
    assert_true(pki_names_host(item, "broker.example") && pki_names_host(item, "192.0.2.1") &&
                pki_names_host(item, "2001:db8::1"));
    assert_false(pki_names_host(item, "localhost") || pki_names_host(item, "192.0.2.2"));
    assert_true(pki_same_key(read_back(server.key), item));
    assert_false(pki_same_key(authority.key, item));
    assert_true(read_back(authority.certificate)->is_authority);
    assert_false(make(PKI_FOR_CLIENT, "client", &authority).certificate->serves_tls);

    item = read_back(pki_make_crl(pki, &authority, server.certificate, START_S, START_S + 1));
    assert_int_equal(item->not_after_s, START_S + 1);
    assert_true(pki_issued(authority.certificate, item));
    finish();
}

TEST(an_issuer_is_known_by_its_signature_and_not_its_name)
{
    start(1);
    assert_true(pki_issued(authority.certificate, server.certificate));
    assert_false(pki_issued(server.certificate, authority.certificate));
    assert_false(pki_issued(make(PKI_FOR_AUTHORITY, "authority", NULL).certificate, server.certificate));
    finish();
}

TEST(keys_come_from_the_randomness_that_is_passed_in)
{
    static const uint64_t seeds[] = {1, 1, 2};
    uint8_t keys[ARRAY_SIZE(seeds)][256] = {0};

    for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
        start(seeds[i]);
        bytes_copy(keys[i], bytes_first(server.key->der, sizeof keys[i]));
        finish();
    }
    assert_memory_equal(keys[0], keys[1], sizeof keys[0]);
    assert_memory_not_equal(keys[0], keys[2], sizeof keys[0]);
}

TEST(what_is_cut_short_is_unreadable)
{
    struct pki_item *items = NULL;

    start(1);
    for (size_t size = 0; size < server.key->der.size; size += 7) {
        assert_int_equal(pki_read(pki, bytes_first(server.key->der, size), "secret", &items), PKI_UNREADABLE);
        assert_int_equal(pki_read(pki, bytes_first(server.certificate->der, size), NULL, &items), PKI_UNREADABLE);
    }
    assert_null(items);
    finish();
}
