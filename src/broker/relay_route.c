#include "broker/deposit.h"
#include "broker/relay_hooks.h"
#include "broker/report.h"
#include "broker/route.h"
#include "broker/targets.h"

/* The share groups that a delivery is to name. */
struct names {
    size_t count;
    uint64_t groups[RELAY_GROUPS_MAX];
};

bool relay_shares(const struct broker *broker, struct bytes topic)
{
    const struct bytes_list *filters = &broker->config->backbone.filters;

    for (size_t i = 0; i < filters->count; i++) {
        if (mqtt_filter_covers(filters->items[i], topic))
            return true;
    }
    return false;
}

bool relay_accepts(const struct broker *broker, const struct publication *publication)
{
    const struct mqtt_content *content = &publication->content;
    const struct config_limits *limits = &broker->config->limits;

    return relay_shares(broker, content->topic) && !mqtt_topic_is_deeper_than(content->topic, limits->topic_levels) &&
           content->topic.size + content->properties.size + content->payload.size <= limits->max_packet_bytes;
}

static uint64_t digest_of_target(struct broker *broker, const struct target *target)
{
    return relay_digest_of(subscriptions_find_group(broker->subscriptions, target->group));
}

static void take_out(struct target *target)
{
    *target = (struct target){0};
}

static bool add_queue(struct broker *broker, uint32_t tag, const struct names *names)
{
    struct targets *targets = broker->targets;
    struct target target = {.session = broker->relay->session, .qos = 2, .retain_as_published = true};

    if (names->count > 0) {
        target.subscription_id = TAG_PRESENT | tag;
        target.more_ids = targets->count + 1;
    }
    if (!targets_add(targets, broker->heap, target))
        return false;
    for (size_t half = 0; half < 2 * names->count; half++) {
        struct target carrier = {
            .subscription_id = (uint32_t)(names->groups[half / 2] >> (half % 2 == 0 ? 32 : 0)),
            .more_ids = half + 1 < 2 * names->count ? targets->count + 1 : 0,
        };

        if (!targets_add(targets, broker->heap, carrier))
            return false;
    }
    return true;
}

/* Whatever its QoS, a retained message is kept until the cluster has it. */
static bool add_retained(struct broker *broker, const struct publication *publication)
{
    return targets_add(broker->targets, broker->heap,
                       (struct target){
                           .session = broker->relay->session,
                           .subscription_id = TAG_PRESENT | TAG_RETAINED | (uint32_t)publication->qos << TAG_QOS_SHIFT,
                           .qos = 1,
                           .keeps_qos = true,
                       });
}

static bool adjust_for_export(struct broker *broker, const struct publication *publication)
{
    struct relay *relay = broker->relay;
    struct targets *targets = broker->targets;
    struct names served;

    if (!relay_shares(broker, publication->content.topic))
        return true;
    if (!relay_find_session(broker) || (publication->retain && !add_retained(broker, publication)))
        return false;
    if (publication->qos == 0 && !relay->is_linked)
        return true;

    served.count = 0;
    for (struct target *target = targets->items; target < targets->items + targets->count; target++) {
        if (target->group == 0 || served.count == RELAY_GROUPS_MAX)
            continue;

        uint64_t group = digest_of_target(broker, target);

        if (relay->leaves_to_others(relay, group, session_is_online(target->session)))
            take_out(target);
        else
            served.groups[served.count++] = group;
    }
    return add_queue(broker, 0, &served);
}

/* Whether the target stays. If it serves one of the `owed` groups, that is struck off. */
static bool keeps_target(struct broker *broker, const struct target *target, struct names *owed)
{
    struct relay *relay = broker->relay;
    const struct relay_import *import = relay->import;
    uint64_t group;

    if (target->group == 0)
        return !import->is_for_named_only;
    group = digest_of_target(broker, target);
    for (size_t i = 0; i < owed->count; i++) {
        if (owed->groups[i] != group)
            continue;
        if (!session_is_online(target->session) && import->hops < RELAY_HOPS_MAX &&
            relay->leaves_to_others(relay, group, false))
            return false;
        owed->groups[i] = owed->groups[--owed->count];
        return true;
    }
    for (size_t i = 0; i < import->group_count; i++) {
        if (import->groups[i].group == group)
            return false;
    }
    return !import->is_for_named_only;
}

