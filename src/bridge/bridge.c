#include "bridge/bridge_state.h"
#include "mqtt/topic.h"

_Static_assert(BRIDGES_MAX <= UPLINKS_MAX && BRIDGE_ADDRESSES_MAX <= UPLINK_HOSTS_MAX, "each bridge has an uplink");

struct bridges {
    struct heap *heap;
    struct bridge_limits limits;
    size_t count;
    struct bridge items[];
};

void bridge_warn(struct bridge *bridge, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    if (!log_limit_allows(&bridge->log_limit, bridge->env->log, bridge->env->now))
        return;
    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    log_warning(bridge->env->log, "%s: %.*s", bridge->subject, BYTES_ARG(writer_bytes(&text)));
}

void bridge_drop_message(struct bridge *bridge, struct bytes topic, const char *why)
{
    bridge->status.dropped++;
    bridge_warn(bridge, "dropped a message on \"%.*s\": %s", TOPIC_ARG(topic), why);
}

bool bridge_filter_returns(struct bytes filter, struct bytes_list others)
{
    return config_any_filter(NO_BYTES, others, mqtt_filters_overlap, filter);
}

static struct bytes without_last(struct bytes text)
{
    return bytes_first(text, text.size - (text.size > 0));
}

bool bridge_cross(struct bridge *bridge, const struct mqtt_publish *publish, struct bytes from, struct bytes to,
                  struct crossing *out)
{
    struct bytes rest = bytes_after(publish->topic, from.size);

    *out = (struct crossing){
        .content = {.payload = publish->payload, .properties = publish->properties.forwarded},
        .envelope.qos = (uint8_t)MIN((uint32_t)publish->qos, bridge->config->qos),
        .envelope.retain = publish->retain,
        .envelope.expires = mqtt_has_property(&publish->properties, MQTT_MESSAGE_EXPIRY),
        .envelope.expiry_s = mqtt_property_or(&publish->properties, MQTT_MESSAGE_EXPIRY, 0),
    };
    if (!bytes_start_with(publish->topic, from)) {
        if (bytes_equal(publish->topic, without_last(from))) /* "a/#" matches "a" too */
            out->content.topic = without_last(to);
    } else if (to.size == 0) {
        out->content.topic = rest;
    } else if (to.size + rest.size <= UINT16_MAX) {
        out->topic_memory = heap_alloc(bridge->env->heap, to.size + rest.size);
        if (!out->topic_memory) {
            remote_leave(bridge, "there is too little memory");
            return false;
        }
        bytes_copy(out->topic_memory, to);
        bytes_copy(out->topic_memory + to.size, rest);
        out->content.topic = BYTES(out->topic_memory, to.size + rest.size);
    }
    return true;
}

static void lose_session(struct local *local, const char *why)
{
    remote_leave(CONTAINER_OF(local, struct bridge, local), "this broker has closed the bridge's session: %s", why);
}

static bool add_uplink(struct bridge *bridge, struct uplinks *uplinks, struct writer *error)
{
    const struct config_bridge *config = bridge->config;
    struct uplink_settings settings = {
        .subject = bridge->subject,
        .hosts = config->address.items,
        .host_count = config->address.count,
        .security = config->tls ? UPLINK_TLS : UPLINK_PLAIN,
        .tls.server_name = config->server_name,
        .tls.cas = config->ca.items,
        .tls.ca_count = config->ca.count,
        .tls.credential = {config->cert.items, config->cert.count, config->key},
        .tls.allow_tls12 = config->allow_tls12,
    };
    struct writer before = *error;

    write_format(error, "%s: ", bridge->subject);
    bridge->remote.uplink = uplink_add(uplinks, &settings, &bridge->remote.handler, error);
    if (bridge->remote.uplink)
        *error = before;
    return bridge->remote.uplink != NULL;
}

struct bridges *bridges_create(struct env *env, const struct config *config, struct uplinks *uplinks,
                               struct channel *to_broker, struct writer *error)
{
    static const struct local_handler handler = {outgoing_enrol, outgoing_take_message, incoming_take_answer,
                                                 lose_session};
    struct bridges *bridges =
        heap_alloc_zeroed(env->heap, sizeof *bridges + config->bridge.count * sizeof bridges->items[0]);

