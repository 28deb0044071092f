#include "broker/output.h"

#include "broker/aliases.h"
#include "broker/pager.h"
#include "broker/report.h"

/* A client that writes without reading is served until this much waits for it. */
#define REPLIES_MAX_BYTES (1 * MIB)

#define VERDICT_MAX 160

/* How long the end of a connection waits for the store. */
#define LINGER_S 2

/* A large message goes in notes of this size, which suit the channel's batches. */
#define STREAM_NOTE_BYTES (32 * KIB - 64)

/* A PUBLISH for one client. */
struct outgoing {
    const struct mqtt_content *content;
    struct mqtt_envelope envelope;
    struct mqtt_publish_sizes sizes;
};

/* What is sent takes memory twice over before it has been read, and only after we have decided to send it. So the
 * windows share a quarter of what is free, and each may fill a quarter of what is left of that. */
void output_review_budget(struct broker *broker)
{
    broker->window_budget = broker->heap->available(broker->heap) / 4;
}

static size_t window_of(const struct broker *broker)
{
    size_t left = broker->window_budget - MIN(broker->window_bytes, broker->window_budget);

    return MIN(MAX(left / 4, NOTE_WINDOW_MIN), NOTE_WINDOW);
}

static size_t window_room(const struct broker *broker, const struct client *client)
{
    size_t window = window_of(broker);

    return client->sent_bytes < window ? window - client->sent_bytes : 0;
}

/* The first NOTE_WINDOW_MIN bytes are left out of the sum, since no credit need ever come for them. */
void output_set_sent_bytes(struct broker *broker, struct client *client, uint32_t sent_bytes)
{
    broker->window_bytes += MAX((size_t)sent_bytes, NOTE_WINDOW_MIN) - MAX((size_t)client->sent_bytes, NOTE_WINDOW_MIN);
    client->sent_bytes = sent_bytes;
}

static uint8_t *add_data(struct broker *broker, struct client *client, size_t size)
{
    uint8_t *room = channel_add(client_channel(broker, client), NOTE_DATA, client_handle(client), size);

    if (!room)
        return NULL;
    output_set_sent_bytes(broker, client, client->sent_bytes + (uint32_t)size);
    broker->stats.bytes_sent += size;
    return room;
}

static bool send_bytes(struct broker *broker, struct client *client, struct bytes bytes)
{
    uint8_t *room = bytes.size > 0 ? add_data(broker, client, bytes.size) : NULL;

    if (room)
        bytes_copy(room, bytes);
    return room || bytes.size == 0;
}

bool output_is_choked(struct broker *broker, const struct client *client)
{
    const struct activity *activity = client->activity;
    size_t size = activity ? buffer_size(&activity->replies) + buffer_size(&activity->receipts.packets) : 0;

    return size >= REPLIES_MAX_BYTES || (size > 0 && !heap_can_spare(broker->heap, size));
}

/* MQTT-3.2.0-1 */
static bool awaits_connack(const struct client *client)
{
    return client->activity && client->activity->receipts.has_connack;
}

/* False without memory. */
static bool send_or_keep(struct broker *broker, struct client *client, struct bytes packets, bool may_send_now)
{
    if (may_send_now && !output_is_pending(client) && send_bytes(broker, client, packets))
        return true;
    return client_activate(broker, client) && buffer_append(&client->activity->replies, broker->heap, packets);
}

static void reply(struct broker *broker, struct client *client, struct bytes packet, bool is_held, uint64_t ticket)
{
    if (client->ended)
        return;
    broker->stats.replies_sent++;
    if (packet.size > client->max_packet_bytes) /* MQTT-3.1.2-24 */
        client_close(broker, client, MQTT_PACKET_TOO_LARGE, "a reply is above the client's maximum packet size");
    else if (is_held ? !receipts_add(broker, client, packet, ticket)
                     : !send_or_keep(broker, client, packet, window_room(broker, client) > 0))
        client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");
}

void output_reply(struct broker *broker, struct client *client, struct bytes packet)
{
    reply(broker, client, packet, awaits_connack(client), 0);
}

void output_receipt(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket)
{
    reply(broker, client, packet, client_has_receipts(client) || !journal_is_safe(broker, ticket), ticket);
}

