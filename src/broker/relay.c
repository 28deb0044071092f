#include "base/text.h"
#include "broker/output.h"
#include "broker/pager.h"
#include "broker/relay_hooks.h"
#include "broker/report.h"
#include "mqtt/flags.h"

#define COUNTER_PREFIX   "backbone."
#define COUNTER_NAME_MAX (sizeof COUNTER_PREFIX + 3)
#define WORD_BITS        64

#define REVOCATION_TOPIC "$revocation"

void relay_open(struct broker *broker, struct relay *relay)
{
    broker->relay = relay;
}

void relay_close(struct broker *broker)
{
    const struct session *session = broker->relay->session;

    if (session && session->client)
        session->client->sent_bytes = 0;
    broker->relay = NULL;
}

bool relay_is_open(const struct broker *broker)
{
    return broker->relay != NULL;
}

/* A group that stores an id of this boot then stores the floor too. */
static void lower_floor(struct broker *broker)
{
    struct relay *relay = broker->relay;

    if (broker->journal && relay->counters[RELAY_FLOOR] == 0)
        relay_set_counter(relay, RELAY_FLOOR, (uint64_t)broker->journal->first_id_of_boot);
}

bool relay_find_session(struct broker *broker)
{
    struct relay *relay = broker->relay;
    struct acl_client who = {.identity = {REALM_BRIDGE, ROLE_SERVICE, RELAY_NAME}, .client_id = RELAY_NAME};

    if (relay->session)
        return true;
    lower_floor(broker);
    relay->session = session_find(broker, &who);
    if (relay->session)
        return true;
    relay->session = session_create(broker, &who, broker->journal ? SESSION_STORED : SESSION_UNSTORED);
    if (relay->session)
        session_attach(broker, relay->session, NULL, MQTT_SESSION_NEVER_EXPIRES, NULL);
    return relay->session != NULL;
}

bool relay_start(struct broker *broker)
{
    struct client *client;

    if (!broker_is_ready(broker) || !relay_find_session(broker))
        return false;
    client = HEAP_NEW(broker->heap, struct client);
    if (!client)
        return false;
    *client = (struct client){
        .session = broker->relay->session,
        .slot = BRIDGES_MAX,
        .edge = (uint16_t)(broker->edge_count - 1),
        .version = MQTT_VERSION_5,
        .accepted = true,
        .max_packet_bytes = MQTT_VARINT_MAX,
        .sent_bytes = NOTE_WINDOW, /* so that nothing is sent to it */
    };
    session_attach(broker, client->session, client, MQTT_SESSION_NEVER_EXPIRES, NULL);
    return true;
}

void relay_begin_work(struct broker *broker)
{
    broker->effort = 0;
    output_review_budget(broker);
}

bool relay_may_work(struct broker *broker)
{
    return broker->effort++ < EFFORT_MAX && !broker->review.is_under_way;
}

void relay_set_counter(struct relay *relay, size_t index, uint64_t value)
{
    if (relay->counters[index] == value)
        return;
    relay->counters[index] = value;
    relay->changed[index / WORD_BITS] |= UINT64_C(1) << index % WORD_BITS;
}

void relay_note_loss(struct broker *broker)
{
    relay_set_counter(broker->relay, RELAY_LOSSES, broker->relay->counters[RELAY_LOSSES] + 1);
}

void relay_write_counters(struct group *group)
{
    const struct relay *relay = group->broker->relay;

    for (size_t word = 0; word < ARRAY_SIZE(relay->changed); word++) {
        for (uint64_t bits = relay->changed[word]; bits != 0; bits &= bits - 1) {
            size_t index = word * WORD_BITS + (size_t)__builtin_ctzll(bits);
            uint8_t memory[COUNTER_NAME_MAX];
            struct writer name = writer_of(memory, sizeof memory);

            write_format(&name, COUNTER_PREFIX "%zu", index);
            group_put(group, &(struct row){TABLE_COUNTERS,
                                           {[COUNTER_NAME] = BYTES_VALUE(writer_bytes(&name)),
                                            [COUNTER_VALUE] = NUMBER_VALUE(relay->counters[index])}});
        }
    }
}

void relay_settle_counters(struct broker *broker)
{
    memset(broker->relay->changed, 0, sizeof broker->relay->changed);
}

bool relay_restore_counter(struct broker *broker, struct bytes name, int64_t value)
{
    struct bytes digits = bytes_after(name, sizeof COUNTER_PREFIX - 1);
    struct change *change;
    uint64_t index;

    if (!bytes_start_with(name, BYTES_OF(COUNTER_PREFIX)) || !text_parse_number(digits, 10, RELAY_COUNTERS - 1, &index))
        return true;
    if (broker->relay) {
        broker->relay->counters[index] = (uint64_t)value;
        return true;
    }
    change = change_delete(broker, ROWS_AT(TABLE_COUNTERS, BYTES_VALUE(name)));
    if (change)
        journal_add(broker, change);
    return change != NULL;
}

