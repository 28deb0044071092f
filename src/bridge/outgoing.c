#include "bridge/bridge_state.h"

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

    outgoing->usual_window = bridge->config->strict_order ? 1 : window;
    outgoing->window = outgoing->singles > 0 ? 1 : outgoing->usual_window;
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

static bool is_refused(const struct bridge *bridge)
{
    return bridge->outgoing.retry_at.us != NEVER.us;
}

/* What our broker then delivers is neither sent nor acknowledged, so it comes again on the next connection. */
static bool is_stalled(const struct bridge *bridge)
{
    return is_refused(bridge) || bridge->suspect.step != TRIAL_NONE;
}

static bool is_full(const struct bridge *bridge)
{
    return bridge->outgoing.count == bridge->outgoing.window || is_stalled(bridge) || !outgoing_wants_more(bridge);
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
        outgoing->singles -= outgoing->singles > 0;
        suspect_forget(bridge);
    }
    if (outgoing->window < outgoing->usual_window && outgoing->singles == 0) {
        uplink_note_steady(bridge->remote.uplink);
        remote_dial_anew(bridge, "to send more than one message at a time again");
    }
}

/* NULL if it may be sent. */
static const char *objection_to(const struct bridge *bridge, const struct crossing *crossing, size_t size)
{
    if (crossing->content.topic.size == 0)
        return "the prefixes make no topic of it";
    return size > bridge->remote.max_packet_bytes ? "it is above the remote's maximum packet size" : NULL;
}

static void transmit(struct bridge *bridge, const struct crossing *crossing, size_t size)
{
    struct writer out;

    if (!remote_begin_packet(bridge, size, &out)) {
        remote_leave(bridge, "there is too little memory");
        return;
    }
    mqtt_write_publish(&out, &crossing->content, &crossing->envelope);
    bridge->remote.largest_bytes = MAX(bridge->remote.largest_bytes, (uint32_t)size);
    bridge->status.sent += crossing->envelope.qos == 0;
}

/* Sends it or drops it. False if it is held back. */
static bool dispatch(struct bridge *bridge, const struct mqtt_publish *publish, const struct crossing *crossing,
                     struct flight *flight)
{
    struct mqtt_publish_sizes sizes = mqtt_measure_publish(&crossing->content, &crossing->envelope);
    const char *objection = objection_to(bridge, crossing, sizes.packet);

    *flight = (struct flight){bridge->env->now, (uint32_t)sizes.body, publish->packet_id, .is_settled = true};
    if (!objection && crossing->envelope.qos > 0) {
        objection = suspect_objection(bridge, flight);
        if (!objection && suspect_hold_back(bridge, flight, crossing->content.topic))
            return false;
        flight->is_settled = objection != NULL;
    }
    if (objection)
        bridge_drop_message(bridge, publish->topic, objection);
    else
        transmit(bridge, crossing, sizes.packet);
    return true;
}

void outgoing_take_message(struct local *local, const struct mqtt_publish *publish)
{
    struct bridge *bridge = bridge_of(local);
    struct outgoing *outgoing = &bridge->outgoing;
    unsigned index = (outgoing->first + outgoing->count) % OUTGOING_WINDOW;
    struct crossing crossing;
    struct flight flight;
    bool is_dispatched;

    if (bridge->remote.phase != REMOTE_UP || (publish->qos > 0 && is_stalled(bridge)) ||
        !bridge_cross(bridge, publish, bridge->config->local_prefix, bridge->config->remote_prefix, &crossing))
        return;
    review_lag(bridge);
    crossing.envelope.version = bridge_version(bridge);
    crossing.envelope.qos = MIN(crossing.envelope.qos, bridge->remote.max_qos);
    crossing.envelope.retain &= bridge->remote.retains;
    crossing.envelope.packet_id = (uint16_t)(index + 1);
    is_dispatched = dispatch(bridge, publish, &crossing, &flight);
    heap_free(bridge->env->heap, crossing.topic_memory);
    if (!is_dispatched || publish->qos == 0 || bridge->remote.phase != REMOTE_UP)
        return;

    ASSERT(outgoing->count < outgoing->window);
    outgoing->flights[index] = flight;
    outgoing->count++;
    if (flight.is_settled)
        retire_settled(bridge);
}

/* Nothing more is sent, since the remote might take it first. What is already on its way comes again behind this one.
 */
static void take_refusal(struct bridge *bridge, enum mqtt_reason reason)
{
    if (is_refused(bridge))
        return;
    bridge_warn(bridge, "the remote cannot take a message now, so it stays in the queue: %s (0x%02x)",
                mqtt_reason_text(reason), reason);
    bridge->outgoing.retry_at = instant_plus_s(bridge->env->now, REFUSAL_WAIT_S);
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
    review_lag(bridge);
    if (mqtt_is_error(reason) && !remote_blames_message(reason) && reason != MQTT_IMPLEMENTATION_ERROR) {
        take_refusal(bridge, reason);
        return;
    }
    if (mqtt_is_error(reason))
        bridge_warn(bridge, "dropped a message that the remote refuses: %s (0x%02x)", mqtt_reason_text(reason), reason);
    else
        outgoing->largest_taken = MAX(outgoing->largest_taken, outgoing->flights[index].body_size);
    bridge->status.dropped += mqtt_is_error(reason);
    bridge->status.sent += !mqtt_is_error(reason);
    outgoing->flights[index].is_settled = true;
    retire_settled(bridge);
}

void outgoing_run(struct bridge *bridge)
{
    if (instant_reached(bridge->outgoing.retry_at, bridge->env->now))
        remote_dial_anew(bridge, "to send again what the remote could not take");
}

void outgoing_end(struct bridge *bridge, enum ending ending)
{
    struct outgoing *outgoing = &bridge->outgoing;

    review_lag(bridge);
    suspect_note_ending(bridge, is_refused(bridge) ? ENDING_REFUSED : ending,
                        outgoing->count > 0 ? &outgoing->flights[outgoing->first] : NULL, outgoing->count == 1);

    /* A remote that was full may soon be so again. The cause of a hang-up may be any of those in flight. */
    if (is_refused(bridge))
        outgoing->singles = outgoing->usual_window;
    else if (suspect_is_singled_out(bridge))
        outgoing->singles = MAX(outgoing->singles, MAX(outgoing->count, 1u));
    outgoing->retry_at = NEVER;
    outgoing->owes_retained = instant_reached(instant_plus_s(bridge->remote.up_since, STEADY_S), bridge->env->now);
    outgoing->count = 0;
    outgoing->window = 0;
}
