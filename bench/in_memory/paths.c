#include "bench/in_memory/paths.h"

#include <stdio.h>

#define TOPIC_SIZE 32
#define ARRIVAL_US 100 /* between grafted connections, as if they made handshakes */

/* All have one length. */
static struct bytes topic_of(uint32_t number, char topic[TOPIC_SIZE])
{
    return BYTES(topic, (size_t)snprintf(topic, TOPIC_SIZE, "bench/%07u/in", number));
}

void subscribe(struct stand *stand, uint32_t device, uint32_t topic_number)
{
    char topic[TOPIC_SIZE];
    struct mqtt_filter_request filter = {.text = topic_of(topic_number, topic)};
    uint8_t memory[2 * TOPIC_SIZE];
    struct writer packet = writer_of(memory, sizeof memory);

    mqtt_write_filter_list(&packet, MQTT_VERSION_5, MQTT_SUBSCRIBE, 1, &filter, 1);
    stand_write(stand, device, writer_bytes(&packet));
}

void write_publish(struct writer *out, uint32_t topic_number, size_t payload_size, bool retain)
{
    static const uint8_t payload[KIB];
    char topic[TOPIC_SIZE];
    struct mqtt_content content = {.topic = topic_of(topic_number, topic), .payload = BYTES(payload, payload_size)};

    mqtt_write_publish(out, &content, &(struct mqtt_envelope){.version = MQTT_VERSION_5, .retain = retain});
    ASSERT(!out->failed);
}

/* Each proves its secrets with a PINGREQ. */
static void graft_devices(struct stand *stand, uint32_t first, uint32_t end)
{
    static const uint8_t ping[] = {MQTT_PINGREQ << 4, 0};

    stand->received_bytes = 0;
    for (uint32_t i = first; i < end; i++) {
        stand_graft_tls(stand, i);
        stand_write(stand, i, BYTES(ping, sizeof ping));
    }
    stand_settle(stand);
    ASSERT(stand->received_bytes == (end - first) * sizeof ping);
}

void connect_devices(struct stand *stand, uint32_t first, uint32_t end, bool subscribes)
{
    for (uint32_t i = first, settled = first; i < end; i++) {
        if (stand->stage == STAGE_TLS)
            stand_issue(stand, i);
        stand_connect(stand, i);
        if (subscribes)
            subscribe(stand, i, i);
        if (i % AT_ONCE != 0 && i + 1 < end) /* the first goes alone, while the router is looked for */
            continue;
        stand_settle(stand);
        if (stand->grafts)
            graft_devices(stand, settled, i + 1);
        settled = i + 1;
        stand->env.now.us += stand->grafts ? AT_ONCE * ARRIVAL_US : 0;
    }
    for (uint32_t i = first; i < end; i++)
        ASSERT(buffer_size(&stand->devices[i].unsent) == 0);
}

double time_messages(enum stage stage, const struct shape *shape, uint32_t burst_size, uint32_t bursts)
{
    static uint8_t memory[BURST * PACKET_MAX];
    uint32_t subscribers = shape->publishers * shape->audience;
    struct stand *stand = stand_open(stage, subscribers + shape->publishers);
    uint64_t sent_bytes = 0;
    uint64_t deliveries = 0;
    double cost_ns;

    ASSERT(shape->topics > 0 && burst_size <= BURST);
    connect_devices(stand, 0, stand->device_count, false);
    for (uint32_t i = 0; i < subscribers; i++) {
        for (uint32_t topic = 0; topic < shape->topics; topic++)
            subscribe(stand, i, i / shape->audience * shape->topics + topic);
    }
    stand_settle(stand);

    stand_start_over(stand);
    for (uint32_t done = 0; bursts == FOR_A_WHILE ? stand->cpu_ns < RUN_NS : done < bursts; done++) {
        for (uint32_t i = 0; i < shape->publishers; i++) {
            struct writer burst = writer_of(memory, sizeof memory);
            size_t packet_size;

            for (uint32_t topic = 0; topic < shape->topics; topic++)
                write_publish(&burst, i * shape->topics + topic, shape->payload_size, false);
            for (packet_size = burst.size / shape->topics; burst.size < burst_size * packet_size;)
                write_bytes(&burst, BYTES(memory, shape->topics * packet_size));
            for (size_t step = shape->is_unbatched ? packet_size : burst.size, at = 0; at < burst.size; at += step)
                stand_write(stand, subscribers + i, BYTES(memory + at, step));
            sent_bytes += burst.size;
        }
        deliveries += subscribers * burst_size;
        stand_settle(stand);
    }
    ASSERT(stand->received_bytes == sent_bytes * shape->audience);
    cost_ns = (double)stand->cpu_ns / (double)deliveries;
    stand_close(stand);
    return cost_ns;
}

double time_connections(enum visitor visitor, uint32_t group_size, uint32_t count)
{
    struct stand *stand = stand_open(STAGE_TLS, group_size + count);
    double cost_ns;

    stand->resumes = visitor == VISITOR_RESUMING;
    stand->devices_wait = true;
    for (uint32_t first = 0; first < stand->device_count; first += group_size) {
        for (uint32_t i = first; i < first + group_size; i++) {
            if (i == 0 || visitor == VISITOR_NEW)
                stand_issue(stand, i);
            stand_dial(stand, i);
        }
        stand_settle(stand);
        for (uint32_t i = first; i < first + group_size; i++)
            stand_greet(stand, i);
        stand_settle(stand);
        if (first == 0)
            stand_start_over(stand);
    }
    cost_ns = (double)stand->cpu_ns / count;
    stand_close(stand);
    return cost_ns;
}
