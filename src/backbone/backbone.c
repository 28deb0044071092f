#include "backbone/state.h"

#define TOPIC_QUOTED_MAX 96

/* Of a NATS message's size limit, for its headers. */
#define HEADERS_BYTES 128

struct backbone *backbone_create(struct env *env, const struct config_backbone *config, struct broker *broker,
                                 struct registrar *registrar, struct channel *to_carrier)
{
    struct backbone *backbone = HEAP_NEW(env->heap, struct backbone);

    if (!backbone)
        return NULL;
    backbone->relay.leaves_to_others = claims_leave_to_others;
    backbone->relay.arrived = arrivals_note;
    backbone->relay.holds_restored_wills = true;
    backbone->env = env;
    backbone->config = config;
    backbone->broker = broker;
    backbone->registrar = registrar;
    backbone->to_carrier = to_carrier;
    backbone->sender.caught_up.time = env->now;
    backbone->mirror.applied = 1;
    random_fill(env->random, &backbone->boot, sizeof backbone->boot);
    backbone->claims.dice = backbone->boot;
    relay_open(broker, &backbone->relay);
    return backbone;
}

void backbone_destroy(struct backbone *backbone)
{
    struct heap *heap = backbone->env->heap;

    mirror_clear(backbone);
    for (size_t stream = 0; stream < LINE_STREAMS; stream++)
        buffer_clear(&backbone->inboxes[stream].entries, heap);
    for (size_t peer = 0; peer < NODES_MAX; peer++)
        buffer_clear(&backbone->peers[peer].claims, heap);
    buffer_clear(&backbone->sender.batch, heap);
    buffer_clear(&backbone->arrivals.items, heap);
    heap_free(heap, (void *)backbone->claims.sorted);
    relay_close(backbone->broker);
    heap_free(heap, backbone);
}

void backbone_log(struct backbone *backbone, enum log_level level, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    if (!log_limit_allows(&backbone->log_limit, backbone->env->log, backbone->env->now))
        return;
    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    log_line(backbone->env->log, level, "backbone: %s", writer_string(&text));
}

void backbone_drop_unreadable(struct backbone *backbone, const struct line_note *note)
{
    backbone->counts.dropped++;
    backbone_log(backbone, LOG_WARNING,
                 "record %llu of the %s cannot be read, and is left out. A later release or another program wrote it.",
                 (unsigned long long)note->position.sequence, note->stream == LINE_LOG ? "log" : "state");
}

struct wire_message backbone_message_of(const struct backbone *backbone, const struct publication *publication)
{
    bool expires = publication->expires.us != NEVER.us;

    return (struct wire_message){
        .qos = publication->qos,
        .retain = publication->retain,
        .expires_us = expires ? (uint64_t)MAX((int64_t)publication->expires.us + backbone->clock_offset_us, 1) : 0,
        .content = publication->content,
    };
}

/* Both nodes err towards an earlier expiry, so that crossing never lengthens a life (MQTT-3.3.2-6). */
bool backbone_publication_of(struct backbone *backbone, const struct wire_message *message, struct publication *out)
{
    int64_t expires_us = MAX((int64_t)message->expires_us - backbone->clock_offset_us - backbone->clock_doubt_us, 0);
    struct instant latest = instant_plus_s(backbone->env->now, UINT32_MAX);

    *out = (struct publication){
        .content = message->content,
        .qos = message->qos,
        .retain = message->retain,
        .expires = message->expires_us > 0 ? instant_earlier((struct instant){(uint64_t)expires_us}, latest) : NEVER,
    };
    if (relay_accepts(backbone->broker, out))
        return true;
    backbone->counts.dropped++;
    backbone_log(
        backbone, LOG_WARNING,
        "\"%.*s\" is left out: it is outside backbone.filters or above [limits] here. Give all nodes the same.",
        BYTES_ARG(bytes_first(message->content.topic, TOPIC_QUOTED_MAX)));
    return false;
}

