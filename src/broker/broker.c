#include "broker/aliases.h"
#include "broker/deposit.h"
#include "broker/input.h"
#include "broker/outbox.h"
#include "broker/output.h"
#include "broker/rights.h"
#include "broker/storage.h"
#include "broker/targets.h"

struct broker *broker_create(struct env *env, const struct config *config, struct channel *const *to_edges,
                             unsigned edge_count)
{
    struct broker *broker = heap_alloc_zeroed(env->heap, sizeof *broker + edge_count * sizeof broker->edges[0]);

    if (!broker)
        return NULL;
    broker->env = env;
    broker->heap = env->heap;
    broker->config = config;
    broker->edge_count = edge_count;
    for (unsigned i = 0; i < edge_count; i++)
        broker->edges[i].channel = to_edges[i];
    broker->sweep.next = NEVER;
    broker->sweep.edge = edge_count;
    random_fill(env->random, &broker->key, sizeof broker->key);
    list_init(&broker->takeovers);
    list_init(&broker->runnable);
    timer_wheel_init(&broker->client_timers, env->now);
    timer_wheel_init(&broker->delivery_timers, env->now);
    aliases_init(&broker->aliases, broker->heap);
    sessions_init(broker);

    broker->subscriptions = subscriptions_create(env->heap, &broker->key, config->limits.topic_levels);
    broker->retained = retained_create(env, &broker->key);
    broker->targets = heap_alloc(env->heap, sizeof *broker->targets);
    if (broker->targets)
        targets_init(broker->targets);
    if (broker->subscriptions && broker->retained && broker->targets)
        return broker;
    broker_destroy(broker);
    return NULL;
}

void broker_destroy(struct broker *broker)
{
    for (unsigned edge = 0; edge < broker->edge_count; edge++) {
        const struct roster *roster = &broker->edges[edge].roster;

        for (uint32_t slot = 0; slot < roster_end(roster); slot++) {
            if (roster_get(roster, slot))
                client_destroy(broker, roster_get(roster, slot));
        }
    }
    while (!list_is_empty(&broker->takeovers))
        client_destroy(broker, CONTAINER_OF(list_first(&broker->takeovers), struct arrival, in_line)->client);
    if (broker->journal)
        storage_begin_destroy(broker);
    sessions_clear(broker);
    if (broker->journal)
        storage_destroy(broker);
    subscriptions_destroy(broker->subscriptions);
    retained_destroy(broker->retained);
    if (broker->targets)
        targets_trim(broker->targets, broker->heap);
    heap_free(broker->heap, broker->targets);
    heap_free(broker->heap, broker);
}

static void send_owed_closes(struct broker *broker)
{
    for (; broker->owed_close_count > 0; broker->owed_close_count--) {
        const struct owed_close *owed = &broker->owed_closes[broker->owed_close_count - 1];

        if (!channel_send(broker->edges[owed->edge].channel, NOTE_CLOSE, owed->handle, NO_BYTES)) {
            broker_sweep_soon(broker);
            return;
        }
    }
}

/* If even the list is full, the connection stays unanswered until its client gives up. */
static void turn_away(struct broker *broker, unsigned edge, const struct note *note)
{
    broker->stats.closes[MQTT_SERVER_BUSY]++;
    if (log_limit_allows(&broker->log_limit, broker->env->log, broker->env->now))
        log_warning(broker->env->log, "mqtt: refused a connection: out of memory");
    if (broker->owed_close_count < OWED_CLOSES_MAX)
        broker->owed_closes[broker->owed_close_count++] = (struct owed_close){{note->slot, note->generation}, edge};
    send_owed_closes(broker);
}

static void take_credit(struct broker *broker, struct client *client, const struct note *note)
{
    uint32_t credit = load_le32(note->body);

    ASSERT(credit <= client->sent_bytes);
    output_set_sent_bytes(broker, client, client->sent_bytes - credit);
    pace_note_drained(client);
}

