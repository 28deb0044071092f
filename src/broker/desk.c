#include "broker/desk.h"

#include "broker/output.h"
#include "broker/targets.h"

void desk_open(struct broker *broker, struct desk *desk)
{
    broker->desk = desk;
}

static struct caller caller_of(const struct client *client)
{
    return (struct caller){client_handle(client), client->edge};
}

/* NULL if it has gone. */
static struct client *client_of(const struct broker *broker, struct caller caller)
{
    struct client *client = roster_get(&broker->edges[caller.edge].roster, caller.handle.slot);

    if (!client || client->generation != caller.handle.generation || !client->accepted || client->ended)
        return NULL;
    return client->session->role == ROLE_OPERATOR ? client : NULL;
}

void desk_note_arrival(struct broker *broker, const struct client *client, const struct endpoint *peer)
{
    struct caller caller = caller_of(client);

    for (size_t i = 0; broker->desk && client->session->role == ROLE_OPERATOR && i < DESK_SEATS; i++) {
        struct desk_seat *seat = &broker->desk_seats[i];
        const struct client *sitter = seat->peer.port != 0 ? client_of(broker, seat->caller) : NULL;

        if (!sitter || sitter == client) {
            *seat = (struct desk_seat){caller, *peer};
            return;
        }
    }
}

static struct endpoint peer_of(const struct broker *broker, struct caller caller)
{
    for (const struct desk_seat *seat = broker->desk_seats; seat < broker->desk_seats + DESK_SEATS; seat++) {
        if (seat->caller.edge == caller.edge && seat->caller.handle.slot == caller.handle.slot &&
            seat->caller.handle.generation == caller.handle.generation)
            return seat->peer;
    }
    return (struct endpoint){0};
}

/* False if the packet is too large for the client. Without memory for it, the client is ended, as for any reply. */
static bool send(struct broker *broker, struct client *client, struct bytes topic, struct bytes payload,
                 struct mqtt_envelope envelope)
{
    struct mqtt_content content = {.topic = topic, .payload = payload};
    struct mqtt_publish_sizes sizes;
    struct writer packet;

    envelope.version = client->version;
    sizes = mqtt_measure_publish(&content, &envelope);
    if (sizes.packet > client->max_packet_bytes)
        return false;

    packet = writer_of(heap_alloc(broker->heap, sizes.packet), sizes.packet);
    if (packet.data) {
        mqtt_write_publish_head(&packet, &content, &envelope, &sizes);
        mqtt_write_publish_tail(&packet, &content, envelope.version);
        output_reply(broker, client, writer_bytes(&packet));
        heap_free(broker->heap, packet.data);
    } else {
        client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");
    }
    if (client->ended)
        client_wake(broker, client);
    return true;
}

bool desk_answer(struct broker *broker, struct caller caller, struct bytes topic, struct bytes payload)
{
    struct client *client = client_of(broker, caller);

    return !client || send(broker, client, topic, payload, (struct mqtt_envelope){0});
}

void desk_greet(struct broker *broker, struct caller caller, struct bytes filter, struct bytes topic,
                struct bytes payload)
{
    struct client *client = client_of(broker, caller);
    const struct subscription *subscription;
    struct acl_client who;

    if (!client || !mqtt_filter_covers(filter, topic) || output_is_choked(broker, client))
        return;
    who = session_who(client->session);
    subscription = subscriptions_find(broker->subscriptions, &client->session->subscriptions,
                                      &(struct mqtt_filter){.topics = filter});
    if (!subscription || (subscription->screened && !acl_check(broker->config, &who, ACL_RECEIVE, topic).allowed))
        return;
    send(broker, client, topic, payload,
         (struct mqtt_envelope){
             .retain = true,
             .subscription_ids = &subscription->id,
             .subscription_id_count = subscription->id > 0,
         });
}

