#include "bridge/uplink_state.h"

#define HANDSHAKE_TIMEOUT_S 30
#define NO_MEMORY           "there is too little memory"

static struct heap *heap_of(const struct uplink *uplink)
{
    return uplink->uplinks->env->heap;
}

static uint8_t *extend_stream(struct tls_sink *sink, size_t size)
{
    struct uplink *uplink = CONTAINER_OF(sink, struct uplink, sink);
    struct transport *transport = uplink->uplinks->transport;

    return transport->extend(transport, uplink->stream, size);
}

static void become_open(struct uplink *uplink)
{
    uplink->phase = UPLINK_OPEN;
    uplink->deadline = NEVER;
    uplink->has_opened = true;
    uplink->status.peer_has_hung_up = false;
    uplink->status.since = uplink->uplinks->env->now;
    uplink->handler->opened(uplink->handler);
}

void uplink_start_tls(struct uplink *uplink)
{
    uplink_flush(uplink);
    if (uplink->phase == UPLINK_DROPPED)
        return;
    uplink->phase = UPLINK_HANDSHAKING;
    uplink->deadline = instant_plus_s(uplink->uplinks->env->now, HANDSHAKE_TIMEOUT_S);
    uplink->handshake = tls_client_connect(uplink->targets[uplink->target_index].tls, NULL, &uplink->sink);
    if (!uplink->handshake)
        uplink_drop(uplink, NO_MEMORY);
}

void uplink_take_stream(struct uplink *uplink, struct stream *stream)
{
    struct uplink **slot = uplink->uplinks->items;

    while (*slot != uplink)
        slot++;
    stream->owner = slot;
    uplink->stream = stream;
    uplink->sink.extend = extend_stream;
    if (uplink->settings.security == UPLINK_TLS)
        uplink_start_tls(uplink);
    else
        become_open(uplink);
}

static void shake_hands(struct uplink *uplink, struct bytes *input)
{
    enum tls_progress progress = tls_handshake_feed(uplink->handshake, input, &uplink->sink);
    char memory[UPLINK_FAILURE_MAX];
    struct writer reason = writer_of(memory, sizeof memory);

    if (progress == TLS_NEED_MORE)
        return;
    if (progress != TLS_DONE) {
        tls_handshake_failure(uplink->handshake, &reason);
        uplink_drop(uplink, "TLS is refused: %s", writer_string(&reason));
        return;
    }
    uplink->records = tls_handshake_take_records(uplink->handshake);
    tls_handshake_free(uplink->handshake);
    uplink->handshake = NULL;
    if (uplink->records)
        become_open(uplink);
    else
        uplink_drop(uplink, NO_MEMORY);
}

static void drop_for_record(struct uplink *uplink, enum tls_progress progress, const struct tls_record *record)
{
    uplink->status.peer_has_hung_up = progress == TLS_CLOSED;
    if (progress == TLS_CLOSED)
        uplink_drop(uplink, "the peer has closed the connection");
    else if (record->failure == TLS_FAILURE_PEER_ALERT)
        uplink_drop(uplink, "the peer refuses us: %s", tls_alert_text(tls_record_alert(record)));
    else
        uplink_drop(uplink, "%s", record->failure == TLS_FAILURE_NO_MEMORY ? NO_MEMORY : "a TLS record is wrong");
}

static void read_records(struct uplink *uplink, struct bytes data)
{
    if (data.size > 0 && !buffer_append(&uplink->input, heap_of(uplink), data))
        uplink_drop(uplink, NO_MEMORY);
    while (uplink->phase == UPLINK_OPEN && buffer_size(&uplink->input) > 0) {
        struct tls_record record;
        enum tls_progress progress = tls_read(uplink->uplinks->options.tls, uplink->records,
                                              buffer_data(&uplink->input), buffer_size(&uplink->input), &record);

        if (progress == TLS_NEED_MORE)
            return;
        if (progress != TLS_DONE) {
            drop_for_record(uplink, progress, &record);
            return;
        }
        if (record.plaintext_size > 0)
            uplink->handler->received(uplink->handler, BYTES(record.plaintext, record.plaintext_size));
        buffer_consume(&uplink->input, heap_of(uplink), record.size);
    }
}

static void take_bytes(struct uplink *uplink, struct bytes data)
{
    if (uplink->phase == UPLINK_HANDSHAKING)
        shake_hands(uplink, &data);
    if (uplink->phase == UPLINK_OPEN && uplink->records)
        read_records(uplink, data);
    else if (uplink->phase == UPLINK_OPEN)
        uplink->handler->received(uplink->handler, data);
}

uint8_t *uplink_extend(struct uplink *uplink, size_t size)
{
    uint8_t *room = uplink->phase == UPLINK_OPEN ? buffer_extend(&uplink->output, heap_of(uplink), size) : NULL;

    if (!room && uplink->phase == UPLINK_OPEN)
        uplink_drop(uplink, NO_MEMORY);
    return room;
}