void output_connack(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket)
{
    output_receipt(broker, client, packet, ticket);
    client->has_connack = !client->ended;
    if (client_has_receipts(client))
        client->activity->receipts.has_connack = true;
}

/* For a client that has receipts: passes on those that are safe. */
static void release_receipts(struct broker *broker, struct client *client)
{
    struct bytes safe = receipts_safe(broker, client);

    if (safe.size > 0 && !send_or_keep(broker, client, safe, safe.size <= window_room(broker, client))) {
        client_retry(broker, client);
        return;
    }
    receipts_drop(broker, client, safe.size);
    if (client_has_receipts(client))
        receipts_await_store(broker, client);
}

/* MQTT-3.4.2-2, MQTT-3.14.2-3: the reason string is left out if the packet is too large with it. */
static struct bytes encode_verdict(uint8_t memory[VERDICT_MAX], const struct client *client, enum mqtt_type type,
                                   uint16_t packet_id, enum mqtt_reason reason, const char *why)
{
    struct writer out = writer_of(memory, MIN((uint32_t)VERDICT_MAX, (uint32_t)client->max_packet_bytes));

    mqtt_write_verdict(&out, client->version, type, packet_id, reason, why ? bytes_from_string(why) : NO_BYTES);
    if (out.failed) {
        out = writer_of(memory, VERDICT_MAX);
        mqtt_write_verdict(&out, client->version, type, packet_id, reason, NO_BYTES);
    }
    return writer_bytes(&out);
}

void output_acknowledge(struct broker *broker, struct client *client, enum mqtt_type type, uint16_t packet_id,
                        enum mqtt_reason reason, const char *why, uint64_t ticket)
{
    uint8_t memory[VERDICT_MAX];

    if (type != MQTT_PUBACK)
        ticket = MAX(ticket, session_ticket(client->session));
    if (!client->wants_reason_strings) /* MQTT-3.1.2-29 */
        why = NULL;
    output_receipt(broker, client, encode_verdict(memory, client, type, packet_id, reason, why), ticket);
}

static void choose_alias(struct broker *broker, const struct client *client, struct outgoing *outgoing)
{
    const struct aliases *aliases = aliases_of(&broker->aliases, client);
    struct outgoing aliased = *outgoing;
    struct mqtt_envelope *envelope = &aliased.envelope;

    envelope->alias = aliases_choose(aliases, &broker->key, client->alias_maximum, outgoing->content->topic);
    if (envelope->alias == 0)
        return;
    envelope->omit_topic = aliases_get(aliases, ALIAS_OUTGOING, envelope->alias).size > 0;
    aliased.sizes = mqtt_measure_publish(aliased.content, envelope);
    if (aliased.sizes.packet <= client->max_packet_bytes)
        *outgoing = aliased;
}

/* Completes the envelope. False if the packet is too large for the client (MQTT-3.1.2-25). */
static bool address(struct broker *broker, const struct client *client, const struct publication *publication,
                    struct outgoing *outgoing)
{
    outgoing->content = &publication->content;
    outgoing->envelope.version = client->version;
    if (publication->expires.us != NEVER.us) { /* MQTT-3.3.2-6 */
        uint64_t left_us = instant_us_between(broker->env->now, publication->expires);

        outgoing->envelope.expires = true;
        outgoing->envelope.expiry_s = (uint32_t)((left_us + US_PER_S - 1) / US_PER_S);
    }
    outgoing->sizes = mqtt_measure_publish(outgoing->content, &outgoing->envelope);
    if (client->alias_maximum > 0)
        choose_alias(broker, client, outgoing);
    return outgoing->sizes.packet <= client->max_packet_bytes;
}

/* Sends the head, and the tail too if `whole`. False without memory. */
static bool send_publish(struct broker *broker, struct client *client, const struct outgoing *outgoing, bool whole)
{
    const struct mqtt_envelope *envelope = &outgoing->envelope;
    size_t size = outgoing->sizes.packet - (whole ? 0 : outgoing->sizes.tail);
    struct writer out = writer_of(add_data(broker, client, size), size);

    if (!out.data)
        return false;
    mqtt_write_publish_head(&out, outgoing->content, envelope, &outgoing->sizes);
    if (whole)
        mqtt_write_publish_tail(&out, outgoing->content, envelope->version);
    broker->stats.messages_sent++;

    /* If the alias cannot be remembered, the topic is spelled out again next time. */
    if (envelope->alias > 0 && !envelope->omit_topic)
        (void)aliases_set(&broker->aliases, client, (uint16_t)broker->config->limits.topic_aliases, ALIAS_OUTGOING,
                          envelope->alias, outgoing->content->topic);
    return true;
}

