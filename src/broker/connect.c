/* CONNECT and DISCONNECT (sections 3.1, 3.2 and 3.14). */
#include "broker/desk.h"
#include "broker/devices.h"
#include "broker/ledger.h"
#include "broker/output.h"
#include "broker/packets.h"
#include "broker/relay_hooks.h"
#include "broker/report.h"
#include "broker/storage.h"
#include "config/policy.h"

/* 22 characters from the set that every server must accept (MQTT-3.1.3-5). */
#define ASSIGNED_ID_PREFIX "keel"
#define ASSIGNED_ID_BYTES  9
#define ASSIGNED_ID_SIZE   (sizeof ASSIGNED_ID_PREFIX - 1 + 2 * ASSIGNED_ID_BYTES)

#define CONNACK_MAX 80

/* A CONNECT, and what we make of it. */
struct request {
    struct mqtt_connect connect;
    struct acl_client who;
    uint32_t wanted_expiry_s;
    uint32_t expiry_s;
    uint16_t keep_alive_s;
    uint8_t assigned_id[ASSIGNED_ID_SIZE];
};

static void assign_client_id(struct broker *broker, struct request *request)
{
    uint8_t random[ASSIGNED_ID_BYTES];

    do { /* MQTT-3.2.2-16 */
        struct writer out = writer_of(request->assigned_id, sizeof request->assigned_id);

        random_fill(broker->env->random, random, sizeof random);
        write_bytes(&out, BYTES_OF(ASSIGNED_ID_PREFIX));
        write_hex(&out, BYTES(random, sizeof random));
        request->who.client_id = writer_bytes(&out);
    } while (session_find(broker, &request->who));
}

static void decide_terms(struct broker *broker, const struct client *client, struct request *request)
{
    const struct mqtt_connect *connect = &request->connect;
    uint16_t max_keep_alive_s = (uint16_t)broker->config->limits.max_keep_alive_s;
    bool is_5 = connect->version == MQTT_VERSION_5;

    request->who = acl_client_of(broker->config, client->arrival->identity, connect->client_id);
    if (connect->client_id.size == 0)
        assign_client_id(broker, request);

    request->wanted_expiry_s = mqtt_property_or(&connect->properties, MQTT_SESSION_EXPIRY,
                                                is_5 || connect->clean_start ? 0 : MQTT_SESSION_NEVER_EXPIRES);
    request->expiry_s = session_allowed_expiry_s(broker, &request->who.identity, request->wanted_expiry_s);

    /* Only version 5 can be told of another keep-alive. */
    request->keep_alive_s = connect->keep_alive_s;
    if (is_5 && max_keep_alive_s > 0 && (connect->keep_alive_s == 0 || connect->keep_alive_s > max_keep_alive_s))
        request->keep_alive_s = max_keep_alive_s;
}

static void note_abilities(struct broker *broker, struct client *client, const struct mqtt_connect *connect)
{
    const struct config_limits *limits = &broker->config->limits;
    const struct mqtt_properties *properties = &connect->properties;
    uint32_t quota = identity_limits(broker->config, &client->arrival->identity)->queue_messages;
    uint32_t in_flight = MIN(limits->receive_maximum, quota > 0 ? quota : UINT32_MAX);
    uint32_t largest = MQTT_HEADER_MAX + MQTT_VARINT_MAX;

    client->version = connect->version;
    client->bridge = connect->bridge;
    client->max_packet_bytes = MIN(mqtt_property_or(properties, MQTT_MAXIMUM_PACKET_SIZE, largest), largest);
    client->receive_maximum = (uint16_t)MIN(mqtt_property_or(properties, MQTT_RECEIVE_MAXIMUM, in_flight), in_flight);
    client->alias_maximum =
        (uint16_t)MIN(mqtt_property_or(properties, MQTT_TOPIC_ALIAS_MAXIMUM, 0), limits->topic_aliases);
    client->may_set_expiry = mqtt_property_or(properties, MQTT_SESSION_EXPIRY, 0) > 0;

    /* They would be allowed by default, but some clients cannot parse an acknowledgement that has one. */
    client->wants_reason_strings = mqtt_property_or(properties, MQTT_REQUEST_PROBLEM_INFORMATION, 0);
}

