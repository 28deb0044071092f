#include "bridge/bridge_state.h"

#define CONNACK_TIMEOUT_S 30
#define VERDICT_MAX       8
#define RECEIVE_MAXIMUM   1024

/* Two sites with one client id end each other's connections, each after a wait of at most half this. */
#define BRIEF_S                60
#define BRIEF_SESSIONS_TO_WARN 3

/* Keep-alives for which a remote that answers pings may leave a message unacknowledged. */
#define PATIENCE       4
#define PATIENCE_MIN_S UINT64_C(60)

/* What may wait in the uplink, apart from one message. Only answers that the remote does not read can exceed it. */
#define MAX_UNREAD_BYTES (4 * MIB)

static struct bridge *bridge_of(struct uplink_handler *handler)
{
    return CONTAINER_OF(handler, struct bridge, remote.handler);
}

static bool is_connected(const struct remote *remote)
{
    return remote->phase == REMOTE_GREETING || remote->phase == REMOTE_UP;
}

void remote_leave(struct bridge *bridge, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer why = writer_of(memory, sizeof memory);
    va_list arguments;

    if (!is_connected(&bridge->remote))
        return;
    va_start(arguments, format);
    write_format_list(&why, format, arguments);
    va_end(arguments);
    bridge->remote.phase = REMOTE_LEAVING;
    uplink_drop(bridge->remote.uplink, "%s", writer_string(&why));
}

void remote_dial_anew(struct bridge *bridge, const char *purpose)
{
    if (!is_connected(&bridge->remote))
        return;
    uplink_stay(bridge->remote.uplink);
    remote_leave(bridge, "connecting anew, %s", purpose);
}

bool remote_begin_packet(struct bridge *bridge, size_t size, struct writer *out)
{
    *out = writer_of(uplink_extend(bridge->remote.uplink, size), size);
    return out->data != NULL;
}

void remote_send_verdict(struct bridge *bridge, enum mqtt_type type, uint16_t packet_id)
{
    uint8_t memory[VERDICT_MAX];
    struct writer packet = writer_of(memory, sizeof memory);

    if (type == MQTT_DISCONNECT || type == MQTT_PINGREQ)
        mqtt_write_header(&packet, type, 0);
    else
        mqtt_write_verdict(&packet, MQTT_VERSION_3_1_1, type, packet_id, MQTT_SUCCESS, NO_BYTES);
    uplink_write(bridge->remote.uplink, writer_bytes(&packet));
}

void remote_unsubscribe(struct bridge *bridge, uint16_t id, const struct mqtt_filter_request *filters, size_t count)
{
    enum mqtt_version version = bridge_version(bridge);
    struct writer out;

    if (remote_begin_packet(bridge, mqtt_filter_list_size(version, MQTT_UNSUBSCRIBE, filters, count), &out))
        mqtt_write_filter_list(&out, version, MQTT_UNSUBSCRIBE, id, filters, count);
}

static bool sets_bridge_flag(const struct bridge *bridge)
{
    return bridge_version(bridge) != MQTT_VERSION_5 && bridge->config->bridge_flag && !bridge->remote.omits_bridge_flag;
}

/* No maximum packet size is named: the remote would drop what is above it without a word, and we report it. */
static void greet(struct uplink_handler *handler)
{
    struct bridge *bridge = bridge_of(handler);
    const struct config_bridge *config = bridge->config;
    struct mqtt_connect connect = {
        .version = bridge_version(bridge),
        .bridge = sets_bridge_flag(bridge),
        .clean_start = config->in.count == 0,
        .has_user_name = config->user_name.size > 0,
        .has_password = config->password.size > 0,
        .keep_alive_s = (uint16_t)config->keep_alive_s,
        .client_id = config->client_id.size > 0 ? config->client_id : config->name,
        .user_name = config->user_name,
        .password = config->password,
    };
    struct writer out;

    if (!connect.clean_start)
        mqtt_set_property(&connect.properties, MQTT_SESSION_EXPIRY, MQTT_SESSION_NEVER_EXPIRES);
    mqtt_set_property(&connect.properties, MQTT_RECEIVE_MAXIMUM, config->strict_order ? 1 : RECEIVE_MAXIMUM);
    bridge->remote.phase = REMOTE_GREETING;
    bridge->remote.next_tick = instant_plus_s(bridge->env->now, CONNACK_TIMEOUT_S);
    if (remote_begin_packet(bridge, mqtt_connect_size(&connect), &out))
        mqtt_write_connect(&out, &connect);
}

