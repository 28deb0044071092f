/* The packets of a swarm's client. */
#include <stdio.h>

#include "mqtt/client.h"
#include "tool/bench/swarm.h"

/* Longer than any run, so that no client pings, and yet the broker has to keep a timer. */
#define KEEP_ALIVE_S 7200

#define CLIENT_ID_SIZE       16
#define ACKNOWLEDGEMENT_SIZE 4
#define SUBSCRIBE_ID         1

/* A packet is at most this much larger than the payload that we publish. */
#define PACKET_SLACK (64 * KIB)

static struct writer add_packet(struct swarm *swarm, struct client *client, size_t size)
{
    uint8_t *room = swarm_add_packet(swarm, client, size);

    return writer_of(room, room ? size : 0);
}

/* It sets no Receive Maximum: the window bounds what is in flight, and alike for every broker. */
void dialogue_begin(struct swarm *swarm, struct client *client)
{
    const struct plan *plan = swarm->plan;
    char id[CLIENT_ID_SIZE + 1];
    struct mqtt_connect connect = {
        .version = plan->version,
        .clean_start = true,
        .keep_alive_s = KEEP_ALIVE_S,
        .client_id = BYTES(id, CLIENT_ID_SIZE),
        .has_user_name = plan->user != NULL,
        .has_password = plan->user != NULL,
        .user_name = bytes_from_string(plan->user ?: ""),
        .password = bytes_from_string(plan->password ?: ""),
    };
    struct writer out;

    snprintf(id, sizeof id, "%06x%010u", plan->run_id, client->number);
    out = add_packet(swarm, client, mqtt_connect_size(&connect));
    mqtt_write_connect(&out, &connect);
    client->state = CLIENT_AWAITING_CONNACK;
}

static void become_ready(struct swarm *swarm, struct client *client)
{
    client->state = CLIENT_READY;
    swarm->ready_count++;
}

static void subscribe(struct swarm *swarm, struct client *client)
{
    enum mqtt_version version = swarm->plan->version;
    struct mqtt_filter_request filter = {.text = bytes_from_string(client->filter), .qos = swarm->plan->qos};
    struct writer out = add_packet(swarm, client, mqtt_filter_list_size(version, MQTT_SUBSCRIBE, &filter, 1));

    mqtt_write_filter_list(&out, version, MQTT_SUBSCRIBE, SUBSCRIBE_ID, &filter, 1);
    client->state = CLIENT_AWAITING_SUBACK;
}

static void acknowledge(struct swarm *swarm, struct client *client, enum mqtt_type type, uint16_t packet_id)
{
    struct writer out = add_packet(swarm, client, ACKNOWLEDGEMENT_SIZE);

    mqtt_write_verdict(&out, swarm->plan->version, type, packet_id, MQTT_SUCCESS, NO_BYTES);
}

/* These are false if the packet is malformed or out of place. */

static bool take_connack(struct swarm *swarm, struct client *client, struct bytes body)
{
    struct mqtt_connack connack;

    if (client->state != CLIENT_AWAITING_CONNACK ||
        mqtt_parse_connack(body, swarm->plan->version, &connack) != MQTT_SUCCESS)
        return false;
    client->receive_maximum = (uint16_t)mqtt_property_or(&connack.properties, MQTT_RECEIVE_MAXIMUM, UINT16_MAX);
    if (connack.reason != MQTT_SUCCESS)
        swarm_fail(swarm,
                   connack.reason == MQTT_UNSUPPORTED_VERSION ? "Try another --mqtt."
                                                              : "See its log; --cert and --user say who connects.",
                   "refused a client: %s", mqtt_reason_text(connack.reason));
    else if (client->filter[0] != '\0')
        subscribe(swarm, client);
    else
        become_ready(swarm, client);
    return true;
}

