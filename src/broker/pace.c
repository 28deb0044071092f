#include "broker/pace.h"

#include "base/watch.h"
#include "broker/client.h"
#include "broker/outbox.h"
#include "broker/report.h"

/* What may wait for a subscriber before its publishers do. */
#define BUFFER_BYTES (1 * MIB)

/* When the heap is down to its reserve, a subscriber's queue and messages in flight get this part of what is left,
 * and less for each client that may want as much. */
#define RESERVE_SHARE 16

#define TICK_US      UINT64_C(100000)
#define LAG_AFTER_US US_PER_S

/* A publisher that was quiet may send this long a part of its rate at once. */
#define BURST_NS  NS_PER_S
#define NS_PER_US UINT64_C(1000)
#define NS_PER_S  (NS_PER_US * US_PER_S)

void pace_init(struct pace *pace)
{
    list_init(&pace->subscriber.waiters);
}

static struct client *client_of(struct pace *pace)
{
    return CONTAINER_OF(pace, struct activity, pace)->client;
}

static struct pace *first_waiter(struct pace *pace)
{
    struct link *link = list_first(&pace->subscriber.waiters);

    return link ? CONTAINER_OF(link, struct pace, publisher.link) : NULL;
}

static void keep_until(struct pace *pace, struct instant until)
{
    pace->needed_until.us = MAX(pace->needed_until.us, until.us);
}

bool pace_is_over(struct broker *broker, struct client *client)
{
    struct pace *pace = &client->activity->pace;

    if (pace->subscriber.watched || pace->subscriber.lagging || pace->publisher.blocker || first_waiter(pace))
        return false;
    if (instant_reached(pace->needed_until, broker->env->now))
        return true;
    client_wake_at(broker, client, pace->needed_until);
    return false;
}

/* Brings up to date how long a subscriber has kept others waiting, and returns that. */
static uint64_t settle_blame(struct pace *pace, struct instant now)
{
    uint32_t *blame_us = pace->subscriber.blame_us;
    uint64_t second = now.us / US_PER_S;
    uint64_t new_seconds = MIN(second - pace->subscriber.blamed_until.us / US_PER_S, (uint64_t)PACE_BLAME_WINDOW_S);
    uint64_t total_us = 0;

    for (uint64_t i = 0; i < new_seconds; i++)
        blame_us[(second - i) % PACE_BLAME_WINDOW_S] = 0;
    if (pace->subscriber.starving > 0) {
        blame_us[second % PACE_BLAME_WINDOW_S] +=
            (uint32_t)MIN(instant_us_between(pace->subscriber.blamed_until, now), TICK_US);
        keep_until(pace, instant_plus_s(now, PACE_BLAME_WINDOW_S));
    }
    pace->subscriber.blamed_until = now;

    for (size_t i = 0; i < PACE_BLAME_WINDOW_S; i++)
        total_us += blame_us[i];
    return total_us;
}

static void stop_waiting(struct broker *broker, struct pace *waiter)
{
    struct pace *blocker = waiter->publisher.blocker;

    if (!blocker)
        return;
    if (waiter->publisher.starves_others) {
        settle_blame(blocker, broker->env->now);
        blocker->subscriber.starving--;
    }
    link_remove(&waiter->publisher.link);
    waiter->publisher.blocker = NULL;
}

/* False if nobody waits. */
static bool resume_one(struct broker *broker, struct pace *pace)
{
    struct pace *waiter = first_waiter(pace);

    if (!waiter)
        return false;
    stop_waiting(broker, waiter);
    client_wake(broker, client_of(waiter));
    return true;
}

void pace_leave_as_publisher(struct broker *broker, struct client *client)
{
    if (client->activity)
        stop_waiting(broker, &client->activity->pace);
}

void pace_leave_as_subscriber(struct broker *broker, struct client *client)
{
    if (!client->activity)
        return;
    client->activity->pace.subscriber.watched = false;
    while (resume_one(broker, &client->activity->pace))
        broker->effort++;
}

