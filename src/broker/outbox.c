#include "broker/outbox.h"

#include "broker/client.h"
#include "broker/pager.h"
#include "broker/report.h"

#define HEAP_SHARE      4 /* a quarter */
#define PACKET_ID_COUNT 65535u

/* A delivery of a message that expires. */
struct timed_delivery {
    struct timer timer;
    struct session *session;
    struct delivery delivery;
};

static struct delivery *delivery_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct delivery, link) : NULL;
}

static struct timed_delivery *timed(struct delivery *delivery)
{
    return CONTAINER_OF(delivery, struct timed_delivery, delivery);
}

static void *block_of(struct delivery *delivery)
{
    return delivery->has_timer ? (void *)timed(delivery) : delivery;
}

struct entry *delivery_entry(struct delivery *delivery)
{
    return (struct entry *)block_of(delivery) - 1;
}

size_t delivery_charge(const struct delivery *delivery)
{
    return sizeof *delivery +
           (delivery->is_scan ? retained_scan_size(delivery->scan) : message_size(delivery->message));
}

bool outbox_open(struct broker *broker, struct session *session)
{
    bool is_stored = session_is_stored(session);
    struct outbox *outbox;

    if (session->outbox)
        return true;
    outbox = heap_alloc_zeroed(broker->heap, sizeof *outbox + (is_stored ? sizeof outbox->backlog[0] : 0));
    if (!outbox)
        return false;
    list_init(&outbox->waiting);
    list_init(&outbox->sent);
    list_init(&outbox->to_resend);
    list_init(&outbox->released);
    session->outbox = outbox;
    if (is_stored)
        pager_open(session);
    return true;
}

void outbox_tidy(struct broker *broker, struct session *session)
{
    struct outbox *outbox = session->outbox;

    if (!outbox || outbox->in_flight > 0 || outbox_has_waiting(outbox) || id_set_count(&outbox->received) > 0)
        return;
    if (outbox->is_bequeathed)
        return;
    if (outbox->is_stored)
        pager_close(broker, session);
    heap_free(broker->heap, outbox);
    session->outbox = NULL;
}

static struct delivery *allocate(struct broker *broker, struct session *session, bool has_timer, uint32_t id_count)
{
    bool has_entry = session_is_stored(session);
    size_t offset =
        (has_entry ? sizeof(struct entry) : 0) + (has_timer ? offsetof(struct timed_delivery, delivery) : 0);
    uint8_t *block = heap_alloc(broker->heap, offset + sizeof(struct delivery) + id_count * sizeof(uint32_t));
    struct delivery *delivery;

    if (!block)
        return NULL;
    delivery = (struct delivery *)(block + offset);
    *delivery = (struct delivery){.id_count = id_count, .has_timer = has_timer, .has_entry = has_entry};
    if (has_entry)
        *delivery_entry(delivery) = (struct entry){.ledger = ledger_of(session), .delivery = delivery};
    return delivery;
}

struct delivery *delivery_create(struct broker *broker, struct session *session, struct message *message,
                                 uint32_t id_count)
{
    bool expires = message && message->expires.us != NEVER.us;
    struct delivery *delivery = allocate(broker, session, expires, id_count);

    if (delivery && message)
        delivery->message = message_share(message);
    if (delivery && expires) {
        timed(delivery)->timer = (struct timer){0};
        timed(delivery)->session = session;
        timer_set(&broker->delivery_timers, &timed(delivery)->timer, message->expires);
    }
    return delivery;
}

struct delivery *delivery_create_scan(struct broker *broker, struct session *session, struct bytes filter)
{
    struct delivery *delivery = outbox_open(broker, session) ? allocate(broker, session, false, 0) : NULL;
    struct retained_scan *scan = delivery ? retained_scan_begin(broker->retained, filter) : NULL;

    if (!scan) {
        if (delivery)
            delivery_free(broker, delivery);
        outbox_tidy(broker, session);
        return NULL;
    }
    delivery->is_scan = true;
    delivery->scan = scan;
    return delivery;
}

static void stop_timer(struct delivery *delivery)
{
    if (delivery->has_timer)
        timer_cancel(&timed(delivery)->timer);
}

void delivery_free(struct broker *broker, struct delivery *delivery)
{
    link_remove(&delivery->link);
    if (delivery->is_scan)
        retained_scan_end(broker->retained, delivery->scan);
    else
        message_release(delivery->message, broker->heap);
    stop_timer(delivery);
    if (delivery->has_entry)
        entry_free(broker, delivery_entry(delivery));
    else
        heap_free(broker->heap, block_of(delivery));
}

static uint64_t *tally_for(struct outbox *outbox, const struct delivery *delivery)
{
    return delivery->is_scan ? &outbox->scan_bytes : &outbox->waiting_bytes;
}

static void start_waiting(struct outbox *outbox, struct link *before, struct delivery *delivery)
{
    link_insert_before(before, &delivery->link);
    *tally_for(outbox, delivery) += delivery_charge(delivery);
    outbox->waiting_count += !delivery->is_scan;
}

