#include "tests/unit/broker/stage.h"

#include <stdlib.h>

#include "broker/rights.h"

#define PEERS_MAX      32768
#define NOTE_SIZE      (16 * KIB)
#define TURNS_MAX      100000 /* with no time passing; more is a livelock */
#define LONG_ENOUGH_MS 20000

/* A head, a reply or last words may pass the window; see broker/output.h. */
#define WINDOW_SLACK (66 * KIB)

struct stage stage;

static struct heap *outside_heap(void)
{
    return stage.outside.env.heap;
}

void stage_start(void)
{
    memset(&stage, 0, sizeof stage);
    fake_env_init(&stage.fake, 1);
    fake_env_init(&stage.outside, 2);
    config_set_defaults(&stage.config);
    stage.peers = calloc(PEERS_MAX, sizeof *stage.peers);
    require(stage.peers);
    for (unsigned edge = 0; edge < STAGE_EDGES; edge++) {
        channel_init_producer(&stage.from_edges[edge], outside_heap());
        channel_init_consumer(&stage.from_edges[edge], outside_heap());
        channel_init_producer(&stage.to_edges[edge], stage.fake.env.heap);
        channel_init_consumer(&stage.to_edges[edge], stage.fake.env.heap);
    }
}

void stage_start_durable(void)
{
    static const struct bytes service = {(const uint8_t *)"service", sizeof "service" - 1};

    stage_start();
    stage.config.roles.services = (struct bytes_list){&service, 1};
    model_store_start();
    stage.has_store = true;
}

static void create_broker(void)
{
    struct channel *to_company = stage.company ? stage.company->from_broker : NULL;
    struct channel *to_edges[] = {&stage.to_edges[0], &stage.to_edges[1], to_company};
    size_t fail_in = stage.fake.heap.fail_in;

    stage.fake.heap.fail_in = 0;
    stage.broker = broker_create(&stage.fake.env, &stage.config, to_edges, STAGE_EDGES + (to_company != NULL));
    if (stage.broker && stage.policy)
        rights_set_policy(stage.broker, stage.policy);
    require(stage.broker);
    if (stage.company)
        stage.company->create();
    if (stage.has_store)
        require(broker_use_store(stage.broker, model_store_boot(stage.fake.env.heap)));
    stage.empty_size = stage.fake.heap.used;
    stage.fake.heap.fail_in = fail_in;
}

static void destroy_broker(void)
{
    if (stage.broker && stage.company)
        stage.company->destroy();
    if (stage.broker)
        broker_destroy(stage.broker);
    if (stage.broker && stage.has_store)
        model_store_cut_power();
    stage.broker = NULL;
    for (unsigned edge = 0; edge < STAGE_EDGES; edge++) {
        channel_clear(&stage.from_edges[edge]);
        channel_clear(&stage.to_edges[edge]);
    }
}

void stage_cut_power(unsigned seconds)
{
    destroy_broker();
    assert_int_equal(stage.fake.heap.blocks, 0);
    for (size_t i = 0; i < stage.peer_count; i++)
        stage.peers[i]->closed = true;
    stage.fake.env.now = (struct instant){US_PER_S};
    stage.fake.env.unix_time_s += seconds;
}

void stage_stop(void)
{
    destroy_broker();
    if (stage.has_store)
        model_store_stop();
    for (size_t i = 0; i < stage.peer_count; i++) {
        buffer_clear(&stage.peers[i]->unsent, outside_heap());
        buffer_clear(&stage.peers[i]->inbox, outside_heap());
        free(stage.peers[i]);
    }
    free(stage.peers);
    assert_int_equal(stage.fake.heap.blocks, 0);
}

static void tell(const struct peer *peer, enum note_type type, struct bytes body)
{
    require(channel_send(&stage.from_edges[peer->edge], type, peer->handle, body));
}

static void hang_up(struct peer *peer)
{
    if (!peer->closed)
        tell(peer, NOTE_GONE, NO_BYTES);
    peer->closed = true;
}

void stage_stop_empty(void)
{
    for (size_t i = 0; i < stage.peer_count; i++)
        hang_up(stage.peers[i]);
    stage_advance_ms(LONG_ENOUGH_MS);
    assert_int_equal(stage_stats()->connections + stage_stats()->sessions + stage_stats()->subscriptions, 0);
    assert_int_equal(stage.fake.heap.used, stage.empty_size);
    stage_stop();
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

    if (peer->closed || peer->owed < NOTE_WINDOW_MIN || credit == 0)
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
        assert_true(peer->uncredited >= NOTE_WINDOW_MIN && load_le32(note->body) <= peer->uncredited);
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

    channel_flush(&stage.to_edges[edge]);
    while ((note = channel_receive(&stage.to_edges[edge]))) {
        last = stage.peers[note->slot * STAGE_EDGES + edge];
        take_note(last, note);
    }
    assert_true(!last || last->closed || last->owed <= NOTE_WINDOW + WINDOW_SLACK ||
                channel_has_backlog(&stage.to_edges[edge]));
    return last != NULL;
}

