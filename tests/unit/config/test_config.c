#include "config/schema.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;

static bool matches_naively(const char *pattern, const char *name)
{
    if (*pattern == '*')
        return matches_naively(pattern + 1, name) || (*name && matches_naively(pattern, name + 1));
    return *pattern == *name && (!*name || matches_naively(pattern + 1, name + 1));
}

TEST(patterns_match_as_a_naive_matcher_says)
{
    unsigned matched = 0;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 50000; round++) {
        char texts[2][8] = {0};
        bool expected;

        for (size_t which = 0; which < ARRAY_SIZE(texts); which++) {
            for (size_t i = fake_env_pick(&fake, sizeof texts[0]); i-- > 0;)
                texts[which][i] = "ab*"[fake_env_pick(&fake, 3)];
        }
        expected = matches_naively(texts[0], texts[1]);
        assert_int_equal(config_pattern_matches(bytes_from_string(texts[0]), bytes_from_string(texts[1])), expected);
        matched += expected;
    }
    assert_true(matched > 5000);
}

TEST(a_certificate_is_a_device_unless_it_is_named)
{
    const struct bytes operators[] = {BYTES_OF("ops-*")};
    const struct bytes services[] = {BYTES_OF("backend"), BYTES_OF("*-1")};
    struct config config;

    config_set_defaults(&config);
    assert_int_equal(config_certificate_role(&config, BYTES_OF("operator")), ROLE_DEVICE);
    config.roles = (struct config_roles){{operators, 1}, {services, 2}};
    assert_int_equal(config_certificate_role(&config, BYTES_OF("ops-1")), ROLE_OPERATOR);
    assert_int_equal(config_certificate_role(&config, BYTES_OF("backend")), ROLE_SERVICE);
    assert_int_equal(config_certificate_role(&config, BYTES_OF("backend2")), ROLE_DEVICE);
}

static struct config_who who_of(const char *text)
{
    struct config_who who;

    require(config_parse_who(bytes_from_string(text), &who));
    return who;
}

TEST(who_takes_every_documented_form_and_no_other)
{
    static const char *const wrong[] = {"",      "role:", "role:admin", "usr:bob",
                                        "cert:", "user:", "ip:",        "ip:10.0.0.0/33"};
    struct config_who who;

    assert_int_equal(who_of("*").kind, WHO_EVERYONE);
    assert_true(who_of("role:plain").kind == WHO_ROLE && who_of("role:plain").role == ROLE_PLAIN);
    assert_true(who_of("service").kind == WHO_ROLE && who_of("service").role == ROLE_SERVICE);
    assert_true(who_of("cert:service").kind == WHO_REALM && who_of("cert:service").realm == REALM_CERTIFICATE);
    assert_true(who_of("pump-*").kind == WHO_REALM && who_of("pump-*").realm == REALM_CERTIFICATE);
    assert_bytes_equal(who_of("pump-*").pattern, BYTES_OF("pump-*"));
    assert_bytes_equal(who_of("cert:urn:pump:1").pattern, BYTES_OF("urn:pump:1"));
    assert_int_equal(who_of("user:bob").realm, REALM_LOGIN);
    assert_int_equal(who_of("anonymous").realm, REALM_ANONYMOUS);
    assert_int_equal(who_of("ip:fd00::/8").network.length, 8);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_false(config_parse_who(bytes_from_string(wrong[i]), &who));
}

static void check_schema(const struct config_schema *schema)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        assert_true(key->tag > (key == schema->keys ? 0 : key[-1].tag));
        assert_in_range(strlen(key->name), 1, UINT8_MAX);
        assert_int_equal(key->help[strlen(key->help) - 1], '.');
        if ((key->type == CONFIG_NUMBER || key->type == CONFIG_CHOICE) && !key->or_zero)
            assert_in_range(key->preset, key->min, key->max);
        for (const struct config_key *earlier = schema->keys; earlier < key; earlier++) {
            assert_string_not_equal(earlier->name, key->name);
            assert_int_not_equal(earlier->offset, key->offset);
        }
        if (key->record)
            check_schema(key->record);
    }
}

TEST(the_schema_is_in_order)
{
    check_schema(&config_schema);
}

TEST(the_defaults_open_only_tls_and_sit_above_real_use)
{
    struct config_listener listeners[CONFIG_LISTENERS_MAX];
    struct config config;

    config_set_defaults(&config);
    assert_int_equal(config_listeners(&config, listeners), 1);
    assert_true(listeners[0].tls && *listeners[0].port == 8883);
    assert_false(config.tls.password_login || config.tls.allow_tls12);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct config_role_limits *limits = &config.limits.role[role];

        assert_true(limits->retained > 12500 && limits->subscriptions > 100000 && limits->queue_messages > 100000);
        assert_true(limits->queue_bytes >= 4 * config.limits.max_packet_bytes);
        assert_int_equal(limits->messages_per_s, 0);
    }
}
