/* Changing an edge's policy while it serves. The edge judges what only it knows of an open connection: the
 * certificates, the password and the address. Names are judged by the broker. */
#pragma once

#include "config/policy.h"
#include "edge/edge.h"

/* It decides on all who are admitted from now on, and is borrowed until the next call. */
void edge_set_policy(struct edge *edge, const struct policy *policy);

/* Those in force. They last until the next policy. */
const struct config_limits *edge_limits(const struct edge *edge);

/* Zeroed, it is at its start. It is there again when it has ended, but for the count. */
struct edge_review {
    uint32_t next_slot;
    uint64_t closed;
};

/* Looks at some connections, and closes those that have lost their rights. True when it has seen all. */
bool edge_review_some(struct edge *edge, struct edge_review *review);

/* The same walk, which only marks each connection as no longer new. */
bool edge_age_some(struct edge *edge, struct edge_review *review);

/* These are false for a connection that has gone. */
bool edge_connection_is_new(const struct edge *edge, struct handle handle);
bool edge_connection_has_certificate(const struct edge *edge, struct handle handle, uint64_t digest);
