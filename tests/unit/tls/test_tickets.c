#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/core.h"

#define LIFETIME_MS (TLS_RIG_TICKET_LIFETIME_S * UINT64_C(1000))

static struct tls_rig rig;
static struct tls_link *first;
static bool tls12;

/* Runs the test once for each version, on a rig that is not yet started. */
#define TEST_BOTH_VERSIONS(name)             \
    static void name##_once(void);           \
    TEST(name)                               \
    {                                        \
        for (int i = 0; i <= 1; i++) {       \
            tls12 = i;                       \
            tls_rig_init(&rig);              \
            rig.settings.allow_tls12 = true; \
            name##_once();                   \
            tls_link_destroy(first);         \
            tls_rig_finish(&rig);            \
        }                                    \
    }                                        \
    static void name##_once(void)

static void start_and_connect(const struct test_certificate *certificate)
{
    tls_rig_start(&rig);
    first = TLS_CONNECT(&rig, .certificate = certificate, .only_tls12 = tls12);
    assert_int_equal(first->progress, TLS_DONE);
}

static struct tls_link *come_back(const struct tls_link *earlier, const struct test_certificate *certificate)
{
    return TLS_CONNECT(&rig, .resume = earlier->client, .certificate = certificate, .only_tls12 = tls12);
}

static void assert_resumes(const struct tls_link *earlier, const char *name)
{
    struct tls_link *link = come_back(earlier, NULL);

    assert_true(test_client_status(link->client).resumed);
    tls_link_assert_admitted(link, name);
}

static void assert_ticket_is_ignored(const struct tls_link *earlier)
{
    tls_link_assert_refused(come_back(earlier, NULL), TLS_FAILURE_NO_CERTIFICATE, "no certificate");
}

static void pass_ms(uint64_t ms)
{
    fake_env_advance_ms(&rig.fake, ms);
    tls_core_maintain(rig.core);
}

TEST_BOTH_VERSIONS(one_ticket_brings_back_the_name)
{
    struct tls_link *second;

    start_and_connect(rig.device);
    assert_int_equal(test_client_status(first->client).tickets, 1);
    second = come_back(first, NULL);
    assert_int_equal(test_client_status(second->client).tickets, tls12 ? 0 : 1);
    assert_resumes(second, "device-7");
    tls_link_assert_admitted(second, "device-7");
}

TEST_BOTH_VERSIONS(a_lifetime_of_0_turns_tickets_off)
{
    rig.settings.ticket_lifetime_s = 0;
    start_and_connect(rig.device);
    assert_int_equal(test_client_status(first->client).tickets, 0);
    tls_link_assert_carries(first, 10);
    assert_ticket_is_ignored(first);
}

TEST_BOTH_VERSIONS(a_ticket_outlives_a_rotation_but_renewal_adds_no_time)
{
    struct tls_link *late;
    struct tls_link *renewed;

    start_and_connect(rig.device);
    pass_ms(LIFETIME_MS - 1);
    late = TLS_CONNECT(&rig, .certificate = rig.device, .only_tls12 = tls12);
    renewed = come_back(first, NULL);
    assert_resumes(renewed, "device-7");
    pass_ms(1);
    assert_int_equal(rig.server->ticket_keys.newest, 2);
    assert_ticket_is_ignored(first);
    assert_ticket_is_ignored(renewed);
    pass_ms(LIFETIME_MS - 2);
    assert_resumes(late, "device-7");
    tls_link_destroy(late);
    tls_link_destroy(renewed);
}

TEST_BOTH_VERSIONS(two_rotations_destroy_a_key)
{
    start_and_connect(rig.device);
    tls_ticket_keys_rotate(&rig.server->ticket_keys, rig.fake.env.random);
    assert_resumes(first, "device-7");
    tls_ticket_keys_rotate(&rig.server->ticket_keys, rig.fake.env.random);
    assert_ticket_is_ignored(first);
}

TEST_BOTH_VERSIONS(the_machines_own_date_plays_no_part)
{
    const struct test_certificate *ca = TEST_ISSUE(rig.pki, .name = "Old", .usage = TEST_USAGE_CA, .not_before_s = 1);

    rig.settings.client_cas = &ca->der;
    rig.fake.env.unix_time_s = 1000000000;
    start_and_connect(TEST_ISSUE(rig.pki, .name = "a", .issuer = ca, .not_before_s = 1));
    assert_resumes(first, "a");
}

