/* A device that returns without a ticket is spared the check of its chain's signatures, and no other check. */
#include <openssl/x509.h>

#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/core.h"

static struct tls_rig rig;

static void start(void)
{
    tls_rig_init(&rig);
    tls_rig_start(&rig);
}

static bool is_recognised(const struct test_certificate *certificate, const char *name)
{
    uint64_t before = rig.core->signed_chains->recognised;

    tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = certificate), name);
    return rig.core->signed_chains->recognised > before;
}

static void make_known(const struct test_certificate *certificate, const char *name)
{
    assert_false(is_recognised(certificate, name));
    assert_true(is_recognised(certificate, name));
}

static void assert_refused(const struct test_certificate *certificate, enum tls_failure failure, const char *words)
{
    tls_link_assert_refused(TLS_CONNECT(&rig, .certificate = certificate), failure, words);
}

TEST(a_known_chain_is_held_to_the_dates_of_all_its_certificates)
{
    start();

    int64_t now_s = rig.fake.env.unix_time_s;
    const struct test_certificate *factory =
        TEST_ISSUE(rig.pki, .name = "Factory", .issuer = rig.ca, .usage = TEST_USAGE_CA, .not_after_s = now_s + 100);
    const struct test_certificate *below = TEST_ISSUE(rig.pki, .name = "below", .issuer = factory);
    const struct test_certificate *brief =
        TEST_ISSUE(rig.pki, .name = "brief", .issuer = rig.ca, .not_before_s = now_s, .not_after_s = now_s + 100);

    make_known(below, "below");
    make_known(brief, "brief");
    rig.fake.env.unix_time_s = now_s + 99;
    assert_true(is_recognised(brief, "brief"));
    rig.fake.env.unix_time_s = now_s + 100;
    assert_refused(brief, TLS_FAILURE_EXPIRED, "certificate brief expired");
    assert_refused(below, TLS_FAILURE_EXPIRED, "CA Factory above certificate below expired");
    rig.fake.env.unix_time_s = now_s - 1;
    assert_refused(brief, TLS_FAILURE_EXPIRED, "is not valid before");
    tls_rig_finish(&rig);
}

TEST(a_known_chain_can_be_revoked)
{
    struct tls_subject subject;
    struct bytes crl;

    start();
    make_known(rig.device, "device-7");
    assert_null(tls_read_subject(rig.core, rig.device->der, &subject));
    tls_core_set_revoked(rig.core, (struct digests){BYTES(&subject.digest, sizeof subject.digest)});
    assert_refused(rig.device, TLS_FAILURE_REVOKED, "is revoked");
    tls_core_set_revoked(rig.core, (struct digests){0});
    assert_true(is_recognised(rig.device, "device-7"));

    crl = test_pki_crl(rig.pki, rig.ca, rig.device, rig.fake.env.unix_time_s + 1000);
    rig.settings.crls = &crl;
    rig.settings.crl_count = 1;
    tls_rig_change(&rig);
    assert_refused(rig.device, TLS_FAILURE_REVOKED, "is revoked");
    tls_rig_finish(&rig);
}

TEST(a_known_chain_goes_with_its_ca_even_if_the_next_has_the_same_name)
{
    start();
    make_known(rig.device, "device-7");
    rig.settings.client_cas = &TEST_ISSUE(rig.pki, .name = "Root", .usage = TEST_USAGE_CA)->der;
    tls_rig_change(&rig);
    assert_refused(rig.device, TLS_FAILURE_UNTRUSTED, "not in tls.client_ca");
    tls_rig_finish(&rig);
}

TEST(a_known_certificate_with_another_signature_is_refused_every_time)
{
    const ASN1_BIT_STRING *signature;

    start();
    make_known(rig.device, "device-7");
    X509_get0_signature(&signature, NULL, test_certificate_x509(rig.device));
    signature->data[signature->length - 1] ^= 1;
    assert_refused(rig.device, TLS_FAILURE_UNTRUSTED, "not in tls.client_ca");
    assert_refused(rig.device, TLS_FAILURE_UNTRUSTED, "not in tls.client_ca");
    tls_rig_finish(&rig);
}

TEST(a_known_certificate_is_useless_without_its_key)
{
    const struct test_certificate *other;
    struct tls_link *link;
    const uint8_t *der;
    X509 *shown;

    start();
    make_known(rig.device, "device-7");
    other = TEST_ISSUE(rig.pki, .name = "other", .issuer = rig.ca);

    /* A client checks that its key fits its certificate only when it is made. */
    link = tls_link_create(&rig, (struct test_client_options){.certificate = other});
    shown = test_certificate_x509(other);
    der = rig.device->der.data;
    require(d2i_X509(&shown, &der, (long)rig.device->der.size));
    tls_link_assert_refused(tls_link_run(link), TLS_FAILURE_MALFORMED, "bad signature");
    assert_int_equal(rig.core->signed_chains->recognised, 2);
    tls_rig_finish(&rig);
}

TEST(in_a_full_cache_a_new_chain_displaces_the_oldest_of_its_set)
{
    struct tls_signed_chains *chains;
    size_t changed_sets = 0;

    start();
    chains = rig.core->signed_chains;
    for (size_t set = 0; set < TLS_SIGNED_SETS; set++) {
        for (int way = 0; way < TLS_SIGNED_WAYS; way++)
            memset(chains->sets[set][way], way, TLS_SIGNED_DIGEST_SIZE);
    }
    make_known(rig.device, "device-7");
    for (size_t set = 0; set < TLS_SIGNED_SETS; set++) {
        int moved = chains->sets[set][1][0] == 0;

        changed_sets += moved;
        for (int way = 1; way < TLS_SIGNED_WAYS; way++)
            assert_int_equal(chains->sets[set][way][0], way - moved);
    }
    assert_int_equal(changed_sets, 1);
    tls_rig_finish(&rig);
}

TEST(a_ticket_does_not_carry_the_certificate)
{
    char names[] = "DNS:0123456789.0123456789.0123456789.0123456789.0123456789.0123456789.example";
    const struct test_certificate *devices[2];
    size_t sizes[2];

    start();
    devices[0] = TEST_ISSUE(rig.pki, .name = "d", .issuer = rig.ca);
    devices[1] = TEST_ISSUE(rig.pki, .name = "d", .issuer = rig.ca, .alternative_names = names);
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
        struct tls_link *link = TLS_CONNECT(&rig, .certificate = devices[i]);

        sizes[i] = test_client_status(link->client).ticket_size;
        tls_link_assert_admitted(link, "d");
    }
    assert_in_range(sizes[0], 1, devices[0]->der.size);
    assert_in_range(sizes[1], 1, sizes[0] + EVP_MAX_IV_LENGTH); /* a random number in it may tip the padding */
    tls_rig_finish(&rig);
}
