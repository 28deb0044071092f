#include "node/internal.h"

bool upkeep_start(struct node_core *core)
{
    struct node *node = core->node;
    struct upkeep *upkeep = &node->upkeep;
    struct statsd *statsd;

    if (core->net)
        udp_flows_init(&upkeep->udp_flows, core->net);
    upkeep->datagrams = core->net ? &upkeep->udp_flows.datagrams : core->link.sockets->datagrams;
    if (!upkeep->datagrams)
        return true;
    if (collector_is_configured(&node->config->syslog)) {
        collector_init(&upkeep->syslog.collector, upkeep->datagrams, &node->config->syslog);
        upkeep->syslog.tail = node->host.log_tail;
    }
    if (!collector_is_configured(&node->config->statsd))
        return true;
    statsd = HEAP_NEW(core->env->heap, struct statsd);
    if (!statsd)
        return false;
    statsd_init(statsd, &node->host.errands, NETWORK_CORE);
    collector_init(&statsd->collector, upkeep->datagrams, &node->config->statsd);
    upkeep->statsd = statsd;
    return true;
}

void upkeep_destroy(struct node *node)
{
    struct upkeep *upkeep = &node->upkeep;

    date_destroy(node);
    collector_close(&upkeep->syslog.collector);
    if (!upkeep->statsd)
        return;
    link_remove(&upkeep->statsd->wait.link);
    collector_close(&upkeep->statsd->collector);
    heap_free(node->env->heap, upkeep->statsd);
}

/* NULL until every core serves, by when the network's has set it up. */
static struct statsd *statsd_of(const struct node *node)
{
    return node->cores_serving == node->core_count ? node->upkeep.statsd : NULL;
}

void upkeep_run(struct node_core *core)
{
    struct upkeep *upkeep = &core->node->upkeep;
    struct statsd *statsd = statsd_of(core->node);

    date_run(core);
    if (UNLIKELY(upkeep->stop.has_begun))
        stop_run(core);
    if (statsd && core->admin)
        statsd_gather(statsd, core->admin, core->env->now);
    if (core->index != NETWORK_CORE)
        return;
    if (upkeep->syslog.tail)
        syslog_run(&upkeep->syslog, core->env->now);
    if (statsd)
        statsd_send(statsd, core->env->now);
}

struct instant upkeep_deadline(const struct node_core *core)
{
    const struct upkeep *upkeep = &core->node->upkeep;
    const struct statsd *statsd = statsd_of(core->node);
    struct instant deadline = date_deadline(core);

    if (upkeep->stop.has_begun)
        deadline = instant_earlier(deadline, instant_plus_ms(core->env->now, STOP_POLL_MS));
    if (statsd && core->admin)
        deadline = instant_earlier(deadline, statsd->next_census);
    if (core->index != NETWORK_CORE)
        return deadline;
    deadline = instant_earlier(deadline, syslog_deadline(&upkeep->syslog));
    return statsd ? instant_earlier(deadline, statsd_send_deadline(statsd)) : deadline;
}

void upkeep_count(const struct node *node, unsigned core, struct census *census)
{
    const struct core_watch *watch = &node->cores[core].watch;

    census->overruns += watch->overruns;
    census->stalls += watch->stalls;
    census->longest_stall_us = MAX(census->longest_stall_us, watch->longest_stall_us);
    if (core == NETWORK_CORE)
        date_count(&node->cores[core], census);
}
