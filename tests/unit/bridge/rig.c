#include "tests/unit/bridge/rig.h"

#include "broker/bridge_queues.h"
#include "mqtt/client.h"

#define NOTED_MAX 8

struct bridge_rig bridge_rig;

static struct {
    struct uplinks *uplinks;
    struct bridges *bridges;
    struct channel to_broker;
    struct channel from_broker;

    struct stream stream;
    struct dial *dial;
    bool is_paused;
    bool is_deaf;
    struct buffer sent; /* by the bridge, in this turn */
    struct framer heard;
    struct buffer said;
    struct instant arrives_at; /* of what was said */
} wiring;

static struct heap *outside_heap(void)
{
    return stage.outside.env.heap;
}

static enum mqtt_version version(void)
{
    return bridge_rig.config.protocol == BRIDGE_MQTT_5 ? MQTT_VERSION_5 : MQTT_VERSION_3_1_1;
}

static bool dial(struct transport *transport, struct dial *attempt)
{
    wiring.dial = attempt;
    bridge_rig.port = attempt->peer.port;
    attempt->attempt = transport;
    return true;
}

static void give_up(struct transport *transport, struct dial *attempt)
{
    require(attempt == wiring.dial && attempt->attempt == transport);
    wiring.dial = NULL;
}

static void require_open(const struct transport *transport, const struct stream *stream)
{
    require(transport && stream == &wiring.stream && bridge_rig.is_open);
}

static uint8_t *extend(struct transport *transport, struct stream *stream, size_t size)
{
    require_open(transport, stream);
    return buffer_extend(&wiring.sent, outside_heap(), size);
}

static size_t queued(struct transport *transport, struct stream *stream)
{
    require_open(transport, stream);
    return buffer_size(&wiring.sent);
}

static void set_paused(struct transport *transport, struct stream *stream, bool paused)
{
    require_open(transport, stream);
    wiring.is_paused = paused;
}

static void close_stream(struct transport *transport, struct stream *stream)
{
    require_open(transport, stream);
    bridge_rig.is_open = wiring.is_paused = wiring.is_deaf = false;
    bridge_rig.hangs_up_at = wiring.arrives_at = NEVER;
    buffer_clear(&wiring.sent, outside_heap());
    buffer_clear(&wiring.said, outside_heap());
    framer_clear(&wiring.heard, outside_heap());
}

void bridge_rig_say_bytes(struct bytes bytes)
{
    if (!bridge_rig.is_open || bytes.size == 0)
        return;
    require(buffer_append(&wiring.said, outside_heap(), bytes));
    wiring.arrives_at = instant_earlier(wiring.arrives_at, instant_plus_ms(stage.fake.env.now, BRIDGE_RIG_DELAY_MS));
}

void bridge_rig_hang_up(void)
{
    wiring.is_deaf = bridge_rig.is_open;
    if (bridge_rig.is_open)
        bridge_rig.hangs_up_at = instant_plus_ms(stage.fake.env.now, BRIDGE_RIG_DELAY_MS);
}

struct mqtt_publish bridge_rig_publish_of(const struct frame *packet)
{
    struct mqtt_publish publish;

    require(mqtt_parse_publish(packet->body, version(), packet->header.flags, &publish) == MQTT_SUCCESS);
    return publish;
}

static void take_publish(struct mqtt_publish publish)
{
    size_t size = 0;

    while (size < MIN(publish.payload.size, (size_t)NOTED_MAX) && publish.payload.data[size] != '\n')
        size++;
    require(size == 0 || buffer_append(&bridge_rig.taken, outside_heap(), bytes_first(publish.payload, size)));
    require(buffer_append(&bridge_rig.taken, outside_heap(), BYTES_OF(" ")));
    if (publish.qos > 0)
        bridge_rig_say("40[%04x]", publish.packet_id);
}

/* Whatever the remote has said, the bridge's own packets are sound. */
static void check(const struct frame *packet)
{
    enum mqtt_type type = packet->header.type;
    struct mqtt_filter_list list;

    require(mqtt_check_header(&packet->header, version()) == MQTT_SUCCESS);
    if (type == MQTT_PUBLISH)
        bridge_rig_publish_of(packet);
    if (type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE)
        require(mqtt_parse_filter_list(packet->body, version(), type, &list) == MQTT_SUCCESS);
}

static void serve(const struct frame *packet)
{
    enum mqtt_type type = packet->header.type;
    bool is_5 = version() == MQTT_VERSION_5;

    check(packet);
    if (bridge_rig.intercept && bridge_rig.intercept(packet))
        return;
    if (type == MQTT_CONNECT)
        bridge_rig_say("20[00 00 %s]", is_5 ? "[]" : "");
    else if (type == MQTT_PUBLISH)
        take_publish(bridge_rig_publish_of(packet));
    else if (type == MQTT_SUBSCRIBE)
        bridge_rig_say("90[%04x %s 01]", load_be16(packet->body.data), is_5 ? "[]" : "");
    else if (type == MQTT_UNSUBSCRIBE)
        bridge_rig_say("b0[%04x %s]", load_be16(packet->body.data), is_5 ? "[] 11" : "");
    else if (type == MQTT_PINGREQ)
        bridge_rig_say("d000");
}

