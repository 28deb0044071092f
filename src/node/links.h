/* The connections that a node opens itself. All but the census is for the network's core. */
#pragma once

#include "admin/census.h"
#include "bridge/bridge.h"

/* Both are NULL unless the configuration has a bridge. */
struct links {
    struct uplinks *uplinks;
    struct bridges *bridges;
};

struct node_core;

/* Before the core has its transport: puts the uplinks in front of its handler. False without memory. */
MUST_USE bool links_prepare(struct node_core *core);

/* After `upkeep_start`. */
MUST_USE bool links_start(struct node_core *core, struct writer *reason);

/* Before the core's transport and TLS. */
void links_destroy(struct node_core *core);

/* The rest needs `bridges`. */
void links_run(struct node_core *core);
void links_flush(struct node_core *core);
struct instant links_deadline(const struct node_core *core);

/* For each core's share of a census. */
void links_count(const struct node_core *core, struct census *census);
