/* One core's end of metrics.port. It stands between the transport and the edge, and passes on all other ports; with
 * the metrics off there is none, and nothing stands there.
 *
 * A connection gets one answer, and has 10 s for it all. A core holds 8, and one more displaces the oldest, so peers
 * that are slow or silent can neither use up memory nor keep a scraper out.
 */
#pragma once

#include "base/env.h"
#include "config/config.h"
#include "net/stream.h"

struct admin_host;
struct metrics_port;

/* `config` lasts as long as the port. NULL without memory. Free it with heap_free, when the transport has stopped. */
struct metrics_port *metrics_port_create(struct env *env, const struct config_metrics *config, struct admin_host *host,
                                         struct stream_handler *edge);
struct stream_handler *metrics_port_handler(struct metrics_port *port);
void metrics_port_set_transport(struct metrics_port *port, struct transport *transport);

/* Ends the connections whose time is up. */
void metrics_port_run(struct metrics_port *port);
struct instant metrics_port_deadline(const struct metrics_port *port);

/* What the broker's core has made of a census. */
struct metrics_answer {
    struct bytes exposition; /* empty if there was no memory for it */
    const char *ailment;     /* NULL while it is healthy */
};

/* Answers all that wait. */
void metrics_port_answer(struct metrics_port *port, const struct metrics_answer *answer);
