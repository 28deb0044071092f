#include "bridge/bridge_state.h"

/* A remote that hangs up this often on the same oldest message is sent one at a time, and then spared that one. */
#define HANG_UPS_TO_SINGLE_OUT 2
#define HANG_UPS_TO_GIVE_UP    6

/* Retained messages are not sent anew after a shorter connection, since one of them may be what ended it. */
#define STEADY_S 10

/* With a backlog, the broker fills the window again within this time. */
#define REFILL_S 1

static struct bridge *bridge_of(struct local *local)
{
    return CONTAINER_OF(local, struct bridge, local);
}

/* Where topics cross both ways, a retained message may have come from the remote, which has a newer one by now. */
static void subscribe(struct bridge *bridge, bool wants_retained)
{
    const struct config_bridge *config = bridge->config;
    bool is_first_time = bridge->local.was_created && !bridge->outgoing.has_sent_retained;
    uint8_t room[BRIDGE_FILTER_MAX];

    for (size_t i = 0; i < config->out.count; i++)
        local_subscribe(&bridge->local, config_join_filter(room, config->local_prefix, config->out.items[i]),
                        (uint8_t)config->qos,
                        wants_retained && (is_first_time || !bridge_filter_returns(config->out.items[i], config->in)));
    bridge->outgoing.has_sent_retained |= wants_retained;
}

void outgoing_enrol(struct local *local)
{
    subscribe(bridge_of(local), false);
}

void outgoing_start(struct bridge *bridge)
{
    struct outgoing *outgoing = &bridge->outgoing;
    uint32_t window =
        MIN(MIN((uint32_t)bridge->remote.receive_maximum, bridge->limits->receive_maximum), (uint32_t)OUTGOING_WINDOW);

    outgoing->window = outgoing->hang_ups >= HANG_UPS_TO_SINGLE_OUT ? 1 : window;
    outgoing->usual_window = window;
    outgoing->last_full = bridge->env->now;
    local_open(&bridge->local, (uint16_t)outgoing->window);
    subscribe(bridge, outgoing->owes_retained);
}

bool outgoing_wants_more(const struct bridge *bridge)
{
    return uplink_queued(bridge->remote.uplink) < NOTE_WINDOW;
}

uint64_t outgoing_oldest_us(const struct bridge *bridge)
{
    const struct outgoing *outgoing = &bridge->outgoing;

    return outgoing->count > 0 ? instant_us_between(outgoing->flights[outgoing->first].sent, bridge->env->now) : 0;
}

static bool is_full(const struct bridge *bridge)
{
    return bridge->outgoing.count == bridge->outgoing.window || !outgoing_wants_more(bridge);
}

static bool is_behind(const struct bridge *bridge)
{
    return is_full(bridge) || !instant_reached(instant_plus_s(bridge->outgoing.last_full, REFILL_S), bridge->env->now);
}

uint64_t outgoing_lag_us(const struct bridge *bridge)
{
    return is_behind(bridge) ? instant_us_between(bridge->outgoing.behind_since, bridge->env->now)
                             : outgoing_oldest_us(bridge);
}

/* Before each change to what is in flight. */
static void review_lag(struct bridge *bridge)
{
    bridge->outgoing.behind_since.us = bridge->env->now.us - outgoing_lag_us(bridge);
    if (is_full(bridge))
        bridge->outgoing.last_full = bridge->env->now;
}

/* Our broker hears of them in order, so it never sends more than the ring holds. */
static void retire_settled(struct bridge *bridge)
{
    struct outgoing *outgoing = &bridge->outgoing;

    for (; outgoing->count > 0 && outgoing->flights[outgoing->first].is_settled; outgoing->count--) {
        local_acknowledge(&bridge->local, outgoing->flights[outgoing->first].local_id);
        outgoing->first = (outgoing->first + 1) % OUTGOING_WINDOW;
        outgoing->hang_ups = 0;
    }

    /* One at a time is slow. But the suspect may be behind all that were in flight with the first. */
    if (outgoing->window < outgoing->usual_window && outgoing->hang_ups == 0 &&
        ++outgoing->singles > outgoing->usual_window)
        remote_leave(bridge, "connecting anew, to send more than one message at a time again");
}

/* NULL if it may be sent. */
static const char *objection_to(const struct bridge *bridge, const struct mqtt_publish *publish,
                                const struct crossing *crossing)
{
    if (crossing->content.topic.size == 0)
        return "the prefixes make no topic of it";
    if (mqtt_measure_publish(&crossing->content, &crossing->envelope).packet > bridge->remote.max_packet_bytes)
        return "it is above the remote's maximum packet size";
    if (bridge->outgoing.hang_ups >= HANG_UPS_TO_GIVE_UP && publish->packet_id == bridge->outgoing.suspect_id)
        return "the remote hangs up on it every time; it may be too large, or not allowed there";
    return NULL;
}

