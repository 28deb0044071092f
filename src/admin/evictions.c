/* `kick` and `sessions delete`. Neither touches the connection that asks, which is owed a result, or the queue of a
 * backbone that is running. A bridge that is configured is left with an empty queue. */
#include "admin/commands.h"
#include "admin/search.h"
#include "broker/acl.h"
#include "broker/bridge_queues.h"
#include "config/bridges.h"

/* Each may publish a will. */
#define EVICTIONS_PER_TURN 16

#define RETRY_MS 10

struct eviction {
    struct search search;
    uint64_t count;
    size_t bridge;                /* whose queue is being emptied, or NO_BRIDGE */
    bool is_emptied[BRIDGES_MAX]; /* so its session is a new one */
};

static bool is_caller(const struct request *request, const struct session_view *view)
{
    return view->is_online && view->connection.edge == request->caller.edge &&
           view->connection.handle.slot == request->caller.handle.slot &&
           view->connection.handle.generation == request->caller.handle.generation;
}

static struct session *find_victim(struct request *request, struct session_view *view)
{
    struct eviction *eviction = request->state;
    struct session *session = NULL;

    while ((session = search_next(&eviction->search, request->admin->broker, session))) {
        *view = survey_session(session);

        size_t bridge = bridge_queue_index(request->admin->broker, &view->identity);

        if (bridge != NO_BRIDGE && eviction->is_emptied[bridge])
            continue;
        if (!is_caller(request, view) && !(view->is_online && identity_is_relay(&view->identity)))
            break;
    }
    return session;
}

static void conclude(struct request *request)
{
    const struct eviction *eviction = request->state;
    bool is_kick = eviction->search.is_online_only;

    if (eviction->count == 0) {
        search_fail(&eviction->search, request);
        return;
    }
    json_unsigned(&request->out, is_kick ? "closed" : "deleted", eviction->count);
    json_format(&request->out, "message", is_kick ? "Closed %llu connection%s." : "Deleted %llu session%s.",
                (unsigned long long)eviction->count, eviction->count == 1 ? "" : "s");
    if (is_kick)
        request_finish(request);
    else
        request_finish_when_stored(request);
}

/* False if it must be tried again. A session that is ending already has been counted, or needs no deleting. */
static bool evict(struct request *request, struct session *session, const struct session_view *view)
{
    struct eviction *eviction = request->state;
    size_t bridge = bridge_queue_index(request->admin->broker, &view->identity);
    bool is_gone = true;

    if (eviction->search.is_online_only)
        survey_kick(request->admin->broker, session);
    else if (bridge != NO_BRIDGE)
        eviction->bridge = bridge;
    else
        is_gone = survey_end_session(request->admin->broker, session);
    eviction->count += view->is_online || (is_gone && view->expiry_s > 0);
    return is_gone;
}

/* False if it must be tried again. */
static bool empty_bridge(struct request *request)
{
    struct eviction *eviction = request->state;

    if (eviction->bridge == NO_BRIDGE)
        return true;
    eviction->is_emptied[eviction->bridge] = true;
    if (!bridge_queue_empty(request->admin->broker, eviction->bridge))
        return false;
    eviction->bridge = NO_BRIDGE;
    return true;
}

static void evict_some(struct request *request)
{
    struct eviction *eviction = request->state;
    unsigned evictions = 0;

    for (int i = 0; i < SEARCH_BUCKETS_PER_TURN && evictions < EVICTIONS_PER_TURN; i++) {
        struct session_view view;
        bool is_ready = empty_bridge(request);
        struct session *victim = is_ready ? find_victim(request, &view) : NULL;

        if (!is_ready || (victim && !evict(request, victim, &view))) {
            request_continue_at(request, evict_some, instant_plus_ms(request->admin->env->now, RETRY_MS));
            return;
        }
        evictions += victim != NULL;
        if (!victim && !search_advance(&eviction->search, request->admin->broker)) {
            conclude(request);
            return;
        }
    }
    request_continue(request, evict_some);
}

static void begin_eviction(struct request *request, bool is_kick)
{
    struct eviction *eviction = request_state(request, sizeof *eviction);

    if (!eviction)
        return;
    eviction->search.is_online_only = is_kick;
    eviction->bridge = NO_BRIDGE;
    if (search_begin(&eviction->search, request))
        evict_some(request);
}

static void run_kick(struct request *request)
{
    begin_eviction(request, true);
}

static void run_sessions_delete(struct request *request)
{
    begin_eviction(request, false);
}

const struct command eviction_commands[] = {
    {"kick", "NAME [--client-id ID]", "closes a client's connections; it may come back", .least_words = 1,
     .most_words = 1, .changes = true, .run = run_kick},
    {"sessions delete", "NAME [--client-id ID]", "ends a client's sessions, with their subscriptions and queues",
     .least_words = 1, .most_words = 1, .changes = true, .run = run_sessions_delete},
    {0},
};
