#include "broker/targets.h"

#include "broker/client.h"

/* A share group's message goes to the next idle member, or else to the least loaded of this many. */
#define MEMBERS_COMPARED 8

struct search {
    struct targets *targets;
    struct broker *broker;
    struct bytes topic;
    const struct session *sender;
    uint32_t only_group;
    bool failed;
};

void targets_init(struct targets *targets)
{
    targets->items = targets->first_items;
    targets->count = 0;
    targets->capacity = TARGETS_WITHOUT_ALLOCATION;
}

void targets_trim(struct targets *targets, struct heap *heap)
{
    if (targets->items != targets->first_items)
        heap_free(heap, targets->items);
    targets_init(targets);
}

static bool grow(struct targets *targets, struct heap *heap)
{
    uint32_t count = targets->count;
    struct target *items = heap_alloc(heap, 2 * count * sizeof *items);

    if (!items)
        return false;
    memcpy(items, targets->items, count * sizeof *items);
    targets_trim(targets, heap);
    targets->items = items;
    targets->count = count;
    targets->capacity = 2 * count;
    return true;
}

bool targets_add(struct targets *targets, struct heap *heap, struct target target)
{
    if (targets->count == targets->capacity && !grow(targets, heap))
        return false;
    targets->items[targets->count++] = target;
    return true;
}

static void add(struct search *search, struct target target)
{
    if (!targets_add(search->targets, search->broker->heap, target))
        search->failed = true;
}

static struct target target_of(const struct subscription *subscription, uint32_t group)
{
    return (struct target){
        .session = subscription->session,
        .subscription_id = subscription->id,
        .qos = subscription->qos,
        .retain_as_published = subscription->retain_as_published,
        .group = group,
    };
}

/* MQTT-3.3.4-2, MQTT-3.3.4-4: one copy, with the highest QoS and all the identifiers. */
static void merge(struct search *search, struct target *target, const struct subscription *subscription)
{
    struct target carrier = {.subscription_id = subscription->id, .more_ids = target->more_ids};

    target->qos = MAX(target->qos, subscription->qos);
    target->retain_as_published |= subscription->retain_as_published;
    if (target->subscription_id == 0) {
        target->subscription_id = subscription->id;
    } else if (subscription->id > 0) {
        target->more_ids = search->targets->count;
        add(search, carrier);
    }
}

/* A session's index is left over from any earlier search, so it counts only if it points back. */
static void add_or_merge(struct search *search, const struct subscription *subscription)
{
    struct targets *targets = search->targets;
    struct session *session = subscription->session;
    uint32_t index = session->target_index;

    if (index < targets->count && targets->items[index].session == session && targets->items[index].group == 0) {
        merge(search, &targets->items[index], subscription);
        return;
    }
    session->target_index = targets->count;
    add(search, target_of(subscription, 0));
}

static bool wants(const struct search *search, const struct subscription *subscription)
{
    const struct session *session = subscription->session;
    struct acl_client who;

    if (!session_is_online(session) && session->expiry_s == 0)
        return false;
    if (subscription->no_local && session == search->sender) /* MQTT-3.8.3-3 */
        return false;
    if (!subscription->screened)
        return true;
    who = session_who(session);
    return acl_check(search->broker->config, &who, ACL_RECEIVE, search->topic).allowed;
}

static struct subscription *subscription_of(struct link *link)
{
    return CONTAINER_OF(link, struct subscription, in_node);
}

static void move_to_end(struct list *list, struct link *link)
{
    link_remove(link);
    list_append(list, link);
}

/* Members without a connection are set aside as they are met, so that they cost nothing until any
 * session has come back. */
static struct subscription *pick_online(const struct search *search, struct share_group *group)
{
    enum pace_state best_state = PACE_OFFLINE;
    struct subscription *best = NULL;
    unsigned compared = 0;

    if (group->absent_as_of != search->broker->resumptions) {
        group->absent_as_of = search->broker->resumptions;
        LIST_FOR_EACH_SAFE (link, &group->absent) {
            if (session_is_online(subscription_of(link)->session))
                move_to_end(&group->members, link);
        }
    }
    LIST_FOR_EACH_SAFE (link, &group->members) {
        struct subscription *member = subscription_of(link);
        enum pace_state state = pace_state_of(search->broker, member->session);

        if (state == PACE_OFFLINE) {
            move_to_end(&group->absent, link);
            continue;
        }

        bool better = state < best_state || (best && state == best_state &&
                                             pace_load_bytes(member->session) < pace_load_bytes(best->session));

        if (better && wants(search, member)) {
            best = member;
            best_state = state;
        }
        if (best_state == PACE_IDLE || (best_state == PACE_BUSY && ++compared == MEMBERS_COMPARED))
            break;
    }
    if (best)
        move_to_end(&group->members, &best->in_node);
    return best;
}

static struct subscription *pick_absent(const struct search *search, struct share_group *group)
{
    LIST_FOR_EACH (link, &group->absent) {
        if (wants(search, subscription_of(link))) {
            move_to_end(&group->absent, link);
            return subscription_of(link);
        }
    }
    return NULL;
}

static void add_member(struct search *search, struct share_group *group)
{
    struct subscription *member;

    if (search->only_group != 0 && search->only_group != group->serial)
        return;
    member = pick_online(search, group);
    if (!member)
        member = pick_absent(search, group);
    if (member)
        add(search, target_of(member, group->serial));
}

static void visit(void *context, struct list *subscriptions)
{
    struct search *search = context;

    LIST_FOR_EACH (link, subscriptions) {
        struct subscription *subscription = subscription_of(link);

        search->broker->effort++;
        if (!subscription->session)
            add_member(search, CONTAINER_OF(subscription, struct share_group, stand_in));
        else if (search->only_group == 0 && wants(search, subscription))
            add_or_merge(search, subscription);
    }
}

bool targets_find(struct targets *targets, struct broker *broker, struct bytes topic, const struct session *sender,
                  uint32_t only_group)
{
    struct search search = {
        .targets = targets, .broker = broker, .topic = topic, .sender = sender, .only_group = only_group};

    targets->count = 0;
    subscriptions_match(broker->subscriptions, topic, visit, &search);
    return !search.failed;
}

uint32_t targets_list_ids(const struct targets *targets, const struct target *target, uint32_t *ids)
{
    uint32_t count = 0;

    while (target && target->subscription_id > 0) {
        if (ids)
            ids[count] = target->subscription_id;
        count++;
        target = target->more_ids > 0 ? &targets->items[target->more_ids] : NULL;
    }
    return count;
}
