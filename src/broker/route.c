#include "broker/route.h"

#include "broker/deposit.h"
#include "broker/ledger.h"
#include "broker/output.h"
#include "broker/relay_hooks.h"
#include "broker/report.h"
#include "broker/storage.h"
#include "broker/targets.h"

/* What is to happen to one target. */
enum fate {
    FATE_NOTHING,
    FATE_DELIVER,
    FATE_DROP_LAGGING,
    FATE_DROP_QUEUE_FULL,
    FATE_DROP_MEMORY,
    FATE_DISCONNECT,
};

struct routing {
    struct broker *broker;
    struct publication *publication;
    struct session *sender;
    unsigned options;
    uint32_t only_group; /* unless 0, the message is being handed on within this share group */
    bool retains;
    bool has_idle_target;
    struct session *slowest;          /* of the targets that are behind, if the sender can wait */
    enum broker_refusal refusal;      /* of the publish; REFUSAL_COUNT if none, here and below */
    enum broker_refusal not_retained; /* of just keeping it */
    struct deposit deposit;
};

#define FOR_EACH_TARGET(name, broker)                                                                   \
    for (struct target *name = (broker)->targets->items, *name##_end = name + (broker)->targets->count; \
         name < name##_end; name++)

static bool is_over_quota(const struct routing *routing, const struct target *target)
{
    const struct outbox *outbox = target->session->outbox;
    uint32_t quota_messages = session_limits(routing->broker, target->session)->queue_messages;

    /* An empty queue takes a message of any size. */
    if (!outbox || outbox->waiting_count == 0)
        return false;

    /* A burst of wills is no fault of a subscriber that is reading, so then only the bytes count. */
    if (quota_messages > 0 && outbox->waiting_count >= quota_messages && target->state != PACE_BEHIND)
        return true;
    return outbox->waiting_bytes + sizeof(struct delivery) + publication_size(routing->publication) >
           outbox_queue_quota_bytes(routing->broker, target->session);
}

/* What a connected client is about to read is traffic, and may use the heap's reserve. */
static bool is_affordable(const struct routing *routing, const struct target *target)
{
    if (target->state == PACE_BEHIND)
        return true;
    if (target->state == PACE_LAGGING && !pace_buffer_is_full(routing->broker, target->session))
        return true;
    return heap_can_spare(routing->broker->heap, publication_size(routing->publication));
}

/* For a message that would stay, since nobody is going to wait for this target. */
static enum fate fate_in_queue(struct routing *routing, const struct target *target)
{
    const struct session *session = target->session;
    bool full = is_over_quota(routing, target);
    bool may_refuse = target->qos > 0 && (routing->options & ROUTE_MAY_REFUSE);

    if (!full && is_affordable(routing, target))
        return FATE_DELIVER;

    /* Not for what is handed on, or one member's full queue would bring down the next. */
    if (target->qos > 0 && session->expiry_s == 0 && routing->only_group == 0)
        return FATE_DISCONNECT;
    if (may_refuse && !full)
        routing->refusal = REFUSED_PUBLISH_MEMORY;
    else if (may_refuse && !(routing->options & ROUTE_IMPORTED) &&
             session_limits(routing->broker, session)->queue_full == QUEUE_FULL_REFUSE)
        routing->refusal = REFUSED_PUBLISH_QUEUE_FULL;
    return full ? FATE_DROP_QUEUE_FULL : FATE_DROP_MEMORY;
}

static enum fate decide_fate(struct routing *routing, const struct target *target)
{
    struct session *session = target->session;

    switch (target->state) {
    case PACE_BEHIND:
        if (!(routing->options & ROUTE_MAY_PAUSE))
            return fate_in_queue(routing, target);
        if (!routing->slowest || session->outbox->waiting_bytes > routing->slowest->outbox->waiting_bytes)
            routing->slowest = session;
        return FATE_NOTHING;
    case PACE_LAGGING:
        if (target->qos == 0 && pace_buffer_is_full(routing->broker, session))
            return FATE_DROP_LAGGING;
        return fate_in_queue(routing, target);
    case PACE_OFFLINE:
        return target->qos > 0 ? fate_in_queue(routing, target) : FATE_NOTHING;
    default:
        routing->has_idle_target |= target->state == PACE_IDLE;
        return FATE_DELIVER;
    }
}

static bool is_first_routing(const struct routing *routing)
{
    return routing->only_group == 0 && !(routing->options & ROUTE_IMPORTED);
}

static bool changes_retained(const struct routing *routing)
{
    return routing->publication->retain && is_first_routing(routing);
}

static void decide_retaining(struct routing *routing)
{
    const struct publication *publication = routing->publication;
    struct identity identity = session_who(routing->sender).identity;
    enum retained_room room =
        retained_check_room(routing->broker->retained, publication->content.topic, publication_size(publication),
                            &identity, session_limits(routing->broker, routing->sender)->retained);

    routing->retains = room == RETAINED_FITS;
    if (routing->retains)
        return;

    /* Closing on a client that is over its quota would only have it send the same again, for ever. */
    bool over_quota = room == RETAINED_OVER_QUOTA;
    enum broker_refusal cause = over_quota ? REFUSED_RETAIN_QUOTA : REFUSED_RETAIN_MEMORY;

    if (routing->options & (over_quota ? ROUTE_HEARS_REASON : ROUTE_MAY_REFUSE))
        routing->refusal = cause;
    else
        routing->not_retained = cause;
}

static void decide_storing(struct routing *routing)
{
    struct broker *broker = routing->broker;
    const struct publication *publication = routing->publication;
    struct deposit *deposit = &routing->deposit;
    enum broker_refusal obstacle;

    FOR_EACH_TARGET(target, broker)
    {
        if (target->session && target->fate == FATE_DELIVER && target->qos > 0)
            deposit->queues |= session_is_stored(target->session);
    }
    deposit->retains = routing->retains;
    deposit->clears_retained = changes_retained(routing) && !routing->retains;
    deposit->is_logged =
        is_first_routing(routing) && deposit_is_telemetry(broker, routing->sender, publication->content.topic);

    /* What is not acknowledged goes on without the store if that has failed, and a will may use its reserve. */
    obstacle = deposit_obstacle(broker, deposit, publication);
    if (obstacle != REFUSAL_COUNT && (routing->options & ROUTE_MAY_REFUSE)) {
        routing->refusal = obstacle;
    } else if (obstacle == REFUSED_STORE_FULL && (routing->options & ROUTE_MAY_PAUSE)) {
        routing->not_retained = obstacle;
        routing->retains = false;
        deposit->retains = false;
        deposit->clears_retained = true;
    }
}

static void decide(struct routing *routing)
{
    const struct publication *publication = routing->publication;

    FOR_EACH_TARGET(target, routing->broker)
    {
        if (!target->session)
            continue;
        if (!target->keeps_qos)
            target->qos = MIN(target->qos, publication->qos); /* MQTT-3.8.4-8 */
        target->state = pace_state_of(routing->broker, target->session);
        target->fate = decide_fate(routing, target);
    }
    if (changes_retained(routing) && publication->content.payload.size > 0)
        decide_retaining(routing);
    if (routing->broker->journal)
        decide_storing(routing);
}

/* MQTT-3.3.1-12, MQTT-3.3.1-13 */
static bool retain_flag(const struct routing *routing, const struct target *target)
{
    return routing->publication->retain && target->retain_as_published;
}

static bool make_delivery(const struct routing *routing, struct target *target)
{
    struct broker *broker = routing->broker;
    struct message *message = publication_keep(routing->publication, broker->heap);

    if (!message || !outbox_open(broker, target->session))
        return false;
    target->delivery =
        delivery_create(broker, target->session, message, targets_list_ids(broker->targets, target, NULL));
    if (!target->delivery)
        return false;
    target->delivery->group = target->group;
    target->delivery->qos = target->qos;
    target->delivery->retain = retain_flag(routing, target);
    targets_list_ids(broker->targets, target, target->delivery->ids);
    return true;
}

/* The last thing that it does is the first that cannot be undone. */
static bool prepare(struct routing *routing)
{
    struct broker *broker = routing->broker;
    struct identity identity;

    if (routing->publication->qos > 0 || routing->publication->retain) {
        FOR_EACH_TARGET(target, broker)
        {
            if (target->fate == FATE_DELIVER && target->qos > 0 && !make_delivery(routing, target))
                return false;
        }
    }
    if (!routing->retains && !deposit_leaves_state(&routing->deposit))
        return true;
    identity = session_who(routing->sender).identity;
    if (!deposit_prepare(broker, &routing->deposit, routing->publication, &identity))
        return false;
    if (!routing->retains)
        return true;
    return publication_keep(routing->publication, broker->heap) &&
           retained_put(broker->retained, routing->publication->kept, &identity);
}

static void undo_preparation(struct broker *broker)
{
    FOR_EACH_TARGET(target, broker)
    {
        if (target->delivery)
            delivery_free(broker, target->delivery);
        if (target->session)
            outbox_tidy(broker, target->session);
    }
}

/* True if the message had to be queued. */
static bool deliver_at_qos_0(const struct routing *routing, struct target *target)
{
    struct broker *broker = routing->broker;
    struct session *session = target->session;
    bool retain = retain_flag(routing, target);

    if (target->more_ids == 0 &&
        output_try_direct(broker, session->client, routing->publication, retain, target->subscription_id))
        return false;
    if (!make_delivery(routing, target)) {
        report_drop(broker, session, DROPPED_MEMORY, routing->publication->content.topic);
        outbox_tidy(broker, session);
        return false;
    }
    outbox_append(broker, session, target->delivery);
    return true;
}

static void deliver(const struct routing *routing, struct target *target)
{
    struct client *client = target->session->client;

    if (!session_is_online(target->session) || (target->qos == 0 && !deliver_at_qos_0(routing, target)))
        return;
    output_send(routing->broker, client);
    pace_review(routing->broker, client);
}

static void meet_fate(const struct routing *routing, struct target *target)
{
    struct broker *broker = routing->broker;
    struct session *session = target->session;
    struct bytes topic = routing->publication->content.topic;

    switch (target->fate) {
    case FATE_DELIVER:
        deliver(routing, target);
        break;
    case FATE_DROP_LAGGING:
        report_drop(broker, session, DROPPED_LAGGING, topic);
        break;
    case FATE_DROP_QUEUE_FULL:
        report_drop(broker, session, DROPPED_QUEUE_FULL, topic);
        break;
    case FATE_DROP_MEMORY:
        report_drop(broker, session, DROPPED_MEMORY, topic);
        break;
    case FATE_DISCONNECT:
        client_close(broker, session->client, MQTT_QUOTA_EXCEEDED, "it does not keep up, and its queue is full");
        client_wake(broker, session->client);
        break;
    }
}

/* A publisher that is being paused also holds up those who get other topics from it than its blocker does. */
static void note_audience(struct broker *broker, struct client *publisher)
{
    bool has_idle_target = false;

    FOR_EACH_TARGET(target, broker)
    {
        if (!target->session || target->state == PACE_OFFLINE)
            continue;
        if (pace_was_paused_by(publisher, target->session->client))
            return;
        has_idle_target |= target->state == PACE_IDLE;
    }
    if (has_idle_target)
        pace_note_other_audience(broker, publisher);
}

static void commit(const struct routing *routing)
{
    struct broker *broker = routing->broker;
    const struct publication *publication = routing->publication;
    struct client *publisher = routing->sender->client;

    /* MQTT-3.3.1-6. One that there is no room for must not leave a stale one either (3.1.1 MQTT-3.3.1-7). */
    if (changes_retained(routing) && !routing->retains)
        retained_delete(broker->retained, publication->content.topic);
    if (routing->not_retained != REFUSAL_COUNT)
        report_refusal(broker, routing->sender, routing->not_retained, publication->content.topic);
    if (changes_retained(routing) && broker->relay)
        relay_note_retaining(broker, publication, routing->retains);

    /* All is queued before any is sent, since sending may free an outbox that was opened for two targets. */
    FOR_EACH_TARGET(target, broker)
    {
        if (target->delivery)
            outbox_append(broker, target->session, target->delivery);
    }
    FOR_EACH_TARGET(target, broker)
    meet_fate(routing, target);
    if (publisher && publisher->activity)
        note_audience(broker, publisher);
}

/* A queue on the disk is read faster than a member takes it, and each message that moves is written anew. */
static bool is_better_deferred(const struct routing *routing)
{
    FOR_EACH_TARGET(target, routing->broker)
    {
        if (target->state == PACE_BEHIND || target->state == PACE_LAGGING || target->fate == FATE_DROP_MEMORY)
            return true;
        if (target->state == PACE_OFFLINE && routing->deposit.queues && journal_is_full(routing->broker->journal))
            return true;
    }
    return false;
}

static struct route_result route_to(struct broker *broker, struct publication *publication, struct session *sender,
                                    unsigned options, uint32_t only_group)
{
    struct routing routing = {
        .broker = broker,
        .publication = publication,
        .sender = sender,
        .options = options,
        .only_group = only_group,
        .refusal = REFUSAL_COUNT,
        .not_retained = REFUSAL_COUNT,
    };

    if (!targets_find(broker->targets, broker, publication->content.topic, sender, only_group) ||
        (UNLIKELY(broker->relay) && only_group == 0 && !relay_adjust_targets(broker, publication)))
        return (struct route_result){.outcome = ROUTE_RETRY};
    decide(&routing);

    if (routing.refusal != REFUSAL_COUNT) {
        report_refusal(broker, sender, routing.refusal, publication->content.topic);
        return (struct route_result){.outcome = ROUTE_REFUSED, .refusal = routing.refusal};
    }
    if ((options & ROUTE_MAY_DEFER) && is_better_deferred(&routing))
        return (struct route_result){.outcome = ROUTE_RETRY};
    if (routing.slowest) {
        pace_pause(broker, sender->client, routing.slowest->client, routing.has_idle_target);
        return (struct route_result){.outcome = ROUTE_PAUSED};
    }
    if ((options & ROUTE_MAY_PAUSE) && deposit_leaves_state(&routing.deposit) &&
        storage_must_wait(broker, sender->client))
        return (struct route_result){.outcome = ROUTE_PAUSED};
    if (!prepare(&routing)) {
        deposit_undo(broker, &routing.deposit);
        undo_preparation(broker);
        return (struct route_result){.outcome = ROUTE_RETRY};
    }
    commit(&routing);
    broker->targets->may_be_reused =
        (options & ROUTE_MAY_PAUSE) && broker->targets->count > 0 && !routing.deposit.is_logged;
    return (struct route_result){
        .outcome = broker->targets->count > 0 ? ROUTE_DELIVERED : ROUTE_NO_SUBSCRIBERS,
        .ticket = broker->journal ? deposit_commit(broker, &routing.deposit) : 0,
    };
}

struct route_result route(struct broker *broker, struct publication *publication, struct session *sender,
                          unsigned options)
{
    return route_to(broker, publication, sender, options, 0);
}

/* False if it is to be tried again. */
static bool hand_on(struct broker *broker, struct session *session, const struct delivery *delivery, uint32_t group,
                    unsigned options)
{
    struct publication publication;

    if (group == 0 || (delivery->qos == 2 && delivery->packet_id != 0 && !delivery->is_unsent)) /* MQTT-4.8.2-5 */
        return true;
    publication = publication_of(delivery->message);
    if (delivery->was_loaded) { /* How it was published is not stored. */
        publication.qos = delivery->qos;
        publication.retain = delivery->retain;
    }
    return route_to(broker, &publication, session, options, group).outcome != ROUTE_RETRY;
}

void route_hand_on(struct broker *broker, struct session *session, const struct delivery *delivery, uint32_t group)
{
    if (!hand_on(broker, session, delivery, group, ROUTE_AS_WILL))
        report_drop(broker, session, DROPPED_MEMORY, message_topic(delivery->message));
}

bool route_offer(struct broker *broker, struct session *session, const struct delivery *delivery, uint32_t group)
{
    return hand_on(broker, session, delivery, group, ROUTE_MAY_DEFER);
}
