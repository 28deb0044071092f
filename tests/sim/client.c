#include "tests/sim/client.h"

#include <stdio.h>

#include "mqtt/parse.h"
#include "mqtt/write.h"
#include "tests/unit/support/test.h"

#define KEEP_ALIVE_S     60
#define GIVE_UP_AFTER_S  90
#define IN_FLIGHT        20
#define MAX_PAYLOAD_SIZE (300 * KIB)
#define PATTERN_PERIOD   251
#define MAX_READ_GAP_MS  400
#define SUBSCRIBE_ID     (SIM_MAX_MESSAGES + 1)

#define CONNACK_SESSION_PRESENT 0x01

static uint8_t body_memory[MAX_PAYLOAD_SIZE + 64];

static struct world *world_of(const struct sim_client *client)
{
    return client->socket.world;
}

static void demand(const struct sim_client *client, bool is_kept, const char *promise)
{
    if (!is_kept && !world_of(client)->broken_promise)
        world_of(client)->broken_promise = promise;
}

static bool is_retained(const struct sim_client *client, uint32_t number)
{
    return world_of(client)->disk && number % SIM_RETAINED_EVERY == 0;
}

/* Mostly small, and now and then larger than every window on the way. */
static size_t payload_size(unsigned publisher, uint32_t number)
{
    uint32_t mixed = (publisher * SIM_MAX_MESSAGES + number + 1) * 2654435761u >> 8;

    return sizeof number + mixed % (mixed % 211 == 0 ? MAX_PAYLOAD_SIZE : mixed % 7 == 0 ? 5000 : 60);
}

static void write_payload(struct writer *out, unsigned publisher, uint32_t number)
{
    size_t size = payload_size(publisher, number) - sizeof number;
    uint8_t period[PATTERN_PERIOD];

    for (size_t i = 0; i < MIN(size, sizeof period); i++)
        period[i] = (uint8_t)(i + number + publisher);
    write_be32(out, number);
    for (size_t done = 0; done < size; done += sizeof period)
        write_bytes(out, BYTES(period, MIN(size - done, sizeof period)));
}

static void send_packet(struct sim_client *client, uint8_t first, const struct writer *body)
{
    uint8_t header_memory[MQTT_HEADER_MAX];
    struct writer header = writer_of(header_memory, sizeof header_memory);

    write_u8(&header, first);
    mqtt_write_varint(&header, body->size);
    sim_socket_write(&client->socket, writer_bytes(&header));
    sim_socket_write(&client->socket, writer_bytes(body));
}

static void write_no_properties(struct writer *out, const struct sim_client *client)
{
    write_zeros(out, client->version == MQTT_VERSION_5);
}

static void send_acknowledgement(struct sim_client *client, enum mqtt_type type, uint16_t packet_id)
{
    struct writer body = writer_of(body_memory, sizeof body_memory);

    write_be16(&body, packet_id);
    send_packet(client, (uint8_t)(type << 4 | mqtt_fixed_flags(type)), &body);
}

static void send_publish(struct sim_client *client, uint32_t number, bool duplicate)
{
    struct writer body = writer_of(body_memory, sizeof body_memory);
    const uint8_t topic[] = {'t', '/', (uint8_t)('0' + client->index), (uint8_t)('a' + number / SIM_RETAINED_EVERY)};
    bool retain = is_retained(client, number);

    write_prefixed16(&body, BYTES(topic, sizeof topic - !retain));
    if (client->qos > 0)
        write_be16(&body, (uint16_t)(number + 1));
    write_no_properties(&body, client);
    write_payload(&body, client->index, number);
    send_packet(client,
                (uint8_t)(MQTT_PUBLISH << 4 | client->qos << MQTT_FLAG_QOS_SHIFT | duplicate * MQTT_FLAG_DUPLICATE |
                          retain * MQTT_FLAG_RETAIN),
                &body);
    client->steps[number] = client->qos > 0 ? SIM_PUBLISHED : SIM_NOT_PROMISED;
}

static void send_subscribe(struct sim_client *client)
{
    struct writer body = writer_of(body_memory, sizeof body_memory);

    write_be16(&body, SUBSCRIBE_ID);
    write_no_properties(&body, client);
    write_prefixed16(&body, BYTES_OF("t/+"));
    write_u8(&body, 2);
    send_packet(client, MQTT_SUBSCRIBE << 4 | mqtt_fixed_flags(MQTT_SUBSCRIBE), &body);
}

