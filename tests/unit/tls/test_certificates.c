#include "base/date.h"
#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"

#define DAY_MS (UINT64_C(1000) * SECONDS_PER_DAY)

#define ISSUE(...)    TEST_ISSUE(rig.pki, __VA_ARGS__)
#define ISSUE_CA(...) ISSUE(.usage = TEST_USAGE_CA, __VA_ARGS__)

static struct tls_rig rig;

static int64_t in_days(int days)
{
    return rig.fake.env.unix_time_s + (int64_t)days * SECONDS_PER_DAY;
}

static void start(void)
{
    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
}

static void assert_admitted(const struct test_certificate *certificate, const char *name)
{
    for (int tls12 = 0; tls12 <= 1; tls12++)
        tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = certificate, .only_tls12 = tls12), name);
}

static void assert_refused(const struct test_certificate *certificate, enum tls_failure failure,
                           const char *description)
{
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        struct tls_link *link = TLS_CONNECT(&rig, .certificate = certificate, .only_tls12 = tls12);

        assert_true(test_client_status(link->client).alert > 0);
        tls_link_assert_refused(link, failure, description);
    }
}

TEST(only_a_client_certificate_from_a_configured_ca_gets_in)
{
    const struct test_certificate *server;

    tls_rig_init(&rig);
    start();
    server = ISSUE(.name = "web", .issuer = rig.ca, .usage = TEST_USAGE_SERVER);
    assert_admitted(rig.device, "device-7");
    assert_refused(NULL, TLS_FAILURE_NO_CERTIFICATE, "client sent no certificate");
    assert_refused(ISSUE(.name = "a", .issuer = ISSUE_CA(.name = "Other")), TLS_FAILURE_UNTRUSTED,
                   "certificate a is signed by a CA called Other that is not in tls.client_ca");
    assert_refused(ISSUE(.name = "a", .issuer = ISSUE_CA(.name = "Root")), TLS_FAILURE_UNTRUSTED,
                   "certificate a is signed by a CA called Root that");
    assert_refused(ISSUE(.name = "self"), TLS_FAILURE_UNTRUSTED, "certificate self is signed by");
    assert_refused(server, TLS_FAILURE_UNTRUSTED, "certificate web is not valid for client use");
    assert_refused(ISSUE(.name = "operator", .issuer = rig.device), TLS_FAILURE_UNTRUSTED, "certificate operator");
    assert_refused(ISSUE(.name = "a", .issuer = rig.ca, .key_type = TEST_KEY_RSA_1024), TLS_FAILURE_UNTRUSTED,
                   "too weak");
    tls_rig_finish(&rig);
}

TEST(an_optional_certificate_must_still_be_good)
{
    tls_rig_init(&rig);
    rig.settings.certificate_optional = true;
    start();
    assert_admitted(NULL, "");
    assert_admitted(rig.device, "device-7");
    assert_refused(ISSUE(.name = "self"), TLS_FAILURE_UNTRUSTED, "certificate self");

    rig.settings.client_ca_count = 0;
    start();
    assert_admitted(NULL, "");
    assert_refused(rig.device, TLS_FAILURE_UNTRUSTED, "certificate device-7");
    tls_rig_finish(&rig);
}

TEST(dates_are_judged_by_the_brokers_clock)
{
    const struct test_certificate *ca;
    const struct test_certificate *device;
    int64_t new_year = date_to_unix(&(struct date){.year = 2020, .month = 1, .day = 1});

    tls_rig_init(&rig);
    start();
    device = ISSUE(.name = "a", .issuer = rig.ca, .not_before_s = 1, .not_after_s = new_year);
    assert_refused(device, TLS_FAILURE_EXPIRED, "certificate a expired on 2020-01-01T00:00:00Z");

    ca = ISSUE_CA(.name = "Factory", .issuer = rig.ca, .not_after_s = in_days(4));
    device = ISSUE(.name = "b", .issuer = ca, .not_before_s = in_days(2));
    assert_refused(device, TLS_FAILURE_EXPIRED, ", and the broker's clock says 20");
    fake_env_advance_ms(&rig.fake, 3 * DAY_MS);
    assert_admitted(device, "b");
    fake_env_advance_ms(&rig.fake, 3 * DAY_MS);
    assert_refused(device, TLS_FAILURE_EXPIRED, "CA Factory above certificate b expired on");
    tls_rig_finish(&rig);
}

