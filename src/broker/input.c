#include "broker/input.h"

#include "broker/burst.h"
#include "broker/foresight.h"
#include "broker/outbox.h"
#include "broker/output.h"
#include "broker/packets.h"

static enum step take_ping(struct broker *broker, struct client *client, struct bytes body)
{
    uint8_t memory[MQTT_HEADER_MAX];
    struct writer reply = writer_of(memory, sizeof memory);

    if (body.size > 0)
        return client_close(broker, client, MQTT_MALFORMED_PACKET, "in PINGREQ");
    mqtt_write_header(&reply, MQTT_PINGRESP, 0);
    output_reply(broker, client, writer_bytes(&reply));
    return STEP_DONE;
}

static enum step take_packet(struct broker *broker, struct client *client, const struct mqtt_header *header,
                             struct bytes packet)
{
    struct bytes body = mqtt_body(packet, header);

    broker->effort++;
    if (!client->accepted)
        return client_is_heard(client) ? take_connect(broker, client, packet) : STEP_STOP;
    if (mqtt_check_header(header, client->version) != MQTT_SUCCESS)
        return client_close(broker, client, MQTT_MALFORMED_PACKET, "in a fixed header");

    switch (header->type) {
    case MQTT_PUBLISH:
        return take_publish(broker, client, header->flags, body);
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBREL:
    case MQTT_PUBCOMP:
        return take_acknowledgement(broker, client, header->type, body);
    case MQTT_SUBSCRIBE:
    case MQTT_UNSUBSCRIBE:
        return take_filter_list(broker, client, header->type, body);
    case MQTT_PINGREQ:
        return take_ping(broker, client, body);
    case MQTT_DISCONNECT:
        return take_disconnect(broker, client, body);
    case MQTT_CONNECT: /* MQTT-3.1.0-2 */
        return client_close(broker, client, MQTT_PROTOCOL_ERROR, "a second CONNECT");
    default: /* AUTH too, since no method was agreed (MQTT-4.12.0-7) */
        return client_close(broker, client, MQTT_PROTOCOL_ERROR, "a type of packet that a client may not send");
    }
}

static bool needs_no_reply(const struct mqtt_header *header)
{
    if (header->type == MQTT_PUBLISH)
        return (header->flags >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK) == 0;
    return header->type == MQTT_PUBACK || header->type == MQTT_PUBCOMP || header->type == MQTT_DISCONNECT;
}

/* A client that is choked is served again when credit comes. */
static bool can_answer(struct broker *broker, const struct client *client, const struct mqtt_header *header)
{
    return !client->activity || needs_no_reply(header) || !output_is_choked(broker, client);
}

static enum step take_in_turn(struct broker *broker, struct client *client, const struct mqtt_header *header,
                              struct bytes packet)
{
    if (broker_is_spent(broker)) {
        client_wake(broker, client);
        return STEP_WAIT;
    }
    return can_answer(broker, client, header) ? take_packet(broker, client, header, packet) : STEP_WAIT;
}

/* Not PUBREL: it would let a held duplicate of its PUBLISH pass for a new one. */
static bool may_go_ahead(struct broker *broker, const struct client *client, const struct mqtt_header *header)
{
    enum mqtt_type type = header->type;
    bool urgent = type == MQTT_PUBACK || type == MQTT_PUBREC || type == MQTT_PUBCOMP || type == MQTT_PINGREQ;

    return urgent && client->accepted && can_answer(broker, client, header);
}

static enum step take_or_hold(struct broker *broker, struct client *client, const struct mqtt_header *header,
                              struct bytes packet)
{
    enum step step = STEP_WAIT;

    if (!input_is_held(client))
        step = take_in_turn(broker, client, header, packet);
    else if (may_go_ahead(broker, client, header))
        step = take_packet(broker, client, header, packet);
    if (step != STEP_WAIT)
        return step;

    if (client_activate(broker, client) && spool_add(&client->activity->held, broker->heap, packet))
        return STEP_WAIT;
    return client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");
}

void input_take(struct broker *broker, struct client *client, struct bytes packets)
{
    size_t unforeseen_size = packets.size;
    struct mqtt_header header;

    if (client->ended)
        return;
    client->taken_bytes += (uint32_t)packets.size;
    broker->stats.bytes_received += packets.size;
    while (packets.size > 0) {
        size_t burst_size = 0;
        enum step step;

        if (mqtt_read_header(packets, &header) != MQTT_HEADER_COMPLETE || header.packet_size > packets.size) {
            client_close(broker, client, MQTT_MALFORMED_PACKET, "in a fixed header");
            return;
        }
        if (packets.size <= unforeseen_size)
            unforeseen_size = packets.size - foresee_packets(broker, packets);
        broker->stats.packets_received++;
        step = take_or_hold(broker, client, &header, bytes_first(packets, header.packet_size));
        if (step == STEP_STOP)
            return;
        if (step == STEP_DONE && burst_may_start(&header))
            broker->stats.packets_received += burst_take(broker, client, packets, header.packet_size, &burst_size);
        packets = bytes_after(packets, header.packet_size + burst_size);
    }
}

void input_resume(struct broker *broker, struct client *client)
{
    struct activity *activity = client->activity;

    while (activity->held.count > 0 && !activity->pace.publisher.blocker) {
        struct bytes front = spool_front(&activity->held);
        struct mqtt_header header;
        enum mqtt_framing framing = mqtt_read_header(front, &header);
        uint32_t burst_count = 0;
        size_t burst_size = 0;

        ASSERT(framing == MQTT_HEADER_COMPLETE);
        switch (take_in_turn(broker, client, &header, bytes_first(front, header.packet_size))) {
        case STEP_DONE:
            if (burst_may_start(&header))
                burst_count = burst_take(broker, client, front, header.packet_size, &burst_size);
            spool_drop(&activity->held, broker->heap, header.packet_size + burst_size, 1 + burst_count);
            break;
        case STEP_STOP:
            spool_clear(&activity->held, broker->heap);
            return;
        case STEP_WAIT:
            return;
        }
    }
}

/* Its acknowledgements may be behind publishes that it has yet to send, so these are held up to its quota. */
static bool must_keep_reading(struct broker *broker, const struct client *client)
{
    const struct session *session = client->session;
    const struct spool *held = &client->activity->held;
    uint32_t quota_messages = session_limits(broker, session)->queue_messages;

    if (!session->outbox || session->outbox->in_flight == 0 || output_is_choked(broker, client))
        return false;
    return held->size < outbox_quota_bytes(broker, session) && (quota_messages == 0 || held->count < quota_messages) &&
           heap_can_spare(broker->heap, NOTE_WINDOW);
}

void input_give_credit(struct broker *broker, struct client *client)
{
    uint32_t credit = client->taken_bytes;

    if (client->taken_bytes < NOTE_WINDOW_MIN)
        return;
    if (input_is_held(client) && !must_keep_reading(broker, client))
        credit -= (uint32_t)MIN((size_t)credit, client->activity->held.size);
    if (credit == 0)
        return;
    if (channel_send(client_channel(broker, client), NOTE_CREDIT, client_handle(client), BYTES(&credit, sizeof credit)))
        client->taken_bytes -= credit;
    else
        client_retry(broker, client);
}
