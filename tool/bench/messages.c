/* Publishers and subscribers.
 *
 * A publisher stays at most a window ahead of its slowest subscriber, and of its acknowledgements. So no queue in the
 * broker needs to grow, and what is lost was not lost to overload. At a fixed rate, a message carries the time at
 * which it was due, and not when it was sent: a broker that holds the publisher up is charged for the wait.
 */
#include <stdio.h>

#include "mqtt/write.h"
#include "tool/bench/histogram.h"
#include "tool/bench/report.h"
#include "tool/bench/swarm.h"
#include "tool/bench/tally.h"

#define LONGEST_WAIT_MS 100

struct publisher {
    struct client *client;
    struct writer packet; /* all but the packet identifier and the start of the payload stay as they are */
    uint32_t published;
    uint32_t received; /* by the slowest of its subscribers, or overtaken there */
};

struct traffic {
    struct swarm swarm; /* the subscribers, then the publishers */
    struct publisher *publishers;
    struct tally *tallies; /* for each publisher, one for each of its audience */
    uint32_t audience;
    uint64_t start_ns;
    uint64_t verdicts[TALLY_VERDICTS];
    uint64_t damaged;
    struct histogram latency_ns;
};

static void write_topic(const struct plan *plan, uint32_t publisher, char topic[SWARM_TOPIC_SIZE])
{
    snprintf(topic, SWARM_TOPIC_SIZE, "bench/%06x/%u", plan->run_id, publisher);
}

static void prepare_client(struct swarm *swarm, struct client *client)
{
    const struct plan *plan = swarm->plan;

    client->credential = identities_get(&swarm->identities, client->number);
    if (client->number >= plan->subscribers)
        return;
    if (plan->is_paired || plan->publishers == 1)
        write_topic(plan, plan->is_paired ? client->number : 0, client->filter);
    else
        snprintf(client->filter, sizeof client->filter, "bench/%06x/+", plan->run_id);
}

static struct publisher make_publisher(struct swarm *swarm, uint32_t index)
{
    const struct plan *plan = swarm->plan;
    struct publisher publisher = {.client = &swarm->clients[plan->subscribers + index]};
    struct mqtt_envelope envelope = {.version = plan->version, .qos = plan->qos};
    struct mqtt_content content = {.payload.size = plan->payload_size};
    struct mqtt_publish_sizes sizes;
    char topic[SWARM_TOPIC_SIZE];

    write_topic(plan, index, topic);
    content.topic = bytes_from_string(topic);
    sizes = mqtt_measure_publish(&content, &envelope);
    publisher.packet = writer_of(tool_alloc(swarm->tool, sizes.packet, 1), sizes.packet);
    mqtt_write_publish_head(&publisher.packet, &content, &envelope, &sizes);
    return publisher;
}

static void take_message(struct swarm *swarm, struct client *client, struct bytes payload)
{
    struct traffic *traffic = CONTAINER_OF(swarm, struct traffic, swarm);
    const struct plan *plan = swarm->plan;
    struct reader in = reader_of(payload);
    uint32_t publisher = read_le32(&in);
    uint32_t number = read_le32(&in);
    uint64_t due_ns = read_le64(&in);
    size_t tally = plan->is_paired ? publisher : (size_t)publisher * traffic->audience + client->number;

    if (payload.size != plan->payload_size || client->number >= plan->subscribers || publisher >= plan->publishers ||
        (plan->is_paired && publisher != client->number) || number >= traffic->publishers[publisher].published) {
        traffic->damaged++;
        return;
    }
    traffic->verdicts[tally_add(&traffic->tallies[tally], swarm->heap, number)]++;
    if (plan->rate > 0)
        histogram_add(&traffic->latency_ns, swarm->now_ns - due_ns);
}

/* Publishers take turns, so that the rate is even. */
static uint64_t next_due_ns(const struct traffic *traffic, uint32_t index)
{
    const struct plan *plan = traffic->swarm.plan;
    uint64_t position = (uint64_t)traffic->publishers[index].published * plan->publishers + index;

    if (plan->rate == 0)
        return traffic->start_ns;
    return traffic->start_ns + position / plan->rate * NS_PER_S + position % plan->rate * NS_PER_S / plan->rate;
}