static void hear_bridge(void)
{
    struct frame packet;

    require(framer_add(&wiring.heard, outside_heap(), buffer_bytes(&wiring.sent)));
    buffer_clear(&wiring.sent, outside_heap());
    while (!wiring.is_deaf && framer_next(&wiring.heard, outside_heap(), SIZE_MAX, &packet) == MQTT_HEADER_COMPLETE)
        serve(&packet);
}

static void run_transport(void)
{
    struct stream_handler *handler = uplinks_handler(wiring.uplinks);
    struct dial *attempt = wiring.dial;

    if (attempt) {
        wiring.dial = NULL;
        bridge_rig.is_open = !bridge_rig.is_down;
        bridge_rig.connections += bridge_rig.is_open;
        attempt->answered(attempt, bridge_rig.is_open ? &wiring.stream : NULL);
    }
    if (!wiring.is_paused && instant_reached(wiring.arrives_at, stage.fake.env.now)) {
        handler->received(handler, &wiring.stream, buffer_data(&wiring.said), buffer_size(&wiring.said));
        buffer_clear(&wiring.said, outside_heap());
        wiring.arrives_at = NEVER;
    }
    if (bridge_rig.is_open && instant_reached(bridge_rig.hangs_up_at, stage.fake.env.now))
        handler->ended(handler, &wiring.stream, STREAM_END_OF_INPUT);
}

static bool may_dial;

static bool turn(void)
{
    bool worked = false;
    const struct note *note;

    may_dial |= bridges_are_enrolled(wiring.bridges);
    run_transport();
    bridges_run(wiring.bridges, &stage.config.limits);
    if (may_dial)
        uplinks_run(wiring.uplinks);
    channel_flush(&wiring.from_broker);
    for (; (note = channel_receive(&wiring.from_broker)); worked = true)
        bridges_take_note(wiring.bridges, note);
    bridges_flush(wiring.bridges);
    uplinks_flush(wiring.uplinks);
    worked |= wiring.dial || buffer_size(&wiring.sent) > 0;
    hear_bridge();
    channel_flush(&wiring.to_broker);
    for (; (note = channel_receive(&wiring.to_broker)); worked = true)
        broker_take_note(stage.broker, STAGE_EDGES, note);
    return worked;
}

static struct instant deadline(void)
{
    struct instant next = instant_earlier(bridges_deadline(wiring.bridges), bridge_rig.hangs_up_at);

    if (channel_has_backlog(&wiring.from_broker))
        return stage.fake.env.now;
    if (may_dial || bridges_are_enrolled(wiring.bridges))
        next = instant_earlier(next, uplinks_deadline(wiring.uplinks));
    return wiring.is_paused ? next : instant_earlier(next, wiring.arrives_at);
}

static void create(void)
{
    static struct transport transport = {
        dial, give_up, extend, queued, .set_paused = set_paused, .close = close_stream};
    struct env *env = &stage.fake.env;
    uint8_t memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);

    memset(&wiring, 0, sizeof wiring);
    may_dial = false;
    bridge_rig.hangs_up_at = wiring.arrives_at = NEVER;
    channel_init_producer(&wiring.to_broker, env->heap);
    channel_init_consumer(&wiring.to_broker, env->heap);
    channel_init_producer(&wiring.from_broker, env->heap);
    channel_init_consumer(&wiring.from_broker, env->heap);
    wiring.uplinks = uplinks_create(env, &(struct uplinks_options){0});
    require(wiring.uplinks);
    uplinks_set_transport(wiring.uplinks, &transport, NULL);
    wiring.bridges = bridges_create(env, &stage.config, wiring.uplinks, &wiring.to_broker, &error);
    require(wiring.bridges);
}

static void destroy(void)
{
    uplinks_destroy(wiring.uplinks);
    bridges_destroy(wiring.bridges);
    channel_clear(&wiring.to_broker);
    channel_clear(&wiring.from_broker);
}

void bridge_rig_open(enum bridge_protocol protocol)
{
    static const struct stage_company company = {create, destroy, turn, deadline, &wiring.from_broker};
    static const struct bytes host = {(const uint8_t *)"192.0.2.9:1883", sizeof "192.0.2.9:1883" - 1};
    static const struct bytes out = {(const uint8_t *)"up/#", sizeof "up/#" - 1};

    bridge_rig = (struct bridge_rig){
        .config = {BYTES_OF("hq"), {&host, 1}, .protocol = protocol, .keep_alive_s = 60, .out = {&out, 1}, .qos = 1},
    };
    stage.config.bridge = (struct config_bridge_list){&bridge_rig.config, 1};
    stage.company = &company;
}

void bridge_rig_close(void)
{
    buffer_clear(&bridge_rig.taken, outside_heap());
    stage_stop();
}

void bridge_rig_wait_ms(uint64_t ms)
{
    struct instant end = instant_plus_ms(stage.fake.env.now, ms);

    for (stage_settle(); !instant_reached(end, stage.fake.env.now); stage_settle())
        stage.fake.env.now = instant_earlier(instant_earlier(deadline(), broker_deadline(stage.broker)), end);
}

struct bridge_status bridge_rig_status(void)
{
    return bridges_status(wiring.bridges, 0);
}

uint32_t bridge_rig_queued(void)
{
    struct session_view view = bridge_queue_view(stage.broker, 0);

    return view.queued + view.in_flight;
}
