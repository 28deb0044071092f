#include "edge/review.h"

#include "edge/internal.h"

#define SLOTS_PER_STEP  2048
#define CLOSES_PER_STEP 128

void edge_set_policy(struct edge *edge, const struct policy *policy)
{
    edge->policy = policy;
    edge->config = &policy->config;
}

const struct config_limits *edge_limits(const struct edge *edge)
{
    return &edge->config->limits;
}

static struct tls_standing standing_of(const struct connection *connection)
{
    return (struct tls_standing){connection->proof, connection->lineage};
}

static bool has_allowed_address(const struct edge *edge, const struct connection *connection)
{
    struct endpoint peer;

    if (!connection->stream) /* It has gone, and only its last words are left. */
        return true;
    peer = edge->transport->peer(edge->transport, connection->stream);
    if (!connection->has_origin)
        return gate_allows_plain(edge->gate, &peer.address);
    return gate_is_proxy(edge->gate, &peer.address) && gate_allows_plain(edge->gate, connection->origin);
}

const char *review_objection(const struct edge *edge, const struct connection *connection)
{
    if (connection->has_login && edge->policy && !digests_have(edge->policy->logins, connection->proof))
        return "its account is removed or changed";
    if (connection->tls)
        return tls_standing_objection(edge->tls, connection->tls, standing_of(connection));
    return has_allowed_address(edge, connection) ? NULL : "its address is no longer allowed";
}

/* One that is still arriving is judged when it is admitted. */
static bool close_if_due(struct edge *edge, struct connection *connection)
{
    const char *objection = connection->state == CONNECTION_OPEN ? review_objection(edge, connection) : NULL;

    if (!objection)
        return false;
    if (log_limit_allows(&edge->log_limit, edge->env->log, edge->env->now)) {
        struct endpoint peer = edge->transport->peer(edge->transport, connection->stream);

        log_warning(edge->env->log, "edge: closed %s: %s", endpoint_text(&peer).text, objection);
    }
    connection_fault(edge, connection, EDGE_NOT_ADMITTED, MQTT_NOT_AUTHORIZED);
    return true;
}

static bool age(struct edge *edge, struct connection *connection)
{
    (void)edge;
    connection->is_old = true;
    return false;
}

static bool walk_some(struct edge *edge, struct edge_review *review,
                      bool (*closes)(struct edge *edge, struct connection *connection))
{
    uint64_t closed_before = review->closed;

    for (unsigned i = 0; i < SLOTS_PER_STEP && review->closed - closed_before < CLOSES_PER_STEP; i++) {
        struct connection *connection = slots_find(&edge->slots, review->next_slot);

        if (review->next_slot++ >= slots_end(&edge->slots)) {
            review->next_slot = 0;
            return true;
        }
        review->closed += connection && closes(edge, connection);
    }
    return false;
}

bool edge_review_some(struct edge *edge, struct edge_review *review)
{
    return walk_some(edge, review, close_if_due);
}

bool edge_age_some(struct edge *edge, struct edge_review *review)
{
    return walk_some(edge, review, age);
}

static const struct connection *find_open(const struct edge *edge, struct handle handle)
{
    const struct connection *connection = slots_find(&edge->slots, handle.slot);

    return connection && connection->generation == handle.generation && connection->state == CONNECTION_OPEN
               ? connection
               : NULL;
}

bool edge_connection_is_new(const struct edge *edge, struct handle handle)
{
    const struct connection *connection = find_open(edge, handle);

    return connection && !connection->is_old;
}

bool edge_connection_has_certificate(const struct edge *edge, struct handle handle, uint64_t digest)
{
    const struct connection *connection = find_open(edge, handle);

    return connection && connection->tls && tls_standing_is_of(edge->tls, standing_of(connection), digest);
}