/* False, and the client ended, if it may not have its will. It is better told now than never. */
static bool vet_will(struct broker *broker, struct client *client, struct request *request)
{
    const struct mqtt_publish *will = &request->connect.will;
    struct acl_verdict verdict;

    if (!packet_is_sound(broker, client, MQTT_SUCCESS, &will->properties, NULL) ||
        !topic_is_within_limit(broker, client, will->topic))
        return false;
    verdict = acl_check(broker->config, &request->who, ACL_PUBLISH, will->topic);
    if (verdict.allowed && desk_has_topic(broker, will->topic)) {
        report(broker, LOG_WARNING, &request->who, "its will is left out: a will cannot be a command");
        request->connect.has_will = false;
    }
    if (verdict.allowed)
        return true;
    report_denial(broker, &request->who, REFUSED_PUBLISH_ACL, will->topic, &verdict);

    /* Every Mosquitto bridge brings a will under $SYS, which no rule can allow. It is served without it. */
    if (verdict.cause == ACL_OPERATORS_ONLY) {
        request->connect.has_will = false;
        return true;
    }
    client_close(broker, client, MQTT_NOT_AUTHORIZED, "it may not publish its will");
    return false;
}

/* Connections that wait for one session get it in the order in which they came, so that the newest keeps it. */
static bool is_next_in_line(const struct broker *broker, const struct arrival *arrival)
{
    LIST_FOR_EACH (link, &broker->takeovers) {
        if (CONTAINER_OF(link, struct arrival, in_line)->session_hash == arrival->session_hash)
            return link == &arrival->in_line;
    }
    return true;
}

static enum step wait_in_line(struct broker *broker, struct client *client)
{
    if (!link_is_listed(&client->arrival->in_line))
        list_append(&broker->takeovers, &client->arrival->in_line);
    return retry_packet(broker, client);
}

/* Ends the session's connection, after its held publishes and its will (MQTT-3.1.4-3). False while that
 * takes longer. */
static bool vacate(struct broker *broker, const struct request *request)
{
    struct session *session = session_find(broker, &request->who);

    if (session && session->client) {
        struct client *old = session->client;

        client_close(broker, old, MQTT_SESSION_TAKEN_OVER, NULL);
        old->hurried = true;
        pace_leave_as_publisher(broker, old);
        if (client_serve(broker, old))
            return false;
        session = session_find(broker, &request->who);
    }
    return !session || session_settle_will(broker, session, request->connect.clean_start);
}

/* NULL without memory. */
static struct departure *make_departure(struct broker *broker, const struct mqtt_connect *connect)
{
    const struct mqtt_properties *properties = &connect->will.properties;
    struct publication will = publication_of_packet(&connect->will);
    struct departure *departure = HEAP_NEW(broker->heap, struct departure);

    if (!departure || !connect->has_will)
        return departure;
    departure->will_delay_s = mqtt_property_or(properties, MQTT_WILL_DELAY, 0);
    departure->will_expiry_s = mqtt_property_or(properties, MQTT_MESSAGE_EXPIRY, 0);
    departure->will_expires = mqtt_has_property(properties, MQTT_MESSAGE_EXPIRY);
    departure->will = publication_keep(&will, broker->heap);
    if (departure->will)
        return departure;
    departure_free(broker, departure);
    return NULL;
}

static struct bytes encode_connack(uint8_t memory[CONNACK_MAX], const struct broker *broker,
                                   const struct request *request, bool resumed)
{
    const struct config_limits *limits = &broker->config->limits;
    uint8_t property_memory[CONNACK_MAX];
    struct writer properties = writer_of(property_memory, sizeof property_memory);
    struct writer packet = writer_of(memory, CONNACK_MAX);

    mqtt_write_number_property(&properties, MQTT_RECEIVE_MAXIMUM, limits->receive_maximum);
    mqtt_write_number_property(&properties, MQTT_MAXIMUM_PACKET_SIZE, MIN(limits->max_packet_bytes, MQTT_VARINT_MAX));
    if (limits->topic_aliases > 0)
        mqtt_write_number_property(&properties, MQTT_TOPIC_ALIAS_MAXIMUM, limits->topic_aliases);
    if (request->expiry_s != request->wanted_expiry_s)
        mqtt_write_number_property(&properties, MQTT_SESSION_EXPIRY, request->expiry_s);
    if (request->keep_alive_s != request->connect.keep_alive_s)
        mqtt_write_number_property(&properties, MQTT_SERVER_KEEP_ALIVE, request->keep_alive_s);
    if (request->connect.client_id.size == 0)
        mqtt_write_string_property(&properties, MQTT_ASSIGNED_CLIENT_ID, request->who.client_id);
    mqtt_write_connack(&packet, request->connect.version, resumed, writer_bytes(&properties));
    return writer_bytes(&packet);
}