/* What was meant for members who have gone is handed on, through the queue. */
static bool adjust_for_import(struct broker *broker)
{
    const struct relay_import *import = broker->relay->import;
    struct targets *targets = broker->targets;
    struct names owed;

    owed.count = 0;
    for (size_t i = 0; i < import->group_count; i++) {
        if (import->groups[i].is_ours)
            owed.groups[owed.count++] = import->groups[i].group;
    }
    for (struct target *target = targets->items; target < targets->items + targets->count; target++) {
        if (target->session && !keeps_target(broker, target, &owed))
            take_out(target);
    }
    if (owed.count == 0 || import->hops >= RELAY_HOPS_MAX)
        return true;
    return add_queue(broker, (import->hops + 1u) << TAG_HOPS_SHIFT, &owed);
}

bool relay_adjust_targets(struct broker *broker, const struct publication *publication)
{
    /* An import may end a subscriber, but no will is published before the router has returned. */
    return broker->relay->import ? adjust_for_import(broker) : adjust_for_export(broker, publication);
}

void relay_note_retaining(struct broker *broker, const struct publication *publication, bool retains)
{
    const struct targets *targets = broker->targets;

    for (const struct target *target = targets->items; target < targets->items + targets->count; target++) {
        if (!target->keeps_qos)
            continue;
        if (target->delivery && !retains)
            target->delivery->ids[0] |= TAG_DELETED;

        /* A value may expire in the queue, and the one that it replaced must not outlive it elsewhere. */
        if (!target->delivery ||
            (publication->expires.us != NEVER.us && !relay_queue_deletion(broker, publication->content.topic)))
            relay_note_loss(broker);
    }
}

bool relay_awaits_disk(const struct broker *broker)
{
    return broker->journal && journal_is_congested(broker);
}

bool relay_is_held_up(const struct broker *broker)
{
    const struct activity *activity = broker->relay->session->client->activity;

    return (activity && activity->pace.publisher.blocker) || relay_awaits_disk(broker);
}

/* A store that has failed keeps the position too, so what it misses is read again after the next start. */
enum relay_outcome relay_import(struct broker *broker, struct relay_import *import)
{
    struct relay *relay = broker->relay;
    bool has_failed = broker->journal && broker->journal->has_failed;
    unsigned options = ROUTE_IMPORTED | ROUTE_MAY_PAUSE | (has_failed ? 0 : ROUTE_MAY_REFUSE);
    struct route_result result;

    if (relay_is_held_up(broker))
        return RELAY_WAIT;
    relay->import = import;
    result = route(broker, &import->publication, relay->session, options);
    relay->import = NULL;
    message_release(import->publication.kept, broker->heap);
    if (result.outcome == ROUTE_DELIVERED || result.outcome == ROUTE_NO_SUBSCRIBERS)
        return RELAY_DONE;
    return relay_is_held_up(broker) ? RELAY_WAIT : RELAY_NO_ROOM;
}

static enum broker_refusal obstacle_to(struct broker *broker, const struct publication *publication,
                                       const struct identity *identity)
{
    if (retained_check_room(broker->retained, publication->content.topic, publication_size(publication), identity, 0) !=
        RETAINED_FITS)
        return REFUSED_RETAIN_MEMORY;
    if (!broker->journal || broker->journal->has_failed)
        return REFUSAL_COUNT;
    return deposit_obstacle(broker, &(struct deposit){.retains = true}, publication);
}

static bool store_retained(struct broker *broker, struct publication *publication, const struct identity *identity,
                           bool retains)
{
    struct deposit deposit = {.retains = broker->journal && retains, .clears_retained = broker->journal && !retains};

    if (!deposit_prepare(broker, &deposit, publication, identity) ||
        (retains && !(publication_keep(publication, broker->heap) &&
                      retained_put(broker->retained, publication->kept, identity)))) {
        deposit_undo(broker, &deposit);
        return false;
    }
    if (!retains)
        retained_delete(broker->retained, publication->content.topic);
    deposit_commit(broker, &deposit);
    return true;
}

enum relay_outcome relay_retain(struct broker *broker, struct publication *publication)
{
    const struct session *session = broker->relay->session;
    struct identity identity = session_who(session).identity;
    bool has_value = publication->content.payload.size > 0;
    enum broker_refusal obstacle = has_value ? obstacle_to(broker, publication, &identity) : REFUSAL_COUNT;
    bool is_done;

    publication->retain = true;
    is_done = store_retained(broker, publication, &identity, has_value && obstacle == REFUSAL_COUNT);
    message_release(publication->kept, broker->heap);
    if (is_done && obstacle != REFUSAL_COUNT) {
        report_refusal(broker, session, obstacle, publication->content.topic);
        relay_note_loss(broker);
    }
    return is_done ? RELAY_DONE : RELAY_NO_ROOM;
}

bool relay_has_own_retained(struct broker *broker, struct bytes topic)
{
    const struct identity *owner = retained_owner(broker->retained, topic);

    return owner && !identity_is_relay(owner);
}