bool pace_buffer_is_full(struct broker *broker, const struct session *session)
{
    const struct outbox *outbox = session->outbox;
    uint32_t quota_messages = session_limits(broker, session)->queue_messages;
    struct heap *heap = broker->heap;

    if (!outbox)
        return false;

    /* Half of a small quota, so that a subscriber is not past it as soon as it lags. */
    if (outbox->waiting_bytes > MIN(BUFFER_BYTES, outbox_quota_bytes(broker, session) / 2))
        return true;
    if (quota_messages > 0 && outbox->waiting_count > (quota_messages - 1) / 2)
        return true;
    return !heap_can_spare(heap, 0) && outbox->waiting_bytes + outbox->unacknowledged_bytes >
                                           heap->available(heap) / (RESERVE_SHARE + broker->active_clients);
}

static bool has_backlog(const struct client *client)
{
    return outbox_has_waiting(client->session->outbox) || (client->activity && client->activity->streaming);
}

enum pace_state pace_state_of(struct broker *broker, const struct session *session)
{
    const struct client *client = session->client;

    if (!session_is_online(session))
        return PACE_OFFLINE;
    if (client->activity && client->activity->pace.subscriber.lagging)
        return PACE_LAGGING;
    if (pace_buffer_is_full(broker, session)) /* No local client waits for another broker. */
        return session->realm == REALM_BRIDGE ? PACE_LAGGING : PACE_BEHIND;
    return has_backlog(client) || client->sent_bytes >= NOTE_WINDOW / 2 ? PACE_BUSY : PACE_IDLE;
}

void pace_note_drained(struct client *client)
{
    if (client->activity)
        client->activity->pace.subscriber.drained = true;
}

static void start_lagging(struct broker *broker, struct client *client, const char *because)
{
    struct acl_client who = session_who(client->session);

    report(broker, LOG_WARNING, &who, "lags, and pauses nobody until it has caught up: %s", because);
    broker->stats.lags++;
    client->activity->pace.subscriber.lagging = true;
    pace_leave_as_subscriber(broker, client);
}

static void check_blame(struct broker *broker, struct client *client)
{
    struct pace *pace = &client->activity->pace;

    if (pace->subscriber.starving > 0 && settle_blame(pace, broker->env->now) >= LAG_AFTER_US)
        start_lagging(broker, client, "it kept other subscribers waiting for 1 s in 10");
}

static void tick(struct broker *broker, struct client *client)
{
    struct pace *pace = &client->activity->pace;

    if (watch_misses_a_core(broker->env)) {
        pace->subscriber.drained = true;
        memset(pace->subscriber.blame_us, 0, sizeof pace->subscriber.blame_us);
    }
    pace->subscriber.idle_ticks = pace->subscriber.drained ? 0 : pace->subscriber.idle_ticks + 1;
    pace->subscriber.drained = false;
    pace->subscriber.next_tick = instant_plus_us(broker->env->now, TICK_US);
    if (pace->subscriber.idle_ticks * TICK_US >= LAG_AFTER_US)
        start_lagging(broker, client, "it took nothing for 1 s");
    else
        check_blame(broker, client);

    /* It will wait again, but learns whether its other subscribers have run dry meanwhile. */
    resume_one(broker, pace);
}

static void watch(struct broker *broker, struct client *client)
{
    struct pace *pace = &client->activity->pace;

    if (!pace->subscriber.watched) {
        pace->subscriber.watched = true;
        pace->subscriber.drained = false;
        pace->subscriber.idle_ticks = 0;
        pace->subscriber.next_tick = instant_plus_us(broker->env->now, TICK_US);
    } else if (instant_reached(pace->subscriber.next_tick, broker->env->now)) {
        tick(broker, client);
    }
    client_wake_at(broker, client, pace->subscriber.next_tick);
}