/* MQTT-4.4.0-1 */
static void resume_exchanges(struct broker *broker, struct client *client)
{
    struct outbox *outbox = client->session->outbox;

    broker->resumptions++;
    desk_note_interest(broker, client, NO_BYTES, false);
    if (!outbox)
        return;
    outbox_rewind(outbox);
    LIST_FOR_EACH (link, &outbox->released) {
        uint16_t packet_id = CONTAINER_OF(link, struct delivery, link)->packet_id;

        output_acknowledge(broker, client, MQTT_PUBREL, packet_id, MQTT_SUCCESS, NULL, 0);
    }
}

/* A clean session does not depend on the store, so its will is kept there only while that is no trouble. */
static enum session_keeping keeping_for(const struct broker *broker, const struct request *request)
{
    const struct journal *journal = broker->journal;

    if (!journal)
        return SESSION_UNSTORED;
    if (request->expiry_s > 0)
        return SESSION_STORED;
    if (journal->has_failed || journal_is_full(journal) ||
        (journal->status.state == STORE_FAILING && journal_is_congested(broker)))
        return SESSION_UNSTORED;
    return request->connect.has_will ? SESSION_WILL_STORED : SESSION_UNSTORED;
}

/* For a CONNECT that creates, resumes or discards a persistent session. */
static enum step consult_store(struct broker *broker, struct client *client, const struct request *request)
{
    const struct session *old = session_find(broker, &request->who);
    bool has_stored = old && session_is_stored(old);

    if (request->expiry_s == 0 && !has_stored && ledger_ticket_of_end(broker, &request->who) == 0)
        return STEP_DONE;
    if (broker->journal->has_failed)
        return client_close(broker, client, MQTT_SERVER_UNAVAILABLE, report_refusal_text(REFUSED_STORE_FAILED));

    /* A session that is there may always come back to a full disk: draining its queue is what makes room. */
    if (!journal_is_full(broker->journal))
        return storage_must_wait(broker, client) ? STEP_WAIT : STEP_DONE;
    if (request->expiry_s > 0 && !has_stored)
        return client_close(broker, client, MQTT_QUOTA_EXCEEDED, report_refusal_text(REFUSED_STORE_FULL));
    return STEP_DONE;
}

static uint64_t connack_ticket(struct broker *broker, const struct session *session, const struct request *request)
{
    return broker->journal ? MAX(session_ticket(session), ledger_ticket_of_end(broker, &request->who)) : 0;
}

/* False, with nothing changed, without memory. */
static bool admit(struct broker *broker, struct client *client, const struct request *request)
{
    struct session *old = session_find(broker, &request->who);
    bool resumed = old && !request->connect.clean_start && !session_has_expired(broker, old);
    bool departs = request->connect.has_will || session_expiry_needs_timer(request->expiry_s);
    struct departure *departure = departs ? make_departure(broker, &request->connect) : NULL;
    struct session *session = resumed ? old : session_create(broker, &request->who, keeping_for(broker, request));
    struct bytes keep_alive = BYTES(&request->keep_alive_s, sizeof request->keep_alive_s);
    struct arrival *arrival = client->arrival;
    uint8_t connack[CONNACK_MAX];

    if (!session || (departs && !departure) ||
        !channel_send(client_channel(broker, client), NOTE_ACCEPTED, client_handle(client), keep_alive)) {
        departure_free(broker, departure);
        if (session && !resumed)
            session_discard(broker, session);
        return false;
    }
    if (old && !resumed) /* MQTT-3.1.2-4 */
        session_discard(broker, old);
    session_attach(broker, session, client, request->expiry_s, departure);
    client->session = session;
    client->accepted = true;
    desk_note_arrival(broker, client, &arrival->peer);
    if (broker->relay)
        relay_note_arrival(broker, client, request->connect.client_id.size == 0);

    if (broker->journal)
        devices_note_seen(broker, session);
    output_connack(broker, client, encode_connack(connack, broker, request, resumed),
                   connack_ticket(broker, session, request));
    if (resumed)
        resume_exchanges(broker, client);
    if (broker->env->log->level >= LOG_DEBUG)
        report(broker, LOG_DEBUG, &request->who, "connected from %s", endpoint_text(&arrival->peer).text);
    heap_free(broker->heap, arrival);
    return true;
}

