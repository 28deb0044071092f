#include "tests/unit/nats/rig.h"

#include <inttypes.h>

#include "tests/unit/support/test.h"

#define TURNS_MAX 100

static struct nats_rig *rig_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct nats_rig, transport);
}

static bool dial(struct transport *transport, struct dial *attempt)
{
    rig_of(transport)->dial = attempt;
    rig_of(transport)->peer = attempt->peer;
    attempt->attempt = transport;
    return true;
}

static void give_up(struct transport *transport, struct dial *attempt)
{
    require(rig_of(transport)->dial == attempt);
    rig_of(transport)->dial = NULL;
}

static struct nats_rig *owner_of(struct transport *transport, const struct stream *stream)
{
    require(stream == &rig_of(transport)->connection && rig_of(transport)->is_open);
    return rig_of(transport);
}

static uint8_t *extend(struct transport *transport, struct stream *stream, size_t size)
{
    struct nats_rig *rig = owner_of(transport, stream);

    return buffer_extend(&rig->sent, rig->fake->env.heap, size);
}

static size_t queued(struct transport *transport, struct stream *stream)
{
    return buffer_size(&owner_of(transport, stream)->sent);
}

static void close_stream(struct transport *transport, struct stream *stream)
{
    struct nats_rig *rig = owner_of(transport, stream);

    rig->is_open = false;
    buffer_clear(&rig->sent, rig->fake->env.heap);
}

static void note_up(struct nats_handler *handler)
{
    write_format(&CONTAINER_OF(handler, struct nats_rig, handler)->teller, "up ");
}

static void note_down(struct nats_handler *handler)
{
    write_format(&CONTAINER_OF(handler, struct nats_rig, handler)->teller, "down ");
}

static void note_opened(struct nats_reader *reader, bool is_replaced)
{
    write_format(&CONTAINER_OF(reader, struct nats_rig, reader)->teller, "%s ", is_replaced ? "replaced" : "opened");
}

static void note_delivered(struct nats_reader *reader, const struct nats_message *message)
{
    write_format(&CONTAINER_OF(reader, struct nats_rig, reader)->teller, "%" PRIu64 ":%.*s ", reader->position.sequence,
                 BYTES_ARG(bytes_first(message->payload, 16)));
}

void nats_rig_open(struct nats_rig *rig, struct fake_env *fake)
{
    static const struct bytes servers[] = {{(const uint8_t *)"192.0.2.1:4222", 14},
                                           {(const uint8_t *)"192.0.2.2:4222", 14}};

    *rig = (struct nats_rig){
        .fake = fake,
        .config = {.servers = {servers, ARRAY_SIZE(servers)}, .keep_alive_s = 10},
        .uplinks = uplinks_create(&fake->env, &(struct uplinks_options){0}),
        .handler = {note_up, note_down},
        .transport = {.dial = dial, .hang_up = give_up, .extend = extend, .queued = queued, .close = close_stream},
        .teller = writer_of(rig->story, sizeof rig->story),
    };
    uplinks_set_transport(rig->uplinks, &rig->transport, NULL);
    rig->nats = nats_create(&fake->env, &rig->config, rig->uplinks, &rig->handler, &rig->teller);
    require(rig->nats && rig->teller.size == 0);
    nats_rig_turn(rig);
}

void nats_rig_close(struct nats_rig *rig)
{
    uplinks_destroy(rig->uplinks);
    nats_destroy(rig->nats);
    require(!rig->is_open);
}

void nats_rig_read(struct nats_rig *rig, struct nats_position after)
{
    static const struct nats_reader_handler handler = {note_opened, note_delivered};

    nats_stream_start(&rig->stream, rig->nats,
                      &(struct nats_stream_settings){BYTES_OF("log"), BYTES_OF("log.>"), .replicas = 3,
                                                     .max_age_s = 3600, .duplicate_window_s = 120});
    nats_reader_start(&rig->reader, &rig->stream, after, &handler);
    nats_rig_turn(rig);
}

static struct instant deadline_of(const struct nats_rig *rig)
{
    return instant_earlier(nats_deadline(rig->nats), uplinks_deadline(rig->uplinks));
}

void nats_rig_turn(struct nats_rig *rig)
{
    unsigned turns = 0;

    do {
        struct dial *attempt = rig->dial;

        require(++turns < TURNS_MAX);
        if (attempt) {
            rig->dial = NULL;
            rig->is_open = true;
            attempt->answered(attempt, &rig->connection);
        }
        nats_run(rig->nats);
        uplinks_run(rig->uplinks);
        uplinks_flush(rig->uplinks);
    } while (rig->dial || instant_reached(deadline_of(rig), rig->fake->env.now));
}

/* It wakes only at deadlines, so one that is missing fails the test. */
void nats_rig_wait_ms(struct nats_rig *rig, uint64_t ms)
{
    struct instant end = instant_plus_ms(rig->fake->env.now, ms);

    nats_rig_turn(rig);
    while (instant_reached(deadline_of(rig), end)) {
        rig->fake->env.now = deadline_of(rig);
        nats_rig_turn(rig);
    }
    rig->fake->env.now = end;
}

static void receive(struct nats_rig *rig, struct bytes data)
{
    struct stream_handler *handler = uplinks_handler(rig->uplinks);

    if (rig->is_open && data.size > 0) /* Without TLS, nothing writes to it. */
        handler->received(handler, &rig->connection, (uint8_t *)(uintptr_t)data.data, data.size);
}

void nats_rig_feed(struct nats_rig *rig, struct bytes data)
{
    receive(rig, data);
    nats_rig_turn(rig);
}

void nats_rig_hang_up(struct nats_rig *rig)
{
    struct stream_handler *handler = uplinks_handler(rig->uplinks);

    if (rig->is_open)
        handler->ended(handler, &rig->connection, STREAM_END_OF_INPUT);
    nats_rig_turn(rig);
}

static void finish_message(struct nats_rig *rig, struct writer *line, struct bytes headers, struct bytes payload)
{
    if (headers.size > 0)
        write_format(line, " %zu", headers.size);
    write_format(line, " %zu\r\n", headers.size + payload.size);
    receive(rig, writer_bytes(line));
    receive(rig, headers);
    receive(rig, payload);
    nats_rig_feed(rig, BYTES_OF("\r\n"));
}

void nats_rig_reply(struct nats_rig *rig, const struct nats_request *request, struct bytes payload)
{
    bool is_status = bytes_start_with(payload, BYTES_OF("NATS/1.0"));
    char memory[128];
    struct writer line = writer_of(memory, sizeof memory);

    write_format(&line, "%s _INBOX.0123456789abcdef.%" PRIu64 " 1", is_status ? "HMSG" : "MSG", request->number);
    finish_message(rig, &line, is_status ? payload : NO_BYTES, is_status ? NO_BYTES : payload);
}

void nats_rig_deliver(struct nats_rig *rig, uint64_t id, struct bytes reply_to, struct bytes headers,
                      struct bytes payload)
{
    char memory[512];
    struct writer line = writer_of(memory, sizeof memory);

    write_format(&line, "%s log.a %" PRIu64 " %.*s", headers.size > 0 ? "HMSG" : "MSG", id,
                 BYTES_ARG(bytes_first(reply_to, 256)));
    finish_message(rig, &line, headers, payload);
}