    if (!bridges)
        return NULL;
    bridges->heap = env->heap;
    bridges->count = config->bridge.count;
    for (uint32_t i = 0; i < bridges->count; i++) {
        struct bridge *bridge = &bridges->items[i];
        struct writer subject = writer_of(bridge->subject, sizeof bridge->subject - 1);

        bridge->env = env;
        bridge->config = &config->bridge.items[i];
        bridge->limits = &bridges->limits;
        bridge->local = (struct local){env, &handler, to_broker, bridge->config->name, .handle.slot = i};
        bridge->outgoing.owes_retained = true;
        bridge->outgoing.behind_since = env->now;
        bridge->outgoing.retry_at = NEVER;
        bridge->suspect.deadline = NEVER;
        bridge->incoming.retry_at = NEVER;
        write_format(&subject, "bridge %.*s", BYTES_ARG(bridge->config->name));
        remote_init(bridge);
        if (!add_uplink(bridge, uplinks, error)) {
            heap_free(env->heap, bridges);
            return NULL;
        }
    }
    return bridges;
}

void bridges_destroy(struct bridges *bridges)
{
    for (struct bridge *bridge = bridges->items; bridge < bridges->items + bridges->count; bridge++) {
        local_destroy(&bridge->local);
        framer_clear(&bridge->remote.framer, bridges->heap);
        suspect_forget(bridge);
        incoming_end(bridge);
    }
    heap_free(bridges->heap, bridges);
}

bool bridges_are_enrolled(const struct bridges *bridges)
{
    for (size_t i = 0; i < bridges->count; i++) {
        if (bridges->items[i].local.phase <= LOCAL_ENROLLING)
            return false;
    }
    return true;
}

void bridges_run(struct bridges *bridges, const struct config_limits *limits)
{
    bridges->limits = (struct bridge_limits){limits->max_packet_bytes, limits->topic_levels, limits->user_properties,
                                             limits->receive_maximum};
    for (struct bridge *bridge = bridges->items; bridge < bridges->items + bridges->count; bridge++) {
        if (instant_reached(bridge->incoming.retry_at, bridge->env->now))
            remote_dial_anew(bridge, "so that the remote sends again what this broker refused");
        outgoing_run(bridge);
        suspect_run(bridge);
        remote_keep_alive(bridge);
    }
}

void bridges_take_note(struct bridges *bridges, const struct note *note)
{
    ASSERT(note->slot < bridges->count);
    local_take_note(&bridges->items[note->slot].local, note);
}

void bridges_flush(struct bridges *bridges)
{
    for (struct bridge *bridge = bridges->items; bridge < bridges->items + bridges->count; bridge++) {
        struct remote *remote = &bridge->remote;

        local_flush(&bridge->local, outgoing_wants_more(bridge));
        if (remote->phase == REMOTE_UP && remote->is_paused != incoming_is_congested(bridge)) {
            remote->is_paused = !remote->is_paused;
            remote->is_silent = false;
            uplink_set_paused(remote->uplink, remote->is_paused);
        }
    }
}

struct instant bridges_deadline(const struct bridges *bridges)
{
    struct instant deadline = NEVER;

    for (const struct bridge *bridge = bridges->items; bridge < bridges->items + bridges->count; bridge++) {
        deadline = instant_earlier(deadline, instant_earlier(bridge->remote.next_tick, bridge->incoming.retry_at));
        deadline = instant_earlier(deadline, instant_earlier(bridge->outgoing.retry_at, bridge->suspect.deadline));
        deadline = instant_earlier(deadline, local_deadline(&bridge->local, outgoing_wants_more(bridge)));
    }
    return deadline;
}

void bridges_stop(struct bridges *bridges)
{
    for (struct bridge *bridge = bridges->items; bridge < bridges->items + bridges->count; bridge++) {
        if (bridge->remote.phase == REMOTE_UP)
            remote_send_verdict(bridge, MQTT_DISCONNECT, 0);
    }
}

struct bridge_status bridges_status(const struct bridges *bridges, size_t index)
{
    const struct bridge *bridge = &bridges->items[index];
    struct bridge_status status = bridge->status;

    status.is_connected = bridge->remote.phase == REMOTE_UP;
    status.lag_us = outgoing_lag_us(bridge);
    status.failures = uplink_status(bridge->remote.uplink).failures;
    return status;
}