static bool fits_one_note(const struct broker *broker, const struct client *client, const struct outgoing *outgoing)
{
    return outgoing->sizes.packet <= MIN(window_room(broker, client), STREAM_NOTE_BYTES);
}

static bool has_something_ahead(const struct client *client)
{
    return output_is_pending(client) || awaits_connack(client) || outbox_has_waiting(client->session->outbox);
}

size_t output_direct_room(const struct broker *broker, const struct client *client)
{
    return has_something_ahead(client) ? 0 : window_room(broker, client);
}

bool output_forward(struct broker *broker, struct client *client, struct bytes packets, uint32_t count)
{
    if (!send_bytes(broker, client, packets))
        return false;
    broker->stats.messages_sent += count;
    return true;
}

bool output_try_direct(struct broker *broker, struct client *client, const struct publication *publication, bool retain,
                       uint32_t subscription_id)
{
    struct outgoing outgoing = {
        .envelope = {.retain = retain,
                     .subscription_ids = &subscription_id,
                     .subscription_id_count = subscription_id > 0},
    };

    if (has_something_ahead(client))
        return false;
    if (!address(broker, client, publication, &outgoing)) {
        report_drop(broker, client->session, DROPPED_TOO_LARGE, publication->content.topic);
        return true;
    }
    return fits_one_note(broker, client, &outgoing) && send_publish(broker, client, &outgoing, true);
}

/* The functions from here to output_send are false without memory. */

static bool send_stream(struct broker *broker, struct client *client, size_t limit)
{
    struct activity *activity = client->activity;
    struct bytes piece = bytes_first(message_tail(activity->streaming, activity->unstreamed_bytes), limit);

    if (!send_bytes(broker, client, piece))
        return false;
    activity->unstreamed_bytes -= piece.size;
    if (activity->unstreamed_bytes == 0) {
        message_release(activity->streaming, broker->heap);
        activity->streaming = NULL;
    }
    return true;
}

static bool send_replies(struct broker *broker, struct client *client, size_t limit)
{
    struct bytes piece = bytes_first(buffer_bytes(&client->activity->replies), limit);

    if (!send_bytes(broker, client, piece))
        return false;
    buffer_consume(&client->activity->replies, broker->heap, piece.size);
    return true;
}

/* A PUBLISH is begun only when no reply waits, so the two are never both in the middle of a packet. */
static bool send_pending(struct broker *broker, struct client *client, size_t limit)
{
    limit = MIN(limit, STREAM_NOTE_BYTES);
    return client->activity->streaming ? send_stream(broker, client, limit) : send_replies(broker, client, limit);
}

static bool drop(struct broker *broker, struct session *session, struct delivery *delivery, enum broker_drop cause)
{
    report_drop(broker, session, cause, message_topic(delivery->message));
    outbox_drop(broker, session, delivery);
    return true;
}

/* A client that was sent a QoS 2 message may hold its packet identifier, so that exchange has to end as it began. */
static bool is_denied_by_now(const struct broker *broker, const struct session *session,
                             const struct delivery *delivery)
{
    struct acl_client who = session_who(session);

    if (!session->outbox->predates_acl || (delivery->qos == 2 && delivery->packet_id != 0 && !delivery->is_unsent))
        return false;
    return !acl_check(broker->config, &who, ACL_RECEIVE, message_topic(delivery->message)).allowed;
}