static struct delivery *delivery_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct delivery, link) : NULL;
}

struct delivery *relay_next(struct broker *broker, struct delivery *after)
{
    struct session *session = broker->relay->session;
    struct outbox *outbox = session->outbox;
    const struct link *last;

    if (!outbox)
        return NULL;
    last = after ? &after->link : &outbox->waiting.ends;
    if (outbox->is_stored && !list_next(&outbox->waiting, last))
        pager_refill(broker, session);
    return delivery_of(list_next(&outbox->waiting, last));
}

struct relay_item relay_item_of(struct delivery *delivery)
{
    uint32_t tag = delivery->id_count > 0 ? delivery->ids[0] : 0;
    struct relay_item item = {
        .kind = tag & TAG_RETAINED ? RELAY_RETAINED : RELAY_MESSAGE,
        .publication = publication_of(delivery->message),
        .id = delivery->has_entry && delivery->qos > 0 ? (uint64_t)delivery_entry(delivery)->position : 0,
        .hops = tag >> TAG_HOPS_SHIFT & RELAY_HOPS_MAX,
        .group_count = delivery->id_count > 0 ? MIN((delivery->id_count - 1) / 2, (uint32_t)RELAY_GROUPS_MAX) : 0,
        .delivery = delivery,
    };

    if (tag & TAG_REVOCATION)
        item.kind = RELAY_REVOCATION;
    item.publication.qos = tag & TAG_RETAINED ? tag >> TAG_QOS_SHIFT & MQTT_QOS_MASK : delivery->qos;
    item.publication.retain = delivery->retain;
    if (tag & TAG_DELETED)
        item.publication = (struct publication){.content.topic = message_topic(delivery->message), .expires = NEVER};
    return item;
}

uint64_t relay_item_group(const struct relay_item *item, size_t index)
{
    const uint32_t *halves = &item->delivery->ids[1 + 2 * index];

    return (uint64_t)halves[0] << 32 | halves[1];
}

void relay_take(struct delivery *delivery)
{
    delivery->is_taken = true;
}

void relay_settle(struct broker *broker, bool has_crossed)
{
    struct session *session = broker->relay->session;
    struct delivery *delivery = session->outbox ? delivery_of(list_first(&session->outbox->waiting)) : NULL;

    while (delivery && delivery->is_taken) {
        struct delivery *next = delivery_of(list_next(&session->outbox->waiting, &delivery->link));

        delivery->is_taken = false;
        if (has_crossed)
            outbox_drop(broker, session, delivery);
        delivery = next;
    }
    pace_note_drained(session->client);
    client_wake(broker, session->client);
}

void relay_drop_too_large(struct broker *broker, struct delivery *delivery)
{
    report_drop(broker, broker->relay->session, DROPPED_TOO_LARGE, message_topic(delivery->message));
    outbox_drop(broker, broker->relay->session, delivery);
}

struct relay_queue relay_queue(const struct broker *broker)
{
    const struct session *session = broker->relay->session;
    const struct outbox *outbox = session ? session->outbox : NULL;

    if (!outbox)
        return (struct relay_queue){0};
    return (struct relay_queue){
        .count = outbox->waiting_count,
        .bytes = outbox->waiting_bytes,
        .has_next = !list_is_empty(&outbox->waiting) || (outbox_has_waiting(outbox) && !outbox->backlog->wants_page),
    };
}

static bool queue(struct broker *broker, struct message *message, uint32_t tag)
{
    struct session *session = relay_find_session(broker) ? broker->relay->session : NULL;
    struct delivery *delivery = session ? delivery_create(broker, session, message, 1) : NULL;

    if (!delivery)
        return false;
    if (!outbox_open(broker, session)) {
        delivery_free(broker, delivery);
        return false;
    }
    delivery->qos = 1;
    delivery->ids[0] = TAG_PRESENT | tag;
    outbox_append(broker, session, delivery);
    return true;
}

static bool queue_content(struct broker *broker, struct mqtt_content content, uint32_t tag)
{
    struct publication publication = {.content = content, .qos = 1, .expires = NEVER};
    bool is_queued = publication_keep(&publication, broker->heap) && queue(broker, publication.kept, tag);

    message_release(publication.kept, broker->heap);
    return is_queued;
}

bool relay_queue_retained(struct broker *broker, struct message *message)
{
    return queue(broker, message, TAG_RETAINED | (uint32_t)message->qos << TAG_QOS_SHIFT);
}

bool relay_queue_deletion(struct broker *broker, struct bytes topic)
{
    return queue_content(broker, (struct mqtt_content){.topic = topic}, TAG_RETAINED | TAG_DELETED);
}

bool relay_queue_revocation(struct broker *broker, struct bytes encoded)
{
    return queue_content(broker, (struct mqtt_content){.topic = BYTES_OF(REVOCATION_TOPIC), .payload = encoded},
                         TAG_REVOCATION);
}
