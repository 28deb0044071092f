/* A host that is sent datagrams at a bounded rate: a burst of 16, then one every 10 ms. It runs on the network's core.
 */
#pragma once

#include "base/instant.h"
#include "config/config.h"
#include "net/datagram.h"

struct collector {
    struct datagrams *datagrams;
    struct endpoint endpoint;
    struct flow *flow; /* NULL until there is a way to it */
    struct instant paid_until;
};

static inline bool collector_is_configured(const struct config_collector *config)
{
    return !address_is_none(&config->address);
}

void collector_init(struct collector *collector, struct datagrams *datagrams, const struct config_collector *config);
void collector_close(struct collector *collector);

/* Whether a datagram may be sent now; and if not, when to ask again. */
bool collector_is_ready(struct collector *collector, struct instant now);
struct instant collector_deadline(const struct collector *collector);

void collector_send(struct collector *collector, struct instant now, struct bytes datagram);
