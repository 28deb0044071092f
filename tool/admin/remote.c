#include "tool/admin/remote.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "admin/line.h"
#include "admin/signature.h"
#include "base/json.h"
#include "base/text.h"
#include "broker/desk.h"
#include "tool/admin/view.h"
#include "tool/files.h"
#include "tool/signing.h"

#define RESULT_TOPIC "$SYS/admin/result"

#define CONNECT_TIMEOUT_S 10
#define RESULT_TIMEOUT_S  70 /* the broker waits up to 30 s for its disk, and again for its audit log */
#define RETRY_PAUSE_MS    100
#define RETRIES_MAX       100
#define SIGNINGS_MAX      5
#define CURSOR_MAX        (256 * KIB)
#define ESCAPE_SIZE       4 /* \xNN */

bool remote_pause(uint32_t ms)
{
    if (!wire_interruption())
        poll(NULL, 0, (int)ms);
    return !wire_interruption();
}

bool remote_distrust(struct remote *remote)
{
    return wire_fail(&remote->wire, "Check that it is a KeelMQ broker, of this tool's release.",
                     "%s sent an answer that makes no sense.", remote->target.text);
}

static bool explain_end(struct remote *remote, const char *verb, enum mqtt_reason reason)
{
    bool is_about_us = reason == MQTT_NOT_AUTHORIZED || reason == MQTT_BANNED;

    remote->wire.was_closed = true;
    remote->was_shut_out = reason == MQTT_NOT_AUTHORIZED;
    return wire_fail(&remote->wire,
                     is_about_us ? "This certificate may be revoked. Name another operator's with --cert."
                                 : "Try again later.",
                     "%s %s the connection: %s.", remote->target.text, verb, mqtt_reason_text(reason));
}

static bool log_in(struct remote *remote)
{
    struct tool *tool = remote->tool;
    struct mqtt_connect connect = {
        .version = MQTT_VERSION_5,
        .clean_start = true,
        .client_id = bytes_from_string(tool_format(tool, "keelmq-admin-%08x", random_u32(&tool->system.random))),
    };
    struct writer packet = writer_of(tool_alloc(tool, mqtt_connect_size(&connect), 1), mqtt_connect_size(&connect));
    struct mqtt_connack connack;
    struct mqtt_header header;
    struct bytes body;

    mqtt_write_connect(&packet, &connect);
    if (!wire_send(&remote->wire, writer_bytes(&packet)) || !wire_receive(&remote->wire, &header, &body))
        return false;
    if (header.type != MQTT_CONNACK || mqtt_parse_connack(body, MQTT_VERSION_5, &connack) != MQTT_SUCCESS)
        return remote_distrust(remote);
    remote->max_packet_bytes = mqtt_property_or(&connack.properties, MQTT_MAXIMUM_PACKET_SIZE, MQTT_VARINT_MAX);
    return connack.reason == MQTT_SUCCESS || explain_end(remote, "refused", connack.reason);
}

static void forget_result(struct remote *remote)
{
    remote->result = remote->error = remote->message = (struct json){0};
    remote->attachment = NO_BYTES;
    remote->wire.cause = NULL;
    remote->was_shut_out = false;
}

static void hang_up(struct remote *remote)
{
    forget_result(remote);
    if (remote->wire.records && !remote->wire.was_closed) {
        uint8_t memory[MQTT_HEADER_MAX];
        struct writer packet = writer_of(memory, sizeof memory);

        mqtt_write_header(&packet, MQTT_DISCONNECT, 0);
        wire_allow(&remote->wire, 0);
        (void)wire_send(&remote->wire, writer_bytes(&packet));
    }
    wire_close(&remote->wire);
}

bool remote_reconnect(struct remote *remote)
{
    hang_up(remote);
    if (!wire_open(&remote->wire, remote->tool, &remote->target,
                   tool_flag_number(remote->tool, FLAG_ADMIN_TIMEOUT, CONNECT_TIMEOUT_S)))
        return false;
    remote->wire.cause = NULL; /* of an address that was tried first */
    return log_in(remote);
}

