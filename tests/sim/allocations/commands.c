/* What an operator can do. A change that was answered with "ok" must hold after a power cut. */
#include "admin/signature.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "config/envelope.h"
#include "crypto/password.h"
#include "mqtt/write.h"
#include "tests/sim/allocations/failures.h"
#include "tests/sim/allocations/jetstream.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define RESULT_PREFIX "$SYS/admin/result "
#define REQUEST_MAX   (16 * KIB)

/* Within what an operator may ask. */
#define REQUEST_GAP_MS 100

static const struct secret_key control_key = {"thirty-two bytes make a key....."};

static struct visitor *admin;
static struct visitor *device;
static struct bytes password_hash_text;
static struct bytes blobs[2];
static struct json result;
static bool is_connected;

static struct bytes make_blob(struct config config)
{
    struct bytes blob = config_encode(sweep_arena(), &config);

    require(blob.size > 0);
    return blob;
}

static void prepare(struct world *world)
{
    static const struct bytes operator_name = {(const uint8_t *)"operator", 8};
    static const struct bytes logged = {(const uint8_t *)"kept/#", 6};
    static char hash[256];
    static struct public_key public_key;
    struct writer out = writer_of(hash, sizeof hash);
    struct config *config = &world->config;
    struct config changed;

    require(password_hash(&out, BYTES_OF("secret"), 100, world->dice.env.random));
    require(signature_public_key(&control_key, &public_key));
    password_hash_text = writer_bytes(&out);
    config->roles.operators = (struct bytes_list){&operator_name, 1};
    config->telemetry.filters = (struct bytes_list){&logged, 1};
    config->admin.control_key = BYTES(public_key.bytes, sizeof public_key.bytes);
    admin = visitor_create(config->tls.port, "operator");
    device = visitor_create(config->tls.port, "device");
    is_connected = false;

    changed = *config;
    changed.limits.topic_aliases++;
    blobs[0] = make_blob(changed);
    changed.metrics.port++; /* which takes a boot, and has a trial of its own */
    changed.websocket.enabled = true;
    blobs[1] = make_blob(changed);
}

static bool sends(const char *topic, const char *id, const char *line, struct bytes signature, struct bytes attachment)
{
    static uint8_t memory[REQUEST_MAX];
    struct writer body = writer_of(memory, sizeof memory);
    uint8_t head_memory[MQTT_HEADER_MAX];
    struct writer head = writer_of(head_memory, sizeof head_memory);

    if (!is_connected && !visitor_connects(admin, "operator"))
        return false;
    write_prefixed16(&body, bytes_from_string(topic));
    write_u8(&body, 0);
    write_format(&body, "%s%s\n%.*s\n", id, line, BYTES_ARG(signature));
    write_bytes(&body, attachment);
    mqtt_write_header(&head, MQTT_PUBLISH, body.size);
    require(!body.failed);

    sweep_wait_ms(REQUEST_GAP_MS);
    visitor_forget(admin);
    visitor_send(admin, writer_bytes(&head));
    visitor_send(admin, writer_bytes(&body));
    return true;
}

static bool asks(const char *line, struct bytes signature, struct bytes attachment)
{
    struct json document;

    is_connected =
        sends("$SYS/admin/request", "1 ", line, signature, attachment) && visitor_hears(admin, RESULT_PREFIX);
    if (!is_connected)
        return false;
    require(json_parse_start(bytes_after(buffer_bytes(&admin->heard), strlen(RESULT_PREFIX)), &document, NULL));
    result = json_member(document, "result");
    return result.type == JSON_OBJECT;
}

static bool reads(const char *line, const char *expected)
{
    return asks(line, NO_BYTES, NO_BYTES) && buffer_holds(&admin->heard, expected);
}

static bool changes_with(const char *line, struct bytes attachment)
{
    char memory[COMMAND_SIGNATURE_MAX];
    struct writer signature = writer_of(memory, sizeof memory);
    const struct heap *failing = failures.heap;
    struct command_stamp stamp;
    struct bytes boot;

    if (!reads("challenge", "boot"))
        return false;
    boot = json_member(result, "boot").text;
    require(text_parse_hex(BYTES(boot.data + 1, boot.size - 2), stamp.boot, sizeof stamp.boot));
    require(json_read_unsigned(json_member(result, "sequence"), UINT64_MAX, &stamp.sequence));
    require(json_read_unsigned(json_member(result, "uptime_s"), UINT64_MAX, &stamp.uptime_s));
    failures.heap = NULL; /* This is the operator's side. */
    require(command_sign(&signature, &control_key, &stamp, bytes_from_string(line), attachment));
    failures.heap = failing;
    return asks(line, writer_bytes(&signature), attachment);
}

static bool changes(const char *line)
{
    return changes_with(line, NO_BYTES);
}

