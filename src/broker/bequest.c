#include "broker/bequest.h"

#include "broker/pager.h"
#include "broker/route.h"

/* A row does not say which subscription it came through. These are the session's that could have brought it. */
struct origins {
    struct broker *broker;
    const struct session *session;
    const struct delivery *delivery;
    uint32_t after_group;
    uint32_t group; /* the lowest serial above that, or 0 */
    uint32_t count;
};

static bool has_other_member(const struct list *members, const struct subscription *own)
{
    LIST_FOR_EACH (link, members) {
        if (link != &own->in_node)
            return true;
    }
    return false;
}

bool bequest_is_due(const struct broker *broker, const struct session *session)
{
    const struct outbox *outbox = session->outbox;

    if (!outbox || !outbox->is_stored || broker->journal->has_failed ||
        (outbox->in_flight == 0 && !outbox_has_waiting(outbox)))
        return false;
    for (struct subscription *own = NULL; (own = subscriptions_next(&session->subscriptions, own));) {
        const struct share_group *group = subscriptions_group(own);

        if (group && (has_other_member(&group->members, own) || has_other_member(&group->absent, own)))
            return true;
    }
    return false;
}

static void run_at(struct broker *broker, struct session *session, struct instant when)
{
    timer_set(&broker->journal->backlog_timers, &backlog_of(session)->timer, when);
}

void bequest_begin(struct broker *broker, struct session *session)
{
    session->outbox->is_bequeathed = true;
    ledger_note_retired(broker, session);
    run_at(broker, session, broker->env->now);
}

static void finish(struct broker *broker, struct session *session)
{
    session->outbox->is_bequeathed = false;
    session_start_freeing(broker, session);
}

static bool is_among(const struct origins *origins, const struct list *members)
{
    LIST_FOR_EACH (link, members) {
        origins->broker->effort++;
        if (CONTAINER_OF(link, struct subscription, in_node)->session == origins->session)
            return true;
    }
    return false;
}

static void note_group(struct origins *origins, const struct share_group *group)
{
    if (!is_among(origins, &group->absent) && !is_among(origins, &group->members))
        return;
    origins->count++;
    if (group->serial > origins->after_group && (origins->group == 0 || group->serial < origins->group))
        origins->group = group->serial;
}

static void note_origins(void *context, struct list *subscriptions)
{
    struct origins *origins = context;

    LIST_FOR_EACH (link, subscriptions) {
        struct subscription *subscription = CONTAINER_OF(link, struct subscription, in_node);

        origins->broker->effort++;
        if (!subscription->session)
            note_group(origins, CONTAINER_OF(subscription, struct share_group, stand_in));
        else if (subscription->session == origins->session && subscription->qos >= origins->delivery->qos)
            origins->count++;
    }
}

/* The next group that a row may have come through, or 0. In doubt, QoS 1 errs towards twice and QoS 2 towards never. */
static uint32_t next_group(struct broker *broker, const struct session *session, const struct delivery *delivery,
                           uint32_t after_group)
{
    struct origins origins = {.broker = broker, .session = session, .delivery = delivery, .after_group = after_group};

    subscriptions_match(broker->subscriptions, message_topic(delivery->message), note_origins, &origins);
    return delivery->qos == 2 && origins.count > 1 ? 0 : origins.group;
}

/* False, with nothing changed, if it must wait. */
static bool hand_on(struct broker *broker, struct session *session, const struct delivery *delivery)
{
    uint32_t group;

    if (!delivery->was_loaded || !delivery->message)
        return route_offer(broker, session, delivery, delivery->group);
    group = next_group(broker, session, delivery, 0);
    if (!route_offer(broker, session, delivery, group))
        return false;
    while (group != 0 && (group = next_group(broker, session, delivery, group)) != 0)
        route_hand_on(broker, session, delivery, group);
    return true;
}

void bequest_run(struct broker *broker, struct session *session)
{
    for (; !broker_is_spent(broker); broker->effort++) {
        const struct delivery *oldest;

        if (!outbox_oldest(session->outbox))
            pager_refill(broker, session);
        oldest = outbox_oldest(session->outbox);
        if (broker->journal->has_failed || (!oldest && !backlog_has_gap(backlog_of(session)))) {
            finish(broker, session);
            return;
        }
        if (!oldest) /* The pager sets the timer when it has the page. */
            return;
        if (journal_is_congested(broker) || !hand_on(broker, session, oldest)) {
            run_at(broker, session, instant_plus_ms(broker->env->now, RETRY_MS));
            return;
        }
        outbox_discard_one(broker, session);
    }
    run_at(broker, session, broker->env->now);
}

void bequests_abandon(struct broker *broker)
{
    const struct table *ledgers = &broker->journal->ledgers;

    for (uint32_t chain = 0; chain < ledgers->chain_count; chain++) {
        for (struct table_link *link = table_chain(ledgers, chain); link; link = link->next) {
            struct ledger *ledger = CONTAINER_OF(link, struct ledger, link);

            if (!ledger->has_ended)
                finish(broker, ledger_session(ledger));
        }
    }
}