/* At QoS 1, so that a client who is no operator hears of it. */
static bool send_request(struct remote *remote, const char *line, const char *signature, struct bytes attachment)
{
    struct heap *heap = &remote->tool->system.heap;
    struct mqtt_envelope envelope = {MQTT_VERSION_5, .qos = 1, .packet_id = ++remote->last_id % UINT16_MAX + 1};
    struct mqtt_content content = {.topic = BYTES_OF(DESK_REQUEST_TOPIC)};
    struct mqtt_publish_sizes sizes;
    struct writer packet;
    bool is_sent;

    content.payload.size =
        (size_t)snprintf(NULL, 0, "%" PRIu64 " %s\n%s\n", remote->last_id, line, signature) + attachment.size;
    sizes = mqtt_measure_publish(&content, &envelope);
    if (sizes.packet > remote->max_packet_bytes)
        return wire_fail(&remote->wire, "Raise its limits.max_packet_bytes.",
                         "this takes a packet of %zu bytes, and %s accepts only %u.", sizes.packet, remote->target.text,
                         remote->max_packet_bytes);
    packet = writer_of(heap_alloc(heap, sizes.packet), sizes.packet);
    if (!packet.data)
        return wire_fail(&remote->wire, "Free some, and try again.", "there is not enough memory.");
    mqtt_write_publish_head(&packet, &content, &envelope, &sizes);
    write_format(&packet, "%llu %s\n%s\n", (unsigned long long)remote->last_id, line, signature);
    write_bytes(&packet, attachment);
    is_sent = wire_send(&remote->wire, writer_bytes(&packet));
    wipe(packet.data, packet.size);
    heap_free(heap, packet.data);
    return is_sent;
}

static bool take_verdict(struct remote *remote, enum mqtt_type type, struct bytes body)
{
    struct mqtt_verdict verdict;

    if (mqtt_parse_verdict(body, MQTT_VERSION_5, type, &verdict) != MQTT_SUCCESS)
        return remote_distrust(remote);
    if (type == MQTT_DISCONNECT)
        return explain_end(remote, "ended", verdict.reason);
    if (verdict.reason == MQTT_NOT_AUTHORIZED)
        return wire_fail(
            &remote->wire, "Name an operator's certificate with --cert, or list this one's name in roles.operators.",
            "%s is not an operator's certificate at %s.", remote->target.certificate_path, remote->target.text);
    return !mqtt_is_error(verdict.reason) ||
           wire_fail(&remote->wire, "Try again later.", "%s did not take the command: %s.", remote->target.text,
                     mqtt_reason_text(verdict.reason));
}

static bool take_result(struct remote *remote, struct bytes payload)
{
    struct json document;
    char id[sizeof "18446744073709551615"];
    bool is_ok;

    snprintf(id, sizeof id, "%" PRIu64, remote->last_id);
    if (!json_parse(bytes_split(&payload, '\n'), &document, NULL) || !json_is(json_member(document, "id"), id) ||
        !json_read_bool(json_member(document, "ok"), &is_ok))
        return remote_distrust(remote);
    remote->attachment = payload;
    remote->result = json_member(document, "result");
    remote->message = json_member(is_ok ? remote->result : document, "message");
    remote->error = is_ok ? (struct json){0} : json_member(document, "error");
    if (is_ok ? remote->result.type != JSON_OBJECT : remote->error.type != JSON_STRING)
        return remote_distrust(remote);
    return is_ok;
}

static bool exchange(struct remote *remote, const char *line, const char *signature, struct bytes attachment)
{
    struct mqtt_publish publish;
    struct mqtt_header header;
    struct bytes body;

    forget_result(remote);
    wire_allow(&remote->wire, tool_flag_number(remote->tool, FLAG_ADMIN_TIMEOUT, RESULT_TIMEOUT_S));
    if (!send_request(remote, line, signature, attachment))
        return false;
    while (wire_receive(&remote->wire, &header, &body)) {
        if (header.type == MQTT_PUBACK || header.type == MQTT_DISCONNECT) {
            if (!take_verdict(remote, header.type, body))
                return false;
        } else if (header.type == MQTT_PUBLISH &&
                   mqtt_parse_publish(body, MQTT_VERSION_5, header.flags, &publish) == MQTT_SUCCESS &&
                   bytes_equal(publish.topic, BYTES_OF(RESULT_TOPIC))) {
            return take_result(remote, publish.payload);
        } else {
            return remote_distrust(remote);
        }
    }
    return false;
}

