#include "tests/unit/edge/edge_rig.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_PEER_PORT 40000

struct edge_rig edge_rig;

static struct edge_rig *const rig = &edge_rig;
static struct heap *const own_heap = &edge_rig.own.heap.heap;

static struct rig_client *client_of(struct transport *transport, struct stream *stream)
{
    struct rig_client *client = CONTAINER_OF(stream, struct rig_client, stream);

    require(transport == &rig->transport && !client->is_closed && !client->is_aborted);
    return client;
}

static uint8_t *stream_extend(struct transport *transport, struct stream *stream, size_t size)
{
    require(size <= STREAM_MAX_EXTEND);
    return buffer_extend(&client_of(transport, stream)->sent, own_heap, size);
}

static size_t stream_queued(struct transport *transport, struct stream *stream)
{
    return buffer_size(&client_of(transport, stream)->sent);
}

static struct endpoint stream_peer(struct transport *transport, struct stream *stream)
{
    return client_of(transport, stream)->peer;
}

static void stream_set_paused(struct transport *transport, struct stream *stream, bool paused)
{
    client_of(transport, stream)->is_paused = paused;
}

static void stream_close(struct transport *transport, struct stream *stream)
{
    client_of(transport, stream)->is_closed = true;
}

static void stream_abort(struct transport *transport, struct stream *stream)
{
    client_of(transport, stream)->is_aborted = true;
}

struct config *edge_rig_configure(void)
{
    memset(rig, 0, sizeof *rig);
    fake_env_init(&rig->fake, 1);
    fake_env_init(&rig->own, 2);
    config_set_defaults(&rig->config);
    require(prefix_parse(BYTES_OF("10.0.0.0/8"), &rig->allowed));
    rig->config.plain.enabled = true;
    rig->config.plain.auth = PLAIN_AUTH_ANONYMOUS;
    rig->config.plain.allow_from = (struct prefix_list){&rig->allowed, 1};
    rig->config.websocket.enabled = true;
    return &rig->config;
}

void edge_rig_start(void)
{
    rig->transport = (struct transport){
        .extend = stream_extend,
        .queued = stream_queued,
        .peer = stream_peer,
        .set_paused = stream_set_paused,
        .close = stream_close,
        .abort = stream_abort,
    };
    channel_init_producer(&rig->channel, rig->fake.env.heap);
    channel_init_consumer(&rig->channel, rig->fake.env.heap);
    rig->gate = gate_create(&rig->fake.env, &rig->config);
    rig->edge = edge_create(&rig->fake.env, &(struct edge_options){.gate = rig->gate, .to_broker = &rig->channel});
    edge_set_transport(rig->edge, &rig->transport);
}

void edge_rig_stop(void)
{
    edge_destroy(rig->edge);
    channel_clear(&rig->channel);
    heap_free(rig->fake.env.heap, rig->gate);
    for (size_t i = 0; i < rig->client_count; i++) {
        buffer_clear(&rig->clients[i].sent, own_heap);
        buffer_clear(&rig->clients[i].packets, own_heap);
    }
    assert_int_equal(rig->fake.heap.blocks, 0);
}

/* A client is known by its port, which the tests' PROXY headers keep. */
static void take_open(const struct note *note)
{
    const struct note_open *open = (const struct note_open *)note->body;
    struct rig_client *client = &rig->clients[open->peer.port - FIRST_PEER_PORT];

    client->is_open = true;
    client->handle = (struct handle){note->slot, note->generation};
    snprintf(client->identity, sizeof client->identity, "%s %s%.*s %s", role_name(open->role),
             realm_prefix(open->realm), BYTES_ARG(bytes_after(note_body(note), offsetof(struct note_open, name))),
             address_text(&open->peer.address).text);
}

static void take_note(const struct note *note)
{
    struct rig_client *client = rig->clients;

    while (!client->is_open || client->handle.slot != note->slot || client->handle.generation != note->generation)
        require(++client < rig->clients + rig->client_count);
    require(!client->is_gone);

    if (note->type == NOTE_DATA)
        require(client->fault < 0 && buffer_append(&client->packets, own_heap, note_body(note)));
    else if (note->type == NOTE_CREDIT)
        client->credit += load_le32(note->body);
    else if (note->type == NOTE_FAULT)
        client->fault = note->body[0];
    else
        client->is_gone = true;
}

