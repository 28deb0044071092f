#include "broker/foresight.h"

#include "base/reader.h"
#include "broker/retained.h"
#include "broker/session.h"

/* Below these, hashing each topic once more costs more than the misses. A retained topic has a hash for each level. */
#define MANY_SUBSCRIPTIONS 8192
#define MANY_RETAINED      32768

#define PUBLISH_RETAIN 1u

struct topics {
    struct bytes items[TABLE_WARM_MAX];
    size_t count;
};

static void warm_subscribers(struct broker *broker, const struct topics *topics)
{
    const struct session *sessions[TABLE_WARM_MAX];
    size_t count = subscriptions_warm(broker->subscriptions, topics->items, topics->count, sessions);

    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&sessions[i]->client);
        __builtin_prefetch(sessions[i]->names);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(sessions[i]->client);
}

size_t foresee_packets(struct broker *broker, struct bytes packets)
{
    bool has_many_subscriptions = broker->stats.subscriptions >= MANY_SUBSCRIPTIONS;
    bool has_many_retained = retained_count(broker->retained) >= MANY_RETAINED;
    struct topics routed;
    struct topics retained;
    struct bytes rest = packets;
    struct mqtt_header header;

    if (!has_many_subscriptions && !has_many_retained)
        return packets.size;
    routed.count = retained.count = 0;
    for (size_t i = 0; i < TABLE_WARM_MAX && mqtt_read_header(rest, &header) == MQTT_HEADER_COMPLETE &&
                       header.packet_size <= rest.size;
         i++, rest = bytes_after(rest, header.packet_size)) {
        struct reader body = reader_of(mqtt_body(rest, &header));
        struct bytes topic = read_prefixed16(&body);

        if (header.type != MQTT_PUBLISH || topic.size == 0)
            continue;
        routed.items[routed.count++] = topic;
        if (header.flags & PUBLISH_RETAIN)
            retained.items[retained.count++] = topic;
    }
    if (has_many_subscriptions && routed.count > 1)
        warm_subscribers(broker, &routed);
    if (has_many_retained && retained.count > 1)
        retained_warm(broker->retained, retained.items, retained.count);
    return packets.size - rest.size;
}
