/* Putting a node together, and taking it apart. */
#include "broker/rights.h"
#include "crypto/self_test.h"
#include "edge/review.h"
#include "node/internal.h"
#include "node/settings.h"
#include "store/access.h"
#include "tls/trust.h"

static void lay_route(struct route *route, enum route_kind kind, struct node_core *sender, struct node_core *receiver)
{
    route->kind = kind;
    route->sender = sender;
    route->receiver = receiver;
    list_append(&sender->routes_out, &route->sender_link);
    list_append(&receiver->routes_in, &route->receiver_link);
}

/* Every core is an edge. The broker takes the last one, which is not the network's unless it is the only one. */
static void place_roles(struct node *node)
{
    struct node_core *network = &node->cores[NETWORK_CORE];
    struct node_core *broker = network;

    for (unsigned i = 0; i < node->core_count; i++) {
        node->cores[i].node = node;
        node->cores[i].index = i;
        list_init(&node->cores[i].routes_out);
        list_init(&node->cores[i].routes_in);
        broker = &node->cores[i];
    }
    node->broker_core = broker->index;
    lay_route(&network->routes[ROUTE_FROM_LINKS], ROUTE_FROM_LINKS, network, broker);
    lay_route(&network->routes[ROUTE_TO_LINKS], ROUTE_TO_LINKS, broker, network);

    for (unsigned i = 0; i < node->core_count; i++) {
        struct node_core *core = &node->cores[i];

        lay_route(&core->routes[ROUTE_TO_BROKER], ROUTE_TO_BROKER, core, broker);
        lay_route(&core->routes[ROUTE_FROM_BROKER], ROUTE_FROM_BROKER, broker, core);
        if (core != network) {
            lay_route(&core->routes[ROUTE_TO_NETWORK], ROUTE_TO_NETWORK, core, network);
            lay_route(&core->routes[ROUTE_FROM_NETWORK], ROUTE_FROM_NETWORK, network, core);
        }
    }
}

static void announce_refusal(struct log *log, struct writer *reason)
{
    log_announce(log, "refusing to serve: %s", reason->size > 0 ? writer_string(reason) : "there is too little memory");
}

static bool open_rulebook(struct node *node, struct writer *reason)
{
    struct rulebook *book = &node->host.rulebook;

    *book =
        (struct rulebook){.image = node->config, .signer = node->platform->signer, .accepts = node->platform->accepts};
    if (!rulebook_open(book, node->env, reason))
        return false;
    node->config = &book->booted;
    node->gate = book->gate;
    return true;
}

struct node *node_create(struct env *env, const struct config *config, unsigned core_count,
                         struct node_platform *platform)
{
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);
    struct node *node;

    ASSERT(core_count >= 1 && core_count <= MAX_CORES);
    rulebook_announce(env->log, config);

    node = heap_alloc_zeroed(env->heap, sizeof *node + core_count * sizeof node->cores[0]);
    if (node) {
        *node = (struct node){.env = env, .config = config, .platform = platform, .core_count = core_count};
        place_roles(node);
        node_open_host(node);
        date_take_floor(node, platform->built_unix_time_s, "this program was built");
        random_fill(env->random, &node->steering_key, sizeof node->steering_key);
        if (open_rulebook(node, &reason))
            return node;
        node_destroy(node);
    }
    announce_refusal(env->log, &reason);
    return NULL;
}

const struct config *node_config(const struct node *node)
{
    return node->config;
}

/* With two cores it shares the broker's, so that the two need not wake each other. */
unsigned node_store_core(const struct node *node)
{
    return node->broker_core > NETWORK_CORE + 1 ? node->broker_core - 1 : node->broker_core;
}

void node_attach_store(struct node *node, struct store *store)
{
    node->has_store = true;
    node->upkeep.date.saved_floor_s = (uint32_t)store_time_floor(store);
    date_take_floor(node, store_time_floor(store), "the time that is saved on the disk");
    rulebook_load(&node->host.rulebook, store);
    store_attach(store, node->config, &node->to_store, &node->from_store);
}

static bool start_edge(struct node_core *core, struct writer *reason)
{
    struct edge_options options = {
        .gate = core->node->gate,
        .to_broker = &core->routes[ROUTE_TO_BROKER].channel,
        .refusals = &core->node->host.refusals,
    };
    const struct revision *rules = core->node->host.rulebook.current;
    const char *failed_test = crypto_self_test(core->env);

    if (failed_test) {
        write_format(reason, "the known-answer test of %s failed on core %u", failed_test, core->index);
        return false;
    }
    core->tls = options.tls = tls_core_create(core->env, rules->edition->tls, reason);
    core->tls_maintenance = core->index == NETWORK_CORE ? core->env->now : NEVER;
    core->edge = core->tls ? edge_create(core->env, &options) : NULL;
    if (!core->edge)
        return false;
    tls_core_set_revoked(core->tls, rules->policy.revoked_certificates);
    edge_set_policy(core->edge, &rules->policy);
    return true;
}

