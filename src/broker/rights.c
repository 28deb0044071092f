#include "broker/rights.h"

#include "broker/client.h"
#include "broker/outbox.h"

/* A subscription with a longer filter has each of its messages checked. */
#define FILTER_ROOM 1024

void rights_set_policy(struct broker *broker, const struct policy *policy)
{
    broker->policy = policy;
    broker->config = &policy->config;
}

void rights_start_review(struct broker *broker, bool acl_has_changed, bool certificate_was_revoked)
{
    broker->review =
        (struct review){.is_under_way = true, .covers_acl = acl_has_changed, .covers_holders = certificate_was_revoked};
}

bool rights_are_under_review(const struct broker *broker)
{
    return broker->review.is_under_way;
}

uint64_t rights_count_closed(const struct broker *broker)
{
    return broker->review.closed;
}

void rights_withdraw(struct broker *broker, struct client *client, const char *why)
{
    if (client->accepted)
        session_forget_will(broker, client->session);
    if (client->activity)
        spool_clear(&client->activity->held, broker->heap);
    client_close(broker, client, MQTT_NOT_AUTHORIZED, why);
}

/* One that is no longer allowed stays, and gets only what is. Its client cannot be told, and the ACL may be mended. */
static void review_subscriptions(struct broker *broker, struct session *session)
{
    struct acl_client who = session_who(session);
    uint8_t room[FILTER_ROOM];

    for (struct subscription *subscription = NULL;
         (subscription = subscriptions_next(&session->subscriptions, subscription)); broker->effort++) {
        struct bytes filter = subscriptions_spell(subscription, room, sizeof room);
        struct acl_verdict verdict = {0};

        if (filter.size > 0)
            verdict = acl_check(broker->config, &who, ACL_SUBSCRIBE, filter);
        subscription->screened = verdict.screened || !verdict.allowed;
    }
}

static void review_acl(struct broker *broker, struct session *session)
{
    struct acl_client who = session_who(session);
    const struct message *will = session_will(session);

    session->acl_selection = who.selection = acl_select(broker->config, &who.identity);
    review_subscriptions(broker, session);
    if (session->outbox)
        session->outbox->predates_acl = true;
    if (will && !acl_check(broker->config, &who, ACL_PUBLISH, message_topic(will)).allowed)
        session_forget_will(broker, session);
}

static bool has_changed_account(const struct broker *broker, const struct identity *identity)
{
    return identity->realm == REALM_LOGIN && (!config_find_user(broker->config, identity->name) ||
                                              identity->role != policy_role_of(broker->config, identity));
}

/* The session stays with its queue, so that a mistake can be undone. */
static void review_session(struct broker *broker, struct session *session)
{
    struct identity identity = session_who(session).identity;
    const char *objection = policy_objection(broker->policy, &identity);
    enum role role = policy_role_of(broker->config, &identity);

    if (session->client && objection) {
        broker->review.closed += session_is_online(session) && !has_changed_account(broker, &identity);
        rights_withdraw(broker, session->client, objection);
        client_wake(broker, session->client);
    }
    if (!session_is_online(session) && session_will(session) &&
        (objection || (broker->review.covers_holders && policy_has_holder(broker->policy, &identity))))
        session_forget_will(broker, session);
    session->role = role;
    if (broker->review.covers_acl || role != identity.role)
        review_acl(broker, session);
}

/* An operator's command may delete sessions between two steps, which the cursor survives. */
void rights_review_some(struct broker *broker)
{
    struct review *review = &broker->review;

    for (broker->effort = 0; review->is_under_way && !broker_is_spent(broker);) {
        for (struct table_link *link = table_chain(&broker->sessions, review->cursor); link; link = link->next) {
            review_session(broker, CONTAINER_OF(link, struct session, link));
            broker->effort++;
        }
        review->cursor = table_next_cursor(&broker->sessions, review->cursor);
        review->is_under_way = review->cursor != 0;
    }
}