static void connect(struct sim_client *client)
{
    struct writer body = writer_of(body_memory, sizeof body_memory);
    const uint8_t client_id = (uint8_t)('a' + client->index);

    sim_socket_open(&client->socket);
    client->is_accepted = false;
    client->connections++;
    client->ping_at = instant_plus_s(world_now(world_of(client)), SIM_PING_INTERVAL_S);

    write_prefixed16(&body, client->version == MQTT_VERSION_3_1 ? BYTES_OF("MQIsdp") : BYTES_OF("MQTT"));
    write_u8(&body, client->version);
    write_u8(&body, 0);
    write_be16(&body, KEEP_ALIVE_S);
    if (client->version == MQTT_VERSION_5) {
        write_u8(&body, 1 + sizeof(uint32_t));
        mqtt_write_number_property(&body, MQTT_SESSION_EXPIRY, MQTT_SESSION_NEVER_EXPIRES);
    }
    write_prefixed16(&body, BYTES(&client_id, 1));
    send_packet(client, MQTT_CONNECT << 4, &body);
}

static void take_connack(struct sim_client *client, struct bytes body)
{
    struct reader in = reader_of(body);
    uint8_t flags = read_u8(&in);

    if (read_u8(&in) != MQTT_SUCCESS)
        return;
    client->is_accepted = true;
    if (!client->is_subscribed)
        send_subscribe(client);
    else if (client->version != MQTT_VERSION_3_1)
        demand(client, flags & CONNACK_SESSION_PRESENT, "a session was lost");

    for (uint32_t number = 0; number < client->sent_count; number++) {
        if (client->steps[number] == SIM_PUBLISHED)
            send_publish(client, number, true);
        else if (client->steps[number] == SIM_RELEASED)
            send_acknowledgement(client, MQTT_PUBREL, (uint16_t)(number + 1));
    }
}

static void deliver(struct sim_client *client, const struct mqtt_publish *message)
{
    struct writer expected = writer_of(body_memory, sizeof body_memory);
    unsigned publisher = message->topic.data[2] - '0';
    uint32_t number = load_be32(message->payload.data);

    require(publisher < SIM_MAX_CLIENTS && number < SIM_MAX_MESSAGES);
    write_payload(&expected, publisher, number);
    assert_bytes_equal(message->payload, writer_bytes(&expected));

    if (client->was_given[publisher][number]) {
        demand(client, message->qos == 1, "a message that was not QoS 1 came twice");
        return;
    }
    demand(client, message->retain || number >= client->next_expected[publisher], "a message came out of order");
    client->next_expected[publisher] = number + 1;
    client->was_given[publisher][number] = true;
}

static void take_publish(struct sim_client *client, uint8_t flags, struct bytes body)
{
    struct mqtt_publish message;

    require(mqtt_parse_publish(body, client->version, flags, &message) == MQTT_SUCCESS);
    if (message.qos < 2 || !client->awaits_release[message.packet_id])
        deliver(client, &message);
    if (message.qos == 2)
        client->awaits_release[message.packet_id] = true;
    if (message.qos > 0)
        send_acknowledgement(client, message.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, message.packet_id);
}

static void take_acknowledgement(struct sim_client *client, enum mqtt_type type, struct bytes body)
{
    struct reader in = reader_of(body);
    uint16_t packet_id = read_be16(&in);
    bool refused = type != MQTT_PUBCOMP && mqtt_is_error(read_u8(&in));
    uint32_t number = packet_id - 1u;

    require(number < client->sent_count);
    assert_int_equal(client->steps[number], type == MQTT_PUBCOMP ? SIM_RELEASED : SIM_PUBLISHED);
    client->steps[number] = refused ? SIM_NOT_PROMISED : type == MQTT_PUBREC ? SIM_RELEASED : SIM_ACKNOWLEDGED;
    if (client->steps[number] == SIM_RELEASED)
        send_acknowledgement(client, MQTT_PUBREL, packet_id);
}

static void take_packet(struct sim_client *client, const struct mqtt_header *header, struct bytes body)
{
    assert_int_equal(client->is_accepted, header->type != MQTT_CONNACK);
    if (header->type == MQTT_PINGRESP || header->type == MQTT_DISCONNECT)
        return;

    require(body.size >= sizeof(uint16_t));
    switch (header->type) {
    case MQTT_CONNACK:
        take_connack(client, body);
        break;
    case MQTT_SUBACK:
        client->is_subscribed = !mqtt_is_error(body.data[body.size - 1]);
        if (!client->is_subscribed)
            send_subscribe(client);
        break;
    case MQTT_PUBLISH:
        take_publish(client, header->flags, body);
        break;
    case MQTT_PUBREL:
        client->awaits_release[load_be16(body.data)] = false;
        send_acknowledgement(client, MQTT_PUBCOMP, load_be16(body.data));
        break;
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBCOMP:
        take_acknowledgement(client, header->type, body);
        break;
    default:
        fail_msg("the broker sent a packet of type %d", header->type);
    }
}

