/* Sends the figures to a statsd collector every 10 s.
 *
 * The broker's core takes a census and leaves a copy, which belongs to the network's core until that has sent it all.
 */
#pragma once

#include "admin/collector.h"
#include "admin/figures.h"

struct statsd {
    /* The broker's core's */
    struct census_wait wait;
    struct instant next_census;
    struct errands *errands; /* to wake the sender */
    unsigned sender;

    atomic_bool is_sending;
    struct collector collector;
    struct sample sent; /* the last that was */
    struct census census;
    struct census previous; /* counters are sent as what they have gained since */
};

/* It is zeroed. The sender's core sets `collector` up. */
void statsd_init(struct statsd *statsd, struct errands *errands, unsigned sender);

/* On the broker's core, by `next_census`. */
void statsd_gather(struct statsd *statsd, struct admin *admin, struct instant now);

/* On the sender's. */
void statsd_send(struct statsd *statsd, struct instant now);
struct instant statsd_send_deadline(const struct statsd *statsd);