static uint32_t room_in_window(struct traffic *traffic, uint32_t index)
{
    const struct plan *plan = traffic->swarm.plan;
    struct publisher *publisher = &traffic->publishers[index];
    const struct tally *tallies = &traffic->tallies[(size_t)index * traffic->audience];
    uint32_t acknowledgement_window = MIN(plan->window, (uint32_t)publisher->client->receive_maximum);
    uint32_t unacknowledged = plan->qos > 0 ? publisher->published - publisher->client->completed : 0;
    uint32_t ahead;

    publisher->received = UINT32_MAX;
    for (uint32_t i = 0; i < traffic->audience; i++)
        publisher->received = MIN(publisher->received, tallies[i].next);
    ahead = publisher->published - publisher->received;
    if (plan->qos == 0)
        return plan->window - ahead;
    return MIN(plan->window - ahead, acknowledgement_window - MIN(unacknowledged, acknowledgement_window));
}

static void publish(struct traffic *traffic, uint32_t index, uint64_t due_ns)
{
    const struct plan *plan = traffic->swarm.plan;
    struct publisher *publisher = &traffic->publishers[index];
    uint8_t *packet = swarm_add_packet(&traffic->swarm, publisher->client, publisher->packet.capacity);
    size_t properties_size = plan->version == MQTT_VERSION_5;
    struct writer out;

    if (!packet)
        return;
    memcpy(packet, publisher->packet.data, publisher->packet.capacity);
    if (plan->qos > 0)
        store_be16(packet + publisher->packet.size - properties_size - sizeof(uint16_t),
                   (uint16_t)(publisher->published % UINT16_MAX + 1));
    out = writer_of(packet + publisher->packet.size, PLAN_PAYLOAD_MIN);
    write_le32(&out, index);
    write_le32(&out, publisher->published++);
    write_le64(&out, due_ns);
}

struct progress {
    bool has_more;    /* to publish */
    bool is_awaiting; /* a delivery or an acknowledgement */
    uint64_t next_due_ns;
};

static void run_publisher(struct traffic *traffic, uint32_t index, uint64_t now_ns, struct progress *progress)
{
    const struct plan *plan = traffic->swarm.plan;
    const struct publisher *publisher = &traffic->publishers[index];
    uint64_t end_ns = traffic->start_ns + plan->seconds * NS_PER_S;

    for (uint32_t room = room_in_window(traffic, index); publisher->published < plan->count; room--) {
        uint64_t due_ns = next_due_ns(traffic, index);

        if ((plan->rate > 0 ? due_ns : now_ns) >= end_ns)
            break;
        if (room == 0 || due_ns > now_ns) {
            progress->has_more = true;
            progress->next_due_ns = MIN(progress->next_due_ns, room > 0 ? due_ns : UINT64_MAX);
            break;
        }
        publish(traffic, index, due_ns);
    }
    progress->is_awaiting |= publisher->received < publisher->published ||
                             (plan->qos > 0 && publisher->client->completed < publisher->published);
}

/* Ends when all has arrived, or when the broker has been silent for too long. The last millisecond before a message
 * is due is spent polling, since a sleep is not that exact. */
static bool exchange(struct traffic *traffic)
{
    struct swarm *swarm = &traffic->swarm;
    bool was_awaiting = false;

    for (;;) {
        struct progress progress = {.next_due_ns = UINT64_MAX};
        uint64_t now_ns = report_clock_ns();

        for (uint32_t i = 0; i < swarm->plan->publishers; i++)
            run_publisher(traffic, i, now_ns, &progress);
        if (!was_awaiting)
            swarm->heard_at_ns = now_ns;
        was_awaiting = progress.is_awaiting;
        if (!progress.has_more && !progress.is_awaiting)
            return true;
        if (!swarm_turn(swarm, (int)MIN((progress.next_due_ns - now_ns) / NS_PER_MS, (uint64_t)LONGEST_WAIT_MS)))
            return false;
        if (swarm->now_ns - swarm->heard_at_ns >= swarm->plan->timeout_s * NS_PER_S)
            return true;
    }
}

