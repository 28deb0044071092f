/* What clients send on a stream: each parser alone, and then the edge and the broker together. */
#include "admin/http.h"
#include "bridge/framer.h"
#include "broker/broker.h"
#include "edge/proxy.h"
#include "edge/upgrade.h"
#include "edge/websocket.h"
#include "mqtt/client.h"
#include "mqtt/topic.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/edge/edge_rig.h"
#include "tests/unit/mqtt/notation.h"

#define TURNS_MAX 10000
#define BALANCER  "10.0.0.3"

#define UPGRADE                                                                             \
    "GET /mqtt HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: close, Upgrade\r\n" \
    "Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\nSec-WebSocket-Version: 13\r\n"          \
    "Sec-WebSocket-Protocol: x, mqtt\r\n\r\n"

#define PROXY_HEADER "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x0a\0\0\7\x0a\0\0\2\x9c\x40\x07\x5b"

static enum http_wish read_http(struct bytes rest, size_t piece_size)
{
    struct http_reader reader = {0};
    enum http_wish wish = HTTP_NEED_MORE;

    for (; wish == HTTP_NEED_MORE && rest.size > 0; rest = bytes_after(rest, piece_size))
        wish = http_read(&reader, bytes_first(rest, piece_size));
    return wish;
}

static bool run_http(struct bytes input)
{
    enum http_wish wish = read_http(input, input.size);

    require(read_http(input, 1) == wish);
    return wish == HTTP_METRICS || wish == HTTP_HEALTH;
}

static void sow_http(void)
{
    fuzz_seed(BYTES_OF("GET /metrics?a=b HTTP/1.1\r\nHost: a\r\n\r\n"));
    fuzz_seed(BYTES_OF("\r\nHEAD /health HTTP/1.0\n\n"));
}

FUZZ_TARGET(http, sow_http, run_http, 3000)

static bool run_upgrade(struct bytes input)
{
    struct writer response = fuzz_writer(UPGRADE_MAX_RESPONSE_SIZE);
    struct upgrade upgrade = {0};
    enum upgrade_result result = upgrade_answer(input, &upgrade, &response);

    require(!response.failed && (response.size == 0) == (result == UPGRADE_NEED_MORE));
    require(result != UPGRADE_REFUSED || upgrade.refusal);
    if (result != UPGRADE_ACCEPTED)
        return false;
    require(upgrade.request_size <= input.size && bytes_start_with(writer_bytes(&response), BYTES_OF("HTTP/1.1 101")));
    require(upgrade_answer(bytes_first(input, upgrade.request_size - 1), &upgrade, &response) == UPGRADE_NEED_MORE);
    return true;
}

static void sow_upgrade(void)
{
    fuzz_seed(BYTES_OF(UPGRADE "more"));
}

FUZZ_TARGET(upgrade, sow_upgrade, run_upgrade, 3000)

/* The payload, with a mark for each other event. */
static struct bytes read_frames(struct bytes input, size_t piece_size)
{
    struct writer story = fuzz_writer(2 * input.size);
    struct websocket_reader reader = {0};
    uint8_t *data = fuzz_copy(input);

    for (size_t at = 0; at < input.size;) {
        size_t size = MIN(piece_size, input.size - at);
        struct websocket_event event = websocket_read(&reader, data + at, size);

        if (event.kind > WEBSOCKET_EVENT_DATA)
            write_u8(&story, event.kind);
        if (event.kind == WEBSOCKET_EVENT_MALFORMED)
            break;
        require(event.taken > 0 && event.taken <= size);
        write_bytes(&story, event.payload);
        at += event.taken;
    }
    return writer_bytes(&story);
}

static bool run_websocket(struct bytes input)
{
    struct bytes story = read_frames(input, input.size);

    assert_bytes_equal(read_frames(input, 1), story);
    assert_bytes_equal(read_frames(input, 5), story);
    return story.size > 1;
}

static void sow_websocket(void)
{
    fuzz_seed(BYTES_OF("\x02\x83maskabc\x89\x82maskhi\x80\x81maskd\x8a\x80mask\x88\x82\0\0\0\0\x03\xe8"));
    fuzz_seed(mqtt_notation("82 fe 0080 'mask' *128 82 ff 0000000000010000 'mask' *9"));
}