static void settle(void)
{
    do {
        edge_run(rig->edge, true);
        edge_flush(rig->edge);
        channel_flush(&rig->channel);
        for (const struct note *note; (note = channel_receive(&rig->channel));)
            (note->type == NOTE_OPEN ? take_open : take_note)(note);
    } while (instant_reached(edge_deadline(rig->edge), rig->fake.env.now));
}

static struct endpoint next_peer(const char *address)
{
    struct endpoint peer = {.port = (uint16_t)(FIRST_PEER_PORT + rig->client_count)};

    require(address_parse(bytes_from_string(address), &peer.address));
    return peer;
}

enum admission edge_rig_knock(const char *address, uint16_t port)
{
    struct endpoint peer = next_peer(address);

    return edge_handler(rig->edge)->admit(edge_handler(rig->edge), port, &peer);
}

struct rig_client *edge_rig_open(const char *address, uint16_t port)
{
    struct stream_handler *handler = edge_handler(rig->edge);
    struct rig_client *client = &rig->clients[rig->client_count];

    require(rig->client_count < RIG_MAX_CLIENTS);
    *client = (struct rig_client){.peer = next_peer(address), .fault = -1};
    if (edge_rig_knock(address, port) != ADMISSION_ACCEPT ||
        !handler->opened(handler, &client->stream, port, &client->peer))
        return NULL;
    rig->client_count++;
    return client;
}

struct rig_client *edge_rig_connect(uint16_t keep_alive_s)
{
    struct rig_client *client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);

    require(client);
    edge_rig_receive(client, BYTES_OF(CONNECT_V4), SIZE_MAX);
    require(client->is_open);
    buffer_clear(&client->packets, own_heap);
    edge_rig_tell(client, NOTE_ACCEPTED, BYTES(&keep_alive_s, sizeof keep_alive_s));
    return client;
}

/* Each piece gets memory of its own, so that the sanitizer sees a read past it, or of it later. */
void edge_rig_receive(struct rig_client *client, struct bytes bytes, size_t piece_size)
{
    for (; bytes.size > 0 && !client->is_closed && !client->is_aborted; bytes = bytes_after(bytes, piece_size)) {
        struct bytes piece = bytes_first(bytes, piece_size);
        uint8_t *copy = malloc(piece.size);

        bytes_copy(copy, piece);
        edge_handler(rig->edge)->received(edge_handler(rig->edge), &client->stream, copy, piece.size);
        free(copy);
    }
    settle();
}

void edge_rig_end(struct rig_client *client, enum stream_end why)
{
    client->is_aborted = why != STREAM_END_OF_INPUT;
    edge_handler(rig->edge)->ended(edge_handler(rig->edge), &client->stream, why);
    settle();
}

void edge_rig_tell(struct rig_client *client, enum note_type type, struct bytes body)
{
    struct note *note = malloc(sizeof *note + body.size);

    require(note);
    *note = (struct note){(uint32_t)body.size, client->handle.slot, client->handle.generation, type};
    bytes_copy(note->body, body);
    edge_take_note(rig->edge, note);
    free(note);
    settle();
}

void edge_rig_read(struct rig_client *client, size_t count)
{
    buffer_consume(&client->sent, own_heap, count);
    edge_handler(rig->edge)->drained(edge_handler(rig->edge), &client->stream);
    settle();
}

void edge_rig_wait_ms(uint64_t ms)
{
    struct instant end = instant_plus_ms(rig->fake.env.now, ms);

    while (!instant_reached(end, rig->fake.env.now)) {
        rig->fake.env.now = instant_earlier(end, edge_deadline(rig->edge));
        settle();
    }
}

uint64_t edge_rig_ended(enum edge_cause cause)
{
    return edge_counters(rig->edge)->ended[cause];
}
