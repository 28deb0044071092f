#include "broker/client.h"

#include "broker/aliases.h"
#include "broker/desk.h"
#include "broker/devices.h"
#include "broker/input.h"
#include "broker/output.h"
#include "broker/report.h"
#include "broker/storage.h"

bool client_open(struct broker *broker, unsigned edge, const struct note *note)
{
    const struct note_open *open = (const struct note_open *)note->body;
    struct bytes name = bytes_after(note_body(note), offsetof(struct note_open, name));
    struct arrival *arrival = heap_alloc(broker->heap, sizeof *arrival + name.size);
    size_t size = sizeof(struct client) + (broker->relay ? sizeof(int64_t) : 0);
    struct client *client = arrival ? heap_alloc(broker->heap, size) : NULL;

    ASSERT(name.size <= IDENTITY_NAME_MAX);
    if (!client || !roster_put(&broker->edges[edge].roster, broker->heap, note->slot, client)) {
        heap_free(broker->heap, client);
        heap_free(broker->heap, arrival);
        return false;
    }
    *arrival = (struct arrival){
        .client = client,
        .peer = open->peer,
        .identity = {open->realm, open->role, BYTES(arrival->name, name.size)},
    };
    bytes_copy(arrival->name, name);
    *client = (struct client){
        .arrival = arrival,
        .slot = note->slot,
        .generation = note->generation,
        .edge = (uint16_t)edge,
        .listed = true,
    };
    broker->stats.connections++;
    broker->stats.connections_opened++;
    broker->stats.most_connections = MAX(broker->stats.most_connections, broker->stats.connections);
    return true;
}

bool client_activate(struct broker *broker, struct client *client)
{
    if (client->activity)
        return true;
    client->activity = HEAP_NEW(broker->heap, struct activity);
    if (!client->activity)
        return false;
    client->activity->client = client;
    broker->active_clients++;
    pace_init(&client->activity->pace);

    /* Whoever asked may find no use for it, and it is freed only when its client is served. */
    list_append(&broker->runnable, &client->activity->runnable);
    return true;
}

void client_wake(struct broker *broker, struct client *client)
{
    if (!client_activate(broker, client))
        broker_sweep_soon(broker);
    else if (!link_is_listed(&client->activity->runnable))
        list_append(&broker->runnable, &client->activity->runnable);
}

void client_wake_at(struct broker *broker, struct client *client, struct instant deadline)
{
    struct timer *timer = &client->activity->timer;

    if (!timer_is_set(timer) || deadline.us / US_PER_MS + 1 < timer->deadline_ms)
        timer_set(&broker->client_timers, timer, deadline);
}

void client_retry(struct broker *broker, struct client *client)
{
    if (!client->activity) {
        broker_sweep_soon(broker);
        return;
    }
    client->activity->retrying = true;
    client_wake_at(broker, client, instant_plus_ms(broker->env->now, RETRY_MS));
}

static void free_activity(struct broker *broker, struct client *client)
{
    struct activity *activity = client->activity;

    if (!activity)
        return;
    pace_leave_as_publisher(broker, client);
    pace_leave_as_subscriber(broker, client);
    output_abandon(broker, client);
    receipts_clear(broker, client);
    link_remove(&activity->receipts.waiter);
    spool_clear(&activity->held, broker->heap);
    link_remove(&activity->runnable);
    timer_cancel(&activity->timer);
    heap_free(broker->heap, activity);
    client->activity = NULL;
    broker->active_clients--;
}

static void unlist(struct broker *broker, struct client *client)
{
    if (!client->listed)
        return;
    roster_remove(&broker->edges[client->edge].roster, broker->heap, client->slot);
    client->listed = false;
    broker->stats.connections--;
}

void client_destroy(struct broker *broker, struct client *client)
{
    unlist(broker, client);
    free_activity(broker, client);
    output_set_sent_bytes(broker, client, 0);
    aliases_free(&broker->aliases, client);
    if (client->accepted) {
        client->session->client = NULL;
    } else {
        link_remove(&client->arrival->in_line);
        heap_free(broker->heap, client->arrival);
    }
    heap_free(broker->heap, client);
}