void pace_review(struct broker *broker, struct client *client)
{
    bool backlog = has_backlog(client);
    struct pace *pace;

    if (!backlog && !client->activity)
        return;
    if (!client_activate(broker, client)) {
        client_retry(broker, client);
        return;
    }
    pace = &client->activity->pace;
    if (pace->subscriber.lagging) {
        pace->subscriber.lagging = backlog || pace_buffer_is_full(broker, client->session);
        return;
    }

    if (backlog || first_waiter(pace))
        watch(broker, client);
    else
        pace->subscriber.watched = false;
}

/* The subscriber is served again after that publisher, which goes to the back if it fills the buffer. */
void pace_resume_next(struct broker *broker, struct client *client)
{
    struct pace *pace = client->activity ? &client->activity->pace : NULL;

    if (pace && first_waiter(pace) && !pace_buffer_is_full(broker, client->session)) {
        resume_one(broker, pace);
        client_wake(broker, client);
    }
}

size_t pace_load_bytes(const struct session *session)
{
    return session->client->sent_bytes + (session->outbox ? (size_t)session->outbox->waiting_bytes : 0);
}

/* Tells connections apart, and may outlive them. Never 0. */
static uint32_t tag_of(const struct client *client)
{
    return client->slot * MAX_CORES + client->edge + 1;
}

void pace_pause(struct broker *broker, struct client *publisher, struct client *subscriber, bool starves_others)
{
    struct instant now = broker->env->now;
    struct pace *waiter;
    struct pace *blocker;

    if (!client_activate(broker, publisher) || !client_activate(broker, subscriber)) {
        client_retry(broker, publisher);
        return;
    }
    waiter = &publisher->activity->pace;
    blocker = &subscriber->activity->pace;
    broker->stats.pauses++;

    waiter->publisher.blocker = blocker;
    waiter->publisher.last_blocker = tag_of(subscriber);
    waiter->publisher.starves_others = starves_others || !instant_reached(waiter->publisher.has_others_until, now);
    list_append(&blocker->subscriber.waiters, &waiter->publisher.link);
    if (waiter->publisher.starves_others) {
        settle_blame(blocker, now);
        blocker->subscriber.starving++;
    }

    watch(broker, subscriber);
    check_blame(broker, subscriber);
}

bool pace_was_paused_by(const struct client *publisher, const struct client *subscriber)
{
    return publisher->activity->pace.publisher.last_blocker == tag_of(subscriber);
}

void pace_note_other_audience(struct broker *broker, struct client *publisher)
{
    struct pace *pace = &publisher->activity->pace;

    if (pace->publisher.last_blocker == 0)
        return;
    pace->publisher.has_others_until = instant_plus_us(broker->env->now, LAG_AFTER_US + TICK_US);
    keep_until(pace, pace->publisher.has_others_until);
}

/* 0 for a client with no limit. */
static uint64_t message_cost_ns(const struct broker *broker, const struct client *client)
{
    uint32_t rate = session_limits(broker, client->session)->messages_per_s;

    return rate > 0 && !client->hurried ? NS_PER_S / rate : 0;
}

bool pace_rate_allows(struct broker *broker, struct client *client)
{
    uint64_t cost_ns = message_cost_ns(broker, client);
    uint64_t due_ns;

    if (cost_ns == 0)
        return true;
    if (!client_activate(broker, client)) {
        client_retry(broker, client);
        return false;
    }
    due_ns = client->activity->pace.publisher.paid_until_ns + cost_ns;
    if (due_ns <= broker->env->now.us * NS_PER_US + BURST_NS)
        return true;
    broker->stats.slowdowns++;
    client_wake_at(broker, client, (struct instant){(due_ns - BURST_NS + NS_PER_US - 1) / NS_PER_US});
    return false;
}

void pace_charge_rate(struct broker *broker, struct client *client)
{
    uint64_t cost_ns = message_cost_ns(broker, client);
    struct pace *pace;

    if (cost_ns == 0)
        return;
    pace = &client->activity->pace;
    pace->publisher.paid_until_ns = MAX(pace->publisher.paid_until_ns, broker->env->now.us * NS_PER_US) + cost_ns;
    keep_until(pace, (struct instant){pace->publisher.paid_until_ns / NS_PER_US});
}