static void transmit(struct bridge *bridge, const struct crossing *crossing)
{
    size_t size = mqtt_measure_publish(&crossing->content, &crossing->envelope).packet;
    struct writer out = writer_of(uplink_extend(bridge->remote.uplink, size), size);

    if (!out.data) {
        remote_leave(bridge, "there is too little memory");
        return;
    }
    mqtt_write_publish(&out, &crossing->content, &crossing->envelope);
    bridge->remote.largest_bytes = MAX(bridge->remote.largest_bytes, (uint32_t)size);
    bridge->status.sent += crossing->envelope.qos == 0;
}

void outgoing_take_message(struct local *local, const struct mqtt_publish *publish)
{
    struct bridge *bridge = bridge_of(local);
    struct outgoing *outgoing = &bridge->outgoing;
    unsigned index = (outgoing->first + outgoing->count) % OUTGOING_WINDOW;
    struct crossing crossing;
    const char *objection;

    if (bridge->remote.phase != REMOTE_UP ||
        !bridge_cross(bridge, publish, bridge->config->local_prefix, bridge->config->remote_prefix, &crossing))
        return;
    review_lag(bridge);
    crossing.envelope.version = bridge_version(bridge);
    crossing.envelope.qos = MIN(crossing.envelope.qos, bridge->remote.max_qos);
    crossing.envelope.retain &= bridge->remote.retains;
    crossing.envelope.packet_id = (uint16_t)(index + 1);
    objection = objection_to(bridge, publish, &crossing);
    if (objection)
        bridge_drop_message(bridge, publish->topic, objection);
    else
        transmit(bridge, &crossing);
    heap_free(bridge->env->heap, crossing.topic_memory);
    if (publish->qos == 0 || bridge->remote.phase != REMOTE_UP)
        return;

    ASSERT(outgoing->count < outgoing->window);
    outgoing->flights[index] =
        (struct flight){bridge->env->now, publish->packet_id, .is_settled = objection || crossing.envelope.qos == 0};
    outgoing->count++;
    if (outgoing->flights[index].is_settled)
        retire_settled(bridge);
}

/* It is not parsed strictly: Mosquitto answers with reasons that the standard does not list for a PUBACK. */
void outgoing_take_puback(struct bridge *bridge, struct bytes body)
{
    struct outgoing *outgoing = &bridge->outgoing;
    struct reader in = reader_of(body);
    unsigned index = read_be16(&in) - 1u;
    enum mqtt_reason reason = in.left > 0 ? read_u8(&in) : MQTT_SUCCESS;

    if (in.failed || index >= OUTGOING_WINDOW || outgoing->flights[index].is_settled ||
        (index + OUTGOING_WINDOW - outgoing->first) % OUTGOING_WINDOW >= outgoing->count) {
        remote_leave(bridge, "the remote acknowledges a message that was not sent");
        return;
    }
    if (reason == MQTT_QUOTA_EXCEEDED) {
        remote_leave(bridge, "the remote has no room for a message, which stays in the queue");
        return;
    }
    if (mqtt_is_error(reason))
        bridge_warn(bridge, "dropped a message that the remote refuses: %s (0x%02x)", mqtt_reason_text(reason), reason);
    bridge->status.dropped += mqtt_is_error(reason);
    bridge->status.sent += !mqtt_is_error(reason);
    review_lag(bridge);
    outgoing->flights[index].is_settled = true;
    retire_settled(bridge);
}

void outgoing_end(struct bridge *bridge, bool has_hung_up)
{
    struct outgoing *outgoing = &bridge->outgoing;
    uint16_t oldest_id = outgoing->flights[outgoing->first].local_id;

    review_lag(bridge);
    if (has_hung_up && outgoing->count > 0) {
        outgoing->hang_ups = oldest_id == outgoing->suspect_id ? outgoing->hang_ups + 1 : 1;
        if (outgoing->window < outgoing->usual_window)
            outgoing->hang_ups = MAX(outgoing->hang_ups, (unsigned)HANG_UPS_TO_SINGLE_OUT);
        outgoing->suspect_id = oldest_id;
    }
    outgoing->owes_retained = instant_reached(instant_plus_s(bridge->remote.up_since, STEADY_S), bridge->env->now);
    outgoing->count = 0;
    outgoing->window = 0;
    outgoing->singles = 0;
}
