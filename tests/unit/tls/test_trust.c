#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"

static struct tls_rig rig;

static const char *objection_to(const struct tls_link *link)
{
    require(link->progress == TLS_DONE);
    return tls_standing_objection(rig.core, link->records, link->standing) ?: "";
}

static void assert_cannot_resume(const struct tls_link *earlier)
{
    tls_link_assert_refused(TLS_CONNECT(&rig, .resume = earlier->client), TLS_FAILURE_NO_CERTIFICATE, "no certificate");
}

TEST(a_ca_is_rotated_under_its_clients)
{
    tls_rig_init(&rig);
    tls_rig_start(&rig);

    /* It has the old one's name, so only its key tells them apart. */
    const struct test_certificate *next = TEST_ISSUE(rig.pki, .name = "Root", .usage = TEST_USAGE_CA);
    const struct test_certificate *renewed = TEST_ISSUE(rig.pki, .name = "device-8", .issuer = next);
    struct bytes both[] = {next->der, rig.ca->der};
    struct tls_link *old = TLS_CONNECT(&rig, .certificate = rig.device);
    struct tls_link *new;

    rig.settings.client_cas = both;
    rig.settings.client_ca_count = 2;
    tls_rig_change(&rig);
    new = TLS_CONNECT(&rig, .certificate = renewed);
    assert_string_equal(objection_to(old), "");
    tls_link_assert_carries(old, 100);
    tls_link_assert_admitted(TLS_CONNECT(&rig, .resume = old->client), "device-7");

    rig.settings.client_ca_count = 1;
    tls_rig_change(&rig);
    assert_string_equal(objection_to(old), "its CA is no longer in tls.client_ca");
    assert_string_equal(objection_to(new), "");
    assert_cannot_resume(old);
    tls_link_assert_admitted(TLS_CONNECT(&rig, .resume = new->client), "device-8");
    tls_link_destroy(old);
    tls_link_destroy(new);
    tls_rig_finish(&rig);
}

TEST(a_handshake_outlives_its_server_and_is_judged_by_the_next)
{
    struct tls_link *link;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    link = tls_link_create(&rig, (struct test_client_options){.certificate = rig.device});
    tls_link_deliver(link, test_client_output(link->client));
    test_client_output_sent(link->client, test_client_output(link->client).size);
    assert_int_equal(link->progress, TLS_NEED_MORE);

    rig.settings.client_cas = &TEST_ISSUE(rig.pki, .name = "Other CA", .usage = TEST_USAGE_CA)->der;
    tls_rig_change(&rig);
    assert_string_equal(objection_to(tls_link_run(link)), "its CA is no longer in tls.client_ca");
    assert_cannot_resume(link);
    tls_link_destroy(link);
    tls_rig_finish(&rig);
}

TEST(a_revoked_certificate_loses_its_connection_and_its_ticket_and_no_other_does)
{
    struct tls_subject subject;
    struct tls_link *stolen;
    struct tls_link *twin;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    stolen = TLS_CONNECT(&rig, .certificate = rig.device);
    twin = TLS_CONNECT(&rig, .certificate = TEST_ISSUE(rig.pki, .name = "device-7", .issuer = rig.ca));
    assert_null(tls_read_subject(rig.core, rig.device->der, &subject));
    assert_bytes_equal(BYTES(subject.name, subject.name_size), BYTES_OF("device-7"));
    assert_true(tls_standing_is_of(rig.core, stolen->standing, subject.digest));
    assert_false(tls_standing_is_of(rig.core, twin->standing, subject.digest));

    tls_core_set_revoked(rig.core, (struct digests){BYTES(&subject.digest, sizeof subject.digest)});
    assert_string_equal(objection_to(stolen), "its certificate is revoked");
    assert_string_equal(objection_to(twin), "");
    assert_cannot_resume(stolen);
    tls_link_assert_refused(TLS_CONNECT(&rig, .certificate = rig.device), TLS_FAILURE_REVOKED, "is revoked");

    tls_core_set_revoked(rig.core, (struct digests){0});
    assert_string_equal(objection_to(stolen), "");
    assert_non_null(tls_read_subject(rig.core, rig.ca->der, &subject));
    assert_non_null(tls_read_subject(rig.core, rig.device->key, &subject));
    tls_link_destroy(stolen);
    tls_link_destroy(twin);
    tls_rig_finish(&rig);
}

TEST(a_new_crl_reaches_the_live_clients_of_an_intermediate)
{
    tls_rig_init(&rig);
    tls_rig_start(&rig);

    const struct test_certificate *factory =
        TEST_ISSUE(rig.pki, .name = "Factory", .issuer = rig.ca, .usage = TEST_USAGE_CA);
    struct bytes crl = test_pki_crl(rig.pki, rig.ca, factory, rig.fake.env.unix_time_s + 1000);
    struct tls_link *below = TLS_CONNECT(&rig, .certificate = TEST_ISSUE(rig.pki, .name = "d", .issuer = factory));
    struct tls_link *beside = TLS_CONNECT(&rig, .certificate = rig.device);

    rig.settings.crls = &crl;
    rig.settings.crl_count = 1;
    tls_rig_change(&rig);
    assert_string_equal(objection_to(below), "its CA is revoked");
    assert_string_equal(objection_to(beside), "");

    rig.settings.identity_from_san_uri = true;
    tls_rig_change(&rig);
    assert_string_equal(objection_to(beside), "tls.identity has changed");
    tls_link_destroy(below);
    tls_link_destroy(beside);
    tls_rig_finish(&rig);
}

TEST(a_spare_that_cannot_be_set_up_changes_nothing)
{
    char room[LOG_LINE_MAX];
    struct writer error = writer_of(room, sizeof room);
    struct tls_server *server;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    rig.settings.credentials[0].key = rig.device->key;
    server = tls_server_create_after(&rig.fake.env, rig.server, &rig.settings, &error);
    require(server);
    assert_false(tls_core_prepare_spare(rig.core, server, &error));
    assert_non_null(strstr(writer_string(&error), "tls.cert and tls.key"));
    tls_server_destroy(&rig.fake.env, server);
    tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = rig.device), "device-7");
    tls_rig_finish(&rig);
}
