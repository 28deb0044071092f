#include "tests/unit/broker/rig.h"

#include <stdlib.h>

#define PEERS_MAX      32768
#define NOTE_SIZE      (16 * KIB)
#define TURNS_MAX      100000 /* with no time passing; more is a livelock */
#define LONG_ENOUGH_MS 20000

/* A head, a reply or last words may pass the window; see broker/output.h. */
#define WINDOW_SLACK (66 * KIB)

struct rig rig;

static struct heap *outside_heap(void)
{
    return rig.outside.env.heap;
}

void rig_start(void)
{
    memset(&rig, 0, sizeof rig);
    fake_env_init(&rig.fake, 1);
    fake_env_init(&rig.outside, 2);
    config_set_defaults(&rig.config);
    rig.peers = calloc(PEERS_MAX, sizeof *rig.peers);
    require(rig.peers);
    for (unsigned edge = 0; edge < RIG_EDGES; edge++) {
        channel_init_producer(&rig.from_edges[edge], outside_heap());
        channel_init_consumer(&rig.from_edges[edge], outside_heap());
        channel_init_producer(&rig.to_edges[edge], rig.fake.env.heap);
        channel_init_consumer(&rig.to_edges[edge], rig.fake.env.heap);
    }
}

static void create_broker(void)
{
    struct channel *to_edges[RIG_EDGES] = {&rig.to_edges[0], &rig.to_edges[1]};
    size_t fail_in = rig.fake.heap.fail_in;

    rig.fake.heap.fail_in = 0;
    rig.broker = broker_create(&rig.fake.env, &rig.config, to_edges, RIG_EDGES);
    require(rig.broker);
    rig.empty_size = rig.fake.heap.used;
    rig.fake.heap.fail_in = fail_in;
}

void rig_stop(void)
{
    if (rig.broker)
        broker_destroy(rig.broker);
    for (unsigned edge = 0; edge < RIG_EDGES; edge++) {
        channel_clear(&rig.from_edges[edge]);
        channel_clear(&rig.to_edges[edge]);
    }
    for (size_t i = 0; i < rig.peer_count; i++) {
        buffer_clear(&rig.peers[i]->unsent, outside_heap());
        buffer_clear(&rig.peers[i]->inbox, outside_heap());
        free(rig.peers[i]);
    }
    free(rig.peers);
    assert_int_equal(rig.fake.heap.blocks, 0);
}

static void tell(const struct peer *peer, enum note_type type, struct bytes body)
{
    require(channel_send(&rig.from_edges[peer->edge], type, peer->handle, body));
}

static void hang_up(struct peer *peer)
{
    if (!peer->closed)
        tell(peer, NOTE_GONE, NO_BYTES);
    peer->closed = true;
}

void rig_stop_empty(void)
{
    for (size_t i = 0; i < rig.peer_count; i++)
        hang_up(rig.peers[i]);
    rig_advance_ms(LONG_ENOUGH_MS);
    assert_int_equal(rig_stats()->connections + rig_stats()->sessions + rig_stats()->subscriptions, 0);
    assert_int_equal(rig.fake.heap.used, rig.empty_size);
    rig_stop();
}

/* 0 unless it is whole. */
static size_t first_packet_size(struct bytes bytes)
{
    size_t body_size = 0;

    for (size_t i = 1; i < MIN(bytes.size, (size_t)5); i++) {
        body_size += (size_t)(bytes.data[i] % 128) << 7 * (i - 1);
        if (bytes.data[i] < 128)
            return i + 1 + body_size <= bytes.size ? i + 1 + body_size : 0;
    }
    return 0;
}

static void forward(struct peer *peer)
{
    while (!peer->closed && peer->uncredited < NOTE_WINDOW && buffer_size(&peer->unsent) > 0) {
        struct bytes unsent = buffer_bytes(&peer->unsent);
        size_t size = 0;

        while (size < MIN(unsent.size, NOTE_SIZE)) {
            size_t next = first_packet_size(bytes_after(unsent, size));

            size += next > 0 ? next : unsent.size - size;
        }
        tell(peer, NOTE_DATA, bytes_first(unsent, size));
        peer->uncredited += size;
        buffer_consume(&peer->unsent, outside_heap(), size);
    }
}

static void give_credit(struct peer *peer, size_t size)
{
    uint32_t credit = (uint32_t)MIN(size, peer->owed);

    if (peer->closed || peer->owed < NOTE_WINDOW / 2 || credit == 0)
        return;
    tell(peer, NOTE_CREDIT, BYTES(&credit, sizeof credit));
    peer->owed -= credit;
}

static void take_note(struct peer *peer, const struct note *note)
{
    assert_int_equal(note->generation, peer->handle.generation);
    if (peer->closed)
        return;
    if (note->type == NOTE_DATA) {
        require(buffer_append(&peer->inbox, outside_heap(), note_body(note)));
        peer->owed += note->size;
    } else if (note->type == NOTE_CREDIT) {
        assert_true(peer->uncredited >= NOTE_WINDOW / 2 && load_le32(note->body) <= peer->uncredited);
        peer->uncredited -= load_le32(note->body);
        forward(peer);
    } else if (note->type == NOTE_ACCEPTED) {
        assert_false(peer->accepted);
        peer->accepted = true;
        peer->keep_alive_s = load_le16(note->body);
    } else {
        assert_int_equal(note->type, NOTE_CLOSE);
        peer->closed = true;
    }
    if (!peer->stalled)
        give_credit(peer, SIZE_MAX);
}