/* Nothing ran, so a signature is not used up either. */
static bool exchange_patiently(struct remote *remote, const char *line, const char *signature, struct bytes attachment)
{
    for (int retries = 0; !exchange(remote, line, signature, attachment); retries++) {
        bool is_too_soon = json_is(remote->error, "rate_limited") || json_is(remote->error, "busy");

        if (!is_too_soon || retries == RETRIES_MAX || !remote_pause(RETRY_PAUSE_MS))
            return false;
    }
    return true;
}

bool remote_ask(struct remote *remote, const char *line)
{
    return exchange_patiently(remote, line, "", NO_BYTES);
}

static bool read_hex(struct json value, uint8_t *out, size_t size)
{
    return value.type == JSON_STRING && text_parse_hex(BYTES(value.text.data + 1, value.text.size - 2), out, size);
}

static bool is_key_of(const struct secret_key *secret, const struct public_key *wanted)
{
    struct public_key public;

    return secret && signature_public_key(secret, &public) && memcmp(&public, wanted, sizeof public) == 0;
}

/* There may be several, for an `apply` that replaces the key. */
static bool find_control_key(struct remote *remote, const struct public_key *wanted)
{
    struct tool *tool = remote->tool;
    const char *usual = files_join(tool, remote->target.folder, "control.key");
    struct words paths = tool->invocation.values[FLAG_ADMIN_CONTROL_KEY];

    if (is_key_of(remote->control_key, wanted))
        return true;
    if (paths.count == 0 && !files_is_regular(usual))
        return wire_fail(&remote->wire, "Name the private half of its admin.control_key with --control-key FILE.",
                         "%s wants every change signed, and there is no %s.", remote->target.text, usual);
    if (paths.count == 0)
        paths = (struct words){&usual, 1};
    for (size_t i = 0; i < paths.count; i++) {
        remote->control_key = signing_load_secret(tool, paths.items[i]);
        if (!remote->control_key || is_key_of(remote->control_key, wanted))
            return remote->control_key != NULL;
    }
    return wire_fail(&remote->wire, "Name the private half of its admin.control_key with --control-key FILE.",
                     "%s is not the control key of %s.", paths.items[paths.count - 1], remote->target.text);
}

const char *remote_sign(struct remote *remote, const char *line, struct bytes attachment)
{
    struct writer out = writer_of(tool_alloc(remote->tool, COMMAND_SIGNATURE_MAX, 1), COMMAND_SIGNATURE_MAX);
    struct command_stamp stamp;
    struct public_key wanted;

    if (!remote_ask(remote, "challenge"))
        return NULL;
    if (json_member(remote->result, "key").type == JSON_NULL)
        return "";
    if (!read_hex(json_member(remote->result, "key"), wanted.bytes, sizeof wanted.bytes) ||
        !read_hex(json_member(remote->result, "boot"), stamp.boot, sizeof stamp.boot) ||
        !json_read_unsigned(json_member(remote->result, "sequence"), UINT64_MAX, &stamp.sequence) ||
        !json_read_unsigned(json_member(remote->result, "uptime_s"), UINT64_MAX, &stamp.uptime_s)) {
        remote_distrust(remote);
        return NULL;
    }
    if (!find_control_key(remote, &wanted))
        return NULL;
    if (command_sign(&out, remote->control_key, &stamp, bytes_from_string(line), attachment))
        return writer_string(&out);
    wire_fail(&remote->wire, "Free some, and try again.", "there is not enough memory.");
    return NULL;
}

/* Another operator may have taken the sequence number, or a passphrase may have taken long. Nothing ran then. */
bool remote_change(struct remote *remote, const char *line, struct bytes attachment)
{
    for (int signings = 1;; signings++) {
        const char *signature = remote_sign(remote, line, attachment);

        remote->was_sent = signature != NULL;
        if (!signature)
            return false;
        if (exchange_patiently(remote, line, signature, attachment))
            return true;
        if (remote->wire.cause && remote->wire.was_closed)
            remote->wire.remedy = "The command may have run. `keelmq admin audit` tells.";
        if (signings == SIGNINGS_MAX || !(json_is(remote->error, "replayed") || json_is(remote->error, "expired")))
            return false;
    }
}

