/* The broker's core's part in a scrape: it takes a census, writes it for Prometheus, and sends that round to every
 * core's port. A health check goes the same way, so its answer also shows that all cores turn. */
#pragma once

#include "admin/census.h"
#include "admin/metrics_port.h"

struct metrics {
    struct census_wait wait;
    struct errand errand;
    struct instant not_before; /* NEVER while a round is under way */
    uint8_t *text;             /* may be NULL */
    char ailment[CENSUS_TEXT_SIZE + sizeof "the disk is \n"];
    struct metrics_answer answer;
};

/* Prometheus's text format, version 0.0.4. */
void metrics_write(struct writer *out, const struct census *census);

void metrics_run(struct admin *admin);
struct instant metrics_deadline(const struct admin *admin);
void metrics_clear(struct admin *admin);