static void report_latency(struct report *report, const struct histogram *latency_ns)
{
    static const struct {
        const char *key;
        const char *label;
        unsigned thousandths;
    } quantiles[] = {
        {"p50_us", "latency p50, us", 500},
        {"p99_us", "latency p99, us", 990},
        {"p999_us", "latency p99.9, us", 999},
        {"max_us", "latency at most, us", 1000},
    };

    for (size_t i = 0; i < ARRAY_SIZE(quantiles) && latency_ns->total > 0; i++)
        report_number(report, quantiles[i].key, quantiles[i].label,
                      (double)histogram_quantile(latency_ns, quantiles[i].thousandths) / (double)NS_PER_US);
}

static bool conclude(const struct traffic *traffic, struct reading start, struct reading end)
{
    const struct plan *plan = traffic->swarm.plan;
    struct report report = {.plan = plan};
    uint64_t delivered = traffic->verdicts[TALLY_IN_ORDER] + traffic->verdicts[TALLY_REORDERED];
    uint64_t published = 0;
    uint64_t acknowledged = 0;
    uint64_t lost;

    for (const struct publisher *each = traffic->publishers; each < traffic->publishers + plan->publishers; each++) {
        published += each->published;
        acknowledged += each->client->completed - each->client->refused;
    }
    lost = published * traffic->audience - delivered;
    report_count(&report, "published", "published", published);
    if (plan->qos > 0)
        report_count(&report, "acknowledged", "acknowledged", acknowledged);
    report_count(&report, "delivered", "delivered", delivered);
    report_count(&report, "lost", "lost", lost);
    report_count(&report, "reordered", "reordered", traffic->verdicts[TALLY_REORDERED]);
    report_count(&report, "duplicated", "duplicated", traffic->verdicts[TALLY_DUPLICATE]);
    report_count(&report, "damaged", "damaged", traffic->damaged);
    report_cost(&report, "delivery", delivered, start, end);
    report_latency(&report, &traffic->latency_ns);
    report_end(&report);

    if (delivered == 0)
        return tool_refuse("Check that the broker lets this client publish and subscribe under bench/.",
                           "no message was delivered.");
    if (lost + traffic->verdicts[TALLY_REORDERED] + traffic->verdicts[TALLY_DUPLICATE] + traffic->damaged == 0 &&
        (plan->qos == 0 || acknowledged == published))
        return true;
    return tool_refuse("See the broker's log, and whether its queues hold a whole --window for each publisher.",
                       "not every message arrived once, whole and in order%s.",
                       plan->qos > 0 ? ", and was acknowledged" : "");
}

static bool measure(struct traffic *traffic)
{
    struct swarm *swarm = &traffic->swarm;
    struct reading start;
    struct reading end;

    for (uint32_t i = 0; i < swarm->plan->publishers; i++)
        traffic->publishers[i] = make_publisher(swarm, i);
    swarm->take_message = take_message;
    if (!swarm_connect_all(swarm, prepare_client))
        return false;

    start = report_read(swarm->plan);
    traffic->start_ns = report_clock_ns();
    if (!exchange(traffic))
        return false;
    end = report_read(swarm->plan);
    end.time_ns = swarm->heard_at_ns; /* without the wait for what never came */
    if (traffic->verdicts[TALLY_NO_MEMORY] > 0)
        return tool_refuse("Use fewer --clients.", "out of memory.");
    return conclude(traffic, start, end);
}

bool messages_run(struct tool *tool, const struct plan *plan)
{
    struct traffic *traffic = tool_alloc(tool, 1, sizeof *traffic);
    uint32_t audience = plan->is_paired ? 1 : plan->subscribers;
    size_t tally_count = (size_t)plan->publishers * audience;
    bool passed;

    traffic->audience = audience;
    traffic->publishers = tool_alloc(tool, plan->publishers, sizeof *traffic->publishers);
    traffic->tallies = tool_alloc(tool, tally_count, sizeof *traffic->tallies);
    passed = swarm_open(&traffic->swarm, tool, plan, plan->subscribers + plan->publishers) && measure(traffic);
    swarm_close(&traffic->swarm);
    for (size_t i = 0; i < tally_count; i++)
        tally_clear(&traffic->tallies[i], &tool->system.heap);
    return passed;
}
