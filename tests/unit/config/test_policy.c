#include "config/change.h"
#include "config/policy.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define HASH                                                                                                     \
    "$6$c2FsdHNhbHRzYWx0$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" \
    "=="

static struct fake_env fake;
static struct arena arena;
static struct config config;

static void begin(void)
{
    fake_env_init(&fake, 1);
    arena = (struct arena){.heap = fake.env.heap};
    config_set_defaults(&config);
}

static void end(void)
{
    arena_clear(&arena);
    assert_int_equal(fake.heap.blocks, 0);
}

static struct access_entry entry_for(const struct access_state *state, enum access_kind kind, const char *name)
{
    enum realm realm = kind == ACCESS_ACCOUNT ? REALM_LOGIN : REALM_CERTIFICATE;

    return (struct access_entry){
        .kind = kind,
        .digest = access_name_digest(&state->key, realm, bytes_from_string(name)),
        .realm = realm,
        .name = bytes_from_string(name),
        .password_hash = kind == ACCESS_ACCOUNT ? BYTES_OF(HASH) : NO_BYTES,
    };
}

static struct access_state sample_state(void)
{
    static const char *const names[] = {"stolen", "lost", "ann"};
    struct access_state state = {.key = {{1, 2}}, .image = BYTES_OF("image"), .blob = BYTES_OF("blob")};
    uint64_t allowed[] = {access_name_digest(&state.key, REALM_CERTIFICATE, BYTES_OF("lost")),
                          access_name_digest(&state.key, REALM_CERTIFICATE, BYTES_OF("stolen"))};

    for (enum access_kind kind = ACCESS_REVOKED_NAME; kind <= ACCESS_ACCOUNT; kind++) {
        struct access_entry entry = entry_for(&state, kind, names[kind - ACCESS_REVOKED_NAME]);

        access_state_put(&arena, &state, &entry);
    }
    state.allowed = digests_of(&arena, allowed, ARRAY_SIZE(allowed));
    return state;
}

TEST(sets_of_digests_agree_with_a_bitmap)
{
    struct digests set = {0};
    uint64_t model = 0;

    begin();
    for (unsigned round = 0; round < 300; round++) {
        uint64_t values[8];
        size_t count = fake_env_pick(&fake, ARRAY_SIZE(values) + 1);
        bool adds = fake_env_pick(&fake, 2);

        for (size_t i = 0; i < count; i++) {
            uint64_t bit = fake_env_pick(&fake, 64);

            values[i] = bit << 58;
            model = adds ? model | UINT64_C(1) << bit : model & ~(UINT64_C(1) << bit);
        }
        set = (adds ? digests_with : digests_without)(&arena, set, digests_of(&arena, values, count));
        assert_true(digests_are_sound(set));
        for (uint64_t bit = 0; bit < 64; bit++)
            assert_int_equal(digests_have(set, bit << 58), model >> bit & 1);
    }
    end();
}

/* Disks hold these bytes, so neither their layout nor a name's digest may ever change. */
TEST(the_stored_form_is_fixed)
{
    struct access_state state = {.operators_only = true};
    struct access_entry entry = {ACCESS_REVOKED_NAME, 0x0807060504030201, 9, REALM_LOGIN, .name = BYTES_OF("a")};
    struct hash_key key = {{0x0706050403020101, 0x0f0e0d0c0b0a0908}};

    begin();
    assert_int_equal(access_state_encode(&arena, &(struct access_state){.key = key}).size, 0);
    access_state_put(&arena, &state, &entry);
    assert_bytes_equal(access_state_encode(&arena, &state), BYTES_OF("\1"
                                                                     "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                                                     "\0\0\0\0\0\0\0\0\1"
                                                                     "\1\1\2\3\4\5\6\7\10\11\0\0\0\0\0\0\0\1\1a"));

    /* The realm turns this key into that of SipHash's own first test vector. */
    assert_int_equal(access_name_digest(&key, REALM_LOGIN, NO_BYTES), 0x726fdb47dd0e0e31);
    end();
}

