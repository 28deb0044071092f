#include "broker/survey.h"
#include "node/internal.h"

static size_t name_servers(void *context, const struct address **servers)
{
    const struct node_core *core = context;
    struct address_list list = core->node->config->network.dns_servers;

    if (list.count == 0 && core->net)
        return net_name_servers(core->net, servers);
    if (list.count == 0)
        list = core->node->platform->name_servers;
    *servers = list.items;
    return list.count;
}

bool links_prepare(struct node_core *core)
{
    struct uplinks_options options = {core->tls, core->handler, name_servers, core};

    if (core->index != NETWORK_CORE || core->node->config->bridge.count == 0)
        return true;
    core->links.uplinks = uplinks_create(core->env, &options);
    if (core->links.uplinks)
        core->handler = uplinks_handler(core->links.uplinks);
    return core->links.uplinks != NULL;
}

bool links_start(struct node_core *core, struct writer *reason)
{
    struct links *links = &core->links;

    if (!links->uplinks)
        return true;
    uplinks_set_transport(links->uplinks, core->transport, core->node->upkeep.datagrams);
    links->bridges =
        bridges_create(core->env, core->node->config, links->uplinks, &core->routes[ROUTE_FROM_LINKS].channel, reason);
    return links->bridges != NULL;
}

void links_destroy(struct node_core *core)
{
    if (core->links.uplinks)
        uplinks_destroy(core->links.uplinks);
    if (core->links.bridges)
        bridges_destroy(core->links.bridges);
}

static bool may_dial(const struct node_core *core)
{
    return core->is_serving && !core->stop.has_begun;
}

void links_run(struct node_core *core)
{
    if (core->stop.has_begun) {
        bridges_stop(core->links.bridges);
        uplinks_stop(core->links.uplinks);
    }
    bridges_run(core->links.bridges);
    if (may_dial(core))
        uplinks_run(core->links.uplinks);
}

void links_flush(struct node_core *core)
{
    bridges_flush(core->links.bridges);
    uplinks_flush(core->links.uplinks);
}

struct instant links_deadline(const struct node_core *core)
{
    return instant_earlier(bridges_deadline(core->links.bridges),
                           may_dial(core) ? uplinks_deadline(core->links.uplinks) : NEVER);
}

static void count_link(const struct node_core *core, size_t index, struct census *census)
{
    struct bridge_status status = bridges_status(core->links.bridges, index);

    bytes_copy(census->bridges.names[index], core->node->config->bridge.items[index].name);
    census->bridges.is_connected[index] = status.is_connected;
    census->bridges.lag_us[index] = status.lag_us;
    census->bridges.sent[index] = status.sent;
    census->bridges.received[index] = status.received;
    census->bridges.dropped[index] = status.dropped;
    census->bridges.failures[index] = status.failures;
}

/* The broker's core is never visited before the network's. */
static void count_queue(const struct node_core *core, size_t index, struct census *census)
{
    struct session_view view = survey_bridge(core->broker, core->node->config->bridge.items[index].name);

    census->bridges.queued[index] = (uint64_t)view.queued + view.in_flight;
    census->bridges.queued_bytes[index] = view.queued_bytes;
    if (census->bridges.queued[index] == 0)
        census->bridges.lag_us[index] = 0;
}

void links_count(const struct node_core *core, struct census *census)
{
    for (size_t i = 0; i < core->node->config->bridge.count; i++) {
        if (core->links.bridges)
            count_link(core, i, census);
        if (core->broker)
            count_queue(core, i, census);
    }
}