FUZZ_TARGET(websocket, sow_websocket, run_websocket, 3000)

static bool run_proxy(struct bytes input)
{
    struct endpoint client = {0};
    size_t size = 0;

    if (proxy_parse(input, &client, &size) != PROXY_DONE)
        return false;
    require(size <= input.size && proxy_parse(bytes_first(input, size - 1), &client, &size) == PROXY_NEED_MORE);
    return true;
}

static void sow_proxy(void)
{
    fuzz_seed(BYTES_OF(PROXY_HEADER));
    fuzz_seed(mqtt_notation("0d0a0d0a000d0a 'QUIT' 0a 21 21 0028 *36 04 0001 00 'more'"));
}

FUZZ_TARGET(proxy, sow_proxy, run_proxy, 2000)

static bool check_publish(struct bytes body, enum mqtt_version version, uint8_t flags)
{
    struct mqtt_publish publish;

    if (mqtt_parse_publish(body, version, flags, &publish) != MQTT_SUCCESS)
        return false;
    require(publish.qos <= 2 && (publish.qos == 0) == (publish.packet_id == 0) && !mqtt_has_wildcard(publish.topic));
    require(publish.topic.size == 0 || mqtt_filter_covers(publish.topic, publish.topic));
    return true;
}

static bool check_filters(struct bytes body, enum mqtt_version version, enum mqtt_type type)
{
    struct mqtt_filter earlier = {.topics = BYTES_OF("#")};
    struct mqtt_filter_list list;

    if (mqtt_parse_filter_list(body, version, type, &list) != MQTT_SUCCESS)
        return false;
    for (uint32_t left = list.count; left > 0; left--) {
        struct mqtt_filter filter;

        if (!mqtt_filter_parse(mqtt_take_filter(&list).text, &filter))
            continue;
        require(mqtt_filters_overlap(filter.topics, earlier.topics) ||
                !mqtt_filter_covers(earlier.topics, filter.topics));
        earlier = filter;
    }
    require(reader_finished(&list.entries));
    return true;
}

static bool check_packet(struct bytes packet, const struct mqtt_header *header, enum mqtt_version version)
{
    struct bytes body = mqtt_body(packet, header);
    struct mqtt_filter_ack filter_ack;
    struct mqtt_connect connect;
    struct mqtt_connack connack;
    struct mqtt_verdict verdict;

    if (mqtt_check_header(header, version) != MQTT_SUCCESS)
        return false;
    switch (header->type) {
    case MQTT_CONNECT:
        return mqtt_parse_connect(packet, &connect) == MQTT_SUCCESS;
    case MQTT_CONNACK:
        return mqtt_parse_connack(body, version, &connack) == MQTT_SUCCESS;
    case MQTT_PUBLISH:
        return check_publish(body, version, header->flags);
    case MQTT_PUBACK ... MQTT_PUBCOMP:
    case MQTT_DISCONNECT:
        return mqtt_parse_verdict(body, version, header->type, &verdict) == MQTT_SUCCESS;
    case MQTT_SUBSCRIBE:
    case MQTT_UNSUBSCRIBE:
        return check_filters(body, version, header->type);
    case MQTT_SUBACK:
    case MQTT_UNSUBACK:
        return mqtt_parse_filter_ack(body, version, header->type, &filter_ack) == MQTT_SUCCESS;
    default:
        return false;
    }
}

/* One packet, of either direction, is read as each version. */
static bool run_mqtt(struct bytes input)
{
    struct mqtt_header header;
    bool is_sound = false;

    if (mqtt_read_header(input, &header) != MQTT_HEADER_COMPLETE || header.packet_size > input.size)
        return false;
    input = BYTES(fuzz_copy(bytes_first(input, header.packet_size)), header.packet_size);
    for (enum mqtt_version version = 3; version <= MQTT_VERSION_5; version++)
        is_sound |= check_packet(input, &header, version);
    return is_sound;
}

#define CONNECT_5   "10[`MQTT` 05 2c 003c [11 00000009 21 0002 22 0004 27 00001000] `a` [18 00000002] `w` `gone`]"
#define SUBSCRIBE_5 "82[0001 [0b 07 26 `k` `v`] `t/+` 02 `$share/g/#` 01]"
#define PUBLISH_5   "35[`t/a` 0002 [01 01 02 00000005 23 0001 08 `r` 09 `c` 03 `text`] 'payload']"