TEST(paths_are_built_through_intermediates_both_ways)
{
    static const char *const names[] = {"1", "2", "3", "4", "5", "6", "7"};
    const struct test_certificate *cas[ARRAY_SIZE(names)];
    const struct test_certificate *device;
    struct bytes configured[3];

    tls_rig_init(&rig);
    for (size_t i = 0; i < ARRAY_SIZE(cas); i++)
        cas[i] = ISSUE_CA(.name = names[i], .issuer = i > 0 ? cas[i - 1] : rig.ca);
    device = ISSUE(.name = "a", .issuer = cas[1]);
    rig.settings.credentials[0] = tls_rig_credential(ISSUE(.name = "s", .issuer = cas[1], .usage = TEST_USAGE_SERVER));
    start();
    assert_admitted(device, "a");
    assert_admitted(ISSUE(.name = "deep", .issuer = cas[5]), "deep");
    assert_refused(ISSUE(.name = "deeper", .issuer = cas[6]), TLS_FAILURE_UNTRUSTED, "too long");
    tls_link_assert_refused(TLS_CONNECT(&rig, .certificate = device, .omit_intermediates = true), TLS_FAILURE_UNTRUSTED,
                            "a CA called 2 ");

    configured[0] = cas[1]->der;
    configured[1] = rig.ca->der;
    configured[2] = cas[0]->der;
    rig.settings.client_cas = configured;
    rig.settings.client_ca_count = ARRAY_SIZE(configured);
    start();
    tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = device, .omit_intermediates = true), "a");

    rig.settings.client_ca_count = 1;
    start();
    assert_admitted(device, "a");
    assert_refused(rig.device, TLS_FAILURE_UNTRUSTED, "a CA called Root");
    assert_refused(ISSUE(.name = "s", .issuer = cas[1], .usage = TEST_USAGE_SERVER), TLS_FAILURE_UNTRUSTED,
                   "client use");
    tls_rig_finish(&rig);
}

TEST(the_ca_that_ends_a_path_is_held_to_its_dates_and_uses)
{
    tls_rig_init(&rig);
    for (int is_root = 0; is_root <= 1; is_root++) {
        const struct test_certificate *above = is_root ? NULL : rig.ca;
        const struct test_certificate *brief =
            ISSUE_CA(.name = "Brief", .issuer = above, .not_before_s = in_days(2), .not_after_s = in_days(4));
        const struct test_certificate *web = ISSUE(.name = "Web", .issuer = above, .usage = TEST_USAGE_CA_OF_SERVERS);
        const struct test_certificate *device = ISSUE(.name = "a", .issuer = brief);

        rig.settings.client_cas = &brief->der;
        start();
        assert_refused(device, TLS_FAILURE_EXPIRED, "CA Brief above certificate a is not valid before");
        fake_env_advance_ms(&rig.fake, 3 * DAY_MS);
        assert_admitted(device, "a");
        fake_env_advance_ms(&rig.fake, DAY_MS);
        assert_refused(device, TLS_FAILURE_EXPIRED, "CA Brief above certificate a expired on");

        rig.settings.client_cas = &web->der;
        start();
        assert_refused(ISSUE(.name = "b", .issuer = web), TLS_FAILURE_UNTRUSTED,
                       "CA Web above certificate b is not valid for client use");
    }
    tls_rig_finish(&rig);
}

