#include "admin/collector.h"

#define INTERVAL_US  (UINT64_C(10) * US_PER_MS)
#define BURST_US     (15 * INTERVAL_US)
#define OPEN_RETRY_S 1

void collector_init(struct collector *collector, struct datagrams *datagrams, const struct config_collector *config)
{
    *collector = (struct collector){.datagrams = datagrams, .endpoint = {config->address, (uint16_t)config->port}};
}

void collector_close(struct collector *collector)
{
    if (collector->flow)
        collector->datagrams->close(collector->datagrams, collector->flow);
    collector->flow = NULL;
}

struct instant collector_deadline(const struct collector *collector)
{
    return (struct instant){collector->paid_until.us - MIN(collector->paid_until.us, BURST_US)};
}

bool collector_is_ready(struct collector *collector, struct instant now)
{
    if (!instant_reached(collector_deadline(collector), now))
        return false;
    if (!collector->flow)
        collector->flow = collector->datagrams->open(collector->datagrams, &collector->endpoint, NULL);
    if (!collector->flow)
        collector->paid_until = instant_plus_s(now, OPEN_RETRY_S);
    return collector->flow;
}

void collector_send(struct collector *collector, struct instant now, struct bytes datagram)
{
    collector->paid_until.us = MAX(collector->paid_until.us, now.us) + INTERVAL_US;
    collector->datagrams->send(collector->datagrams, collector->flow, datagram);
}
