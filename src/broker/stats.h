/* What the broker has counted since it began. */
#pragma once

#include "mqtt/packet.h"

/* A request that was turned down, on a connection that may go on. */
enum broker_refusal {
    REFUSED_PUBLISH_ACL,
    REFUSED_PUBLISH_QUEUE_FULL,
    REFUSED_PUBLISH_MEMORY,
    REFUSED_RETAIN_QUOTA,
    REFUSED_RETAIN_MEMORY,
    REFUSED_SUBSCRIBE_ACL,
    REFUSED_SUBSCRIBE_FILTER,
    REFUSED_SUBSCRIBE_QUOTA,
    REFUSED_SUBSCRIBE_MEMORY,
    REFUSED_STORE_FULL,
    REFUSED_STORE_FAILED,
    REFUSAL_COUNT,
};

/* A message that one subscriber did not get. */
enum broker_drop {
    DROPPED_LAGGING, /* QoS 0 only */
    DROPPED_QUEUE_FULL,
    DROPPED_EXPIRED,
    DROPPED_TOO_LARGE, /* for the subscriber's Maximum Packet Size */
    DROPPED_MEMORY,    /* QoS 0, wills, and what a share group hands on */
    DROPPED_DENIED,    /* by the ACL, which has changed since it was stored */
    DROP_COUNT,
};

struct broker_stats {
    /* How many there are now. */
    uint64_t connections;
    uint64_t sessions;
    uint64_t subscriptions;
    uint64_t retained;

    uint64_t most_connections;
    uint64_t connections_opened;
    uint64_t bytes_received;
    uint64_t bytes_sent;
    uint64_t packets_received;
    uint64_t replies_sent; /* all packets but `messages_sent` */
    uint64_t messages_received;
    uint64_t messages_sent;
    uint64_t retained_expired;
    uint64_t sessions_expired;
    uint64_t pauses;    /* of a publisher, for a subscriber that is behind */
    uint64_t slowdowns; /* of a publisher, for its rate */
    uint64_t lags;
    uint64_t store_pauses; /* of a client, for the disk */
    uint64_t rows_skipped; /* stored ones that could not be used */

    uint64_t refusals[REFUSAL_COUNT];
    uint64_t drops[DROP_COUNT];

    /* Every connection ends in one of these: with DISCONNECT, without it, or closed by the broker. */
    uint64_t disconnects;
    uint64_t connections_lost;
    uint64_t closes[UINT8_MAX + 1]; /* by enum mqtt_reason; a refused CONNECT too */
};

static inline uint64_t broker_stats_dropped(const struct broker_stats *stats)
{
    uint64_t sum = 0;

    for (size_t cause = 0; cause < DROP_COUNT; cause++)
        sum += stats->drops[cause];
    return sum;
}