void broker_take_note(struct broker *broker, unsigned edge, const struct note *note)
{
    struct client *client = roster_get(&broker->edges[edge].roster, note->slot);

    while (UNLIKELY(broker->review.is_under_way))
        rights_review_some(broker);
    broker->effort = 0;
    output_review_budget(broker);
    if (note->type == NOTE_OPEN) {
        if (client) { /* The edge has forgotten it. */
            client_lose(broker, client);
            client_serve(broker, client);
        }
        if (!client_open(broker, edge, note))
            turn_away(broker, edge, note);
        return;
    }
    if (!client || client->generation != note->generation)
        return;

    if (note->type == NOTE_DATA)
        input_take(broker, client, note_body(note));
    else if (note->type == NOTE_CREDIT)
        take_credit(broker, client, note);
    else if (note->type == NOTE_FAULT && note->body[0] == MQTT_SUCCESS)
        client_hang_up(broker, client);
    else if (note->type == NOTE_FAULT && note->body[0] == MQTT_NOT_AUTHORIZED)
        rights_withdraw(broker, client, "its certificate, account or address is no longer accepted");
    else if (note->type == NOTE_FAULT)
        client_close(broker, client, note->body[0], NULL);
    else if (note->type == NOTE_GONE)
        client_lose(broker, client);
    client_serve(broker, client);
}

/* Each job does one small piece of work, and is false if it had none. */

static bool serve_runnable(struct broker *broker)
{
    struct link *link = list_first(&broker->runnable);

    if (link)
        client_serve(broker, CONTAINER_OF(link, struct activity, runnable)->client);
    return link != NULL;
}

static bool serve_timed(struct broker *broker)
{
    struct timer *timer = timer_wheel_take_expired(&broker->client_timers, broker->env->now);

    if (timer)
        client_serve(broker, CONTAINER_OF(timer, struct activity, timer)->client);
    return timer != NULL;
}

static bool expire_retained(struct broker *broker)
{
    struct message *expired = retained_take_expired(broker->retained);

    if (!expired)
        return false;
    if (broker->journal)
        deposit_forget_retained(broker, message_topic(expired));
    message_release(expired, broker->heap);
    broker->stats.retained_expired++;
    return true;
}

static bool sweep(struct broker *broker)
{
    const struct roster *roster;
    struct client *client;

    if (broker->sweep.edge == broker->edge_count) {
        if (!instant_reached(broker->sweep.next, broker->env->now))
            return false;
        broker->sweep.next = NEVER;
        broker->sweep.edge = 0;
        send_owed_closes(broker);
    }
    roster = &broker->edges[broker->sweep.edge].roster;
    client = roster_get(roster, broker->sweep.slot++);
    if (client)
        client_serve(broker, client);
    if (broker->sweep.slot >= roster_end(roster)) {
        broker->sweep.edge++;
        broker->sweep.slot = 0;
    }
    return true;
}

void broker_run(struct broker *broker)
{
    static bool (*const jobs[])(struct broker *) = {
        serve_timed, serve_runnable, sessions_step, outboxes_expire_one, expire_retained, sweep,
    };

    if (rights_are_under_review(broker)) {
        rights_review_some(broker);
        return;
    }
    output_review_budget(broker);

    /* Each has its own share, so that none can starve another. */
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        broker->effort = 0;
        while (!broker_is_spent(broker) && jobs[i](broker))
            broker->effort++;
    }
    if (broker->journal)
        storage_run(broker);
    targets_trim(broker->targets, broker->heap);
}

struct instant broker_deadline(const struct broker *broker)
{
    struct instant deadline = instant_earlier(broker->sweep.next, retained_deadline(broker->retained));

    if (!list_is_empty(&broker->runnable) || broker->discarded_sessions || broker->sweep.edge < broker->edge_count ||
        rights_are_under_review(broker))
        return broker->env->now;
    if (broker->journal)
        deadline = instant_earlier(deadline, storage_deadline(broker));
    deadline = instant_earlier(deadline, timer_wheel_next(&broker->client_timers));
    deadline = instant_earlier(deadline, timer_wheel_next(&broker->session_timers));
    return instant_earlier(deadline, timer_wheel_next(&broker->delivery_timers));
}

const struct broker_stats *broker_stats(struct broker *broker)
{
    broker->stats.sessions = broker->sessions.count;
    broker->stats.retained = retained_count(broker->retained);
    return &broker->stats;
}