static bool send_delivery(struct broker *broker, struct client *client, struct delivery *delivery)
{
    struct session *session = client->session;
    struct publication publication = publication_of(delivery->message);
    bool again = delivery->packet_id != 0;
    struct outgoing outgoing = {
        .envelope.qos = delivery->qos,
        .envelope.retain = delivery->retain,
        .envelope.duplicate = again && !delivery->is_unsent, /* MQTT-3.3.1-1 */
        .envelope.packet_id = again || delivery->qos == 0 ? delivery->packet_id : outbox_next_packet_id(session),
        .envelope.subscription_ids = delivery->ids,
        .envelope.subscription_id_count = delivery->id_count,
    };
    bool whole;

    if (!again && message_has_expired(delivery->message, broker->env->now))
        return drop(broker, session, delivery, DROPPED_EXPIRED);
    if (is_denied_by_now(broker, session, delivery))
        return drop(broker, session, delivery, DROPPED_DENIED);
    if (!again && delivery->qos == 2 && delivery->has_entry) {
        outbox_number_ahead(broker, session, client->receive_maximum - session->outbox->in_flight);
        return true;
    }
    if (!address(broker, client, &publication, &outgoing))
        return drop(broker, session, delivery, DROPPED_TOO_LARGE);

    whole = fits_one_note(broker, client, &outgoing) || outgoing.sizes.tail == 0;
    if ((!whole && !client_activate(broker, client)) || !send_publish(broker, client, &outgoing, whole))
        return false;
    if (!whole) {
        client->activity->streaming = message_share(delivery->message);
        client->activity->unstreamed_bytes = outgoing.sizes.tail;
    }
    outbox_mark_sent(broker, session, delivery);
    return true;
}

static bool queue_retained(struct broker *broker, struct session *session, const struct subscription *subscription,
                           struct message *message)
{
    struct acl_client who = session_who(session);
    struct delivery *delivery;

    if (subscription->screened && !acl_check(broker->config, &who, ACL_RECEIVE, message_topic(message)).allowed)
        return true;
    delivery = delivery_create(broker, session, message, subscription->id > 0);
    if (!delivery)
        return false;
    delivery->qos = MIN(message->qos, subscription->qos);
    delivery->retain = true; /* MQTT-3.3.1-9 */
    if (subscription->id > 0)
        delivery->ids[0] = subscription->id;
    outbox_prepend(session, delivery);
    return true;
}

/* Puts what the scan finds next in front of it. It ends early if its subscription has (MQTT-3.10.4-2). */
static bool advance_scan(struct broker *broker, struct session *session, struct delivery *place)
{
    struct mqtt_filter filter = {.topics = retained_scan_filter(place->scan)};
    struct subscription *subscription = subscriptions_find(broker->subscriptions, &session->subscriptions, &filter);
    struct message *message;

    if (!subscription || retained_scan_is_finished(place->scan)) {
        outbox_drop(broker, session, place);
        return true;
    }
    message = retained_scan_current(place->scan);
    if (message && !queue_retained(broker, session, subscription, message))
        return false;

    /* A scan that is stored starts afresh after a boot, and would then send this message twice. */
    if (message && place->has_entry && MIN(message->qos, subscription->qos) == 2)
        entry_note_gone(broker, delivery_entry(place));
    do {
        retained_scan_advance(broker->retained, place->scan);
        broker->effort++;
    } while (!message && !retained_scan_is_finished(place->scan) && !retained_scan_current(place->scan) &&
             !broker_is_spent(broker));
    return true;
}

/* A packet identifier of QoS 2 must survive a power cut. A scan waits as its SUBACK does. */
static bool awaits_store(const struct broker *broker, struct delivery *delivery)
{
    return delivery->has_entry && (delivery->is_scan || (delivery->qos == 2 && delivery->packet_id != 0)) &&
           !journal_is_safe(broker, delivery_entry(delivery)->ticket);
}

static struct delivery *next_delivery(struct broker *broker, struct session *session)
{
    struct delivery *next = outbox_next(session->outbox);

    if (!next && outbox_has_waiting(session->outbox)) {
        pager_refill(broker, session);
        next = outbox_next(session->outbox);
    }
    return next && !awaits_store(broker, next) ? next : NULL;
}

/* MQTT-3.3.4-9. What is in flight is also kept within the quota, since a client need never acknowledge it. */
static bool may_send(struct broker *broker, const struct client *client, const struct delivery *delivery)
{
    const struct outbox *outbox = client->session->outbox;

    if (delivery->is_scan || delivery->qos == 0)
        return true;
    if (outbox->in_flight >= client->receive_maximum)
        return false;
    return delivery->packet_id != 0 || outbox->unacknowledged_bytes < outbox_quota_bytes(broker, client->session);
}