/* Where topics cross both ways, the remote's retained messages may be older than those in our queue. */
static void subscribe(struct bridge *bridge, size_t index, bool is_resumed)
{
    const struct config_bridge *config = bridge->config;
    bool returns = bridge_filter_returns(config->in.items[index], config->out);
    uint8_t room[BRIDGE_FILTER_MAX];
    struct mqtt_filter_request request = {
        .text = config_join_filter(room, config->remote_prefix, config->in.items[index]),
        .qos = (uint8_t)config->qos,
        .no_local = true,
        .retain_as_published = true,
        .retain_handling = returns ? MQTT_RETAINED_IF_NEW : MQTT_RETAINED_ALWAYS,
    };
    enum mqtt_version version = bridge_version(bridge);
    struct writer out;

    if (returns && is_resumed && version != MQTT_VERSION_5)
        return;
    bridge->remote.subscribing++;
    if (remote_begin_packet(bridge, mqtt_filter_list_size(version, MQTT_SUBSCRIBE, &request, 1), &out))
        mqtt_write_filter_list(&out, version, MQTT_SUBSCRIBE, (uint16_t)(FIRST_SUBSCRIBE_ID + index), &request, 1);
}

static void take_refusal(struct bridge *bridge, enum mqtt_reason reason)
{
    const char *advice = "";

    if (reason == MQTT_UNSUPPORTED_VERSION && sets_bridge_flag(bridge)) {
        bridge->remote.omits_bridge_flag = true;
        advice = "; the next attempt is without the bridge flag";
    } else if (reason == MQTT_UNSUPPORTED_VERSION) {
        advice = "; try another bridge.protocol";
    }
    remote_leave(bridge, "the remote refuses the bridge: %s (0x%02x)%s", mqtt_reason_text(reason), reason, advice);
}

static void note_terms(struct bridge *bridge, const struct mqtt_properties *properties)
{
    struct remote *remote = &bridge->remote;

    remote->receive_maximum = (uint16_t)mqtt_property_or(properties, MQTT_RECEIVE_MAXIMUM, UINT16_MAX);
    remote->max_packet_bytes = MIN(mqtt_property_or(properties, MQTT_MAXIMUM_PACKET_SIZE, UINT32_MAX), MQTT_VARINT_MAX);
    remote->max_qos = (uint8_t)mqtt_property_or(properties, MQTT_MAXIMUM_QOS, 2);
    remote->retains = mqtt_property_or(properties, MQTT_RETAIN_AVAILABLE, 1);
    remote->keep_alive_s = mqtt_property_or(properties, MQTT_SERVER_KEEP_ALIVE, 0) ?: bridge->config->keep_alive_s;
    if (remote->max_qos < bridge->config->qos)
        bridge_warn(bridge, "the remote takes only QoS 0, so messages can be lost on the way to it");
}

static void take_connack(struct bridge *bridge, struct bytes body)
{
    struct remote *remote = &bridge->remote;
    struct mqtt_connack connack;

    if (mqtt_parse_connack(body, bridge_version(bridge), &connack) != MQTT_SUCCESS) {
        remote_leave(bridge, "the remote's CONNACK is malformed");
        return;
    }
    if (connack.reason != MQTT_SUCCESS) {
        take_refusal(bridge, connack.reason);
        return;
    }
    note_terms(bridge, &connack.properties);
    remote->phase = REMOTE_UP;
    remote->up_since = bridge->env->now;
    remote->next_tick = instant_plus_s(bridge->env->now, remote->keep_alive_s);
    uplink_note_accepted(remote->uplink);

    struct endpoint peer = uplink_status(remote->uplink).peer;

    log_info(bridge->env->log, "%s: connected to %s", bridge->subject, endpoint_text(&peer).text);
    for (size_t i = 0; i < bridge->config->in.count; i++)
        subscribe(bridge, i, connack.session_present && remote->has_subscribed);
    outgoing_start(bridge);
}