/* For a client that has ended. False if it has been freed. */
static bool wind_up(struct broker *broker, struct client *client)
{
    struct session *session = client->session;
    bool accepted = client->accepted;

    if (output_lingers(broker, client))
        return true;
    if (client->listed && !channel_send(client_channel(broker, client), NOTE_CLOSE, client_handle(client), NO_BYTES)) {
        client_retry(broker, client);
        return true;
    }
    unlist(broker, client);
    if (client_is_heard(client) && input_is_held(client))
        return true;
    client_destroy(broker, client);
    if (accepted && broker->journal)
        devices_note_seen(broker, session);
    if (accepted)
        session_detach(broker, session);
    return false;
}

static bool is_idle(struct broker *broker, struct client *client)
{
    const struct activity *activity = client->activity;

    if (input_is_held(client) || output_is_pending(client) || link_is_listed(&activity->runnable) ||
        client_has_receipts(client))
        return false;
    return pace_is_over(broker, client) && !activity->retrying;
}

bool client_serve(struct broker *broker, struct client *client)
{
    if (client->activity) {
        link_remove(&client->activity->runnable);
        client->activity->retrying = false;
    }
    if (broker->journal)
        storage_review_client(broker, client);
    if (input_is_held(client)) {
        output_send(broker, client);
        input_resume(broker, client);
    }
    if (client->ended)
        return wind_up(broker, client);

    if (client->accepted) {
        output_send(broker, client);
        input_give_credit(broker, client);
        pace_review(broker, client);
        pace_resume_next(broker, client);
    }
    if (client->activity && is_idle(broker, client))
        free_activity(broker, client);
    return true;
}

static struct acl_client who_is(const struct client *client)
{
    return client->accepted ? session_who(client->session) : (struct acl_client){.identity = client->arrival->identity};
}

static void end(struct broker *broker, struct client *client)
{
    client->ended = true;
    output_abandon(broker, client);
    pace_leave_as_subscriber(broker, client);
}

enum step client_close(struct broker *broker, struct client *client, enum mqtt_reason reason, const char *detail)
{
    struct acl_client who = who_is(client);
    bool routine = reason == MQTT_SESSION_TAKEN_OVER || reason == MQTT_KEEP_ALIVE_TIMEOUT;
    enum log_level level = routine ? LOG_INFO : LOG_WARNING;

    if (client->ended)
        return STEP_STOP;
    if (!client->accepted) {
        link_remove(&client->arrival->in_line);
        desk_note_refusal(broker, client, reason, detail);
    }
    broker->stats.closes[reason]++;
    report(broker, reason == MQTT_SERVER_SHUTTING_DOWN ? LOG_DEBUG : level, &who, "%s: %s (0x%02x)%s%s",
           client->accepted ? "closed" : "refused", mqtt_reason_text(reason), reason, detail ? ": " : "",
           detail ? detail : "");
    output_last_words(broker, client, reason, detail ? detail : mqtt_reason_text(reason));
    end(broker, client);
    return STEP_STOP;
}

void client_leave(struct broker *broker, struct client *client)
{
    struct acl_client who = who_is(client);

    if (client->ended)
        return;
    broker->stats.disconnects++;
    report(broker, LOG_DEBUG, &who, "disconnected");
    output_last_words(broker, client, MQTT_SUCCESS, "");
    end(broker, client);
}

void client_hang_up(struct broker *broker, struct client *client)
{
    struct acl_client who = who_is(client);

    if (client->ended)
        return;
    broker->stats.connections_lost++;
    report(broker, LOG_DEBUG, &who, "connection lost");
    if (client->listed)
        output_last_words(broker, client, MQTT_SUCCESS, "");
    end(broker, client);
}

void client_lose(struct broker *broker, struct client *client)
{
    unlist(broker, client);
    client_hang_up(broker, client);
}
