/* Traffic only notes the time. The timer finds out when it expires that it was early, and is set again. */
#include "edge/internal.h"

/* One and a half times what was agreed: MQTT-3.1.2-22. */
static uint32_t patience_ms(const struct connection *connection)
{
    return connection->keep_alive_s * (MS_PER_S * 3 / 2);
}

void keep_alive_start(struct edge *edge, struct connection *connection, uint16_t keep_alive_s)
{
    connection->keep_alive_s = keep_alive_s;
    connection->heard_at_ms = keep_alive_clock_ms(edge);
    if (keep_alive_s > 0 && connection->state == CONNECTION_OPEN)
        timer_set(&edge->timers, &connection->timer, instant_plus_ms(edge->env->now, patience_ms(connection)));
}

void keep_alive_timer_expired(struct edge *edge, struct connection *connection)
{
    /* A client that we have paused cannot be heard. */
    uint32_t silence_ms = inbound_is_paused(connection) ? 0 : keep_alive_clock_ms(edge) - connection->heard_at_ms;

    if (silence_ms >= patience_ms(connection))
        connection_fault(edge, connection, EDGE_KEEP_ALIVE_PASSED, MQTT_KEEP_ALIVE_TIMEOUT);
    else
        timer_set(&edge->timers, &connection->timer,
                  instant_plus_ms(edge->env->now, patience_ms(connection) - silence_ms));
}
