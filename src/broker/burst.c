#include "broker/burst.h"

#include "base/reader.h"
#include "broker/output.h"
#include "broker/report.h"
#include "broker/targets.h"

/* A TLS record's worth. More would only push the other subscribers' copies out of the CPU's cache. */
#define BURST_BYTES_MAX (16 * KIB)

#define BYTES_PER_EFFORT 128

/* What every packet of a burst begins its body with: the topic and, in version 5, no properties. Empty if the first
 * has some. */
static struct bytes read_label(struct bytes packet, enum mqtt_version version, struct bytes *topic)
{
    struct mqtt_header header;
    enum mqtt_framing framing = mqtt_read_header(packet, &header);
    struct bytes body;
    struct reader in;

    ASSERT(framing == MQTT_HEADER_COMPLETE);
    body = mqtt_body(packet, &header);
    in = reader_of(body);
    *topic = read_prefixed16(&in);
    if (version == MQTT_VERSION_5 && read_u8(&in) != 0)
        return NO_BYTES;
    return bytes_first(body, body.size - in.left);
}

/* The size of the first of `packets` if it belongs to the burst, or 0. Its length is in the shortest form, as ours
 * would be. */
static size_t follower_size(struct bytes packets, struct bytes label)
{
    struct mqtt_header header;

    if (mqtt_read_header(packets, &header) != MQTT_HEADER_COMPLETE || !burst_may_start(&header) ||
        header.packet_size > packets.size || mqtt_check_header(&header, MQTT_VERSION_5) != MQTT_SUCCESS)
        return 0;
    return bytes_start_with(mqtt_body(bytes_first(packets, header.packet_size), &header), label) ? header.packet_size
                                                                                                 : 0;
}

static bool gets_it_as_sent(const struct target *target, const struct client *publisher)
{
    const struct client *client = target->session->client;

    return target->subscription_id == 0 && client->alias_maximum == 0 &&
           (client->version == MQTT_VERSION_5) == (publisher->version == MQTT_VERSION_5);
}

struct allowance {
    size_t bytes;
    size_t packet_bytes;
};

static struct allowance find_allowance(struct broker *broker, const struct client *publisher)
{
    const struct targets *targets = broker->targets;
    struct allowance allowance = {BURST_BYTES_MAX, SIZE_MAX};

    for (const struct target *target = targets->items; target < targets->items + targets->count; target++) {
        if (!target->session || target->group != 0)
            return (struct allowance){0};
        if (!session_is_online(target->session))
            continue;
        if (target->state > PACE_BUSY || !gets_it_as_sent(target, publisher))
            return (struct allowance){0};
        allowance.bytes = MIN(allowance.bytes, output_direct_room(broker, target->session->client));
        allowance.packet_bytes = MIN(allowance.packet_bytes, (size_t)target->session->client->max_packet_bytes);
    }

    /* It stays within the turn's effort, and far from the end of memory, since there is no queue to fall back on. */
    allowance.bytes = MIN(allowance.bytes, (size_t)(EFFORT_MAX - broker->effort) * BYTES_PER_EFFORT / targets->count);
    return heap_can_spare(broker->heap, 2 * allowance.bytes * targets->count) ? allowance : (struct allowance){0};
}

static void pass_on(struct broker *broker, struct bytes packets, uint32_t count, struct bytes topic)
{
    const struct targets *targets = broker->targets;

    for (const struct target *target = targets->items; target < targets->items + targets->count; target++) {
        broker->effort += 1 + (uint32_t)packets.size / BYTES_PER_EFFORT;
        if (!session_is_online(target->session) || output_forward(broker, target->session->client, packets, count))
            continue;
        for (uint32_t i = 0; i < count; i++)
            report_drop(broker, target->session, DROPPED_MEMORY, topic);
    }
    broker->stats.messages_received += count;
}

uint32_t burst_take(struct broker *broker, struct client *client, struct bytes packets, size_t first_size, size_t *size)
{
    struct bytes rest = bytes_after(packets, first_size);
    struct allowance allowance;
    struct bytes topic;
    struct bytes label;
    uint32_t count = 0;

    *size = 0;
    if (!broker->targets->may_be_reused || rest.size == 0 || broker_is_spent(broker))
        return 0;
    label = read_label(bytes_first(packets, first_size), client->version, &topic);
    if (label.size == 0 || follower_size(rest, label) == 0 ||
        session_limits(broker, client->session)->messages_per_s > 0)
        return 0;

    allowance = find_allowance(broker, client);
    rest = bytes_first(rest, allowance.bytes);
    for (size_t next; (next = follower_size(bytes_after(rest, *size), label)) > 0 && next <= allowance.packet_bytes;) {
        *size += next;
        count++;
    }
    if (count > 0)
        pass_on(broker, bytes_first(rest, *size), count, topic);
    return count;
}