TEST_BOTH_VERSIONS(an_expired_certificate_cannot_resume_but_its_successor_gets_in)
{
    int64_t soon = rig.fake.env.unix_time_s + 60;
    const struct test_certificate *device = TEST_ISSUE(rig.pki, .name = "a", .issuer = rig.ca, .not_after_s = soon);

    start_and_connect(device);
    pass_ms(59000);
    assert_resumes(first, "a");
    pass_ms(2000);
    tls_link_assert_refused(come_back(first, device), TLS_FAILURE_EXPIRED, "certificate a expired");
    tls_link_assert_admitted(come_back(first, rig.device), "device-7");
}

TEST_BOTH_VERSIONS(an_expired_intermediate_ends_resumption)
{
    int64_t soon = rig.fake.env.unix_time_s + 60;
    const struct test_certificate *ca =
        TEST_ISSUE(rig.pki, .name = "Factory", .issuer = rig.ca, .usage = TEST_USAGE_CA, .not_after_s = soon);

    start_and_connect(TEST_ISSUE(rig.pki, .name = "a", .issuer = ca));
    assert_resumes(first, "a");
    pass_ms(61000);
    assert_ticket_is_ignored(first);
}

TEST_BOTH_VERSIONS(revocation_anywhere_in_the_chain_ends_resumption)
{
    const struct test_certificate *ca =
        TEST_ISSUE(rig.pki, .name = "Factory", .issuer = rig.ca, .usage = TEST_USAGE_CA);
    const struct test_certificate *device = TEST_ISSUE(rig.pki, .name = "a", .issuer = ca);
    int64_t soon = rig.fake.env.unix_time_s + 60;
    struct bytes crl = test_pki_crl(rig.pki, ca, device, soon);

    start_and_connect(device);
    rig.settings.crls = &crl;
    rig.settings.crl_count = 1;
    tls_rig_change(&rig);
    tls_link_assert_refused(come_back(first, device), TLS_FAILURE_REVOKED, "certificate a is revoked");

    crl = test_pki_crl(rig.pki, rig.ca, ca, soon);
    tls_rig_change(&rig);
    tls_link_assert_refused(come_back(first, device), TLS_FAILURE_REVOKED, "CA Factory above");

    crl = test_pki_crl(rig.pki, rig.ca, rig.device, soon);
    rig.settings.refuse_stale_crl = true;
    tls_rig_change(&rig);
    assert_resumes(first, "a");
    pass_ms(61000);
    assert_ticket_is_ignored(first);
}

TEST_BOTH_VERSIONS(a_ticket_without_a_certificate_stays_nameless)
{
    rig.settings.certificate_optional = true;
    start_and_connect(NULL);
    assert_resumes(first, "");
    rig.settings.certificate_optional = false;
    tls_rig_change(&rig);
    assert_ticket_is_ignored(first);
}

TEST_BOTH_VERSIONS(a_new_record_size_is_honoured_despite_a_ticket)
{
    struct tls_link *link;

    start_and_connect(rig.device);
    link = TLS_CONNECT(&rig, .resume = first->client, .certificate = rig.device, .only_tls12 = tls12,
                       .max_fragment_size = 1024);
    tls_link_assert_carries(link, 5000);
    assert_in_range(test_client_status(link->client).largest_record, 1024, 1024 + 24);
    tls_link_destroy(link);
}

/* Tickets travel in the clear. This one is genuine, but does not fit the digest of the new suite. */
TEST(a_ticket_that_is_shown_but_not_used_lends_no_name)
{
    struct tls_link *link;

    tls12 = false;
    tls_rig_init(&rig);
    rig.settings.certificate_optional = true;
    start_and_connect(rig.device);
    link = TLS_CONNECT(&rig, .resume = first->client, .suites = "TLS_AES_256_GCM_SHA384");
    assert_false(test_client_status(link->client).resumed);
    tls_link_assert_admitted(link, "");
    tls_link_destroy(first);
    tls_rig_finish(&rig);
}
