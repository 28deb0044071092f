/* OpenSSL gets an allocator that counts, and that fails on demand while the server is running. */
#include <openssl/crypto.h>
#include <stdlib.h>

#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"

static struct tls_rig rig;

static struct {
    size_t blocks;
    bool in_server;
    size_t allowed; /* allocations until the failure */
    bool stays_empty;
    bool has_failed;
} library = {.allowed = SIZE_MAX};

static bool must_fail(void)
{
    if (!library.in_server || (library.has_failed && !library.stays_empty))
        return false;
    if (library.allowed > 0) {
        library.allowed--;
        return false;
    }
    library.has_failed = true;
    rig.fake.heap.heap.capacity = rig.fake.heap.used + 32 * KIB; /* in the kernel, the two are one heap */
    return true;
}

static void *library_malloc(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    if (size == 0 || must_fail())
        return NULL;
    library.blocks++;
    return malloc(size);
}

static void library_free(void *block, const char *file, int line)
{
    (void)file;
    (void)line;
    library.blocks -= block != NULL;
    free(block);
}

static void *library_realloc(void *block, size_t size, const char *file, int line)
{
    if (!block)
        return library_malloc(size, file, line);
    if (size > 0)
        return must_fail() ? NULL : realloc(block, size);
    library_free(block, file, line);
    return NULL;
}

__attribute__((constructor)) static void replace_allocator(void)
{
    CRYPTO_set_mem_functions(library_malloc, library_realloc, library_free);
}

static void run_with_failures(struct tls_link *link)
{
    test_client_write(link->client, BYTES_OF("hello"));
    do {
        struct bytes output = test_client_output(link->client);

        library.in_server = true;
        tls_link_deliver(link, output);
        library.in_server = false;
        test_client_output_sent(link->client, output.size);
        test_client_feed(link->client, buffer_bytes(&link->to_client));
        buffer_clear(&link->to_client, link->env->heap);
    } while (test_client_output(link->client).size > 0);
}

/* Returns whether an allocation failed. The client gets in under its own name, or not at all. */
static bool connect_with_failure(struct test_client_options options, size_t allowed)
{
    struct tls_link *link = tls_link_create(&rig, options);
    size_t capacity = rig.fake.heap.heap.capacity;

    library.allowed = allowed;
    library.stays_empty = allowed % 2;
    library.has_failed = false;
    run_with_failures(link);
    rig.fake.heap.heap.capacity = capacity;
    if (link->progress == TLS_DONE) {
        assert_bytes_equal(buffer_bytes(&link->received), BYTES_OF("hello"));
        assert_string_equal(link->name, "device-7");
    } else {
        assert_true(library.has_failed);
        assert_int_equal(link->failure, TLS_FAILURE_NO_MEMORY);
    }
    tls_link_destroy(link);
    return library.has_failed;
}

TEST(any_allocation_of_the_library_may_fail)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    tls_rig_start(&rig);
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        struct test_client_options options = {.certificate = rig.device, .only_tls12 = tls12};
        struct tls_link *old = tls_link_run(tls_link_create(&rig, options));

        for (int resumed = 0; resumed <= 1; resumed++) {
            size_t allowed = 0;

            options.resume = resumed ? old->client : NULL;
            while (connect_with_failure(options, allowed))
                allowed += 3;
            assert_true(allowed > 100);
        }
        tls_link_assert_admitted(old, "device-7");
    }
    tls_rig_finish(&rig);
}

/* OpenSSL sets much up on first use, such as the decoder for a type of key that the settings do not have. */
TEST(a_failure_in_a_cores_first_handshake_does_no_lasting_harm)
{
    tls_rig_init(&rig);
    rig.settings.allow_tls12 = true;
    rig.device = TEST_ISSUE(rig.pki, .name = "device-7", .issuer = rig.ca, .key_type = TEST_KEY_ED25519);
    for (int tls12 = 0; tls12 <= 1; tls12++) {
        struct test_client_options options = {.certificate = rig.device, .only_tls12 = tls12};
        bool failed = true;

        for (size_t allowed = 0; failed; allowed += 11) {
            tls_rig_start(&rig);
            failed = connect_with_failure(options, allowed);
            tls_link_assert_admitted(tls_link_run(tls_link_create(&rig, options)), "device-7");
        }
    }
    tls_rig_finish(&rig);
}

