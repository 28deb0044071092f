#include "broker/relay_hooks.h"
#include "config/backbone.h"

/* A group with a longer filter stays unknown to the other nodes. */
#define FILTER_ROOM 1024

static int64_t stamp_at(const struct relay *relay, struct instant instant)
{
    return (int64_t)instant.us + relay->skew_us;
}

void relay_note_arrival(struct broker *broker, struct client *client, bool id_is_assigned)
{
    struct relay *relay = broker->relay;
    struct acl_client who = session_who(client->session);

    relay->last_stamp = MAX(stamp_at(relay, broker->env->now), relay->last_stamp + 1);
    client->stamp[0] = relay->last_stamp;
    if (!id_is_assigned && who.identity.realm != REALM_BRIDGE)
        relay->arrived(relay, &who, client->stamp[0]);
}

/* For a session with a will and no connection: the latest stamp that its connection can have had. */
static int64_t latest_stamp_of(const struct relay *relay, const struct departure *departure)
{
    return departure->is_restored ? relay->earlier_stamp : stamp_at(relay, departure->left);
}

/* The will would come after what the new connection has published, and say that the client is gone. */
bool relay_contest(struct broker *broker, const struct acl_client *who, int64_t stamp, bool wins_tie)
{
    struct relay *relay = broker->relay;
    struct session *session = who->identity.realm == REALM_BRIDGE ? NULL : session_find(broker, who);
    struct client *client = session ? session->client : NULL;

    if (!client) {
        if (session && session_will(session) && latest_stamp_of(relay, session->departure) < stamp)
            session_forget_will(broker, session);
        return false;
    }
    if (stamp < client->stamp[0] + !wins_tie) {
        relay->arrived(relay, who, client->stamp[0]);
        return false;
    }
    session_forget_will(broker, session);
    if (client->ended)
        return false;
    client_close(broker, client, MQTT_SESSION_TAKEN_OVER, "it has connected to another node");
    client_wake(broker, client);
    return true;
}

uint32_t relay_repeat_arrivals(struct broker *broker, uint32_t cursor)
{
    for (struct table_link *link = table_chain(&broker->sessions, cursor); link; link = link->next) {
        const struct session *session = CONTAINER_OF(link, struct session, link);
        struct acl_client who = session_who(session);

        if (session_is_online(session) && session->realm != REALM_BRIDGE)
            broker->relay->arrived(broker->relay, &who, session->client->stamp[0]);
        broker->effort++;
    }
    return table_next_cursor(&broker->sessions, cursor);
}

uint64_t relay_digest_of(struct share_group *group)
{
    uint64_t digest = subscriptions_digest(group);

    return ((digest >> 32) % MQTT_VARINT_MAX + 1) << 32 | ((uint32_t)digest % MQTT_VARINT_MAX + 1);
}

static uint32_t count_online(const struct list *members)
{
    uint32_t count = 0;

    LIST_FOR_EACH (link, members)
        count += session_is_online(CONTAINER_OF(link, struct subscription, in_node)->session);
    return count;
}

void relay_visit_groups(struct broker *broker, void (*visit)(void *context, const struct relay_group *group),
                        void *context)
{
    uint8_t room[FILTER_ROOM];

    for (struct share_group *group = NULL; (group = subscriptions_next_group(broker->subscriptions, group));) {
        struct relay_group view = {.filter = subscriptions_spell(&group->stand_in, room, sizeof room)};

        if (view.filter.size == 0 ||
            !config_any_filter(NO_BYTES, broker->config->backbone.filters, mqtt_filters_overlap, view.filter))
            continue;
        view.digest = relay_digest_of(group);
        view.members_online = count_online(&group->members) + count_online(&group->absent);
        visit(context, &view);
    }
}

uint64_t relay_group_changes(const struct broker *broker)
{
    return subscriptions_group_changes(broker->subscriptions);
}
