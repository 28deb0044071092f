/* The connection: greeting, signs of life, and the input. */
#include "base/json.h"
#include "base/json_reader.h"
#include "base/version.h"
#include "nats/client_state.h"

#define GREETING_TIMEOUT_S 30
#define CONNECT_MAX        (4 * KIB) /* a server's max_control_line */
#define CONGESTED_BYTES    MIB
#define UNREAD_PONGS_MAX   1024
#define QUOTED_MAX         120

/* A message is copied on its way to the broker. One above this part of the memory would take it from the clients. */
#define MEMORY_SHARE 4

/* Below this, JetStream's own requests would not fit. */
#define PAYLOAD_MIN KIB

_Static_assert(BACKBONE_SERVERS_MAX <= UPLINK_HOSTS_MAX && BRIDGES_MAX < UPLINKS_MAX, "the backbone has an uplink");

static struct nats *nats_of(struct uplink_handler *handler)
{
    return CONTAINER_OF(handler, struct nats, uplink_handler);
}

static bool is_connected(const struct nats *nats)
{
    return nats->phase != NATS_CLOSED && nats->phase != NATS_LEAVING;
}

void nats_drop(struct nats *nats, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer why = writer_of(memory, sizeof memory);
    va_list arguments;

    if (!is_connected(nats))
        return;
    va_start(arguments, format);
    write_format_list(&why, format, arguments);
    va_end(arguments);
    nats->phase = NATS_LEAVING;
    nats->next_tick = NEVER;
    uplink_drop(nats->uplink, "%s", writer_string(&why));
}

void nats_warn(struct nats *nats, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    if (log_limit_allows(&nats->log_limit, nats->env->log, nats->env->now))
        log_warning(nats->env->log, "backbone: %s", writer_string(&text));
}

static void write_credential(struct writer *out, const char *key, struct bytes text)
{
    if (text.size > 0)
        json_bytes(out, key, text);
}

