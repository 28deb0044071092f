/* What an edge knows of one connection, for an operator. */
#pragma once

#include "edge/edge.h"

struct edge_view {
    struct endpoint peer; /* behind a proxy, the proxy */
    bool has_tls;
    bool has_websocket;
    uint16_t keep_alive_s;
    uint32_t silence_ms;
    uint32_t round_trip_us; /* 0 if it is not known */
    size_t unsent_bytes;
};

/* False if the connection has gone. */
bool edge_inspect(struct edge *edge, struct handle handle, struct edge_view *out);