static void stop_waiting(struct outbox *outbox, struct delivery *delivery)
{
    link_remove(&delivery->link);
    *tally_for(outbox, delivery) -= delivery_charge(delivery);
    outbox->waiting_count -= !delivery->is_scan;
}

void outbox_append(struct broker *broker, struct session *session, struct delivery *delivery)
{
    struct list *list = delivery->has_entry ? pager_tail(broker, session) : &session->outbox->waiting;

    start_waiting(session->outbox, &list->ends, delivery);
    if (delivery->has_entry)
        entry_note_queued(broker, delivery_entry(delivery));
}

void outbox_prepend(struct session *session, struct delivery *delivery)
{
    start_waiting(session->outbox, session->outbox->waiting.ends.next, delivery);
}

void outbox_restore(struct session *session, struct delivery *delivery)
{
    struct outbox *outbox = session->outbox;

    if (delivery->packet_id == 0) {
        start_waiting(outbox, delivery->is_scan ? &outbox->backlog->behind.ends : &outbox->waiting.ends, delivery);
        return;
    }
    stop_timer(delivery);
    session->last_packet_id = delivery->packet_id;
    if (delivery->message) {
        list_append(&outbox->to_resend, &delivery->link);
        outbox->unacknowledged_bytes += delivery_charge(delivery);
    } else {
        list_append(&outbox->released, &delivery->link);
        outbox->in_flight++;
    }
}

bool outbox_append_scan(struct broker *broker, struct session *session, struct bytes filter)
{
    struct delivery *delivery = delivery_create_scan(broker, session, filter);

    if (delivery)
        outbox_append(broker, session, delivery);
    return delivery != NULL;
}

uint64_t outbox_queue_quota_bytes(const struct broker *broker, const struct session *session)
{
    uint32_t configured = session_limits(broker, session)->queue_bytes;

    if (!session_is_stored(session))
        return outbox_quota_bytes(broker, session);
    return configured > 0 ? configured : UINT64_MAX;
}

size_t outbox_quota_bytes(const struct broker *broker, const struct session *session)
{
    size_t configured = session_limits(broker, session)->queue_bytes;

    return MIN(configured > 0 ? configured : SIZE_MAX, broker->heap->capacity / HEAP_SHARE);
}

struct delivery *outbox_next(const struct outbox *outbox)
{
    if (!outbox)
        return NULL;
    return delivery_of(list_first(list_is_empty(&outbox->to_resend) ? &outbox->waiting : &outbox->to_resend));
}

static uint16_t id_after(uint16_t id)
{
    return (uint16_t)(id % PACKET_ID_COUNT + 1);
}

/* How many identifiers, counting up from `first`, no delivery of the list has; at most `limit`. */
static uint32_t count_free_ids(const struct list *list, uint16_t first, uint32_t limit)
{
    LIST_FOR_EACH (link, list)
        limit = MIN(limit, (delivery_of(link)->packet_id + PACKET_ID_COUNT - first) % PACKET_ID_COUNT);
    return limit;
}

uint16_t outbox_next_packet_id(struct session *session)
{
    struct outbox *outbox = session->outbox;

    while (outbox->free_ids == 0) {
        uint16_t id = id_after(session->last_packet_id);

        outbox->free_ids = count_free_ids(&outbox->released, id, count_free_ids(&outbox->sent, id, PACKET_ID_COUNT));
        outbox->free_ids = count_free_ids(&outbox->to_resend, id, outbox->free_ids);
        if (outbox->free_ids == 0) /* MQTT-2.2.1-4 */
            session->last_packet_id = id;
    }
    return id_after(session->last_packet_id);
}

void outbox_drop(struct broker *broker, struct session *session, struct delivery *delivery)
{
    if (delivery->packet_id == 0)
        stop_waiting(session->outbox, delivery);
    else
        session->outbox->unacknowledged_bytes -= delivery_charge(delivery);
    delivery_free(broker, delivery);
    outbox_tidy(broker, session);
}

static void number(struct broker *broker, struct session *session, struct delivery *delivery)
{
    struct outbox *outbox = session->outbox;

    stop_waiting(outbox, delivery);
    stop_timer(delivery); /* MQTT-4.3.3-7 */
    delivery->packet_id = outbox_next_packet_id(session);
    session->last_packet_id = delivery->packet_id;
    outbox->free_ids--;
    outbox->unacknowledged_bytes += delivery_charge(delivery);
    if (delivery->has_entry)
        entry_note_in_flight(broker, delivery_entry(delivery));
}

/* Those of QoS 0 and 1 go along, so that they keep their place and do not end the run. */
void outbox_number_ahead(struct broker *broker, struct session *session, uint32_t count)
{
    struct outbox *outbox = session->outbox;

    for (; count > 0 && outbox->unacknowledged_bytes < outbox_quota_bytes(broker, session); count--) {
        struct delivery *delivery = delivery_of(list_first(&outbox->waiting));

        if (!delivery || delivery->is_scan || message_has_expired(delivery->message, broker->env->now))
            return;
        if (delivery->qos > 0)
            number(broker, session, delivery);
        delivery->is_unsent = true;
        link_remove(&delivery->link);
        list_append(&outbox->to_resend, &delivery->link);
        broker->effort++;
    }
}

