/* What operators can see and do: $SYS, the console and commands. docs/admin-protocol.md has the protocol.
 *
 * It runs on the broker's core, between the broker's notes, and reaches the other cores by errands. While no
 * operator listens or asks, it has no timer.
 */
#pragma once

#include "admin/census.h"
#include "admin/rulebook.h"
#include "base/log_tail.h"
#include "base/store_call.h"
#include "edge/refusals.h"

/* What only the node knows, or can do. */
struct admin_host {
    /* On each core in turn: adds what the node and the platform know there. */
    void (*count)(struct admin_host *host, const struct site *site, struct census *census);

    /* Begins the orderly stop. `why` is a literal, for the log. */
    void (*stop)(struct admin_host *host, bool reboots, const char *why);

    struct errands errands;
    struct rulebook rulebook;
    struct refusals refusals;
    atomic_bool is_scraped;        /* a connection to metrics.port waits for a census */
    struct store_line *store_line; /* its channel is NULL without a disk */
    struct log_tail *log_tail;     /* may be NULL */
    struct bytes diag_report;      /* retained at $SYS/diag/report, unless it is empty */
};

struct admin;

/* NULL without memory. */
struct admin *admin_create(struct env *env, struct broker *broker, struct admin_host *host);

/* All cores have stopped. */
void admin_destroy(struct admin *admin);

/* Does a bounded amount of work, after the turn's notes and before `broker_run`. */
void admin_run(struct admin *admin);

/* Before the node stops: hands the store what the audit log still lacks. */
void admin_finish(struct admin *admin);

/* Another core can make it earlier, so it is to be asked after the doorbell is armed. */
struct instant admin_deadline(const struct admin *admin);