static bool turn(void)
{
    bool worked = false;
    const struct note *note;

    while (stage.has_store && (note = model_store_next_note()))
        broker_take_store_note(stage.broker, note);
    for (unsigned edge = 0; edge < STAGE_EDGES; edge++) {
        channel_flush(&stage.from_edges[edge]);
        while ((note = channel_receive(&stage.from_edges[edge]))) {
            broker_take_note(stage.broker, edge, note);
            worked = true;
        }
    }
    worked |= stage.company && stage.company->turn();
    broker_run(stage.broker);
    for (unsigned edge = 0; edge < STAGE_EDGES; edge++)
        worked |= hear_broker(edge);
    worked |= stage.has_store && model_store_turn();
    worked |= stage.company && instant_reached(stage.company->deadline(), stage.fake.env.now);
    stage.turns++;
    return worked || instant_reached(broker_deadline(stage.broker), stage.fake.env.now);
}

void stage_settle(void)
{
    if (!stage.broker)
        create_broker();
    for (unsigned turns = 0; turn(); turns++)
        require(turns < TURNS_MAX);
}

void stage_advance_ms(uint64_t ms)
{
    struct instant end = instant_plus_ms(stage.fake.env.now, ms);

    stage_settle();
    while (!instant_reached(end, stage.fake.env.now)) {
        struct instant next = instant_earlier(broker_deadline(stage.broker), end);

        stage.fake.env.unix_time_s += (int64_t)(next.us / US_PER_S - stage.fake.env.now.us / US_PER_S);
        stage.fake.env.now = next;
        stage_settle();
    }
}

static uint8_t index_in(const char *letters, char letter)
{
    const char *found = strchr(letters, letter);

    require(found);
    return (uint8_t)(found - letters);
}

struct peer *stage_open(const char *who)
{
    struct bytes name = bytes_from_string(who + sizeof "r r");
    struct peer *peer = calloc(1, sizeof *peer);
    struct note_open *open;

    require(peer && stage.peer_count < PEERS_MAX);
    peer->edge = stage.peer_count % STAGE_EDGES;
    peer->handle = (struct handle){(uint32_t)(stage.peer_count / STAGE_EDGES), (uint16_t)(stage.peer_count * 7)};
    stage.peers[stage.peer_count++] = peer;

    open = channel_add(&stage.from_edges[peer->edge], NOTE_OPEN, peer->handle, sizeof *open + name.size);
    require(open);
    *open = (struct note_open){
        .peer = {address_from_ipv4(0x7f000001), 40000},
        .role = index_in("dsop", who[0]),
        .realm = index_in("clia", who[2]),
    };
    bytes_copy(open->name, name);
    stage_settle();
    return peer;
}

struct peer *stage_connect(unsigned version, const char *client_id, bool persistent)
{
    struct peer *peer = stage_open("s c service");
    const char *properties = persistent ? "[17 01 11 ffffffff]" : "[17 01]";
    struct bytes connack;

    stage_send(peer, "10[`MQTT` %02x %02x 0000 %s `%s`]", version, persistent ? 0 : 2, version == 5 ? properties : "",
               client_id);
    connack = stage_take(peer);
    require(connack.size >= 4 && connack.data[0] == 0x20 && connack.data[3] == 0);
    return peer;
}

void stage_subscribe(struct peer *peer, unsigned version, const char *filter, unsigned qos)
{
    const char *properties = version == 5 ? "[]" : "";

    stage_send(peer, "82[0001 %s `%s` %02x]", properties, filter, qos);
    stage_expect(peer, "90[0001 %s %02x]", properties, qos);
}

void stage_write(struct peer *peer, struct bytes packets)
{
    require(buffer_append(&peer->unsent, outside_heap(), packets));
    forward(peer);
}

void stage_send_bytes(struct peer *peer, struct bytes packets)
{
    stage_write(peer, packets);
    stage_settle();
}

void stage_fault(struct peer *peer, enum mqtt_reason reason)
{
    uint8_t code = reason;

    tell(peer, NOTE_FAULT, BYTES(&code, sizeof code));
    stage_settle();
}

void stage_drop(struct peer *peer)
{
    hang_up(peer);
    stage_settle();
}

void stage_read(struct peer *peer, size_t size)
{
    give_credit(peer, size);
    stage_settle();
}

struct bytes stage_take(struct peer *peer)
{
    if (peer->taken_size > 0)
        buffer_consume(&peer->inbox, outside_heap(), peer->taken_size);
    peer->taken_size = first_packet_size(buffer_bytes(&peer->inbox));
    return bytes_first(buffer_bytes(&peer->inbox), peer->taken_size);
}