static void take_suback(struct bridge *bridge, struct bytes body)
{
    const struct config_bridge *config = bridge->config;
    struct mqtt_filter_ack ack;
    size_t index;

    if (mqtt_parse_filter_ack(body, bridge_version(bridge), MQTT_SUBACK, &ack) != MQTT_SUCCESS ||
        ack.packet_id < FIRST_SUBSCRIBE_ID || (size_t)ack.packet_id - FIRST_SUBSCRIBE_ID >= config->in.count) {
        remote_leave(bridge, "the remote's SUBACK is malformed, or answers nothing");
        return;
    }
    index = (size_t)ack.packet_id - FIRST_SUBSCRIBE_ID;
    bridge->remote.subscribing -= bridge->remote.subscribing > 0;
    bridge->remote.has_subscribed |= index + 1 == config->in.count;
    if (mqtt_is_error(ack.codes.data[0]))
        bridge_warn(bridge, "the remote refuses the subscription to \"%.*s%.*s\": %s", TOPIC_ARG(config->remote_prefix),
                    TOPIC_ARG(config->in.items[index]), mqtt_reason_text(ack.codes.data[0]));
}

static void take_unsuback(struct bridge *bridge, struct bytes body)
{
    struct reader in = reader_of(body);
    uint16_t id = read_be16(&in);

    if (!(id == TRIAL_PACKET_ID && suspect_take_unsuback(bridge)) &&
        !(id == STRAYS_PACKET_ID && strays_take_unsuback(bridge)))
        remote_leave(bridge, "the remote's UNSUBACK answers nothing");
}

bool remote_blames_message(enum mqtt_reason reason)
{
    return reason == MQTT_MALFORMED_PACKET || reason == MQTT_PROTOCOL_ERROR || reason == MQTT_NOT_AUTHORIZED ||
           reason == MQTT_TOPIC_NAME_INVALID || reason == MQTT_PACKET_TOO_LARGE ||
           reason == MQTT_PAYLOAD_FORMAT_INVALID;
}

static void take_disconnect(struct bridge *bridge, struct bytes body)
{
    enum mqtt_reason reason = body.size > 0 ? body.data[0] : MQTT_SUCCESS;

    bridge->remote.has_disconnected = true;

    /* While another packet is unanswered, the reason may be about that. */
    if (remote_blames_message(reason) && bridge->remote.subscribing == 0 && !bridge->strays.is_sweeping)
        bridge->remote.ending = ENDING_BLAMED;
    remote_leave(bridge, "the remote disconnects: %s (0x%02x)%s", mqtt_reason_text(reason), reason,
                 reason == MQTT_SESSION_TAKEN_OVER ? "; give each site its own bridge.client_id" : "");
}

static void take_packet(struct bridge *bridge, const struct frame *frame)
{
    enum mqtt_type type = frame->header.type;

    if (mqtt_check_header(&frame->header, bridge_version(bridge)) != MQTT_SUCCESS)
        remote_leave(bridge, "the remote does not speak MQTT here; check its port, and bridge.tls");
    else if ((bridge->remote.phase == REMOTE_GREETING) != (type == MQTT_CONNACK))
        remote_leave(bridge, "the remote does not begin with one CONNACK; check its port, and bridge.tls");
    else if (type == MQTT_CONNACK)
        take_connack(bridge, frame->body);
    else if (type == MQTT_PUBLISH)
        incoming_take_publish(bridge, frame);
    else if (type == MQTT_PUBACK)
        outgoing_take_puback(bridge, frame->body);
    else if (type == MQTT_PUBREL && frame->body.size >= sizeof(uint16_t))
        remote_send_verdict(bridge, MQTT_PUBCOMP, load_be16(frame->body.data));
    else if (type == MQTT_SUBACK)
        take_suback(bridge, frame->body);
    else if (type == MQTT_UNSUBACK)
        take_unsuback(bridge, frame->body);
    else if (type == MQTT_DISCONNECT)
        take_disconnect(bridge, frame->body);
    else if (type != MQTT_PINGRESP)
        remote_leave(bridge, "the remote sent a packet of type %u, which answers nothing", type);
}