void outbox_mark_sent(struct broker *broker, struct session *session, struct delivery *delivery)
{
    struct outbox *outbox = session->outbox;

    if (delivery->qos == 0) {
        outbox_drop(broker, session, delivery);
        return;
    }
    if (delivery->packet_id == 0)
        number(broker, session, delivery);
    delivery->is_unsent = false;
    link_remove(&delivery->link);
    list_append(&outbox->sent, &delivery->link);
    outbox->in_flight++;
}

/* Clients answer in order (section 4.6), so it is nearly always the first. */
static struct delivery *find(struct broker *broker, const struct list *list, uint16_t packet_id)
{
    LIST_FOR_EACH (link, list) {
        if (delivery_of(link)->packet_id == packet_id)
            return delivery_of(link);
        broker->effort++;
    }
    return NULL;
}

static void complete(struct broker *broker, struct session *session, struct delivery *delivery)
{
    if (delivery->message)
        session->outbox->unacknowledged_bytes -= delivery_charge(delivery);
    session->outbox->in_flight--;
    delivery_free(broker, delivery);
    outbox_tidy(broker, session);
}

static void release(struct broker *broker, struct outbox *outbox, struct delivery *delivery)
{
    outbox->unacknowledged_bytes -= delivery_charge(delivery);
    message_release(delivery->message, broker->heap);
    delivery->message = NULL;
    link_remove(&delivery->link);
    list_append(&outbox->released, &delivery->link);
    if (delivery->has_entry)
        entry_note_released(broker, delivery_entry(delivery));
}

/* A client may answer, on a new connection, what it was sent on the last. */
static struct delivery *find_unacknowledged(struct broker *broker, struct session *session, uint16_t packet_id,
                                            uint8_t qos)
{
    struct delivery *sent = find(broker, &session->outbox->sent, packet_id);
    struct delivery *delivery = sent ? sent : find(broker, &session->outbox->to_resend, packet_id);

    if (!delivery || delivery->qos != qos)
        return NULL;
    if (!sent)
        outbox_mark_sent(broker, session, delivery);
    return delivery;
}

bool outbox_acknowledge(struct broker *broker, struct session *session, enum mqtt_type type, uint16_t packet_id,
                        bool failed)
{
    struct outbox *outbox = session->outbox;
    struct delivery *delivery;

    if (!outbox)
        return false;
    if (type == MQTT_PUBCOMP)
        delivery = find(broker, &outbox->released, packet_id);
    else
        delivery = find_unacknowledged(broker, session, packet_id, type == MQTT_PUBACK ? 1 : 2);
    if (!delivery) /* A PUBREC may come twice. */
        return type == MQTT_PUBREC && find(broker, &outbox->released, packet_id);

    if (type == MQTT_PUBREC && !failed) /* MQTT-4.3.3-4 */
        release(broker, outbox, delivery);
    else
        complete(broker, session, delivery);
    return true;
}

void outbox_rewind(struct outbox *outbox)
{
    while (!list_is_empty(&outbox->sent)) {
        struct link *last = outbox->sent.ends.previous;

        link_remove(last);
        list_prepend(&outbox->to_resend, last);
        outbox->in_flight--;
    }
}

bool outbox_note_received(struct broker *broker, struct session *session, uint16_t packet_id)
{
    bool noted = outbox_open(broker, session) && id_set_add(&session->outbox->received, broker->heap, packet_id);

    outbox_tidy(broker, session);
    return noted;
}

bool outbox_forget_received(struct broker *broker, struct session *session, uint16_t packet_id)
{
    bool found = session->outbox && id_set_remove(&session->outbox->received, broker->heap, packet_id);

    outbox_tidy(broker, session);
    return found;
}

struct delivery *outbox_oldest(const struct outbox *outbox)
{
    if (outbox->in_flight == 0)
        return outbox_next(outbox);
    return delivery_of(list_first(list_is_empty(&outbox->released) ? &outbox->sent : &outbox->released));
}

void outbox_discard_one(struct broker *broker, struct session *session)
{
    struct delivery *oldest = outbox_oldest(session->outbox);

    id_set_clear(&session->outbox->received, broker->heap);
    if (!oldest)
        outbox_tidy(broker, session);
    else if (session->outbox->in_flight > 0)
        complete(broker, session, oldest);
    else
        outbox_drop(broker, session, oldest);
}

bool outboxes_expire_one(struct broker *broker)
{
    struct timer *timer = timer_wheel_take_expired(&broker->delivery_timers, broker->env->now);
    struct timed_delivery *expired;
    struct session *session;

    if (!timer)
        return false;
    expired = CONTAINER_OF(timer, struct timed_delivery, timer);
    session = expired->session;
    report_drop(broker, session, DROPPED_EXPIRED, message_topic(expired->delivery.message)); /* MQTT-3.3.2-5 */
    outbox_drop(broker, session, &expired->delivery);
    if (session->client) /* It may have been in the way of others. */
        client_wake(broker, session->client);
    return true;
}
