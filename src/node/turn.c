/* One turn of a core. With a single core, a PUBLISH that arrives in a turn leaves in the same one:
 *
 *     receive ▸ edge ▸ broker ▸ edge ▸ send
 */
#include "backbone/line.h"
#include "broker/rights.h"
#include "mqtt/packet.h"
#include "node/internal.h"

#define NOTES_PER_TURN 4096 /* from each route */

/* A note from the broker is only copied, and the broker can make this many in a turn. */
#define FAN_OUT_NOTES_PER_TURN 16384
#define MAX_TURNS_GATHERED     3

/* Frames have no credit, so they are dropped once this much waits for a core that is not running. */
#define MAX_RELAY_BACKLOG (1 * MIB)

/* Nothing wakes a sender when its ring has room again. */
#define BACKLOG_RETRY_MS 1

uint8_t *node_relay_add(struct net_relay *relay, unsigned to_core, size_t size)
{
    struct node_core *core = CONTAINER_OF(relay, struct node_core, relay);
    struct route *route = to_core == NETWORK_CORE ? &core->routes[ROUTE_TO_NETWORK]
                                                  : &core->node->cores[to_core].routes[ROUTE_FROM_NETWORK];

    ASSERT(route->sender == core);
    if (route->relay_backlog > MAX_RELAY_BACKLOG)
        return NULL;
    route->relay_backlog += size;
    return channel_add(&route->channel, NOTE_NETWORK, (struct handle){0}, size);
}

static void deliver_to_broker(struct node_core *core, unsigned edge, const struct note *note)
{
    _Alignas(struct note) uint8_t memory[sizeof *note + 1];
    struct note *fault = (struct note *)memory;

    watch_handler_ended(core->env, HANDLER_TURN);
    broker_take_note(core->broker, edge, note);
    if (LIKELY(!watch_handler_ended(core->env, HANDLER_PACKETS)))
        return;
    *fault = (struct note){.size = 1, .slot = note->slot, .generation = note->generation, .type = NOTE_FAULT};
    fault->body[0] = MQTT_IMPLEMENTATION_ERROR;
    broker_take_note(core->broker, edge, fault);
}

static void deliver(struct node_core *core, const struct route *route, struct note *note)
{
    if (route->kind == ROUTE_TO_BROKER)
        deliver_to_broker(core, route->sender->index, note);
    else if (route->kind == ROUTE_FROM_BROKER)
        edge_take_note(core->edge, note);
    else if (route->kind == ROUTE_FROM_LINKS && note->slot == LINE_SLOT)
        backbone_take_note(core->links.backbone, note);
    else if (route->kind == ROUTE_FROM_LINKS)
        deliver_to_broker(core, core->node->core_count, note);
    else if (route->kind == ROUTE_TO_LINKS)
        links_take_note(core, note);
    else
        net_take_relayed(core->net, route->sender->index, note->body, note->size);
}

/* Returns the number of notes. */
static unsigned drain_routes(struct node_core *core, enum route_kind kind)
{
    int limit = kind == ROUTE_FROM_BROKER ? FAN_OUT_NOTES_PER_TURN : NOTES_PER_TURN;
    unsigned count = 0;

    LIST_FOR_EACH (cursor, &core->routes_in) {
        struct route *route = CONTAINER_OF(cursor, struct route, receiver_link);
        struct note *note;

        for (int i = 0; route->kind == kind && i < limit && (note = channel_receive(&route->channel)); i++) {
            deliver(core, route, note);
            count++;
        }
    }
    return count;
}

static void flush_routes(struct node_core *core)
{
    struct node_platform *platform = core->node->platform;

    LIST_FOR_EACH (cursor, &core->routes_out) {
        struct route *route = CONTAINER_OF(cursor, struct route, sender_link);

        if (channel_has_backlog(&route->channel) && channel_flush(&route->channel) &&
            doorbell_ring(&route->receiver->doorbell))
            platform->wake(platform, route->receiver->index);
        if (!channel_has_backlog(&route->channel))
            route->relay_backlog = 0;
    }
}

static bool talks_to_store(const struct node_core *core)
{
    return core->broker && core->node->has_store;
}

void node_wake_broker(struct node *node)
{
    if (doorbell_ring(&node->cores[node->broker_core].doorbell))
        node->platform->wake(node->platform, node->broker_core);
}

static void flush_to_store(struct node *node)
{
    if (node->has_store && channel_flush(&node->to_store))
        node->platform->wake_store(node->platform);
}

bool node_finish(struct node *node)
{
    struct node_core *core = &node->cores[node->broker_core];

    if (!talks_to_store(core) || !core->is_serving)
        return true;
    admin_finish(core->admin);
    broker_finish(core->broker);
    flush_to_store(node);
    return !channel_has_backlog(&node->to_store);
}

static bool run_broker(struct node_core *core)
{
    struct node *node = core->node;
    const struct note *note;
    bool worked = false;

    if (UNLIKELY(rights_are_under_review(core->broker))) {
        broker_run(core->broker);
        watch_handler_ended(core->env, HANDLER_ERRAND);
        return true;
    }
    for (int i = 0; node->has_store && i < NOTES_PER_TURN && (note = channel_receive(&node->from_store)); i++) {
        if (note->type == NOTE_REPLY)
            store_line_take_reply(&node->store_line, note);
        else
            broker_take_store_note(core->broker, note);
        worked = true;
    }
    watch_handler_ended(core->env, HANDLER_ERRAND);
    if (node->config->bridge.count > 0 || core->links.backbone)
        worked |= drain_routes(core, ROUTE_FROM_LINKS) > 0;
    worked |= drain_routes(core, ROUTE_TO_BROKER) > 0;
    admin_run(core->admin);
    if (core->links.backbone)
        backbone_run(core->links.backbone);
    watch_handler_ended(core->env, HANDLER_ERRAND);
    broker_run(core->broker);
    flush_to_store(node);
    return worked;
}

