/* What the files mean is tested beside Mosquitto itself, in tests/system. */
#include "image/mosquitto_acl.h"
#include "image/toml.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define HASH                                                          \
    "$6$c2FsdHNhbHRzYWx0$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" \
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="

static const char *const names[] = {"main", "d/a.conf", "passwd", "acl"};
static const char *const originals[] = {
    "password_file passwd\nacl_file acl\nlistener 1883 ::\nmax_connections 9\npersistent_client_expiration 1w\n"
    "include_dir d\nlog_dest stdout\n",
    "listener 8883\ncertfile c\nkeyfile k\ncapath d\nrequire_certificate true\nuse_identity_as_username true\n",
    "bob:" HASH "\nc++:" HASH "\n",
    "topic a\nuser bob\ntopic read b/+/#\ntopic deny b/{/c\npattern write %u/%c\npattern deny %u/x\npattern n\n",
};

static struct fake_env fake;
static char files[ARRAY_SIZE(names)][512];

static const char *locate(struct mosquitto_host *host, const char *written)
{
    (void)host;
    return written;
}

static const char *read_file(struct mosquitto_host *host, const char *path, struct bytes *contents)
{
    (void)host;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        *contents = bytes_from_string(files[i]);
        if (strcmp(path, names[i]) == 0)
            return NULL;
    }
    return "it is not there";
}

static const char *list_folder(struct mosquitto_host *host, const char *path, const char ***listed, size_t *count)
{
    static const char *entries[] = {"a.conf", "0123abcd.0", "other.pem"};

    (void)host;
    (void)path;
    *listed = entries;
    *count = ARRAY_SIZE(entries);
    return NULL;
}

static void restore_files(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        memcpy(files[i], originals[i], strlen(originals[i]) + 1);
}

static struct mosquitto_result import(struct arena *arena)
{
    struct mosquitto_host host = {locate, read_file, list_folder, .arena = arena};

    *arena = (struct arena){.heap = fake.env.heap};
    return mosquitto_import(&host, "main");
}

TEST(no_configuration_comes_of_a_run_that_lacked_memory)
{
    restore_files();
    for (size_t allocation = 1;; allocation++) {
        struct mosquitto_result result;
        struct arena arena;

        fake_env_init(&fake, 1);
        fake.heap.fail_in = allocation;
        result = import(&arena);
        assert_int_equal(result.configuration.size > 0, fake.heap.fail_in > 0);
        arena_clear(&arena);
        if (fake.heap.fail_in > 0) {
            assert_int_equal(result.listeners, 2);
            assert_int_equal(result.users, 2);
            return;
        }
    }
}

TEST(damaged_files_give_an_error_or_sound_toml)
{
    static const char nasty[] = "\"\\\n\r\t #+/%{*:$[]=0\x7f\xc3";

    fake_env_init(&fake, 1);
    for (unsigned run = 0; run < 2000; run++) {
        char *file = files[fake_env_pick(&fake, ARRAY_SIZE(files))];
        struct mosquitto_result result;
        struct toml_error error;
        struct arena arena;
        bool has_error = false;

        restore_files();
        file[fake_env_pick(&fake, (uint32_t)strlen(file))] = nasty[fake_env_pick(&fake, sizeof nasty)];
        result = import(&arena);
        for (const struct mosquitto_note *note = result.notes; note; note = note->next)
            has_error |= note->is_error;
        assert_int_equal(has_error, result.configuration.size == 0);
        assert_true(has_error || toml_parse(&arena, result.configuration, &error));
        arena_clear(&arena);
    }
}

TEST(filters_overlap_if_any_topic_could_match_both)
{
    static const struct {
        const char *a;
        const char *b;
        bool overlap;
    } cases[] = {
        {"a/b", "a/+", true}, {"a", "a/#", true},        {"a/b", "a/c", false},       {"a", "a/+", false},
        {"a/", "a", false},   {"a/{id}", "a/+/+", true}, {"a/{id}", "b/{id}", false}, {"#", "x/y/z", true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct bytes a = bytes_from_string(cases[i].a);
        struct bytes b = bytes_from_string(cases[i].b);

        assert_int_equal(acl_may_overlap(a, b), cases[i].overlap);
        assert_int_equal(acl_may_overlap(b, a), cases[i].overlap);
    }
}