void backbone_take_note(struct backbone *backbone, const struct note *note)
{
    struct line_note line;

    line_parse(note_body(note), &line);
    if (line.type == LINE_UP) {
        backbone->is_up = true;
        backbone->record_limit = (size_t)MAX(line.amount, (uint64_t)2 * HEADERS_BYTES) - HEADERS_BYTES;
        backbone->sender.batch_limit = SIZE_MAX;
        backbone->beat.next = backbone->env->now;
    } else if (line.type == LINE_DOWN) {
        backbone->is_up = false;
        backbone->relay.is_linked = false;
    } else if (line.type == LINE_OPENED || line.type == LINE_REPLACED || line.type == LINE_RECORD) {
        inbox_add(backbone, &line, note_body(note));
    } else if (line.kind == WIRE_BEAT) {
        backbone->beat.is_open = false;
        backbone->beat.stored_sequence = line.position.sequence;
    } else {
        sender_take_answer(backbone, &line);
    }
}

static bool start(struct backbone *backbone)
{
    if (!relay_start(backbone->broker))
        return false;
    backbone->has_started = true;
    backbone->sender.floor = kept(backbone, RELAY_FLOOR);
    peers_start(backbone);
    arrivals_start(backbone);
    receiver_start(backbone);
    mirror_start(backbone);
    return true;
}

void backbone_run(struct backbone *backbone)
{
    static void (*const jobs[])(struct backbone *) = {mirror_run, receiver_run, sender_run, peers_run};

    if (!backbone->has_started && !start(backbone))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        relay_begin_work(backbone->broker);
        jobs[i](backbone);
    }
    for (enum line_stream stream = 0; stream < LINE_STREAMS; stream++)
        inbox_flush(backbone, stream);
    arrivals_release_wills(backbone);
}

bool backbone_is_draining(const struct backbone *backbone)
{
    return backbone->relay.is_linked && (relay_queue(backbone->broker).count > 0 || !peers_know_our_groups(backbone));
}

struct instant backbone_deadline(const struct backbone *backbone)
{
    struct instant deadline;

    if (!backbone->has_started)
        return broker_is_ready(backbone->broker) ? soon(backbone) : NEVER;
    deadline = instant_earlier(mirror_deadline(backbone), receiver_deadline(backbone));
    deadline = instant_earlier(deadline, instant_earlier(sender_deadline(backbone), peers_deadline(backbone)));
    if (inbox_owes_note(&backbone->inboxes[LINE_LOG]) || inbox_owes_note(&backbone->inboxes[LINE_STATE]))
        deadline = instant_earlier(deadline, soon(backbone));
    return deadline;
}

/* How long the first batch that waits has been in the log. */
static uint64_t incoming_lag_us(const struct backbone *backbone)
{
    int64_t now_us = (int64_t)backbone->env->now.us + backbone->clock_offset_us;
    const struct inbox *inbox = &backbone->inboxes[LINE_LOG];
    struct line_note note = {.position = inbox->accepted};
    struct bytes record;

    if ((!inbox_peek(inbox, &note, &record) && inbox_unread(backbone, LINE_LOG) == 0) || note.position.time_ns == 0)
        return 0;
    return (uint64_t)MAX(now_us - (int64_t)(note.position.time_ns / NS_PER_US), 0);
}

struct backbone_status backbone_status(const struct backbone *backbone)
{
    struct relay_queue queue = relay_queue(backbone->broker);
    struct backbone_status status = {
        .is_connected = backbone->relay.is_linked,
        .queued = queue.count,
        .queued_bytes = queue.bytes,
        .lag_us = incoming_lag_us(backbone),
        .counts = backbone->counts,
    };

    if (queue.count > 0)
        status.lag_us = MAX(status.lag_us, instant_us_between(backbone->sender.caught_up.time, backbone->env->now));
    for (enum line_stream stream = 0; stream < LINE_STREAMS; stream++)
        status.unread += inbox_unread(backbone, stream);
    if (!status.is_connected)
        return status;
    for (size_t peer = 0; peer < NODES_MAX; peer++) {
        status.nodes += peers_is_alive(backbone, peer);
        status.namesakes += peers_is_alive(backbone, peer) && backbone->peers[peer].has_our_name;
    }
    for (size_t i = 0; i < backbone->claims.count; i++) {
        const struct claim *claim = backbone->claims.sorted[i];

        status.group_members += peers_is_alive(backbone, claim->peer) ? claim->wire.members_online : 0;
    }
    return status;
}
