#include "edge/stop.h"

#include "net/closing.h"
#include "node/internal.h"

/* From the start of the stop: how long clients may take to be told, and how long the backbone and the disk may take. */
#define CLIENTS_S  5
#define BACKBONE_S 10
#define DISK_S     20

/* For the last frames to leave the device. */
#define SHORTEST_MS 50

void node_stop(struct node *node, enum node_ending ending, const char *why)
{
    const char *none = NULL;

    if (!node->platform->end || !atomic_compare_exchange_strong(&node->upkeep.stop.reason, &none, why))
        return;
    node->upkeep.stop.ending = ending;
    node->gate->is_closed = true;
    node->upkeep.stop.has_begun = true;
    for (unsigned i = 0; i < node->core_count; i++)
        node->platform->wake(node->platform, i);
}

static bool has_taken(const struct node_core *core, unsigned seconds)
{
    return instant_reached(instant_plus_s(core->stop.begun, seconds), core->env->now);
}

static void begin(struct node_core *core)
{
    struct node_stop *stop = &core->node->upkeep.stop;

    core->stop = (struct core_stop){.has_begun = true, .begun = core->env->now, .links_closed = core->env->now};
    if (core->index != NETWORK_CORE)
        return;
    log_info(core->env->log, "node: stopping to %s: %s", stop->ending == NODE_REBOOT ? "reboot" : "power off",
             stop->reason);
    date_review(core);
}

static void stop_edge(struct node_core *core)
{
    bool is_empty = edge_stop(core->edge, &core->stop.next_slot) && !(core->net && net_is_closing(core->net));

    if (is_empty || has_taken(core, CLIENTS_S)) {
        core->stop.edge_is_done = true;
        core->node->upkeep.stop.edges_done++;
    }
}

/* What stayed in the queue would reach the other nodes only after the next boot. Wills would be stale by then. */
static void stop_backbone(struct node_core *core)
{
    struct node_stop *stop = &core->node->upkeep.stop;
    bool is_busy = stop->edges_done < core->node->core_count || backbone_is_draining(core->links.backbone);

    core->stop.links_closed = core->env->now;
    stop->backbone_is_done = !is_busy || has_taken(core, BACKBONE_S);
}

static void stop_broker(struct node_core *core)
{
    struct node *node = core->node;
    bool is_overdue = has_taken(core, DISK_S);

    if ((node->upkeep.stop.edges_done < node->core_count && !is_overdue) ||
        !instant_reached(instant_plus_ms(core->stop.links_closed, SHORTEST_MS), core->env->now))
        return;
    date_save(core);
    if (node_finish(node) || is_overdue)
        node->platform->end(node->platform, node->upkeep.stop.ending, is_overdue);
}

void stop_run(struct node_core *core)
{
    if (!core->stop.has_begun)
        begin(core);
    if (!core->stop.edge_is_done)
        stop_edge(core);
    if (core->links.backbone && !core->node->upkeep.stop.backbone_is_done)
        stop_backbone(core);
    if (core->broker)
        stop_broker(core);
}
