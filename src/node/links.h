/* The connections that a node opens itself. They are on the network's core, and a backbone's logic is on the broker's.
 */
#pragma once

#include "admin/census.h"
#include "backbone/backbone.h"
#include "backbone/carrier.h"
#include "bridge/bridge.h"

/* Each is NULL on another core, and unless the configuration needs it. */
struct links {
    struct uplinks *uplinks;
    struct bridges *bridges;
    struct carrier *carrier;
    struct backbone *backbone;
};

struct node_core;

/* Before the core has its transport: puts the uplinks in front of its handler. False without memory. */
MUST_USE bool links_prepare(struct node_core *core);

/* After `upkeep_start`. */
MUST_USE bool links_start(struct node_core *core, struct writer *reason);

/* Once the core has its broker and its admin. False without memory. */
MUST_USE bool links_join_broker(struct node_core *core);

/* Before the core's broker, transport and TLS. */
void links_destroy(struct node_core *core);

/* These need `uplinks`. */
void links_take_note(struct node_core *core, const struct note *note);
void links_run(struct node_core *core);
void links_flush(struct node_core *core);
struct instant links_deadline(const struct node_core *core);

/* For each core's share of a census. */
void links_count(const struct node_core *core, struct census *census);
