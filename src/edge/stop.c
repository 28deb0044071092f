#include "edge/stop.h"

#include "edge/internal.h"

#define SLOTS_PER_TURN 256

bool edge_stop(struct edge *edge, uint32_t *next_slot)
{
    for (unsigned i = 0; i < SLOTS_PER_TURN && *next_slot < slots_end(&edge->slots); i++) {
        struct connection *connection = slots_find(&edge->slots, (*next_slot)++);

        if (connection && connection->state == CONNECTION_ARRIVING)
            connection_close(edge, connection, EDGE_CLOSED_BY_BROKER);
        else if (connection)
            connection_fault(edge, connection, EDGE_CLOSED_BY_BROKER, MQTT_SERVER_SHUTTING_DOWN);
    }
    return edge->slots.count == 0;
}