enum step take_connect(struct broker *broker, struct client *client, struct bytes packet)
{
    struct request request;
    enum mqtt_reason parsed = mqtt_parse_connect(packet, &request.connect);
    uint8_t connack[CONNACK_MAX];
    bool had_gone = client->ended;
    enum step step;

    if (!broker_is_ready(broker)) {
        receipts_await_store(broker, client);
        return STEP_WAIT;
    }
    client->version = request.connect.version;
    client->max_packet_bytes = MQTT_REFUSAL_MAX;
    if (!packet_is_sound(broker, client, parsed, &request.connect.properties, "in CONNECT"))
        return STEP_STOP;

    /* Its edge has asked too, but the policy may have changed since. */
    const char *objection = policy_objection(broker->policy, &client->arrival->identity);

    if (objection)
        return client_close(broker, client, MQTT_NOT_AUTHORIZED, objection);
    note_abilities(broker, client, &request.connect);
    decide_terms(broker, client, &request);
    if (request.connect.has_will && !vet_will(broker, client, &request))
        return STEP_STOP;
    if (encode_connack(connack, broker, &request, false).size > client->max_packet_bytes) /* MQTT-3.1.2-24 */
        return client_close(broker, client, MQTT_PACKET_TOO_LARGE, "CONNACK is above its maximum packet size");

    /* A session that is there may always come back: draining its queue is what frees the memory. */
    if (!heap_can_spare(broker->heap, packet.size) && !session_find(broker, &request.who))
        return client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");
    step = broker->journal ? consult_store(broker, client, &request) : STEP_DONE;
    if (step != STEP_DONE)
        return step;
    client->arrival->session_hash = session_hash(broker, &request.who);
    if (!is_next_in_line(broker, client->arrival) || !vacate(broker, &request))
        return wait_in_line(broker, client);
    link_remove(&client->arrival->in_line);
    if (!admit(broker, client, &request))
        return client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");

    /* What the session was owed goes before the answer to anything that follows. */
    output_send(broker, client);
    return client->ended && !had_gone ? STEP_STOP : STEP_DONE;
}

enum step take_disconnect(struct broker *broker, struct client *client, struct bytes body)
{
    struct session *session = client->session;
    struct identity identity = session_who(session).identity;
    struct mqtt_verdict verdict;
    enum mqtt_reason parsed = mqtt_parse_verdict(body, client->version, MQTT_DISCONNECT, &verdict);
    uint32_t expiry_s;

    if (!packet_is_sound(broker, client, parsed, &verdict.properties, "in DISCONNECT"))
        return STEP_STOP;
    expiry_s = mqtt_property_or(&verdict.properties, MQTT_SESSION_EXPIRY, session->expiry_s);
    if (expiry_s != session->expiry_s && !client->may_set_expiry) /* section 3.14.2.2.2 */
        return client_close(broker, client, MQTT_PROTOCOL_ERROR, "a session expiry in DISCONNECT, but none in CONNECT");
    if (!session_set_expiry(broker, session, session_allowed_expiry_s(broker, &identity, expiry_s)))
        return retry_packet(broker, client);

    if (verdict.reason == MQTT_SUCCESS) /* MQTT-3.14.4-3 */
        session_forget_will(broker, session);
    client_leave(broker, client);
    return STEP_STOP;
}