bool remote_ask_pages(struct remote *remote, const char *line, bool (*take)(struct remote *remote, void *context),
                      void *context)
{
    size_t capacity = strlen(line) + sizeof " --after \"\"" + ESCAPE_SIZE * CURSOR_MAX;
    struct writer asked = writer_of(tool_alloc(remote->tool, capacity, 1), capacity);
    struct writer cursor = writer_of(tool_alloc(remote->tool, CURSOR_MAX, 1), CURSOR_MAX);

    write_format(&asked, "%s", line);
    while (remote_ask(remote, writer_string(&asked)) && take(remote, context)) {
        struct json next = json_member(remote->result, "next");

        if (next.type == JSON_NULL || next.type == JSON_MISSING)
            return true;
        cursor.size = 0;
        if (!json_read_string(next, &cursor))
            return remote_distrust(remote);
        asked = writer_of(asked.data, capacity);
        write_format(&asked, "%s --after ", line);
        words_write(&asked, writer_bytes(&cursor));
    }
    return false;
}

bool remote_complain(struct remote *remote)
{
    struct tool *tool = remote->tool;

    if (remote->wire.cause) {
        tool_refuse(remote->wire.remedy, "%s", remote->wire.cause);
    } else if (remote->error.type == JSON_STRING) {
        if (tool_has_flag(tool, FLAG_JSON))
            view_print_json(bytes_from_string(
                tool_format(tool, "{\"error\":%.*s,\"message\":%.*s}\n", BYTES_ARG(remote->error.text),
                            BYTES_ARG(remote->message.type == JSON_STRING ? remote->message.text : BYTES_OF("null")))));
        tool_complain("keelmq: %s: %s (%s)", remote->target.text, view_text(tool, remote->message),
                      view_text(tool, remote->error));
    }
    forget_result(remote);
    return false;
}

enum exit_code remote_run(struct tool *tool, bool (*work)(struct remote *remote, void *context), void *context)
{
    struct remote remote = {.tool = tool, .wire = {.tool = tool, .fd = -1}};
    enum exit_code code = target_load(tool, &remote.target);

    if (code != EXIT_DONE)
        return code;
    if (!remote_reconnect(&remote) || !work(&remote, context)) {
        code = json_is(remote.error, "usage") ? EXIT_USAGE : EXIT_FAILED;
        remote_complain(&remote);
    }
    hang_up(&remote);
    return code;
}

const char *remote_add_word(struct tool *tool, const char *line, struct bytes word)
{
    size_t capacity = strlen(line) + sizeof " \"\"" + ESCAPE_SIZE * word.size;
    struct writer out = writer_of(tool_alloc(tool, capacity, 1), capacity);

    write_format(&out, "%s ", line);
    words_write(&out, word);
    return writer_string(&out);
}

const char *remote_verb(const struct tool *tool)
{
    return tool->invocation.command->name + strlen("admin ");
}

/* In quotes, an operand cannot be taken for the second word of a command. */
const char *remote_line(struct tool *tool)
{
    const struct invocation *invocation = &tool->invocation;
    const char *line = remote_verb(tool);

    for (size_t i = 0; i < invocation->operands.count; i++) {
        const char *word = invocation->operands.items[i];
        bool is_a_verb = strcmp(word, "delete") == 0;

        line = is_a_verb ? tool_format(tool, "%s \"%s\"", line, word)
                         : remote_add_word(tool, line, bytes_from_string(word));
    }
    if (tool_has_flag(tool, FLAG_ADMIN_CLIENT_ID))
        line = remote_add_word(tool, tool_format(tool, "%s --client-id", line),
                               bytes_from_string(tool_flag(tool, FLAG_ADMIN_CLIENT_ID, "")));
    return line;
}

struct change {
    const char *line;
    struct bytes attachment;
};

static bool make_change(struct remote *remote, void *context)
{
    const struct change *change = context;

    if (!remote_change(remote, change->line, change->attachment))
        return false;
    view_print_result(remote->tool, remote->result);
    return true;
}

enum exit_code remote_run_change(struct tool *tool, const char *line, struct bytes attachment)
{
    return remote_run(tool, make_change, &(struct change){line, attachment});
}
