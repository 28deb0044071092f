/* Traffic only notes the time, and the connections of a page of slots share a timer, which is set for the first of
 * their deadlines. When it expires they are all looked at. Clients that keep their word are never nearer to a
 * deadline than half of their keep-alive, so each is looked at about as often as with a timer of its own. */
#include "base/watch.h"
#include "edge/internal.h"

#define BROKER_ANSWER_S 60

/* Looking at a page may close all of its connections, so a great many at once are spread over turns. */
#define PAGES_PER_TURN 8

/* One and a half times what was agreed: MQTT-3.1.2-22. */
static uint32_t patience_ms(const struct connection *connection)
{
    return connection->keep_alive_s * (MS_PER_S * 3 / 2);
}

static uint16_t clock_s(const struct edge *edge)
{
    return (uint16_t)(edge->env->now.us / US_PER_S);
}

static void look_within(struct edge *edge, const struct connection *connection, uint32_t wait_ms)
{
    struct timer *timer = &slots_page_of(&edge->slots, connection->slot)->timer;
    struct instant deadline = instant_plus_ms(edge->env->now, wait_ms);

    if (!timer_is_set(timer) || deadline.us < timer->deadline_ms * US_PER_MS)
        timer_set(&edge->page_timers, timer, deadline);
}

void keep_alive_await_broker(struct edge *edge, struct connection *connection)
{
    connection->awaits_broker = true;
    connection->asked_at_s = clock_s(edge);
    look_within(edge, connection, BROKER_ANSWER_S * MS_PER_S);
}

void keep_alive_start(struct edge *edge, struct connection *connection, uint16_t keep_alive_s)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    connection->awaits_broker = false;
    connection->keep_alive_s = keep_alive_s;
    connection->heard_at_ms = keep_alive_clock_ms(edge);
    if (keep_alive_s > 0)
        look_within(edge, connection, patience_ms(connection));
}

/* To the millisecond, so that it is the same however often it is asked for. */
static struct instant patience_ended(const struct edge *edge, uint32_t overdue_ms)
{
    return (struct instant){(edge->env->now.us / US_PER_MS - overdue_ms) * US_PER_MS};
}

static void check_broker(struct edge *edge, struct connection *connection)
{
    uint16_t waited_s = clock_s(edge) - connection->asked_at_s;

    if (waited_s < BROKER_ANSWER_S)
        look_within(edge, connection, (uint32_t)(BROKER_ANSWER_S - waited_s) * MS_PER_S);
    else
        connection_refuse(edge, connection, EDGE_UNANSWERED, "the broker had no answer for it in a minute");
}

static void check_silence(struct edge *edge, struct connection *connection)
{
    uint32_t silence_ms = keep_alive_silence_ms(edge, connection);
    uint32_t limit_ms = patience_ms(connection);

    if (silence_ms < limit_ms)
        look_within(edge, connection, limit_ms - silence_ms);
    else if (watch_may_blame(edge->env, patience_ended(edge, silence_ms - limit_ms)))
        connection_fault(edge, connection, EDGE_KEEP_ALIVE_PASSED, MQTT_KEEP_ALIVE_TIMEOUT);
    else
        look_within(edge, connection, WATCH_RETRY_MS);
}

static void check_page(struct edge *edge, const struct slot_page *page)
{
    for (size_t i = 0; i < SLOTS_PER_PAGE; i++) {
        struct connection *connection = page->members[i];

        if (!connection || connection_has_ended(connection))
            continue;
        if (connection->awaits_broker)
            check_broker(edge, connection);
        else if (connection->keep_alive_s > 0)
            check_silence(edge, connection);
    }
}

void keep_alive_run(struct edge *edge)
{
    struct timer *timer;

    for (int i = 0; i < PAGES_PER_TURN && (timer = timer_wheel_take_expired(&edge->page_timers, edge->env->now)); i++)
        check_page(edge, CONTAINER_OF(timer, struct slot_page, timer));
}