static bool start_handler(struct node_core *core)
{
    const struct config_metrics *metrics = &core->node->config->metrics;

    core->handler = edge_handler(core->edge);
    if (!metrics->enabled)
        return true;
    core->metrics = metrics_port_create(core->env, metrics, &core->node->host, core->handler);
    if (core->metrics)
        core->handler = metrics_port_handler(core->metrics);
    return core->metrics != NULL;
}

static bool start_transport(struct node_core *core)
{
    struct net_options options = {
        .settings = settings_for_net(core->node->config),
        .core = core->index,
        .core_count = core->node->core_count,
        .steering_key = core->node->steering_key,
        .nic = core->link.nic,
        .relay = &core->relay,
        .handler = core->handler,
    };

    if (!core->link.sockets) {
        core->relay.add = node_relay_add;
        core->net = net_create(core->env, &options);
        if (!core->net)
            return false;
    }
    core->transport = core->net ? net_transport(core->net) : &core->link.sockets->transport;
    edge_set_transport(core->edge, core->transport);
    if (core->metrics)
        metrics_port_set_transport(core->metrics, core->transport);
    return true;
}

static bool start_broker(struct node_core *core)
{
    struct node *node = core->node;
    struct channel *to_edges[MAX_CORES + 1];

    for (unsigned i = 0; i < node->core_count; i++)
        to_edges[i] = &node->cores[i].routes[ROUTE_FROM_BROKER].channel;
    to_edges[node->core_count] = &node->cores[NETWORK_CORE].routes[ROUTE_TO_LINKS].channel;
    store_line_init(&node->store_line, node->has_store ? &node->to_store : NULL);
    core->broker = broker_create(core->env, node->config, to_edges, node->core_count + 1);
    if (core->broker)
        rights_set_policy(core->broker, &node->host.rulebook.current->policy);
    core->admin = core->broker ? admin_create(core->env, core->broker, &node->host) : NULL;
    if (!core->admin || !links_join_broker(core))
        return false;
    if (!node->has_store)
        return true;
    channel_init_producer(&node->to_store, core->env->heap);
    channel_init_consumer(&node->from_store, core->env->heap);
    return broker_use_store(core->broker, &node->to_store);
}

struct node_core *node_core_create(struct node *node, unsigned index, struct env *env, struct node_link link)
{
    struct node_core *core = &node->cores[index];
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);

    core->env = env;
    core->link = link;
    if (node->config->log.level != node->host.rulebook.image->log.level && env->log->level != node->config->log.level)
        env->log->level = node->config->log.level;
    watch_init(core);
    core->load = load_from(env->now);
    LIST_FOR_EACH (cursor, &core->routes_out)
        channel_init_producer(&CONTAINER_OF(cursor, struct route, sender_link)->channel, env->heap);
    LIST_FOR_EACH (cursor, &core->routes_in)
        channel_init_consumer(&CONTAINER_OF(cursor, struct route, receiver_link)->channel, env->heap);

    if (start_edge(core, &reason) && start_handler(core) && links_prepare(core) && start_transport(core) &&
        (index != NETWORK_CORE || upkeep_start(core)) && links_start(core, &reason) &&
        (index != node->broker_core || start_broker(core)))
        return core;
    announce_refusal(env->log, &reason);
    return NULL;
}

static void destroy_core(struct node_core *core)
{
    if (!core->env)
        return;
    core->env->watch = NULL;
    links_destroy(core);
    if (core->admin)
        admin_destroy(core->admin);
    if (core->broker)
        broker_destroy(core->broker);
    if (core->edge)
        edge_destroy(core->edge);
    if (core->net)
        net_destroy(core->net);
    heap_free(core->env->heap, core->metrics);
    if (core->tls)
        tls_core_destroy(core->tls);
}

static void clear_channel(struct channel *channel, struct heap *heap)
{
    channel_init_consumer(channel, heap); /* its own consumer may never have started */
    channel_clear(channel);
}

void node_destroy(struct node *node)
{
    struct heap *heap = node->env->heap;

    node_close_host(node);
    upkeep_destroy(node);
    for (unsigned i = 0; i < node->core_count; i++)
        destroy_core(&node->cores[i]);
    for (unsigned i = 0; i < node->core_count; i++) {
        for (struct route *route = node->cores[i].routes; route < node->cores[i].routes + ROUTE_KINDS; route++)
            clear_channel(&route->channel, heap);
    }
    clear_channel(&node->to_store, heap);
    clear_channel(&node->from_store, heap);
    rulebook_close(&node->host.rulebook, node->env);
    heap_free(heap, node);
}
