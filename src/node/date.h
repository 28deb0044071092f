/* The node's date: the platform's clock, held to the calendar's rules and set by SNTP.
 *
 * It is kept on the network's core. The broker's core, which has the line to the store, saves the floor.
 */
#pragma once

#include <stdatomic.h>

#include "admin/census.h"
#include "net/sntp.h"
#include "node/calendar.h"
#include "node/node.h"

struct node_date {
    struct calendar calendar;
    struct sntp sntp;
    bool has_started;
    struct instant next_review;
    struct instant next_round;
    uint32_t retry_s;
    enum sntp_status logged[SNTP_SERVERS_MAX];
    struct instant next_complaint;
    struct instant synchronized; /* when the servers last agreed with the date, or were first asked */
    uint64_t steps;
    uint64_t failed_rounds;

    /* For every core. The floor is a Unix time, which this holds until 2106. */
    _Atomic enum date_source source;
    _Atomic uint32_t floor_s;

    uint32_t saved_floor_s; /* the broker's core's */
};

/* Before any core is created. `name` is for the log. */
void date_take_floor(struct node *node, int64_t floor_s, const char *name);

/* Each core calls these in its turns. */
void date_run(struct node_core *core);
struct instant date_deadline(const struct node_core *core);

/* On the network's core, and then on the broker's: these bring the floor up to date, and send it to the store. */
void date_review(struct node_core *core);
void date_save(struct node_core *core);

void date_count(const struct node_core *core, struct census *census);
void date_destroy(struct node *node);
