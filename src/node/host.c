/* The node's side of admin/admin.h: errands, the log's tail, and the figures that only the node knows. */
#include "node/internal.h"

static struct node *node_of(struct admin_host *host)
{
    return CONTAINER_OF(host, struct node, host);
}

static void wake_for_errand(struct errands *errands, unsigned core)
{
    struct node *node = CONTAINER_OF(errands, struct node, host.errands);

    if (doorbell_ring(&node->cores[core].doorbell))
        node->platform->wake(node->platform, core);
}

static void wake_for_log(struct log_watcher *watcher)
{
    struct node *node = CONTAINER_OF(watcher, struct node, log_watcher);

    node_wake_broker(node);
    wake_for_errand(&node->host.errands, NETWORK_CORE); /* for syslog */
}

static void count(struct admin_host *host, const struct site *site, struct census *census)
{
    const struct node *node = node_of(host);
    const struct load *load = &node->cores[site->index].load;

    census->core_busy_us[site->index] = (int64_t)load->busy_us;
    census->core_load_percent[site->index] = load->percent;
    census->entropy_is_jitter = node->platform->entropy_is_jitter;
    upkeep_count(node, site->index, census);
    links_count(&node->cores[site->index], census);
}

static void stop(struct admin_host *host, bool reboots, const char *why)
{
    node_stop(node_of(host), reboots ? NODE_REBOOT : NODE_POWER_OFF, why);
}

void node_open_host(struct node *node)
{
    node->host = (struct admin_host){
        .count = count,
        .stop = stop,
        .store_line = &node->store_line,
        .log_tail = node->platform->log_tail,
        .diag_report = node->platform->diag_report,
    };
    errands_init(&node->host.errands, node->core_count, node->broker_core, wake_for_errand);
    node->log_watcher.line_added = wake_for_log;
    if (node->host.log_tail)
        node->host.log_tail->watcher = &node->log_watcher;
}

void node_close_host(struct node *node)
{
    if (node->host.log_tail)
        node->host.log_tail->watcher = NULL;
    refusals_clear(&node->host.refusals, node->env->heap);
}

enum log_level node_log_level(const struct node *node)
{
    return node->cores[node->broker_core].env->log->level;
}

void node_serve_errand(struct node_core *core)
{
    struct site site = {
        .index = core->index,
        .env = core->env,
        .edge = core->edge,
        .tls = core->tls,
        .net = core->net,
        .transport = core->transport,
        .metrics = core->metrics,
    };

    errands_serve(&core->node->host.errands, &site);
    if (core->index == NETWORK_CORE) /* It may have brought other certificates. */
        core->tls_maintenance = core->env->now;
}