static bool receive(struct node_core *core)
{
    if (core->link.sockets)
        return core->link.sockets->poll(core->link.sockets, core->handler);

    bool had_frames = net_poll(core->net);
    bool had_relayed = drain_routes(core, core->index == NETWORK_CORE ? ROUTE_TO_NETWORK : ROUTE_FROM_NETWORK);

    return had_frames || had_relayed;
}

/* In a wide fan-out, one turn has only a little for each connection. A few turns then share their records and segments.
 */
static bool pass_on_output(struct node_core *core)
{
    unsigned count = drain_routes(core, ROUTE_FROM_BROKER);

    if (count < NOTES_PER_TURN || ++core->turns_gathered == MAX_TURNS_GATHERED) {
        core->turns_gathered = 0;
        edge_flush(core->edge);
    }
    if (core->links.uplinks) {
        count += drain_routes(core, ROUTE_TO_LINKS);
        links_flush(core);
    }
    return count > 0;
}

static void send(struct node_core *core)
{
    if (core->link.sockets)
        core->link.sockets->flush(core->link.sockets);
    else
        net_flush(core->net);
}

static void announce_when_ready(struct node_core *core)
{
    struct node *node = core->node;

    if (core->is_serving || (core->net && !net_is_up(core->net)) || (core->broker && !broker_is_ready(core->broker)))
        return;
    if (core->links.bridges && !bridges_are_enrolled(core->links.bridges))
        return;
    core->is_serving = true;
    if (atomic_fetch_add(&node->cores_serving, 1) + 1 < node->core_count)
        return;

    for (size_t i = 0; i < node->gate->listener_count; i++) {
        const struct config_listener *listener = &node->gate->listeners[i];

        log_info(core->env->log, "edge: port %u serves MQTT%s %s TLS", *listener->port,
                 listener->websocket ? " over WebSocket" : "", listener->tls ? "with" : "without");
    }
    if (core->metrics)
        log_info(core->env->log, "admin: port %u serves /metrics and /health", node->config->metrics.port);
    if (!node->has_store)
        log_warning(core->env->log,
                    "broker: NOT DURABLE: there is no disk, so sessions and retained messages are kept in memory only");
    log_announce(core->env->log, "KEELMQ READY");
    if (node->platform->ready)
        node->platform->ready(node->platform);
}

bool node_core_turn(struct node_core *core)
{
    bool worked;

    doorbell_disarm(&core->doorbell);
    watch_begin_turn(core);
    load_note_turn(&core->load, core->env->now);
    if (UNLIKELY(errands_await(&core->node->host.errands, core->index)))
        node_serve_errand(core);
    if (instant_reached(core->tls_maintenance, core->env->now))
        core->tls_maintenance = tls_core_maintain(core->tls);
    watch_handler_ended(core->env, HANDLER_ERRAND);

    worked = receive(core);
    flush_routes(core); /* before a handshake step can keep the other cores waiting */
    edge_run(core->edge, worked);
    if (core->metrics)
        metrics_port_run(core->metrics);
    upkeep_run(core);
    if (core->links.uplinks)
        links_run(core);
    watch_handler_ended(core->env, HANDLER_TURN);
    if (core->broker) {
        flush_routes(core);
        worked |= run_broker(core);
        flush_routes(core);
    }
    worked |= pass_on_output(core);
    send(core);
    flush_routes(core);
    watch_handler_ended(core->env, HANDLER_TURN);

    announce_when_ready(core);
    return worked;
}

struct instant node_core_prepare_sleep(struct node_core *core)
{
    struct instant now = core->env->now;
    struct instant deadline = instant_earlier(edge_deadline(core->edge), core->tls_maintenance);

    if (core->net)
        deadline = instant_earlier(deadline, net_deadline(core->net));
    if (core->metrics)
        deadline = instant_earlier(deadline, metrics_port_deadline(core->metrics));
    if (core->links.uplinks)
        deadline = instant_earlier(deadline, links_deadline(core));
    if (core->broker)
        deadline = instant_earlier(deadline, broker_deadline(core->broker));
    if (core->links.backbone)
        deadline = instant_earlier(deadline, backbone_deadline(core->links.backbone));
    LIST_FOR_EACH (cursor, &core->routes_out) {
        if (channel_has_backlog(&CONTAINER_OF(cursor, struct route, sender_link)->channel))
            deadline = instant_earlier(deadline, instant_plus_ms(now, BACKLOG_RETRY_MS));
    }
    if (talks_to_store(core) && channel_has_backlog(&core->node->to_store))
        deadline = instant_earlier(deadline, instant_plus_ms(now, BACKLOG_RETRY_MS));
    if (instant_reached(deadline, now))
        return now;

    doorbell_arm(&core->doorbell);
    LIST_FOR_EACH (cursor, &core->routes_in) {
        if (channel_has_notes(&CONTAINER_OF(cursor, struct route, receiver_link)->channel))
            return now;
    }
    if (errands_await(&core->node->host.errands, core->index) ||
        (talks_to_store(core) && channel_has_notes(&core->node->from_store)))
        return now;
    deadline = instant_earlier(deadline, upkeep_deadline(core));
    if (core->admin)
        deadline = instant_earlier(deadline, admin_deadline(core->admin));
    if (instant_reached(deadline, now))
        return now;
    core->load.may_have_slept = true;
    watch_note_sleep(core, deadline);
    return deadline;
}