static void send_to_target(struct broker *broker, const struct target *target, struct bytes topic, struct bytes payload,
                           bool is_retained)
{
    uint32_t id_count = targets_list_ids(broker->targets, target, NULL);
    uint32_t *ids = id_count > 0 ? heap_alloc(broker->heap, id_count * sizeof *ids) : NULL;

    if (id_count > 0 && !ids)
        return;
    send(broker, target->session->client, topic, payload,
         (struct mqtt_envelope){
             .retain = is_retained && target->retain_as_published,
             .subscription_ids = ids,
             .subscription_id_count = targets_list_ids(broker->targets, target, ids),
         });
    heap_free(broker->heap, ids);
}

/* What is left out is not logged, or the log's own lines would never come to rest. */
bool desk_publish(struct broker *broker, struct bytes topic, struct bytes payload, bool is_retained)
{
    bool has_audience = false;

    if (mqtt_topic_is_deeper_than(topic, broker->config->limits.topic_levels))
        return false;
    if (!targets_find(broker->targets, broker, topic, NULL, 0))
        return true;
    for (uint32_t i = 0; i < broker->targets->count; i++) {
        const struct target *target = &broker->targets->items[i];

        if (!target->session || target->session->role != ROLE_OPERATOR || !session_is_online(target->session))
            continue;
        has_audience = true;
        if (!output_is_choked(broker, target->session->client))
            send_to_target(broker, target, topic, payload, is_retained);
    }
    return has_audience;
}

bool desk_has_topic(const struct broker *broker, struct bytes topic)
{
    return broker->desk &&
           (bytes_equal(topic, BYTES_OF(DESK_REQUEST_TOPIC)) || bytes_equal(topic, BYTES_OF(DESK_CONSOLE_TOPIC)));
}

static const char *objection_to(const struct client *client, const struct mqtt_publish *publish)
{
    if (publish->retain)
        return "a command must not be retained";
    if (client->bridge)
        return "a command must not come through a bridge";
    if (client->ended)
        return "its connection had ended before its turn came";
    if (publish->duplicate) /* At QoS 2 too: the session that knew its id may be gone. */
        return "it is marked as a duplicate, so it may have been run already";
    return NULL;
}

bool desk_take_publish(struct broker *broker, struct client *client, const struct mqtt_publish *publish)
{
    struct desk_command command = {
        .caller = caller_of(client),
        .operator_name = session_who(client->session).identity.name,
        .peer = peer_of(broker, caller_of(client)),
        .payload = publish->payload,
        .is_from_console = bytes_equal(publish->topic, BYTES_OF(DESK_CONSOLE_TOPIC)),
        .objection = objection_to(client, publish),
    };

    ASSERT(client->session->role == ROLE_OPERATOR);
    if (!client->ended && output_is_choked(broker, client))
        return false;
    broker->desk->take_command(broker->desk, &command);
    return true;
}

void desk_note_interest(struct broker *broker, const struct client *client, struct bytes filter, bool wants_retained)
{
    if (broker->desk && client->session->role == ROLE_OPERATOR &&
        (filter.size == 0 || bytes_start_with(filter, BYTES_OF("$SYS/"))))
        broker->desk->take_interest(broker->desk, caller_of(client), filter, wants_retained);
}

void desk_note_refusal(struct broker *broker, const struct client *client, enum mqtt_reason reason, const char *detail)
{
    const struct arrival *arrival = client->arrival;
    uint8_t name_memory[sizeof "cert:" + IDENTITY_NAME_MAX];
    uint8_t text_memory[LOG_LINE_MAX];
    struct writer name = writer_of(name_memory, sizeof name_memory);
    struct writer text = writer_of(text_memory, sizeof text_memory);

    if (!broker->desk)
        return;
    write_format(&name, "%s%.*s", realm_prefix(arrival->identity.realm), BYTES_ARG(arrival->identity.name));
    write_format(&text, "%s (0x%02x)%s%s", mqtt_reason_text(reason), reason, detail ? ": " : "", detail ? detail : "");
    broker->desk->take_refusal(broker->desk,
                               &(struct desk_refusal){arrival->peer, writer_bytes(&name), writer_bytes(&text)});
}