static bool hear_broker(unsigned edge)
{
    struct peer *last = NULL;
    const struct note *note;

    channel_flush(&rig.to_edges[edge]);
    while ((note = channel_receive(&rig.to_edges[edge]))) {
        last = rig.peers[note->slot * RIG_EDGES + edge];
        take_note(last, note);
    }
    assert_true(!last || last->closed || last->owed <= NOTE_WINDOW + WINDOW_SLACK ||
                channel_has_backlog(&rig.to_edges[edge]));
    return last != NULL;
}

static bool turn(void)
{
    bool worked = false;
    const struct note *note;

    for (unsigned edge = 0; edge < RIG_EDGES; edge++) {
        channel_flush(&rig.from_edges[edge]);
        while ((note = channel_receive(&rig.from_edges[edge]))) {
            broker_take_note(rig.broker, edge, note);
            worked = true;
        }
    }
    broker_run(rig.broker);
    for (unsigned edge = 0; edge < RIG_EDGES; edge++)
        worked |= hear_broker(edge);
    rig.turns++;
    return worked || instant_reached(broker_deadline(rig.broker), rig.fake.env.now);
}

void rig_settle(void)
{
    if (!rig.broker)
        create_broker();
    for (unsigned turns = 0; turn(); turns++)
        require(turns < TURNS_MAX);
}

void rig_advance_ms(uint64_t ms)
{
    struct instant end = instant_plus_ms(rig.fake.env.now, ms);

    rig_settle();
    while (!instant_reached(end, rig.fake.env.now)) {
        rig.fake.env.now = instant_earlier(broker_deadline(rig.broker), end);
        rig_settle();
    }
}

static uint8_t index_in(const char *letters, char letter)
{
    const char *found = strchr(letters, letter);

    require(found);
    return (uint8_t)(found - letters);
}

struct peer *rig_open(const char *who)
{
    struct bytes name = bytes_from_string(who + sizeof "r r");
    struct peer *peer = calloc(1, sizeof *peer);
    struct note_open *open;

    require(peer && rig.peer_count < PEERS_MAX);
    peer->edge = rig.peer_count % RIG_EDGES;
    peer->handle = (struct handle){(uint32_t)(rig.peer_count / RIG_EDGES), (uint16_t)(rig.peer_count * 7)};
    rig.peers[rig.peer_count++] = peer;

    open = channel_add(&rig.from_edges[peer->edge], NOTE_OPEN, peer->handle, sizeof *open + name.size);
    require(open);
    *open = (struct note_open){
        .peer = {address_from_ipv4(0x7f000001), 40000},
        .role = index_in("dsop", who[0]),
        .realm = index_in("clia", who[2]),
    };
    bytes_copy(open->name, name);
    rig_settle();
    return peer;
}

struct peer *rig_connect(unsigned version, const char *client_id, bool persistent)
{
    struct peer *peer = rig_open("s c service");
    const char *properties = persistent ? "[11 ffffffff]" : "[]";
    struct bytes connack;

    rig_send(peer, "10[`MQTT` %02x %02x 0000 %s `%s`]", version, persistent ? 0 : 2, version == 5 ? properties : "",
             client_id);
    connack = rig_take(peer);
    require(connack.size >= 4 && connack.data[0] == 0x20 && connack.data[3] == 0);
    return peer;
}

void rig_subscribe(struct peer *peer, unsigned version, const char *filter, unsigned qos)
{
    const char *properties = version == 5 ? "[]" : "";

    rig_send(peer, "82[0001 %s `%s` %02x]", properties, filter, qos);
    rig_expect(peer, "90[0001 %s %02x]", properties, qos);
}

void rig_write(struct peer *peer, struct bytes packets)
{
    require(buffer_append(&peer->unsent, outside_heap(), packets));
    forward(peer);
}

void rig_send_bytes(struct peer *peer, struct bytes packets)
{
    rig_write(peer, packets);
    rig_settle();
}

void rig_fault(struct peer *peer, enum mqtt_reason reason)
{
    uint8_t code = reason;

    tell(peer, NOTE_FAULT, BYTES(&code, sizeof code));
    rig_settle();
}

void rig_drop(struct peer *peer)
{
    hang_up(peer);
    rig_settle();
}

void rig_read(struct peer *peer, size_t size)
{
    give_credit(peer, size);
    rig_settle();
}

struct bytes rig_take(struct peer *peer)
{
    if (peer->taken_size > 0)
        buffer_consume(&peer->inbox, outside_heap(), peer->taken_size);
    peer->taken_size = first_packet_size(buffer_bytes(&peer->inbox));
    return bytes_first(buffer_bytes(&peer->inbox), peer->taken_size);
}
