/* What an operator sends. Each part of the input is a request, and all that comes back must be JSON. */
#include "admin/signature.h"
#include "broker/desk.h"
#include "broker/rights.h"
#include "config/blob.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/admin/office.h"
#include "tests/unit/tls/pki.h"

#define REQUESTS_MAX 8

static struct test_pki *pki;
static const struct test_certificate *lamp;
static struct config image;

static void ignore_stop(struct admin_host *host, bool reboots, const char *why)
{
    (void)host;
    (void)reboots;
    (void)why;
}

static void open_office(void)
{
    static const struct bytes chief = {(const uint8_t *)"chief", 5};
    static const struct bytes service = {(const uint8_t *)"lamp", 4};
    struct writer error = fuzz_writer(LOG_LINE_MAX);
    const struct test_certificate *authority;
    const struct test_certificate *own;

    stage_start();
    office_open();
    pki = test_pki_create(3, stage.fake.env.unix_time_s);
    authority = TEST_ISSUE(pki, .usage = TEST_USAGE_CA, .name = "ca");
    lamp = TEST_ISSUE(pki, .issuer = authority, .name = "lamp");
    own = TEST_ISSUE(pki, .issuer = authority, .usage = TEST_USAGE_SERVER, .name = "hub");
    config_set_defaults(&image);
    image.roles.operators = (struct bytes_list){&chief, 1};
    image.roles.services = (struct bytes_list){&service, 1};
    image.tls.client_ca = (struct bytes_list){&authority->der, 1};
    image.tls.cert = (struct bytes_list){&own->der, 1};
    image.tls.key = own->key;
    office.host.stop = ignore_stop;
    office.host.rulebook.image = &image;
    require(rulebook_open(&office.host.rulebook, &stage.fake.env, &error));
    rights_set_policy(stage.broker, &office.host.rulebook.current->policy);
}

static void close_office(void)
{
    static struct policy parting;

    parting.config = stage.config;
    rights_set_policy(stage.broker, &parting);
    rulebook_close(&office.host.rulebook, &stage.fake.env);
    office_close();
    test_pki_destroy(pki);
}

static struct peer *arrive(const char *who, const char *packets)
{
    struct peer *peer = stage_open(who);

    stage_send(peer, "%s", packets);
    stage_take(peer);
    return peer;
}

static struct bytes with_blob_mended(struct bytes request)
{
    uint8_t *copy = fuzz_copy(request);
    uint8_t *blob = memmem(copy, request.size, CONFIG_MAGIC, strlen(CONFIG_MAGIC));

    if (blob)
        fuzz_mend_blob(blob, (size_t)(copy + request.size - blob));
    return BYTES(copy, request.size);
}

static bool run_commands(struct bytes input)
{
    struct peer *service = arrive("s c lamp", "10[`MQTT` 04 00 0000 `l`] 82[0001 `a/+` 01] 31[`a/b` 'kept']");
    struct peer *chief = arrive("o c chief", "10[`MQTT` 04 02 0000 `c`]");
    bool has_succeeded = false;

    for (unsigned count = 0; input.size > 0 && count < REQUESTS_MAX && !chief->closed; count++) {
        struct office_message message;
        unsigned results = 0;

        office_publish(chief, 0, DESK_REQUEST_TOPIC, with_blob_mended(fuzz_take_part(&input)));
        office_advance_ms(100);
        for (; (message = office_take(chief)).topic.size > 0; results++) {
            struct json result;
            bool is_ok;

            require(json_parse_start(message.payload, &result, NULL));
            require(json_read_bool(json_member(result, "ok"), &is_ok));
            has_succeeded |= is_ok;
        }
        require(results > 0 || chief->closed);
    }
    stage_drop(chief);
    stage_drop(service);
    return has_succeeded;
}

static void sow_attached(const char *line, struct bytes attachment, const char *second_line)
{
    struct writer out = fuzz_writer(FUZZ_INPUT_MAX);

    write_format(&out, "1 %s\n\n", line);
    write_bytes(&out, attachment);
    write_bytes(&out, BYTES_OF(NEXT));
    write_format(&out, "2 %s", second_line);
    fuzz_seed(writer_bytes(&out));
}

static void sow_commands(void)
{
    struct config changed = image;

    fuzz_seed(BYTES_OF("1 help" NEXT "2 status" NEXT "3 challenge\n00112233445566778899aabbccddeeff 1 1 AAAA"));
    fuzz_seed(BYTES_OF("a clients l* --after 0" NEXT "b sessions \"\\x6c*\"" NEXT "c sessions"));
    fuzz_seed(BYTES_OF("1 client lamp --client-id l --skip 1" NEXT "2 kick lamp" NEXT "3 sessions delete cert:lamp"));
    fuzz_seed(BYTES_OF("1 retained a/# --after a" NEXT "2 retained +/b" NEXT "3 retained delete a/+"));
    fuzz_seed(BYTES_OF("1 log level info" NEXT "2 log --after 1" NEXT "3 refusals x" NEXT "4 registry lamp"));
    fuzz_seed(BYTES_OF("1 revoke login:x" NEXT "2 revocations" NEXT "3 unrevoke login:x" NEXT "4 reopen"));
    fuzz_seed(BYTES_OF("1 allow x ip:10.0.0.1" NEXT "2 disallow x" NEXT "3 accounts" NEXT "4 confirm 00ff"));
    fuzz_seed(BYTES_OF("1 history a/# --since 1 --until 2" NEXT "2 audit --after 3" NEXT "3 backup" NEXT "4 reboot"));
    sow_attached("account-add ann service", BYTES_OF(FUZZ_HASH), "account-remove ann");
    sow_attached("revoke-cert", lamp->der, "revocations --after 0");
    changed.limits.role[ROLE_DEVICE].queue_bytes /= 2;
    sow_attached("apply", config_encode(&fuzz_arena, &changed), "rollback");
}

FUZZ_TARGET(commands, sow_commands, run_commands, 1100, open_office, close_office)

#define SIGNED_COMMAND BYTES_OF("kick lamp")

static const struct command_stamp stamp = {{1, 2, 3}, 7, 100};
static struct secret_key secret;
static struct public_key public_half;

static void make_key(void)
{
    random_fill(fuzz_fake.env.random, &secret, sizeof secret);
    require(signature_public_key(&secret, &public_half));
}

/* However the line is spelled, it passes only for what was signed, and only once. */
static bool run_signature(struct bytes input)
{
    struct command_lock lock = {BYTES(public_half.bytes, sizeof public_half.bytes), stamp, 30};
    struct bytes line = fuzz_take_part(&input);

    lock.now.sequence--;
    if (command_check(&lock, line, input, NO_BYTES) != COMMAND_SIGNED) {
        require(lock.now.sequence == stamp.sequence - 1);
        return false;
    }
    assert_bytes_equal(input, SIGNED_COMMAND);
    require(lock.now.sequence == stamp.sequence && command_check(&lock, line, input, NO_BYTES) == COMMAND_REPLAYED);
    return true;
}

static void sow_signature(void)
{
    struct writer out = fuzz_writer(KIB);

    require(command_sign(&out, &secret, &stamp, SIGNED_COMMAND, NO_BYTES));
    write_bytes(&out, BYTES_OF(NEXT));
    write_bytes(&out, SIGNED_COMMAND);
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(signature, sow_signature, run_signature, 1000, make_key)