TEST(the_name_is_one_printable_cn)
{
    static const char *const unprintable[] = {"a\nb", "\x7f", "a\xc2\x9b"};
    char long_name[IDENTITY_NAME_MAX + 2] = {0};

    tls_rig_init(&rig);
    start();
    assert_admitted(ISSUE(.name = "K\xc3\xbc"
                                  "che 1/+",
                          .issuer = rig.ca),
                    "K\xc3\xbc"
                    "che 1/+");
    assert_refused(ISSUE(.name = "a", .second_name = "operator", .issuer = rig.ca), TLS_FAILURE_BAD_NAME,
                   "certificate a has more than one CN");
    assert_refused(ISSUE(.issuer = rig.ca), TLS_FAILURE_BAD_NAME, "certificate /O=Tests has no CN");
    assert_refused(ISSUE(.name = "", .issuer = rig.ca), TLS_FAILURE_BAD_NAME, "empty");
    assert_refused(ISSUE(.name = "operator\0x", .name_size = 10, .issuer = rig.ca), TLS_FAILURE_BAD_NAME, "printable");
    for (size_t i = 0; i < ARRAY_SIZE(unprintable); i++)
        assert_refused(ISSUE(.name = unprintable[i], .issuer = rig.ca), TLS_FAILURE_BAD_NAME, "printable");

    memset(long_name, 'n', IDENTITY_NAME_MAX);
    assert_admitted(ISSUE(.name = long_name, .issuer = rig.ca), long_name);
    long_name[IDENTITY_NAME_MAX] = 'n';
    assert_refused(ISSUE(.name = long_name, .issuer = rig.ca), TLS_FAILURE_BAD_NAME, "longer than 255 bytes");
    tls_rig_finish(&rig);
}

TEST(the_name_can_be_the_one_san_uri)
{
    tls_rig_init(&rig);
    rig.settings.identity_from_san_uri = true;
    start();
    assert_admitted(ISSUE(.name = "a", .alternative_names = "DNS:b,URI:urn:c", .issuer = rig.ca), "urn:c");
    assert_admitted(ISSUE(.alternative_names = "URI:spiffe://fleet/7", .issuer = rig.ca), "spiffe://fleet/7");
    assert_refused(rig.device, TLS_FAILURE_BAD_NAME, "certificate device-7 has no SAN URI");
    assert_refused(ISSUE(.alternative_names = "URI:urn:a,URI:urn:b", .issuer = rig.ca), TLS_FAILURE_BAD_NAME,
                   "more than one SAN URI");
    assert_refused(ISSUE(.alternative_names = "URI:urn:\xff", .issuer = rig.ca), TLS_FAILURE_BAD_NAME, "UTF-8");
    tls_rig_finish(&rig);
}

TEST(crls_apply_at_every_level_and_need_not_exist)
{
    const struct test_certificate *good;
    const struct test_certificate *bad;
    const struct test_certificate *stolen;
    const struct test_certificate *unlisted;
    struct bytes crls[4];

    tls_rig_init(&rig);
    good = ISSUE_CA(.name = "Good", .issuer = rig.ca);
    bad = ISSUE_CA(.name = "Bad", .issuer = rig.ca);
    stolen = ISSUE(.name = "stolen", .issuer = good);
    unlisted = ISSUE(.name = "c", .issuer = ISSUE_CA(.name = "No CRL", .issuer = rig.ca));
    crls[0] = test_pki_crl(rig.pki, rig.ca, rig.device, in_days(30));
    crls[1] = test_pki_crl(rig.pki, rig.ca, bad, in_days(-1));
    crls[2] = test_pki_crl(rig.pki, good, stolen, in_days(30));
    crls[3] = test_pki_crl(rig.pki, good, unlisted, in_days(30)); /* its serial, but not its issuer */
    rig.settings.crls = crls;
    rig.settings.crl_count = ARRAY_SIZE(crls);
    rig.settings.refuse_stale_crl = true;
    start();
    assert_refused(rig.device, TLS_FAILURE_REVOKED, "certificate device-7 is revoked");
    assert_refused(stolen, TLS_FAILURE_REVOKED, "certificate stolen is revoked");
    assert_refused(ISSUE(.name = "a", .issuer = bad), TLS_FAILURE_REVOKED, "CA Bad above certificate a is revoked");
    assert_admitted(ISSUE(.name = "b", .issuer = good), "b");
    assert_admitted(unlisted, "c");
    tls_rig_finish(&rig);
}

