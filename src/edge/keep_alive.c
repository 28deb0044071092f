/* Traffic only notes the time. The timer finds out when it expires that it was early, and is set again. */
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

void keep_alive_timer_expired(struct edge *edge, struct connection *connection)
{
    uint32_t silence_ms = keep_alive_silence_ms(edge, connection);

    if (connection->keep_alive_s == 0)
        connection_refuse(edge, connection, EDGE_UNANSWERED, "the broker had no answer for it in a minute");
    else if (silence_ms >= patience_ms(connection))
        connection_fault(edge, connection, EDGE_KEEP_ALIVE_PASSED, MQTT_KEEP_ALIVE_TIMEOUT);
    else
        timer_set(&edge->timers, &connection->timer,
                  instant_plus_ms(edge->env->now, patience_ms(connection) - silence_ms));
}
