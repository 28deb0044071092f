/* `clients`, `sessions` and `client`.
 *
 * The broker's part of each row is drafted first. An errand then asks the edges about the connections, and the
 * two parts are joined.
 */
#include "admin/commands.h"
#include "admin/search.h"
#include "edge/inspect.h"

/* A page ends with a bucket, so it can run over. */
#define ROWS_MAX        (2 * PAGE_ROWS)
#define DRAFT_MAX_BYTES (56 * KIB)
#define EDGE_PART_BYTES 200

#define LIST_TURNS_MAX 64

#define CLIENT_ID_SHOWN_BYTES 255
#define FILTER_SHOWN_BYTES    512
#define SUBSCRIPTIONS_BYTES   (8 * KIB)

struct listing {
    struct search search;
    const char *key;
    bool is_detailed;
    bool has_ended;
    unsigned turns;
    uint64_t skipped_subscriptions;

    size_t row_count;
    struct listed {
        size_t draft_end;
        bool is_online;
        struct caller connection;
        bool is_inspected;
        struct edge_view edge;
    } rows[ROWS_MAX];
    struct writer draft;
    uint8_t draft_memory[DRAFT_MAX_BYTES];
};

static void draft_subscription(struct writer *out, const struct subscription *subscription)
{
    uint8_t room[FILTER_SHOWN_BYTES];
    struct bytes filter = subscriptions_spell(subscription, room, sizeof room);
    struct bytes group = subscriptions_group_name(subscription);

    json_begin_object(out, NULL);
    if (group.size > 0)
        json_format(out, "filter", "$share/%.*s/%.*s", BYTES_ARG(group), BYTES_ARG(filter));
    else
        json_bytes(out, "filter", filter);
    json_unsigned(out, "qos", subscription->qos);
    json_end_object(out);
}

static void draft_details(struct listing *listing, const struct session *session, const struct session_view *view)
{
    struct writer *out = &listing->draft;
    const struct subscription_set *set = survey_subscriptions(session);
    const struct subscription *subscription = subscriptions_next(set, NULL);
    size_t limit_bytes = out->size + SUBSCRIPTIONS_BYTES;

    json_unsigned(out, "queued_bytes", view->queued_bytes);
    json_unsigned(out, "in_flight", view->in_flight);
    json_bool(out, "will", view->has_will);
    json_bool(out, "lagging", view->is_lagging);
    json_bool(out, "paused", view->is_paused);
    json_begin_array(out, "filters");
    for (uint64_t i = 0; subscription && out->size < limit_bytes && !out->failed; i++) {
        if (i >= listing->skipped_subscriptions)
            draft_subscription(out, subscription);
        subscription = subscriptions_next(set, subscription);
    }
    json_end_array(out);
}

static void draft_terms(struct writer *out, const struct session_view *view)
{
    json_bool(out, "connected", view->is_online);
    json_bool(out, "stored", view->is_stored);
    if (view->expiry_s == MQTT_SESSION_NEVER_EXPIRES)
        json_null(out, "expiry_s");
    else
        json_unsigned(out, "expiry_s", view->expiry_s);
}

static bool shows_connections(const struct listing *listing)
{
    return listing->search.is_online_only || listing->is_detailed;
}

/* The row's object is left open. */
static void draft_row(struct listing *listing, const struct session *session)
{
    static const char *const versions[] = {
        [MQTT_VERSION_3_1] = "3.1", [MQTT_VERSION_3_1_1] = "3.1.1", [MQTT_VERSION_5] = "5"};
    struct session_view view = survey_session(session);
    struct writer *out = &listing->draft;

    if (listing->row_count == ROWS_MAX) {
        out->failed = true;
        return;
    }
    json_begin_object(out, NULL);
    json_format(out, "name", "%s%.*s", realm_prefix(view.identity.realm), BYTES_ARG(view.identity.name));
    json_bytes(out, "client_id", bytes_first(view.client_id, CLIENT_ID_SHOWN_BYTES));
    json_string(out, "role", role_name(view.identity.role));
    if (!listing->search.is_online_only)
        draft_terms(out, &view);
    json_unsigned(out, "subscriptions", view.subscriptions);
    json_unsigned(out, "queued", view.queued);
    if (listing->is_detailed)
        draft_details(listing, session, &view);
    if (shows_connections(listing))
        json_string(out, "mqtt", view.is_online ? versions[view.version] : NULL);
    listing->rows[listing->row_count++] =
        (struct listed){out->size, view.is_online, view.connection, .is_inspected = false};
}