TEST(any_allocation_of_ours_may_fail)
{
    bool failed = true;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    for (size_t nth = 1; failed; nth++) {
        struct tls_link *link;

        rig.fake.heap.fail_in = nth;
        link = TLS_CONNECT(&rig, .certificate = rig.device);
        failed = rig.fake.heap.fail_in == 0;
        assert_int_equal(link->failure, failed ? TLS_FAILURE_NO_MEMORY : TLS_FAILURE_NONE);
        tls_link_destroy(link);
    }
    tls_rig_finish(&rig);
}

TEST(with_little_memory_handshakes_are_refused_and_connections_go_on)
{
    struct tls_link *old;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    old = TLS_CONNECT(&rig, .certificate = rig.device);
    rig.fake.heap.heap.capacity = rig.fake.heap.used + 200 * KIB;
    tls_link_assert_refused(TLS_CONNECT(&rig, .certificate = rig.device), TLS_FAILURE_NO_MEMORY, "out of memory");
    tls_link_assert_admitted(old, "device-7");
    tls_rig_finish(&rig);
}

TEST(starting_may_fail_at_any_allocation_of_ours)
{
    struct bytes crl;

    tls_rig_init(&rig);
    crl = test_pki_crl(rig.pki, rig.ca, rig.device, rig.fake.env.unix_time_s);
    rig.settings.crls = &crl;
    rig.settings.crl_count = 1;
    for (size_t nth = 1; !rig.core; nth++) {
        char room[LOG_LINE_MAX];
        struct writer error = writer_of(room, sizeof room);

        tls_server_destroy(&rig.fake.env, rig.server);
        rig.fake.heap.fail_in = nth;
        rig.server = tls_server_create(&rig.fake.env, &rig.settings, &error);
        rig.core = rig.server ? tls_core_create(&rig.fake.env, rig.server, &error) : NULL;
        assert_true(rig.core || strstr(writer_string(&error), "out of memory"));
    }
    rig.fake.heap.fail_in = 0;
    tls_link_assert_refused(TLS_CONNECT(&rig, .certificate = rig.device), TLS_FAILURE_REVOKED, "revoked");
    tls_rig_finish(&rig);
}

TEST(made_up_key_types_are_not_remembered)
{
    struct test_client_options options = {0};
    size_t growth = 0;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    for (unsigned i = 1; i <= 50; i++) {
        const struct test_certificate *ca =
            TEST_ISSUE(rig.pki, .name = "Odd", .issuer = rig.ca, .usage = TEST_USAGE_CA, .unknown_key_type = i);
        size_t before;

        options.certificate = TEST_ISSUE(rig.pki, .name = "a", .issuer = ca);
        before = library.blocks;
        tls_link_assert_refused(tls_link_run(tls_link_create(&rig, options)), TLS_FAILURE_UNTRUSTED, "certificate a");
        growth += i > 10 ? library.blocks - before : 0;
    }
    assert_int_equal(growth, 0);
    tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = rig.device), "device-7");
    tls_rig_finish(&rig);
}

TEST(thousands_of_abandoned_handshakes_leave_nothing)
{
    struct tls_link *waiting;
    struct bytes hello;
    size_t before;

    tls_rig_init(&rig);
    tls_rig_start(&rig);
    tls_link_assert_admitted(TLS_CONNECT(&rig, .certificate = rig.device, .groups = "X25519"), "device-7");
    waiting = tls_link_create(&rig, (struct test_client_options){.certificate = rig.device, .groups = "X25519"});
    hello = test_client_output(waiting->client);
    before = library.blocks;
    for (size_t i = 0; i < 2000; i++) {
        struct tls_handshake *handshake = tls_handshake_start(rig.core);
        struct bytes input = bytes_first(hello, fake_env_pick(&rig.fake, 3 * (uint32_t)hello.size / 2));

        require(handshake);
        assert_int_equal(tls_handshake_feed(handshake, &input, &waiting->sink), TLS_NEED_MORE);
        tls_handshake_free(handshake);
        buffer_clear(&waiting->to_client, waiting->env->heap);
    }
    assert_int_equal(library.blocks, before);
    tls_link_assert_admitted(tls_link_run(waiting), "device-7");
    tls_rig_finish(&rig);
}