static bool take_suback(struct swarm *swarm, struct client *client, struct bytes body)
{
    struct mqtt_filter_ack ack;

    if (client->state != CLIENT_AWAITING_SUBACK ||
        mqtt_parse_filter_ack(body, swarm->plan->version, MQTT_SUBACK, &ack) != MQTT_SUCCESS || ack.codes.size != 1)
        return false;
    if (ack.codes.data[0] == swarm->plan->qos)
        become_ready(swarm, client);
    else
        swarm_fail(swarm, "Let this client use that topic, or choose another with --cert or --user.",
                   "refused a subscription to %s at QoS %u", client->filter, swarm->plan->qos);
    return true;
}

/* The topic and the properties are only skipped, to keep the generator cheaper than a broker. */
static bool take_publish(struct swarm *swarm, struct client *client, uint8_t header_flags, struct bytes body)
{
    struct reader in = reader_of(body);
    unsigned qos = header_flags >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK;
    uint16_t packet_id;

    read_prefixed16(&in);
    packet_id = qos > 0 ? read_be16(&in) : 0;
    if (swarm->plan->version == MQTT_VERSION_5)
        read_skip(&in, mqtt_read_varint(&in));
    if (in.failed || qos > swarm->plan->qos)
        return false;
    if (qos > 0)
        acknowledge(swarm, client, qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, packet_id);
    if (swarm->take_message)
        swarm->take_message(swarm, client, read_rest(&in));
    return true;
}

static bool take_acknowledgement(struct swarm *swarm, struct client *client, enum mqtt_type type, struct bytes body)
{
    struct reader in = reader_of(body);
    uint16_t packet_id = read_be16(&in);
    bool is_refusal = in.left > 0 && mqtt_is_error(read_u8(&in));

    if (type == MQTT_PUBREL || (type == MQTT_PUBREC && !is_refusal)) {
        acknowledge(swarm, client, type == MQTT_PUBREL ? MQTT_PUBCOMP : MQTT_PUBREL, packet_id);
    } else {
        client->completed++;
        client->refused += is_refusal;
    }
    return !in.failed;
}

static bool take_packet(struct swarm *swarm, struct client *client, const struct mqtt_header *header, struct bytes body)
{
    switch (header->type) {
    case MQTT_PUBLISH:
        return take_publish(swarm, client, header->flags, body);
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBREL:
    case MQTT_PUBCOMP:
        return take_acknowledgement(swarm, client, header->type, body);
    case MQTT_CONNACK:
        return take_connack(swarm, client, body);
    case MQTT_SUBACK:
        return take_suback(swarm, client, body);
    case MQTT_DISCONNECT:
        swarm_fail(swarm, "See its log.", "ended a connection: %s",
                   mqtt_reason_text(body.size > 0 ? body.data[0] : MQTT_SUCCESS));
        return true;
    default:
        return false;
    }
}

/* Takes the first packet, if all of it is there. Returns its size, or what is needed to learn more. */
static size_t take_first(struct swarm *swarm, struct client *client, struct bytes input)
{
    struct mqtt_header header;
    enum mqtt_framing framing = mqtt_read_header(input, &header);

    if (framing == MQTT_HEADER_INCOMPLETE)
        return input.size + 1;
    if (framing == MQTT_HEADER_COMPLETE && header.packet_size <= swarm->plan->payload_size + PACKET_SLACK &&
        (header.packet_size > input.size || take_packet(swarm, client, &header, mqtt_body(input, &header))))
        return header.packet_size;
    swarm_fail(swarm, "Check that the port is for MQTT, and whether it needs --plain.",
               "sent a packet that is malformed or out of place");
    return input.size;
}

void dialogue_take(struct swarm *swarm, struct client *client, struct bytes plaintext)
{
    struct buffer *partial = &client->partial_packet;

    while (!swarm->has_failed && (plaintext.size > 0 || buffer_size(partial) > 0)) {
        size_t begun = buffer_size(partial);
        size_t size = take_first(swarm, client, begun > 0 ? buffer_bytes(partial) : plaintext);

        if (size <= begun) {
            buffer_clear(partial, swarm->heap);
            continue;
        }
        if (plaintext.size == 0)
            return;
        if ((begun > 0 || size > plaintext.size) && !swarm_keep(swarm, partial, bytes_first(plaintext, size - begun)))
            return;
        plaintext = bytes_after(plaintext, size - begun);
    }
}