TEST(a_changed_or_shortened_state_is_refused_or_means_just_what_it_says)
{
    struct access_state state;
    struct bytes whole;
    unsigned refused = 0;

    begin();
    state = sample_state();
    whole = access_state_encode(&arena, &state);
    for (size_t i = 0; i < 9 * whole.size; i++) {
        struct arena scratch = {.heap = fake.env.heap};
        struct bytes copy = arena_copy(&scratch, whole);
        struct policy policy;

        if (i < 8 * whole.size)
            ((uint8_t *)copy.data)[i / 8] ^= 1 << i % 8;
        else
            copy.size = i - 8 * whole.size;
        if (access_state_decode(&scratch, copy, &state)) {
            assert_bytes_equal(access_state_encode(&scratch, &state), copy);
            assert_true(policy_build(&scratch, &config, &state, &policy));
        } else {
            refused++;
        }
        arena_clear(&scratch);
    }
    assert_true(refused > whole.size);
    end();
}

static const char *objection_to(const struct policy *policy, enum realm realm, enum role role, const char *name)
{
    return policy_objection(policy, &(struct identity){realm, role, bytes_from_string(name)}) ?: "";
}

TEST(a_policy_is_whole_or_is_not_built_and_keeps_the_realms_apart)
{
    static const struct bytes operators[] = {{(const uint8_t *)"op*", 3}};
    struct arena own = {0};
    struct access_state state;
    struct policy policy;

    begin();
    state = sample_state();
    config.roles.operators = (struct bytes_list){operators, 1};
    config.registry.mode = REGISTRY_ALLOWLIST;
    for (size_t failing = 1; failing == 1 || fake.heap.fail_in == 0; failing++) {
        arena_clear(&own);
        own = (struct arena){.heap = fake.env.heap};
        fake.heap.fail_in = failing;

        bool built = policy_build(&own, &config, &state, &policy);

        assert_int_equal(built, fake.heap.fail_in > 0);
    }
    assert_string_equal(objection_to(&policy, REALM_CERTIFICATE, ROLE_DEVICE, "stolen"), "it is revoked");
    assert_string_equal(objection_to(&policy, REALM_CERTIFICATE, ROLE_DEVICE, "lost"), "");
    assert_true(policy_has_holder(&policy, &(struct identity){REALM_CERTIFICATE, ROLE_DEVICE, BYTES_OF("lost")}));
    assert_string_equal(objection_to(&policy, REALM_CERTIFICATE, ROLE_OPERATOR, "op-2"), "");
    assert_string_equal(objection_to(&policy, REALM_CERTIFICATE, ROLE_OPERATOR, "lost"), "its role has changed");
    assert_string_equal(objection_to(&policy, REALM_LOGIN, ROLE_PLAIN, "lost"), "its account is removed");
    assert_string_equal(objection_to(&policy, REALM_LOGIN, ROLE_PLAIN, "ann"), "it is not on the allowlist");
    assert_string_equal(objection_to(&policy, REALM_ANONYMOUS, ROLE_PLAIN, "anonymous"), "plain.auth has changed");
    arena_clear(&own);
    end();
}

TEST(keys_that_need_a_boot_keep_their_running_values)
{
    static const struct address server = {{1}};
    struct config running;
    size_t differing = 0;

    begin();
    running = config;
    running.time.servers = (struct address_list){&server, 1};
    config.tls.port = 1;
    config.tls.allow_tls12 = true;
    config_keep_keys(&config, &running, CONFIG_AT_BOOT);
    for (size_t i = 0; i < config_schema.count; i++)
        differing += config_key_differs(&config_schema.keys[i], &config, &running);
    assert_int_equal(differing, 1);
    assert_true(config.tls.allow_tls12);
    assert_ptr_equal(config.time.servers.items, &server);
    end();
}
