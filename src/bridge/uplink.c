#include "bridge/uplink_state.h"

#define DIAL_TIMEOUT_S 10

/* The wait is between half of this and all of it, so that a fleet of brokers does not come back at once. */
#define FIRST_WAIT_MS 500u
#define MAX_WAIT_MS   30000u

/* A peer that accepts us and then drops us sooner than this is waited for ever longer, like one that refuses. */
#define STEADY_S 5

struct uplinks *uplinks_create(struct env *env, const struct uplinks_options *options)
{
    struct uplinks *uplinks = HEAP_NEW(env->heap, struct uplinks);

    if (uplinks) {
        uplinks->env = env;
        uplinks->options = *options;
        uplinks_init_handler(uplinks);
    }
    return uplinks;
}

struct stream_handler *uplinks_handler(struct uplinks *uplinks)
{
    return &uplinks->handler;
}

void uplinks_set_transport(struct uplinks *uplinks, struct transport *transport, struct datagrams *datagrams)
{
    uplinks->transport = transport;
    uplinks->datagrams = datagrams;
}

static struct uplink_target *target_of(struct uplink *uplink)
{
    return &uplink->targets[uplink->target_index];
}

static void enter(struct uplink *uplink, enum uplink_phase phase, struct instant deadline)
{
    uplink->phase = phase;
    uplink->deadline = deadline;
}

static void cancel_attempt(struct uplink *uplink)
{
    if (uplink->phase == UPLINK_DIALLING && uplink->dial.attempt)
        uplink->uplinks->transport->hang_up(uplink->uplinks->transport, &uplink->dial);
    lookup_cancel(&target_of(uplink)->lookup);
}

void uplink_drop(struct uplink *uplink, const char *format, ...)
{
    struct uplinks *uplinks = uplink->uplinks;
    struct writer reason = writer_of(uplink->failure, sizeof uplink->failure);
    va_list arguments;

    if (uplink->phase == UPLINK_WAITING || uplink->phase == UPLINK_DROPPED)
        return;
    va_start(arguments, format);
    write_format_list(&reason, format, arguments);
    va_end(arguments);
    writer_string(&reason);
    if (log_limit_allows(&uplinks->log_limit, uplinks->env->log, uplinks->env->now))
        log_warning(uplinks->env->log, "%s: %.*s: %s", uplink->settings.subject,
                    BYTES_ARG(uplink->settings.hosts[uplink->target_index]), uplink->failure);

    cancel_attempt(uplink);
    uplink->status.failures++;
    enter(uplink, UPLINK_DROPPED, uplinks->env->now);
}

static void take_answer(struct dial *dial, struct stream *stream)
{
    struct uplink *uplink = CONTAINER_OF(dial, struct uplink, dial);

    dial->attempt = NULL;
    if (stream)
        uplink_take_stream(uplink, stream);
    else
        uplink_drop(uplink, "%s refuses the connection, or cannot be reached", endpoint_text(&dial->peer).text);
}

static unsigned address_count(const struct uplink_target *target)
{
    return address_is_none(&target->host.address) ? target->lookup.count : 1;
}

static void dial(struct uplink *uplink)
{
    struct uplinks *uplinks = uplink->uplinks;
    const struct uplink_target *target = target_of(uplink);
    struct endpoint peer = {target->host.address, target->host.port};

    if (address_count(target) == 0) {
        uplink_drop(uplink, "%s", target->lookup.failure);
        return;
    }
    if (address_is_none(&peer.address))
        peer.address = target->lookup.addresses[uplink->address_index % target->lookup.count];
    uplink->status.peer = peer;
    uplink->dial = (struct dial){.peer = peer, .answered = take_answer};
    enter(uplink, UPLINK_DIALLING, instant_plus_s(uplinks->env->now, DIAL_TIMEOUT_S));
    if (!uplinks->transport->dial(uplinks->transport, &uplink->dial))
        uplink_drop(uplink, "there is no route to %s, or no memory", endpoint_text(&peer).text);
}

static void look_up(struct uplink *uplink)
{
    struct uplinks *uplinks = uplink->uplinks;
    struct uplink_target *target = target_of(uplink);
    const struct address *servers = NULL;

    enter(uplink, UPLINK_LOOKING_UP, NEVER);
    if (address_is_none(&target->host.address) && uplink->address_index == 0) {
        size_t count = uplinks->options.name_servers(uplinks->options.context, &servers);

        target->lookup.datagrams = uplinks->datagrams;
        lookup_start(&target->lookup, target->host.name, servers, uplinks->datagrams ? count : 0);
    }
}

/* Every address of every host is tried before a wait. */
static bool move_to_next_address(struct uplink *uplink)
{
    if (++uplink->address_index < address_count(target_of(uplink)))
        return true;
    uplink->address_index = 0;
    uplink->target_index = (uplink->target_index + 1) % uplink->settings.host_count;
    return uplink->target_index != 0;
}