static void sow_mqtt(void)
{
    static const char *const packets[] = {
        CONNECT_5,
        SUBSCRIBE_5,
        PUBLISH_5,
        "10[`MQIsdp` 03 c2 0000 `a` `user` `password`]",
        "a2[0001 `a/#` `a/+/b`]",
        "40[0001 10 [1f `why`]]",
        "e0[04 [11 00000000]]",
        "20[00 00 [21 0010 12 `id`]]",
        "90[0001 [] 01 87]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
        fuzz_seed(mqtt_notation("%s", packets[i]));
}

FUZZ_TARGET(mqtt, sow_mqtt, run_mqtt, 10000)

/* The type and body of each packet. */
static struct bytes cut_packets(struct bytes rest, size_t piece_size)
{
    struct heap *heap = fuzz_fake.env.heap;
    struct writer story = fuzz_writer(rest.size);
    enum mqtt_framing framing = MQTT_HEADER_INCOMPLETE;
    struct framer framer = {0};
    struct frame frame;

    for (; rest.size > 0 && framing != MQTT_HEADER_MALFORMED; rest = bytes_after(rest, piece_size)) {
        require(framer_add(&framer, heap, bytes_first(rest, piece_size)));
        while ((framing = framer_next(&framer, heap, 32, &frame)) == MQTT_HEADER_COMPLETE) {
            write_u8(&story, frame.header.type);
            write_bytes(&story, frame.body);
        }
    }
    framer_clear(&framer, heap);
    require(!story.failed);
    return writer_bytes(&story);
}

static bool run_bridge_framer(struct bytes input)
{
    struct bytes story = cut_packets(input, input.size);

    assert_bytes_equal(cut_packets(input, 3), story);
    return story.size > 0;
}

static void sow_bridge_framer(void)
{
    fuzz_seed(mqtt_notation("20[00 00 []] d000" PUBLISH_5 "30[`a` [] *130] 40[0001]"));
}

FUZZ_TARGET(bridge_framer, sow_bridge_framer, run_bridge_framer, 1000)

/* The first byte of a part says which client sends the rest, and what comes after. */
#define PART_CLIENT    0x03 /* the last is the balancer */
#define PART_WEBSOCKET 0x04 /* if it has to connect first */
#define PART_HANGS_UP  0x08
#define PART_WAITS     0x10
#define PART_STARVES   0x20

static struct broker *broker;
static struct channel to_edge;

static void settle(void)
{
    struct env *env = &edge_rig.fake.env;

    for (unsigned turns = 0, notes = 1; notes > 0; turns++) {
        const struct note *note;

        require(turns < TURNS_MAX);
        edge_run(edge_rig.edge, false);
        edge_flush(edge_rig.edge);
        channel_flush(&edge_rig.channel);
        for (notes = 0; (note = channel_receive(&edge_rig.channel)); notes++)
            broker_take_note(broker, 0, note);
        broker_run(broker);
        channel_flush(&to_edge);
        for (; (note = channel_receive(&to_edge)); notes++)
            edge_take_note(edge_rig.edge, note);
        notes += instant_reached(instant_earlier(edge_deadline(edge_rig.edge), broker_deadline(broker)), env->now);
    }
}

static bool is_alive(const struct rig_client *client)
{
    return client && !client->is_closed && !client->is_aborted;
}

static void play(struct rig_client **clients, struct bytes part)
{
    struct stream_handler *handler = edge_handler(edge_rig.edge);
    struct reader in = reader_of(part);
    uint8_t how = read_u8(&in);
    struct bytes data = read_rest(&in);
    struct rig_client **client = &clients[how & PART_CLIENT];

    if (!is_alive(*client) && edge_rig.client_count < RIG_MAX_CLIENTS)
        *client = edge_rig_open((how & PART_CLIENT) == PART_CLIENT ? BALANCER : "10.0.0.1",
                                how & PART_WEBSOCKET ? RIG_WEBSOCKET_PORT : RIG_PLAIN_PORT);
    edge_rig.fake.heap.fail_in = how & PART_STARVES ? 1 + (how >> 6) : 0;
    if (is_alive(*client) && !(*client)->is_paused && data.size > 0)
        handler->received(handler, &(*client)->stream, fuzz_copy(data), data.size);
    settle();
    if (is_alive(*client) && how & PART_HANGS_UP) {
        (*client)->is_aborted = true;
        handler->ended(handler, &(*client)->stream, STREAM_RESET);
    }
    fake_env_advance_ms(&edge_rig.fake, how & PART_WAITS ? 7 * MS_PER_S : 1);
    settle();
}

/* A client of plain MQTT is sent packets of a server's kinds, and first of all a CONNACK. */
static bool was_accepted(struct bytes sent)
{
    bool is_accepted = sent.size >= 4 && sent.data[0] == MQTT_CONNACK << 4;
    struct mqtt_header header;

    if (sent.size == 0 || bytes_start_with(sent, BYTES_OF("HTTP/")))
        return bytes_start_with(sent, BYTES_OF("HTTP/1.1 101"));
    require(is_accepted);
    for (; sent.size > 0; sent = bytes_after(sent, header.packet_size)) {
        enum mqtt_framing framing = mqtt_read_header(sent, &header);

        require(framing != MQTT_HEADER_MALFORMED);
        if (framing == MQTT_HEADER_INCOMPLETE)
            break;
        require(header.type != MQTT_SUBSCRIBE && header.type != MQTT_UNSUBSCRIBE && header.type != MQTT_PINGREQ);
        is_accepted &= header.type != MQTT_CONNACK || sent.data[header.header_size + 1] == MQTT_SUCCESS;
    }
    return is_accepted;
}

static bool run_listener(struct bytes input)
{
    struct bytes everything = BYTES_OF("#");
    struct config_acl_rule rule = {.publish = {&everything, 1}, .subscribe = {&everything, 1}};
    struct config *config = edge_rig_configure();
    struct rig_client *clients[PART_CLIENT + 1] = {0};
    bool has_accepted = false;
    struct prefix balancer;

    require(prefix_parse(BYTES_OF(BALANCER "/32"), &balancer));
    config->proxy.from = (struct prefix_list){&balancer, 1};
    config->acl = (struct config_acl_list){&rule, 1};
    config->plain.persistent_sessions = true;
    edge_rig_start();
    to_edge = (struct channel){0};
    channel_init_producer(&to_edge, edge_rig.fake.env.heap);
    channel_init_consumer(&to_edge, edge_rig.fake.env.heap);
    broker = broker_create(&edge_rig.fake.env, config, (struct channel *[]){&to_edge}, 1);
    require(broker);

    while (input.size > 0)
        play(clients, fuzz_take_part(&input));
    for (size_t i = 0; i < edge_rig.client_count; i++)
        has_accepted |= was_accepted(buffer_bytes(&edge_rig.clients[i].sent));
    broker_destroy(broker);
    channel_clear(&to_edge);
    edge_rig_stop();
    return has_accepted;
}

static void sow_listener(void)
{
    fuzz_seed(mqtt_notation("%s", "00" CONNECT_5 SUBSCRIBE_5 PUBLISH_5 "62[0002] f57e 18 50[0001] 70[0001] c000 f57e"
                                  "01" CONNECT_5 "a2[0003 [] `t/+`] 30[`t/b` [23 0001]] 30[`` [23 0001]] e0[04]"));
    fuzz_seed(mqtt_notation("%s", "08 10[`MQTT` 04 00 0005 `b`] 82[0001 `#` 01] f57e"
                                  "01 10[`MQIsdp` 03 02 0000 `c`] 33[`a/b` 0001 'x'] f57e"
                                  "10 10[`MQTT` 04 00 0005 `b`] 40[0001] 31[`a/b`] e000"));
    fuzz_seed(BYTES_OF("\3" PROXY_HEADER CONNECT_V4 PINGREQ));
    fuzz_seed(BYTES_OF("\4" UPGRADE NEXT "\0\x82\x8f\0\0\0\0" CONNECT_V4 "\x89\x80mask\x82\x82\0\0\0\0" PINGREQ));
}

FUZZ_TARGET(listener, sow_listener, run_listener, 4000)