static void read_packets(struct sim_client *client)
{
    struct world *world = world_of(client);
    struct buffer *received = &client->socket.received;
    struct mqtt_header header;
    enum mqtt_framing framing;

    sim_socket_read(&client->socket);
    while ((framing = mqtt_read_header(buffer_bytes(received), &header)) == MQTT_HEADER_COMPLETE &&
           header.packet_size <= buffer_size(received)) {
        take_packet(client, &header, mqtt_body(buffer_bytes(received), &header));
        buffer_consume(received, world->dice.env.heap, header.packet_size);
        if (world_chance(world, 2))
            client->reads_again_at = instant_plus_ms(world_now(world), world_pick(world, MAX_READ_GAP_MS));
    }
    assert_int_not_equal(framing, MQTT_HEADER_MALFORMED);
}

static bool may_publish(const struct sim_client *client)
{
    return client->is_accepted && client->sent_count < client->message_count &&
           sim_socket_unsent(&client->socket) < PEER_BUFFER_SIZE &&
           (client->sent_count < client->in_flight ||
            client->steps[client->sent_count - client->in_flight] >= SIM_ACKNOWLEDGED);
}

static struct instant gives_up_at(const struct sim_client *client)
{
    return instant_plus_s(client->socket.heard_at, GIVE_UP_AFTER_S);
}

void sim_client_run(struct sim_client *client)
{
    struct world *world = world_of(client);
    struct instant now = world_now(world);
    bool breaks = false;

    if (instant_reached(client->reads_again_at, now)) {
        client->reads_again_at = (struct instant){0};
        read_packets(client);
    }
    for (; may_publish(client); client->sent_count++) {
        send_publish(client, client->sent_count, false);
        breaks |= world_chance(world, world->faults.connection_breaks);
    }
    if (instant_reached(client->ping_at, now)) {
        send_packet(client, MQTT_PINGREQ << 4, &(struct writer){0});
        client->ping_at = instant_plus_s(now, SIM_PING_INTERVAL_S);
    }
    sim_socket_send_frames(&client->socket);

    if (breaks && world_chance(world, 500))
        sim_socket_reset(&client->socket);
    if (breaks || sim_socket_has_ended(&client->socket) || instant_reached(gives_up_at(client), now)) {
        connect(client);
        sim_socket_send_frames(&client->socket);
    }
}

struct instant sim_client_deadline(const struct sim_client *client)
{
    struct instant deadline = instant_earlier(peer_deadline(&client->socket.tcp), client->ping_at);

    if (may_publish(client))
        return world_now(world_of(client));
    if (client->reads_again_at.us > 0)
        deadline = instant_earlier(deadline, client->reads_again_at);
    return instant_earlier(deadline, gives_up_at(client));
}

void sim_client_init(struct sim_client *client, struct world *world, unsigned index)
{
    bool is_plain = world_chance(world, 300);
    char name[16];

    memset(client, 0, sizeof *client);
    snprintf(name, sizeof name, "device-%u", index);
    sim_socket_init(&client->socket, world, index, is_plain ? world->config.plain.port : world->config.tls.port,
                    is_plain ? NULL : name);
    client->index = index;
    client->in_flight = IN_FLIGHT;
    client->version = MQTT_VERSION_3_1 + world_pick(world, 3);
    client->qos = (uint8_t)world_pick(world, 3);
    connect(client);
}

void sim_client_destroy(struct sim_client *client)
{
    sim_socket_destroy(&client->socket);
}

bool sim_client_has_retained_of(const struct sim_client *subscriber, const struct sim_client *publisher)
{
    for (uint32_t number = 0; number < publisher->message_count; number += SIM_RETAINED_EVERY) {
        if (publisher->steps[number] == SIM_ACKNOWLEDGED && !subscriber->was_given[publisher->index][number])
            return false;
    }
    return true;
}

bool sim_client_has_all_of(const struct sim_client *subscriber, const struct sim_client *publisher, bool everything)
{
    for (uint32_t number = publisher->message_count; number-- > 0;) {
        enum sim_step step = publisher->steps[number];
        bool is_owed = step == SIM_ACKNOWLEDGED || everything;

        if (step < SIM_ACKNOWLEDGED || (is_owed && !subscriber->was_given[publisher->index][number]))
            return false;
    }
    return true;
}
