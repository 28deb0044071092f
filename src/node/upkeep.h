/* What a node does besides carrying messages: the date, syslog, statsd, and the orderly stop. */
#pragma once

#include "admin/statsd.h"
#include "admin/syslog.h"
#include "net/udp_flows.h"
#include "node/date.h"
#include "node/stop.h"

struct upkeep {
    /* The network's core's. `datagrams` is NULL on a platform that has none. */
    struct datagrams *datagrams;
    struct udp_flows udp_flows;
    struct syslog syslog;

    struct statsd *statsd; /* NULL while it is off */
    struct node_date date;
    struct node_stop stop;
};

/* Once the configuration is final, for the network's core when it has its transport. False without memory. */
MUST_USE bool upkeep_start(struct node_core *core);

/* Before any core is destroyed. */
void upkeep_destroy(struct node *node);

/* On every core, in each turn before it sends. */
void upkeep_run(struct node_core *core);

/* To be asked after the doorbell is armed. */
struct instant upkeep_deadline(const struct node_core *core);

/* For each core's share of a census. */
void upkeep_count(const struct node *node, unsigned core, struct census *census);