/* A server says nothing to a CONNECT that it accepts, so the PONG is its answer. */
static void log_in(struct nats *nats)
{
    const struct config_backbone *config = nats->config;
    char memory[CONNECT_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    json_begin_object(&out, NULL);
    json_bool(&out, "verbose", false);
    json_bool(&out, "pedantic", false);
    json_bool(&out, "tls_required", config->tls);
    json_bool(&out, "headers", true);
    json_bool(&out, "no_responders", true);
    json_unsigned(&out, "protocol", 1); /* further INFOs are welcome */
    json_string(&out, "lang", "keelmq");
    json_string(&out, "version", KEELMQ_VERSION);
    write_credential(&out, "name", config->node);
    write_credential(&out, "user", config->user_name);
    write_credential(&out, "pass", config->password);
    write_credential(&out, "auth_token", config->token);
    json_end_object(&out);
    if (out.failed) {
        nats_drop(nats, "the user name and the password are too long for NATS");
        return;
    }
    nats->phase = NATS_LOGGING_IN;
    nats->next_tick = instant_plus_s(nats->env->now, GREETING_TIMEOUT_S);
    uplink_write(nats->uplink, BYTES_OF("CONNECT "));
    uplink_write(nats->uplink, writer_bytes(&out));
    uplink_write(nats->uplink, BYTES_OF("\r\nPING\r\n"));
}

static bool says(struct json info, const char *key)
{
    bool value;

    return json_read_bool(json_member(info, key), &value) && value;
}

static void take_first_info(struct nats *nats, struct json info, bool has_more)
{
    if (!says(info, "headers")) {
        nats_drop(nats, "the server has no headers; the backbone needs NATS 2.9 or later");
    } else if (!nats->config->tls && says(info, "tls_required")) {
        nats_drop(nats, "the server requires TLS; set backbone.tls and backbone.ca");
    } else if (!nats->config->tls) {
        log_in(nats);
    } else if (!says(info, "tls_required") && !says(info, "tls_available")) {
        nats_drop(nats, "the server offers no TLS; give it a certificate, or set backbone.tls = false");
    } else if (has_more) {
        nats_drop(nats, "the server goes on without TLS"); /* which must not pass for what it said with */
    } else {
        nats->phase = NATS_SECURING;
        nats->next_tick = NEVER;
        uplink_start_tls(nats->uplink);
    }
}

static void take_info(struct nats *nats, struct bytes text, bool has_more)
{
    struct json info;
    uint64_t max_payload;

    if (!json_parse(text, &info, NULL) ||
        !json_read_unsigned(json_member(info, "max_payload"), UINT64_MAX, &max_payload)) {
        nats_drop(nats, "the server's INFO is malformed");
    } else if (max_payload < PAYLOAD_MIN) {
        nats_drop(nats, "the server's max_payload is below %zu bytes; raise it", PAYLOAD_MIN);
    } else if (says(info, "ldm")) {
        nats_drop(nats, "the server is about to stop");
    } else {
        nats->max_payload = (size_t)MIN(max_payload, (uint64_t)NATS_PAYLOAD_MAX);
        if (nats->phase == NATS_AWAITING_INFO)
            take_first_info(nats, info, has_more);
    }
}

static void come_up(struct nats *nats)
{
    struct endpoint peer = uplink_status(nats->uplink).peer;

    nats->phase = NATS_UP;
    nats->was_up = true;
    nats->next_tick = instant_plus_s(nats->env->now, nats->config->keep_alive_s);
    uplink_note_accepted(nats->uplink);
    log_info(nats->env->log, "backbone: connected to %s%s", endpoint_text(&peer).text,
             nats->config->tls ? " with TLS" : "");
    exchange_open(nats);
    nats->handler->up(nats->handler);
}

static void take_ping(struct nats *nats)
{
    nats->unread_pongs = nats_is_congested(nats) ? nats->unread_pongs + 1 : 0;
    if (nats->unread_pongs > UNREAD_PONGS_MAX)
        nats_drop(nats, "the server does not read what it asks for");
    else
        uplink_write(nats->uplink, BYTES_OF("PONG\r\n"));
}

/* A server hangs up after all of its errors but this one. */
static void take_error(struct nats *nats, struct bytes text)
{
    text = bytes_first(text, QUOTED_MAX);
    if (nats->phase == NATS_UP && bytes_start_with(text, BYTES_OF("'Permissions Violation")))
        nats_warn(nats, "the server says %.*s", BYTES_ARG(text));
    else
        nats_drop(nats, "the server refuses us: %.*s", BYTES_ARG(text));
}

static void take_operation(struct nats *nats, const struct nats_operation *operation, bool has_more)
{
    if (operation->verb == NATS_INFO)
        take_info(nats, operation->text, has_more);
    else if (operation->verb == NATS_ERR)
        take_error(nats, operation->text);
    else if (nats->phase == NATS_AWAITING_INFO)
        nats_drop(nats, "the server does not start with INFO");
    else if (operation->verb == NATS_MSG)
        exchange_take_message(nats, operation);
    else if (operation->verb == NATS_PING)
        take_ping(nats);
    else if (operation->verb == NATS_PONG && nats->phase == NATS_LOGGING_IN)
        come_up(nats);
}

/* Returns what is left of `input`: the start of an operation. */
static struct bytes take_operations(struct nats *nats, struct bytes input)
{
    nats->input_wanted = 0;
    while (is_connected(nats) && input.size > 0) {
        struct nats_operation operation;
        enum nats_parse parse = nats_parse(input, &operation);

        if (parse == NATS_PARSE_MALFORMED || (operation.verb == NATS_MSG && nats->phase != NATS_UP)) {
            nats_drop(nats, "this is not the NATS protocol");
        } else if (operation.size > nats->env->heap->capacity / MEMORY_SHARE) {
            nats_drop(nats, "the server sends %zu bytes in one message, and this node's memory is too small for that",
                      operation.size);
        } else if (parse == NATS_PARSE_INCOMPLETE) {
            nats->input_wanted = operation.size;
            return input;
        } else {
            input = bytes_after(input, operation.size);
            take_operation(nats, &operation, input.size > 0);
        }
    }
    return NO_BYTES;
}

static void received(struct uplink_handler *handler, struct bytes data)
{
    struct nats *nats = nats_of(handler);
    struct buffer *input = &nats->input;

    nats->is_silent = false;
    if (buffer_size(input) == 0)
        data = take_operations(nats, data);
    if (!is_connected(nats))
        return;
    if (!buffer_append(input, nats->env->heap, data)) {
        nats_drop(nats, "there is too little memory");
    } else if (buffer_size(input) > 0 && buffer_size(input) >= nats->input_wanted) {
        size_t left = take_operations(nats, buffer_bytes(input)).size;

        buffer_consume(input, nats->env->heap, buffer_size(input) - left);
    }
}

static void opened(struct uplink_handler *handler)
{
    struct nats *nats = nats_of(handler);

    if (nats->phase == NATS_SECURING) {
        log_in(nats);
        return;
    }
    nats->phase = NATS_AWAITING_INFO;
    nats->next_tick = instant_plus_s(nats->env->now, nats->config->keep_alive_s);
}

static void closed(struct uplink_handler *handler)
{
    struct nats *nats = nats_of(handler);

    nats->phase = NATS_CLOSED;
    nats->next_tick = NEVER;
    nats->unread_pongs = 0;
    buffer_clear(&nats->input, nats->env->heap);
    if (nats->was_up) {
        nats->was_up = false;
        exchange_close(nats);
        nats->handler->down(nats->handler);
    }
}

struct nats *nats_create(struct env *env, const struct config_backbone *config, struct uplinks *uplinks,
                         struct nats_handler *handler, struct writer *error)
{
    struct nats *nats = HEAP_NEW(env->heap, struct nats);
    struct uplink_settings settings = {
        .subject = "backbone",
        .hosts = config->servers.items,
        .host_count = config->servers.count,
        .security = config->tls ? UPLINK_TLS_ON_REQUEST : UPLINK_PLAIN,
        .tls.server_name = config->server_name,
        .tls.cas = config->ca.items,
        .tls.ca_count = config->ca.count,
        .tls.credential = {config->cert.items, config->cert.count, config->key},
        .tls.allow_tls12 = config->allow_tls12,
    };
    struct writer before = *error;

    write_format(error, "backbone: ");
    if (!nats) {
        write_format(error, "there is too little memory");
        return NULL;
    }
    *nats = (struct nats){env, config, handler, .uplink_handler = {opened, received, closed}, .next_tick = NEVER};
    exchange_init(nats);
    nats->uplink = uplink_add(uplinks, &settings, &nats->uplink_handler, error);
    if (!nats->uplink) {
        heap_free(env->heap, nats);
        return NULL;
    }
    *error = before;
    return nats;
}

void nats_destroy(struct nats *nats)
{
    buffer_clear(&nats->input, nats->env->heap);
    heap_free(nats->env->heap, nats);
}

static void tick(struct nats *nats)
{
    if (nats->phase != NATS_UP) {
        nats_drop(nats, "the server does not %s", nats->phase == NATS_LOGGING_IN ? "answer the login" : "say INFO");
    } else if (nats->is_silent) {
        nats_drop(nats, "the server no longer answers");
    } else {
        nats->is_silent = true;
        nats->next_tick = instant_plus_s(nats->env->now, nats->config->keep_alive_s);
        uplink_write(nats->uplink, BYTES_OF("PING\r\n"));
    }
}

void nats_run(struct nats *nats)
{
    if (instant_reached(nats->next_tick, nats->env->now))
        tick(nats);
    exchange_run(nats);
}

struct instant nats_deadline(const struct nats *nats)
{
    return instant_earlier(nats->next_tick, exchange_deadline(nats));
}

struct nats_status nats_status(const struct nats *nats)
{
    struct uplink_status uplink = uplink_status(nats->uplink);

    return (struct nats_status){nats->phase == NATS_UP, nats->max_payload, uplink.failures, uplink.last_failure};
}

bool nats_is_congested(const struct nats *nats)
{
    return uplink_queued(nats->uplink) >= CONGESTED_BYTES;
}