/* Keeps the appointments that `tls_core_maintain` makes, as a node does. */
static void live_for_days(int days)
{
    struct instant end = instant_plus_ms(rig.fake.env.now, days * DAY_MS);

    while (!instant_reached(end, rig.fake.env.now)) {
        struct instant next = instant_earlier(tls_core_maintain(rig.core), end);

        require(!instant_reached(next, rig.fake.env.now));
        fake_env_advance_ms(&rig.fake, instant_us_between(rig.fake.env.now, next) / US_PER_MS);
    }
}

TEST(a_stale_crl_admits_by_default_after_a_week_of_warnings)
{
    const struct test_certificate *stolen;
    struct bytes crl;

    tls_rig_init(&rig);
    stolen = ISSUE(.name = "stolen", .issuer = rig.ca);
    crl = test_pki_crl(rig.pki, rig.ca, stolen, in_days(10));
    rig.settings.crls = &crl;
    rig.settings.crl_count = 1;
    start();
    live_for_days(3);
    assert_int_equal(rig.fake.log.size, 0);
    live_for_days(1);
    assert_true(fake_env_logged(&rig.fake, "tls: the CRL of Root expires on "));
    assert_false(fake_env_logged(&rig.fake, "expired"));
    live_for_days(7);
    assert_true(fake_env_logged(&rig.fake, "tls: the CRL of Root expired on "));
    assert_admitted(rig.device, "device-7");
    assert_refused(stolen, TLS_FAILURE_REVOKED, "revoked");

    rig.settings.refuse_stale_crl = true;
    start();
    assert_refused(rig.device, TLS_FAILURE_EXPIRED, "tls.refuse_stale_crl: the CRL of Root expired on");
    tls_rig_finish(&rig);
}

TEST(certificates_that_run_out_are_announced_a_month_ahead)
{
    tls_rig_init(&rig);
    rig.settings.client_cas = &ISSUE_CA(.name = "Old", .not_after_s = in_days(40))->der;
    rig.settings.credentials[0] = tls_rig_credential(
        ISSUE(.name = "broker", .issuer = rig.ca, .usage = TEST_USAGE_SERVER, .not_after_s = in_days(29)));
    rig.settings.ticket_lifetime_s = 0;
    start();
    live_for_days(1);
    assert_true(fake_env_logged(&rig.fake, "tls: the server's certificate broker expires on "));
    assert_false(fake_env_logged(&rig.fake, "Old"));
    live_for_days(10);
    assert_true(fake_env_logged(&rig.fake, "tls: the client CA Old expires on "));
    tls_rig_finish(&rig);
}

static void assert_unusable(const struct tls_settings *settings, const char *reason)
{
    char room[LOG_LINE_MAX];
    struct writer error = writer_of(room, sizeof room);
    struct tls_server *server = tls_server_create(&rig.fake.env, settings, &error);

    assert_null(server ? tls_core_create(&rig.fake.env, server, &error) : NULL);
    tls_server_destroy(&rig.fake.env, server);
    assert_bytes_equal(bytes_first(writer_bytes(&error), strlen(reason)), bytes_from_string(reason));
}

TEST(unusable_settings_are_named)
{
    struct bytes rubbish = BYTES_OF("\x30\3\2\1\0");
    struct tls_settings settings;

    tls_rig_init(&rig);
    assert_unusable(&(struct tls_settings){0}, "cannot set up tls.cert and tls.key: missing");
    assert_unusable(&(struct tls_settings){.crls = &rubbish, .crl_count = 1}, "CRL 1 of tls.crl cannot be read");
    settings = rig.settings;
    settings.client_cas = &rubbish;
    assert_unusable(&settings, "cannot set up tls.client_ca");
    settings.credentials[1] = settings.credentials[0];
    assert_unusable(&settings, "cannot set up tls.second_cert");
    settings.credentials[0].key = rig.device->key;
    assert_unusable(&settings, "cannot set up tls.cert and tls.key: private key mismatch");
    settings.credentials[0].key = rubbish;
    assert_unusable(&settings, "cannot set up tls.cert");
    tls_rig_finish(&rig);
}