void uplink_write(struct uplink *uplink, struct bytes data)
{
    uint8_t *room = data.size > 0 ? uplink_extend(uplink, data.size) : NULL;

    if (room)
        bytes_copy(room, data);
}

static bool send_plain(struct uplink *uplink, struct bytes data)
{
    for (; data.size > 0; data = bytes_after(data, MIN(data.size, STREAM_MAX_EXTEND))) {
        struct bytes part = bytes_first(data, STREAM_MAX_EXTEND);
        uint8_t *room = extend_stream(&uplink->sink, part.size);

        if (!room)
            return false;
        bytes_copy(room, part);
    }
    return true;
}

void uplink_flush(struct uplink *uplink)
{
    struct bytes data = buffer_bytes(&uplink->output);

    if (!uplink->stream || data.size == 0)
        return;
    if (uplink->records ? !tls_write(uplink->uplinks->options.tls, uplink->records, data, &uplink->sink)
                        : !send_plain(uplink, data))
        uplink_drop(uplink, NO_MEMORY);
    buffer_clear(&uplink->output, heap_of(uplink));
}

size_t uplink_queued(const struct uplink *uplink)
{
    struct transport *transport = uplink->uplinks->transport;

    return buffer_size(&uplink->output) + (uplink->stream ? transport->queued(transport, uplink->stream) : 0);
}

void uplink_set_paused(struct uplink *uplink, bool paused)
{
    if (uplink->stream)
        uplink->uplinks->transport->set_paused(uplink->uplinks->transport, uplink->stream, paused);
}

void uplink_release_stream(struct uplink *uplink)
{
    struct uplinks *uplinks = uplink->uplinks;

    uplink_flush(uplink);
    if (uplink->stream && uplink->records)
        tls_write_close(uplinks->options.tls, uplink->records, &uplink->sink);
    if (uplink->stream)
        uplinks->transport->close(uplinks->transport, uplink->stream);
    if (uplink->handshake)
        tls_handshake_free(uplink->handshake);
    if (uplink->records)
        tls_records_free(uplinks->options.tls, uplink->records);
    buffer_clear(&uplink->input, heap_of(uplink));
    buffer_clear(&uplink->output, heap_of(uplink));
    uplink->stream = NULL;
    uplink->handshake = NULL;
    uplink->records = NULL;
    uplink->has_opened = false;
}

/* The rest stands between the transport and its other handler. */

static struct stream_handler *others_of(struct stream_handler *handler)
{
    return CONTAINER_OF(handler, struct uplinks, handler)->options.others;
}

/* NULL if the stream is another's. */
static struct uplink *owner_of(struct stream_handler *handler, const struct stream *stream)
{
    struct uplinks *uplinks = CONTAINER_OF(handler, struct uplinks, handler);

    return (uintptr_t)stream->owner - (uintptr_t)uplinks->items < sizeof uplinks->items
               ? *(struct uplink **)stream->owner
               : NULL;
}

static enum admission admit(struct stream_handler *handler, uint16_t port, const struct endpoint *peer)
{
    return others_of(handler)->admit(others_of(handler), port, peer);
}

static bool opened(struct stream_handler *handler, struct stream *stream, uint16_t port, const struct endpoint *peer)
{
    return others_of(handler)->opened(others_of(handler), stream, port, peer);
}

static void received(struct stream_handler *handler, struct stream *stream, uint8_t *data, size_t size)
{
    struct uplink *uplink = owner_of(handler, stream);

    if (uplink)
        take_bytes(uplink, BYTES(data, size));
    else
        others_of(handler)->received(others_of(handler), stream, data, size);
}

static void drained(struct stream_handler *handler, struct stream *stream)
{
    if (!owner_of(handler, stream))
        others_of(handler)->drained(others_of(handler), stream);
}

static void ended(struct stream_handler *handler, struct stream *stream, enum stream_end why)
{
    static const char *const causes[] = {
        [STREAM_END_OF_INPUT] = "the peer has closed the connection",
        [STREAM_RESET] = "the connection was reset",
        [STREAM_TIMED_OUT] = "the peer no longer answers",
    };
    struct uplink *uplink = owner_of(handler, stream);

    if (!uplink) {
        others_of(handler)->ended(others_of(handler), stream, why);
        return;
    }
    if (why != STREAM_END_OF_INPUT)
        uplink->stream = NULL;
    uplink->status.peer_has_hung_up |= why != STREAM_TIMED_OUT;
    uplink_drop(uplink, "%s", causes[why]);
}

void uplinks_init_handler(struct uplinks *uplinks)
{
    uplinks->handler = (struct stream_handler){admit, opened, received, drained, ended};
}