static void clear_away(struct uplink *uplink)
{
    struct env *env = uplink->uplinks->env;
    bool had_opened = uplink->has_opened;
    uint32_t wait_ms = 0;

    uplink_release_stream(uplink);
    if (instant_reached(uplink->accepted_at, env->now) &&
        instant_reached(instant_plus_s(uplink->accepted_at, STEADY_S), env->now))
        uplink->backoff = 0;
    uplink->accepted_at = NEVER;
    if (uplink->stays || !move_to_next_address(uplink)) {
        wait_ms = MIN(FIRST_WAIT_MS << uplink->backoff, MAX_WAIT_MS);
        uplink->backoff += wait_ms < MAX_WAIT_MS;
        wait_ms -= random_u32(env->random) % (wait_ms / 2);
    }
    uplink->stays = false;
    enter(uplink, UPLINK_WAITING, instant_plus_ms(env->now, wait_ms));
    if (had_opened) {
        uplink->status.since = env->now;
        uplink->handler->closed(uplink->handler);
    }
}

static void run(struct uplink *uplink)
{
    struct lookup *lookup = &target_of(uplink)->lookup;
    bool is_due = instant_reached(uplink->deadline, uplink->uplinks->env->now);

    if (is_due && uplink->phase == UPLINK_WAITING)
        look_up(uplink);
    else if (is_due && uplink->phase == UPLINK_DIALLING)
        uplink_drop(uplink, "%s does not answer", endpoint_text(&uplink->dial.peer).text);
    else if (is_due && uplink->phase == UPLINK_HANDSHAKING)
        uplink_drop(uplink, "the TLS handshake takes too long");

    if (uplink->phase == UPLINK_LOOKING_UP) {
        lookup_run(lookup);
        if (!lookup_is_busy(lookup))
            dial(uplink);
    }
    if (uplink->phase == UPLINK_DROPPED)
        clear_away(uplink);
}

void uplinks_run(struct uplinks *uplinks)
{
    for (size_t i = 0; i < uplinks->count; i++)
        run(uplinks->items[i]);
}

void uplinks_stop(struct uplinks *uplinks)
{
    for (size_t i = 0; i < uplinks->count; i++) {
        if (uplinks->items[i]->phase == UPLINK_WAITING)
            continue;
        cancel_attempt(uplinks->items[i]);
        clear_away(uplinks->items[i]);
    }
}

void uplinks_flush(struct uplinks *uplinks)
{
    for (size_t i = 0; i < uplinks->count; i++)
        uplink_flush(uplinks->items[i]);
}

struct instant uplinks_deadline(const struct uplinks *uplinks)
{
    struct instant deadline = NEVER;

    for (size_t i = 0; i < uplinks->count; i++) {
        struct uplink *uplink = uplinks->items[i];

        deadline =
            instant_earlier(deadline, instant_earlier(uplink->deadline, lookup_deadline(&target_of(uplink)->lookup)));
    }
    return deadline;
}

static bool add_target(struct uplink *uplink, size_t index, struct writer *error)
{
    struct uplink_target *target = &uplink->targets[index];
    struct tls_client_settings tls = uplink->settings.tls;
    bool is_parsed = host_parse(uplink->settings.hosts[index], &target->host);

    ASSERT(is_parsed);
    lookup_init(&target->lookup, uplink->uplinks->env, NULL);
    if (uplink->settings.security == UPLINK_PLAIN)
        return true;
    if (tls.server_name.size == 0)
        tls.server_name = target->host.name;
    target->tls = tls_client_create(uplink->uplinks->options.tls, &tls, error);
    return target->tls != NULL;
}

struct uplink *uplink_add(struct uplinks *uplinks, const struct uplink_settings *settings,
                          struct uplink_handler *handler, struct writer *error)
{
    struct uplink *uplink =
        heap_alloc_zeroed(uplinks->env->heap, sizeof *uplink + settings->host_count * sizeof uplink->targets[0]);

    ASSERT(uplinks->count < UPLINKS_MAX && settings->host_count >= 1 && settings->host_count <= UPLINK_HOSTS_MAX);
    if (!uplink) {
        write_format(error, "there is too little memory");
        return NULL;
    }
    uplink->uplinks = uplinks;
    uplink->handler = handler;
    uplink->settings = *settings;
    uplink->accepted_at = NEVER;
    uplink->status.since = uplinks->env->now;
    uplinks->items[uplinks->count++] = uplink;
    for (size_t i = 0; i < settings->host_count; i++) {
        if (!add_target(uplink, i, error)) {
            uplink->deadline = NEVER; /* It is freed with the others. */
            return NULL;
        }
    }
    return uplink;
}

void uplinks_destroy(struct uplinks *uplinks)
{
    for (size_t i = 0; i < uplinks->count; i++) {
        struct uplink *uplink = uplinks->items[i];

        cancel_attempt(uplink);
        uplink_release_stream(uplink);
        for (size_t j = 0; j < uplink->settings.host_count; j++) {
            if (uplink->targets[j].tls)
                tls_client_destroy(uplink->targets[j].tls);
        }
        heap_free(uplinks->env->heap, uplink);
    }
    heap_free(uplinks->env->heap, uplinks);
}

void uplink_note_accepted(struct uplink *uplink)
{
    uplink->accepted_at = uplink->uplinks->env->now;
}

void uplink_note_steady(struct uplink *uplink)
{
    uplink->backoff = 0;
}

void uplink_stay(struct uplink *uplink)
{
    uplink->stays = true;
}

struct uplink_status uplink_status(const struct uplink *uplink)
{
    struct uplink_status status = uplink->status;

    status.is_open = uplink->phase == UPLINK_OPEN;
    status.last_failure = uplink->failure;
    return status;
}
