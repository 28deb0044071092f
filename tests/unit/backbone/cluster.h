/* Several nodes around two streams in memory, which keep the carrier's side of backbone/line.h.
 *
 * Each node is a stage (tests/unit/broker/stage.h), and `on` chooses the one that the stage's calls are for. The
 * streams move only in `cluster_settle` and `cluster_advance_ms`, so a test decides what overlaps. Node 0 has the one
 * disk.
 */
#pragma once

#include "backbone/backbone.h"
#include "backbone/line.h"
#include "base/arena.h"
#include "tests/unit/broker/stage.h"

#define CLUSTER_NODES 3

struct cluster_node {
    /* A test may set these at any time. */
    bool is_cut_off;
    bool holds_appends; /* they are neither stored nor answered */
    bool holds_answers; /* they are stored */
    bool holds_reads[LINE_STREAMS];
    bool holds_adoptions;

    struct backbone *backbone; /* NULL while it is off */
    struct access_state access;
};

struct cluster {
    struct cluster_node nodes[CLUSTER_NODES];
    size_t max_payload;    /* as the nodes are told */
    size_t max_batch_size; /* as they find out */
    bool stores_twice;     /* each batch, as beyond the stream's duplicate window */
    bool miscounts;        /* says that no record follows any */
    uint64_t overcount;    /* or so many more than do */
};

extern struct cluster cluster;

/* They share "s/#", and are off. Until one boots, its `stage.config` may be changed. */
void cluster_start(void);
void cluster_stop(void);

void on(size_t node);

/* The first three leave the stage on that node, and the others on the one that it was on. */
void cluster_boot(size_t node);
void cluster_cut_power(size_t node);
struct backbone_status cluster_status(size_t node);
void cluster_start_all(void);
void cluster_settle(void);
void cluster_advance_ms(uint64_t ms);

/* The log's limits take all but its last record; a stream loses all but its first records, as in a power cut or when
 * it is deleted and made again; something else writes to one. */
void cluster_trim_log(void);
void cluster_cut_short(enum line_stream stream, size_t count);
void cluster_append(enum line_stream stream, struct bytes record);

/* The records that a stream has. */
size_t cluster_visit(enum line_stream stream, void (*visit)(struct bytes record));

/* As an operator of the node on stage would. */
void cluster_revoke(const char *name, bool is_lifted);
bool cluster_has_revoked(size_t node, const char *name);

/* On the node on stage, from a client of version 5. `flags` are those of the fixed header. */
void publish(struct peer *peer, unsigned flags, const char *topic, const char *payload);

/* Acknowledges all that a client has got, and returns the payloads with spaces between. Valid until the next call. */
const char *collect(struct peer *peer);

/* What a new subscriber on that node finds. */
const char *retained_on(size_t node, const char *filter);