static void receive(struct uplink_handler *handler, struct bytes data)
{
    struct bridge *bridge = bridge_of(handler);
    struct remote *remote = &bridge->remote;
    enum mqtt_framing framing = MQTT_HEADER_COMPLETE;
    struct frame frame;

    remote->is_silent = false;
    if (!framer_add(&remote->framer, bridge->env->heap, data))
        remote_leave(bridge, "there is too little memory");
    while (is_connected(remote) && framing == MQTT_HEADER_COMPLETE) {
        framing = framer_next(&remote->framer, bridge->env->heap, bridge->limits->max_packet_bytes, &frame);
        if (framing == MQTT_HEADER_COMPLETE)
            take_packet(bridge, &frame);
    }
    if (framing == MQTT_HEADER_MALFORMED)
        remote_leave(bridge, "the remote does not speak MQTT here; check its port, and bridge.tls");
    if (uplink_queued(remote->uplink) > MAX_UNREAD_BYTES + remote->largest_bytes)
        remote_leave(bridge, "the remote sends, and does not read");
}

/* Before MQTT 5, that is all that can be seen of a takeover. */
static void watch_for_namesake(struct bridge *bridge, bool has_hung_up)
{
    struct remote *remote = &bridge->remote;
    bool is_brief = has_hung_up && !suspect_is_singled_out(bridge) &&
                    !instant_reached(instant_plus_s(remote->up_since, BRIEF_S), bridge->env->now);

    remote->brief_sessions = is_brief ? remote->brief_sessions + 1 : 0;
    if (remote->brief_sessions == BRIEF_SESSIONS_TO_WARN)
        bridge_warn(bridge, "the remote keeps hanging up; if another site has this bridge.client_id, change one");
}

static void clear_away(struct uplink_handler *handler)
{
    struct bridge *bridge = bridge_of(handler);
    struct remote *remote = &bridge->remote;
    bool has_hung_up = remote->phase == REMOTE_UP && uplink_status(remote->uplink).peer_has_hung_up;

    if (bridge->outgoing.window > 0) {
        outgoing_end(bridge, has_hung_up ? ENDING_HUNG_UP : remote->ending);
        watch_for_namesake(bridge, has_hung_up);
    }
    strays_end(bridge, has_hung_up || remote->has_disconnected);
    incoming_end(bridge);
    local_close(&bridge->local);
    framer_clear(&remote->framer, bridge->env->heap);
    remote->phase = REMOTE_DOWN;
    remote->ending = ENDING_OTHER;
    remote->has_disconnected = false;
    remote->subscribing = 0;
    remote->is_paused = false;
    remote->next_tick = NEVER;
}

void remote_init(struct bridge *bridge)
{
    bridge->remote.handler = (struct uplink_handler){greet, receive, clear_away};
    bridge->remote.next_tick = NEVER;
}

/* A ping can be stuck behind a large message, so an uplink that drains is a sign of life too. */
void remote_keep_alive(struct bridge *bridge)
{
    struct remote *remote = &bridge->remote;
    bool waits_for_us = remote->is_paused && outgoing_wants_more(bridge);
    size_t queued;

    if (!instant_reached(remote->next_tick, bridge->env->now))
        return;
    queued = uplink_queued(remote->uplink);
    if (remote->phase != REMOTE_UP)
        remote_leave(bridge, "the remote does not answer CONNECT");
    else if (remote->is_silent && !waits_for_us && queued >= remote->queued_at_tick)
        remote_leave(bridge, "the remote has been silent for %u s", remote->keep_alive_s);
    else if (queued == 0 && !remote->is_paused &&
             outgoing_oldest_us(bridge) > MAX((uint64_t)PATIENCE * remote->keep_alive_s, PATIENCE_MIN_S) * US_PER_S)
        remote_leave(bridge, "the remote does not acknowledge a message");
    else
        remote_send_verdict(bridge, MQTT_PINGREQ, 0);
    remote->is_silent = true;
    remote->queued_at_tick = queued;
    remote->next_tick = instant_plus_s(bridge->env->now, remote->keep_alive_s);
}
