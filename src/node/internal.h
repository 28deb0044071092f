/* What the files of the node share. */
#pragma once

#include "admin/admin.h"
#include "admin/metrics_port.h"
#include "base/list.h"
#include "base/store_call.h"
#include "broker/broker.h"
#include "edge/edge.h"
#include "net/net.h"
#include "node/links.h"
#include "node/load.h"
#include "node/node.h"
#include "node/upkeep.h"
#include "node/watch.h"

/* The core that has the device's receive queue, and configures the interface. */
#define NETWORK_CORE 0

/* Each core has one route of each kind. The far end is the broker's core, or the network's. */
enum route_kind {
    ROUTE_TO_BROKER,
    ROUTE_FROM_BROKER,
    ROUTE_TO_NETWORK,
    ROUTE_FROM_NETWORK,

    /* Only the network's core has these. To the broker, its links are one more edge, after those of the cores. */
    ROUTE_FROM_LINKS,
    ROUTE_TO_LINKS,
    ROUTE_KINDS,
};

/* A channel, and the cores at its ends. */
struct route {
    struct channel channel;
    enum route_kind kind;
    struct node_core *sender;
    struct node_core *receiver;
    struct link sender_link;
    struct link receiver_link;
    size_t relay_backlog; /* bytes added since the ring last had room for everything */
};

struct node_core {
    struct node *node;
    unsigned index;
    struct doorbell doorbell;
    struct route routes[ROUTE_KINDS];
    struct list routes_out;
    struct list routes_in;

    /* The rest is set by `node_core_create`, and touched by no other core. */
    struct env *env;
    struct node_link link;
    struct net_relay relay;
    struct net *net;
    struct tls_core *tls;
    struct instant tls_maintenance;
    struct edge *edge;
    struct metrics_port *metrics;   /* NULL unless metrics.enabled */
    struct stream_handler *handler; /* that one's, or else the edge's */
    struct transport *transport;
    struct broker *broker;
    struct admin *admin; /* where the broker is */
    struct links links;
    struct load load;
    struct core_watch watch; /* but see there */
    struct core_stop stop;
    unsigned turns_gathered; /* since the edge was last flushed */
    bool is_serving;
};

struct node {
    struct env *env;
    const struct config *config;
    struct node_platform *platform;
    struct gate *gate;
    struct hash_key steering_key;
    atomic_uint cores_serving;
    bool has_store;
    struct channel to_store; /* from the broker's core */
    struct channel from_store;
    struct store_line store_line;
    struct admin_host host;
    struct log_watcher log_watcher;
    struct upkeep upkeep;
    unsigned broker_core;
    unsigned core_count;
    struct node_core cores[];
};

uint8_t *node_relay_add(struct net_relay *relay, unsigned to_core, size_t size);

/* host.c */
void node_open_host(struct node *node);
void node_close_host(struct node *node);
void node_serve_errand(struct node_core *core);