void output_send(struct broker *broker, struct client *client)
{
    if (client_has_receipts(client) && !client->ended)
        release_receipts(broker, client);
    if (awaits_connack(client))
        return;

    /* Each call takes one step whatever the effort so far, so that a wide fan-out leaves nothing queued. */
    for (bool first = true; client->accepted && !client->ended && window_room(broker, client) > 0; first = false) {
        struct delivery *next = next_delivery(broker, client->session);
        bool sent;

        if (!output_is_pending(client) && !(next && may_send(broker, client, next)))
            return;
        if (!first && broker_is_spent(broker)) {
            client_wake(broker, client);
            return;
        }
        if (output_is_pending(client))
            sent = send_pending(broker, client, window_room(broker, client));
        else if (next->is_scan)
            sent = advance_scan(broker, client->session, next);
        else
            sent = send_delivery(broker, client, next);
        if (!sent) {
            client_retry(broker, client);
            return;
        }
        broker->effort++;
        pace_note_drained(client);
    }
}

/* False if the client is left in the middle of a packet. */
static bool flush_pending(struct broker *broker, struct client *client)
{
    if (client->activity && client->activity->unstreamed_bytes > window_of(broker))
        return false;
    while (output_is_pending(client)) {
        if (!send_pending(broker, client, SIZE_MAX))
            return false;
    }
    return true;
}

static bool may_linger(const struct broker *broker, const struct client *client)
{
    return client_has_receipts(client) && client->listed && !client->hurried && !broker->journal->has_failed;
}

static struct bytes encode_last_words(uint8_t memory[VERDICT_MAX], const struct client *client, bool is_greeted,
                                      enum mqtt_reason reason, const char *why)
{
    struct writer refusal = writer_of(memory, VERDICT_MAX);
    struct bytes words = NO_BYTES;

    if (!mqtt_is_error(reason))
        return NO_BYTES;
    if (!is_greeted) { /* MQTT-3.14.0-1 */
        mqtt_write_refusal(&refusal, client->version, client->accepted ? MQTT_SERVER_UNAVAILABLE : reason);
        words = writer_bytes(&refusal);
    } else if (client->version == MQTT_VERSION_5) {
        words = encode_verdict(memory, client, MQTT_DISCONNECT, 0, reason, why);
    }
    return words.size <= client->max_packet_bytes ? words : NO_BYTES;
}

void output_last_words(struct broker *broker, struct client *client, enum mqtt_reason reason, const char *why)
{
    uint8_t memory[VERDICT_MAX];
    bool is_between_packets;

    if (client_has_receipts(client))
        release_receipts(broker, client);
    is_between_packets = flush_pending(broker, client);
    if (is_between_packets && may_linger(broker, client) && reason != MQTT_SESSION_TAKEN_OVER &&
        receipts_add(broker, client, encode_last_words(memory, client, true, reason, why), 0)) {
        client->activity->receipts.give_up_at = instant_plus_s(broker->env->now, LINGER_S);
        return;
    }
    if (is_between_packets)
        send_bytes(broker, client,
                   encode_last_words(memory, client, client->has_connack && !awaits_connack(client), reason, why));
    receipts_clear(broker, client);
}

bool output_lingers(struct broker *broker, struct client *client)
{
    if (may_linger(broker, client) && send_bytes(broker, client, receipts_safe(broker, client)))
        receipts_drop(broker, client, receipts_safe(broker, client).size);
    if (!may_linger(broker, client) || instant_reached(client->activity->receipts.give_up_at, broker->env->now))
        return false;
    receipts_await_store(broker, client);
    client_wake_at(broker, client, client->activity->receipts.give_up_at);
    return true;
}

void output_abandon(struct broker *broker, struct client *client)
{
    struct activity *activity = client->activity;

    if (!activity)
        return;
    buffer_clear(&activity->replies, broker->heap);
    message_release(activity->streaming, broker->heap);
    activity->streaming = NULL;
    activity->unstreamed_bytes = 0;
}
