/* Traffic only notes the time. The timer finds out when it expires that it was early, and is set again. */
#include "base/watch.h"
#include "edge/internal.h"

#define BROKER_ANSWER_S 60

/* One and a half times what was agreed: MQTT-3.1.2-22. */
static uint32_t patience_ms(const struct connection *connection)
{
    return connection->keep_alive_s * (MS_PER_S * 3 / 2);
}

void keep_alive_await_broker(struct edge *edge, struct connection *connection)
{
    connection->keep_alive_s = 0;
    timer_set(&edge->timers, &connection->timer, instant_plus_s(edge->env->now, BROKER_ANSWER_S));
}

void keep_alive_start(struct edge *edge, struct connection *connection, uint16_t keep_alive_s)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    connection->keep_alive_s = keep_alive_s;
    connection->heard_at_ms = keep_alive_clock_ms(edge);
    timer_cancel(&connection->timer);
    if (keep_alive_s > 0)
        timer_set(&edge->timers, &connection->timer, instant_plus_ms(edge->env->now, patience_ms(connection)));
}

/* To the millisecond, so that it is the same however often it is asked for. */
static struct instant patience_ended(const struct edge *edge, uint32_t overdue_ms)
{
    return (struct instant){(edge->env->now.us / US_PER_MS - overdue_ms) * US_PER_MS};
}

void keep_alive_timer_expired(struct edge *edge, struct connection *connection)
{
    uint32_t silence_ms = keep_alive_silence_ms(edge, connection);
    uint32_t limit_ms = patience_ms(connection);

    if (connection->keep_alive_s == 0)
        connection_refuse(edge, connection, EDGE_UNANSWERED, "the broker had no answer for it in a minute");
    else if (silence_ms < limit_ms)
        timer_set(&edge->timers, &connection->timer, instant_plus_ms(edge->env->now, limit_ms - silence_ms));
    else if (watch_may_blame(edge->env, patience_ended(edge, silence_ms - limit_ms)))
        connection_fault(edge, connection, EDGE_KEEP_ALIVE_PASSED, MQTT_KEEP_ALIVE_TIMEOUT);
    else
        timer_set(&edge->timers, &connection->timer, instant_plus_ms(edge->env->now, WATCH_RETRY_MS));
}