static bool inspect_rows(struct errand *errand, struct site *site)
{
    struct listing *listing = request_of_errand(errand)->state;

    for (struct listed *row = listing->rows; row < listing->rows + listing->row_count; row++) {
        if (row->is_online && row->connection.edge == site->index)
            row->is_inspected = edge_inspect(site->edge, row->connection.handle, &row->edge);
    }
    return true;
}

static void write_if_known(struct writer *out, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_unsigned(out, key, value);
    else
        json_null(out, key);
}

static void write_edge_part(struct writer *out, const struct listed *row, bool is_detailed)
{
    static const char *const transports[2][2] = {{"plain", "ws"}, {"tls", "wss"}};
    const struct edge_view *edge = &row->edge;
    bool is_known = row->is_inspected;

    json_string(out, "address", is_known ? endpoint_text(&edge->peer).text : NULL);
    json_string(out, "transport", is_known ? transports[edge->has_tls][edge->has_websocket] : NULL);
    write_if_known(out, "round_trip_us", is_known && edge->round_trip_us > 0, edge->round_trip_us);
    if (!is_detailed)
        return;
    write_if_known(out, "keep_alive_s", is_known, edge->keep_alive_s);
    write_if_known(out, "silent_s", is_known, edge->silence_ms / MS_PER_S);
    write_if_known(out, "unsent_bytes", is_known, edge->unsent_bytes);
    write_if_known(out, "core", is_known, row->connection.edge);
}

static void join(struct errand *errand)
{
    struct request *request = request_of_errand(errand);
    const struct listing *listing = request->state;
    struct writer *out = &request->out;
    size_t start = 0;

    json_begin_array(out, listing->key);
    for (const struct listed *row = listing->rows; row < listing->rows + listing->row_count; row++) {
        write_bytes(out, BYTES(listing->draft.data + start, row->draft_end - start));
        start = row->draft_end;
        if (shows_connections(listing))
            write_edge_part(out, row, listing->is_detailed);
        json_end_object(out);
    }
    json_end_array(out);
    if (listing->has_ended)
        json_null(out, "next");
    else
        search_write_cursor(out, &listing->search);
    out->failed |= listing->draft.failed;
    request_finish(request);
}

static bool is_page_done(const struct listing *listing)
{
    return listing->has_ended || listing->row_count >= PAGE_ROWS ||
           listing->draft.size + listing->row_count * EDGE_PART_BYTES >= RESULT_MAX_BYTES / 2;
}

static void draft_some(struct request *request)
{
    struct broker *broker = request->admin->broker;
    struct listing *listing = request->state;
    struct search *search = &listing->search;

    for (int i = 0; i < SEARCH_BUCKETS_PER_TURN && !is_page_done(listing); i++) {
        for (const struct session *session = NULL; (session = search_next(search, broker, session));)
            draft_row(listing, session);
        listing->has_ended = !search_advance(search, broker);
    }
    if (!is_page_done(listing) && (listing->is_detailed || ++listing->turns < LIST_TURNS_MAX))
        request_continue(request, draft_some);
    else if (listing->is_detailed && listing->row_count == 0 && !request_option(request, "--after", NULL))
        search_fail(search, request);
    else if (shows_connections(listing))
        request_send_errand(request, inspect_rows, join);
    else
        join(&request->errand);
}

static void begin_listing(struct request *request, const char *key, struct search search)
{
    struct listing *listing = request_state(request, sizeof *listing);

    if (!listing)
        return;
    listing->search = search;
    listing->key = key;
    listing->is_detailed = !search.is_pattern;
    listing->draft = writer_of(listing->draft_memory, sizeof listing->draft_memory);
    if (request_number_option(request, "--skip", UINT32_MAX, &listing->skipped_subscriptions) &&
        search_begin(&listing->search, request))
        draft_some(request);
}

static void run_clients(struct request *request)
{
    begin_listing(request, "clients", (struct search){.is_pattern = true, .is_online_only = true});
}

static void run_sessions(struct request *request)
{
    begin_listing(request, "sessions", (struct search){.is_pattern = true});
}

static void run_client(struct request *request)
{
    begin_listing(request, "client", (struct search){0});
}

const struct command client_list_commands[] = {
    {"clients", "[PATTERN] [--after CURSOR]", "lists the clients that are connected", .most_words = 1,
     .run = run_clients},
    {"sessions", "[PATTERN] [--after CURSOR]", "lists the sessions, with a connection or without", .most_words = 1,
     .run = run_sessions},
    {"client", "NAME [--client-id ID] [--skip SUBSCRIPTIONS] [--after CURSOR]",
     "a client's subscriptions, queue and round trip", .least_words = 1, .most_words = 1, .run = run_client},
    {0},
};