/* An attempt that was answered with a failure may have done it all the same. */
static bool removes(const char *line)
{
    return changes(line) || buffer_holds(&admin->heard, "not_found");
}

static bool look_around(void)
{
    return visitor_resumes(device, "lamp") && ASK(device, "82[0001 [] `lamp` 01]") &&
           ASK(device, "33[`state` 0001 [] 'on']") && sweep_publish(device) && reads("help", "rollback") &&
           reads("status", "uptime") && reads("log", "lines") && reads("clients", "lamp") &&
           reads("sessions", "auditor") && reads("client device", "filters") && reads("retained state", "on") &&
           reads("refusals", "refusals") && reads("registry", "device") && reads("audit", "status") &&
           reads("history kept/#", "kept/news") && reads("backup", "offset") && reads("backup", "offset");
}

/* The figures come at once, and again with each refresh. */
static bool use_the_console(void)
{
    bool went_well;

    visitor_forget(admin);
    is_connected = visitor_connects(admin, "operator");
    went_well = is_connected && ASK(admin, "82[0001 [0b 05] `$SYS/#` 00]") &&
                visitor_hears(admin, "$SYS/broker/uptime") && ASK(admin, "82[0002 [] `$SYS/console/out` 00]") &&
                sends("$SYS/console/in", "", "sessions", NO_BYTES, NO_BYTES) &&
                visitor_hears(admin, "client_id=auditor") && visitor_hears(admin, "$SYS/broker/uptime");
    is_connected = false;
    return went_well;
}

static bool evict(void)
{
    return visitor_resumes(device, "lamp") && changes("kick device") && removes("sessions delete device") &&
           changes("retained delete state") && changes("log level info");
}

static bool grant(void)
{
    return changes("allow one two") && changes_with("account-add meter device", password_hash_text) &&
           changes_with("account-add spare device", password_hash_text) && changes("reopen");
}

static bool take_back(void)
{
    return removes("disallow two") && removes("account-remove spare") && changes("revoke other") &&
           removes("unrevoke other");
}

static bool revoke(void)
{
    return changes("revoke lost") && changes_with("revoke-cert", device->socket.certificate->der);
}

static bool applies(struct bytes blob)
{
    is_connected = false;
    return removes("rollback") && changes_with("apply", blob);
}

static bool confirms(struct bytes blob)
{
    char memory[LOG_LINE_MAX];
    struct writer line = writer_of(memory, sizeof memory);
    struct envelope envelope;

    require(envelope_open(blob, &envelope, &line));
    write_format(&line, "confirm ");
    write_hex(&line, envelope.fingerprint);
    is_connected = false;
    return changes(writer_string(&line));
}

static bool try_and_roll_back(void)
{
    return applies(blobs[0]) && changes("revoke during") && changes("rollback");
}

static bool apply_and_confirm(void)
{
    return applies(blobs[1]) && confirms(blobs[1]);
}

static bool all_has_lasted(void)
{
    is_connected = false;
    assert_false(visitor_connects(device, "lamp"));
    return reads("revocations", "lost") && reads("accounts", "meter") && reads("revocations", "during") &&
           !buffer_holds(&admin->heard, "spare") && reads("registry one", "one");
}

static bool reboot(void)
{
    is_connected = false;
    return sweep_cut_power() && changes("reboot") && visitor_is_shown_out(admin);
}

TEST(commands)
{
    sweep_node(&(struct scenario){.prepare = prepare,
                                  .steps = STEPS(STEP(look_around), STEP(use_the_console), STEP(evict), STEP(grant),
                                                 STEP(take_back), STEP(revoke), STEP(try_and_roll_back),
                                                 STEP(apply_and_confirm), STEP(sweep_cut_power), STEP(all_has_lasted),
                                                 STEP(reboot))});
}

static void prepare_with_a_backbone(struct world *world)
{
    static const struct bytes filter = {(const uint8_t *)"state", 5};

    jetstream_start(world, (struct bytes_list){&filter, 1});
    prepare(world);
}

static bool has_told_the_others(void)
{
    return jetstream_holds(LINE_STATE, "lost");
}

static bool revoke_everywhere(void)
{
    if (!changes("revoke lost"))
        return false;
    assert_true(fleet_run_until(has_told_the_others, 600));
    return true;
}

static bool delete_everywhere(void)
{
    return visitor_connects(device, "lamp") && ASK(device, "33[`state` 0001 [] 'on']") &&
           changes("retained delete state");
}

TEST(commands_with_a_backbone)
{
    sweep_node(&(struct scenario){.prepare = prepare_with_a_backbone,
                                  .finish = jetstream_stop,
                                  .steps = STEPS(STEP(revoke_everywhere), STEP(delete_everywhere))});
}
