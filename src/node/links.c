#include "admin/adoption.h"
#include "backbone/line.h"
#include "broker/bridge_queues.h"
#include "config/backbone.h"
#include "edge/review.h"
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
    const struct config *config = core->node->config;
    struct uplinks_options options = {core->tls, core->handler, name_servers, core};

    if (core->index != NETWORK_CORE || (config->bridge.count == 0 && !config_has_backbone(config)))
        return true;
    core->links.uplinks = uplinks_create(core->env, &options);
    if (core->links.uplinks)
        core->handler = uplinks_handler(core->links.uplinks);
    return core->links.uplinks != NULL;
}

bool links_start(struct node_core *core, struct writer *reason)
{
    const struct config *config = core->node->config;
    struct channel *to_broker = &core->routes[ROUTE_FROM_LINKS].channel;
    struct links *links = &core->links;

    if (!links->uplinks)
        return true;
    uplinks_set_transport(links->uplinks, core->transport, core->node->upkeep.datagrams);
    if (config->bridge.count > 0) {
        links->bridges = bridges_create(core->env, config, links->uplinks, to_broker, reason);
        if (!links->bridges)
            return false;
    }
    if (!config_has_backbone(config))
        return true;
    links->carrier = carrier_create(core->env, &config->backbone, links->uplinks, to_broker, reason);
    return links->carrier != NULL;
}

bool links_join_broker(struct node_core *core)
{
    struct node *node = core->node;

    if (!config_has_backbone(node->config))
        return true;
    core->links.backbone =
        backbone_create(core->env, &node->config->backbone, core->broker, admin_registrar(core->admin),
                        &node->cores[NETWORK_CORE].routes[ROUTE_TO_LINKS].channel);
    return core->links.backbone != NULL;
}

void links_destroy(struct node_core *core)
{
    if (core->links.uplinks)
        uplinks_destroy(core->links.uplinks);
    if (core->links.bridges)
        bridges_destroy(core->links.bridges);
    if (core->links.carrier)
        carrier_destroy(core->links.carrier);
    if (core->links.backbone)
        backbone_destroy(core->links.backbone);
}

static bool must_close(const struct node_core *core)
{
    return core->stop.has_begun && (!core->links.carrier || core->node->upkeep.stop.backbone_is_done);
}

static bool may_dial(const struct node_core *core)
{
    return core->is_serving && !must_close(core);
}

void links_take_note(struct node_core *core, const struct note *note)
{
    if (note->slot == LINE_SLOT)
        carrier_take_note(core->links.carrier, note);
    else
        bridges_take_note(core->links.bridges, note);
}

void links_run(struct node_core *core)
{
    struct links *links = &core->links;

    if (must_close(core)) {
        if (links->bridges)
            bridges_stop(links->bridges);
        uplinks_stop(links->uplinks);
    }
    if (links->bridges)
        bridges_run(links->bridges, edge_limits(core->edge));
    if (!may_dial(core))
        return;
    if (links->carrier)
        carrier_run(links->carrier);
    uplinks_run(links->uplinks);
}

void links_flush(struct node_core *core)
{
    if (core->links.bridges)
        bridges_flush(core->links.bridges);
    if (core->links.carrier && may_dial(core))
        carrier_flush(core->links.carrier);
    uplinks_flush(core->links.uplinks);
}

struct instant links_deadline(const struct node_core *core)
{
    const struct links *links = &core->links;
    struct instant deadline = links->bridges ? bridges_deadline(links->bridges) : NEVER;

    if (!may_dial(core))
        return deadline;
    if (links->carrier)
        deadline = instant_earlier(deadline, carrier_deadline(links->carrier));
    return instant_earlier(deadline, uplinks_deadline(links->uplinks));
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
    struct session_view view = bridge_queue_view(core->broker, index);

    census->bridges.queued[index] = (uint64_t)view.queued + view.in_flight;
    census->bridges.queued_bytes[index] = view.queued_bytes;
    census->bridges.queue_dropped[index] = bridge_queue_drops(core->broker, index);
    if (census->bridges.queued[index] == 0)
        census->bridges.lag_us[index] = 0;
}

static void count_backbone(const struct backbone *backbone, struct census *census)
{
    struct backbone_status status = backbone_status(backbone);

    census->backbone = (struct census_backbone){
        .is_connected = status.is_connected,
        .nodes = status.nodes,
        .namesakes = status.namesakes,
        .group_members = status.group_members,
        .queued = status.queued,
        .queued_bytes = status.queued_bytes,
        .unread = status.unread,
        .lag_us = status.lag_us,
        .sent = status.counts.sent,
        .received = status.counts.received,
        .duplicates = status.counts.duplicates,
        .dropped = status.counts.dropped,
        .missed = status.counts.missed,
        .takeovers = status.counts.takeovers,
        .failures = census->backbone.failures,
    };
}

void links_count(const struct node_core *core, struct census *census)
{
    census->has_backbone = config_has_backbone(core->node->config);
    if (core->links.carrier)
        census->backbone.failures = carrier_failures(core->links.carrier);
    if (core->links.backbone)
        count_backbone(core->links.backbone, census);
    for (size_t i = 0; i < core->node->config->bridge.count; i++) {
        if (core->links.bridges)
            count_link(core, i, census);
        if (core->broker)
            count_queue(core, i, census);
    }
}
