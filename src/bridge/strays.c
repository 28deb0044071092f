/* Ends the subscriptions that an earlier `in` has left at the remote.
 *
 * MQTT cannot list them, and a clean start would cost what the remote has queued for us. But a stray, a message outside
 * `in`, shows that there is one, and few filters match its topic. So a sweep unsubscribes from each of those:
 *
 *     #   a/#  +/#   a/b/#  +/b/#  a/+/#  +/+/#   a/b  +/b  a/+  +/+
 */
#include "bridge/bridge_state.h"
#include "mqtt/topic.h"

/* The filters that are tried have about so many levels at most, and a "+" only among the first few. */
#define LEVELS_MAX      12u
#define WILD_LEVELS_MAX 8u

/* The filters without a "#" come at the depth after the topic's own. */
#define DEPTH_DONE (LEVELS_MAX + 2)

/* Some brokers take no more in one packet. */
#define FILTERS_PER_PACKET 8
#define FILTER_MAX         (STRAY_TOPIC_MAX + WILD_LEVELS_MAX + sizeof "/#")

/* A remote may send what nobody has subscribed to, or hang up on an UNSUBSCRIBE. */
#define SWEEPS_MAX   64
#define HANG_UPS_MAX 3

static struct bytes topic_of(const struct strays *strays)
{
    return BYTES(strays->topic, strays->topic_size);
}

/* Writes the filter that the sweep has reached, and moves on. False at the end. */
static bool write_next_filter(struct strays *strays, struct writer *out)
{
    struct mqtt_levels levels = mqtt_levels_of(topic_of(strays));
    unsigned count = 0;

    if (strays->depth == DEPTH_DONE)
        return false;
    for (; count < strays->depth && !levels.ended; count++) {
        struct bytes level = mqtt_take_level(&levels);

        write_bytes(out, count > 0 ? BYTES_OF("/") : NO_BYTES);
        write_bytes(out, strays->wild_levels >> count & 1 ? BYTES_OF("+") : level);
    }

    bool is_whole = count < strays->depth;

    if (!is_whole)
        write_bytes(out, count > 0 ? BYTES_OF("/#") : BYTES_OF("#"));
    if (++strays->wild_levels == 1u << MIN(count, WILD_LEVELS_MAX)) {
        strays->wild_levels = 0;
        strays->depth = is_whole ? DEPTH_DONE : strays->depth + 1;
    }
    return true;
}

/* One packet is in flight at a time, so a sweep takes little of the link. */
static void sweep_on(struct bridge *bridge)
{
    const struct config_bridge *config = bridge->config;
    struct mqtt_filter_request filters[FILTERS_PER_PACKET];
    uint8_t memory[2 * FILTER_MAX];
    struct writer out = writer_of(memory, sizeof memory);
    size_t count = 0;

    for (size_t start = 0; count < FILTERS_PER_PACKET && start <= FILTER_MAX; start = out.size) {
        if (!write_next_filter(&bridge->strays, &out))
            break;

        struct bytes filter = bytes_after(writer_bytes(&out), start);

        /* "#" may be in `in` although "$a" is a stray. */
        if (filter.size > 0 && !config_any_filter(config->remote_prefix, config->in, bytes_equal, filter))
            filters[count++] = (struct mqtt_filter_request){.text = filter};
        else
            out.size = start;
    }
    bridge->strays.is_sweeping = count > 0;
    if (count > 0)
        remote_unsubscribe(bridge, STRAYS_PACKET_ID, filters, count);
}

/* Whole levels, so that no character is cut. */
static struct bytes shorten(struct bytes topic)
{
    size_t size = MIN(topic.size, (size_t)STRAY_TOPIC_MAX);

    while (size > 0 && size < topic.size && topic.data[size] != '/')
        size--;
    return bytes_first(topic, size);
}

void strays_note(struct bridge *bridge, struct bytes topic)
{
    struct strays *strays = &bridge->strays;

    topic = shorten(topic);
    if (strays->is_sweeping || strays->sweeps == SWEEPS_MAX || strays->hang_ups == HANG_UPS_MAX ||
        (strays->sweeps > 0 && bytes_equal(topic, topic_of(strays))))
        return;
    bytes_copy(strays->topic, topic);
    strays->topic_size = topic.size;
    strays->depth = 0;
    strays->wild_levels = 0;
    strays->sweeps++;
    sweep_on(bridge);
}

bool strays_take_unsuback(struct bridge *bridge)
{
    if (!bridge->strays.is_sweeping)
        return false;
    sweep_on(bridge);
    if (!bridge->strays.is_sweeping)
        bridge->strays.hang_ups = 0;
    return true;
}

void strays_end(struct bridge *bridge, bool has_hung_up)
{
    bridge->strays.hang_ups += bridge->strays.is_sweeping && has_hung_up;
    bridge->strays.is_sweeping = false;
    bridge->strays.sweeps = 0;
}
