#include "tests/unit/backbone/cluster.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "broker/relay.h"
#include "mqtt/client.h"

#define RECORDS_MAX 65536
#define PARCELS_MAX 256
#define ROUNDS_MAX  10000
#define STEP_MS     250
#define NS_PER_MS   UINT64_C(1000000)

struct record {
    struct line_note note;
    struct bytes bytes; /* NULL once it is gone */
};

struct stream {
    struct record records[RECORDS_MAX];
    size_t count;
    unsigned edition;
};

struct lane {
    bool is_reading;
    bool is_open;
    bool wants_end;
    unsigned edition;
    uint32_t generation;
    struct line_position position;
    uint64_t sent_bytes;
    uint64_t taken_bytes;
};

struct line {
    struct channel to_carrier;
    struct channel to_backbone;
    bool is_up;
    struct record parcels[PARCELS_MAX]; /* an append's, or its answer's */
    size_t parcel_count;
    struct lane lanes[LINE_STREAMS];
};

struct cluster cluster;

static struct {
    struct fake_env fake;
    struct arena memory;
    struct stream streams[LINE_STREAMS];
    struct line lines[CLUSTER_NODES];
    unsigned editions[CLUSTER_NODES][LINE_STREAMS]; /* that a position from an earlier boot is in */
    uint64_t time_ns;
    struct stage wings[CLUSTER_NODES]; /* A stage points into itself, so it runs only in its one place. */
    size_t current;
} world;

void on(size_t node)
{
    if (node == world.current)
        return;
    world.wings[world.current] = stage;
    stage = world.wings[node];
    world.current = node;
}

static struct cluster_node *current_node(void)
{
    return &cluster.nodes[world.current];
}

static const struct access_state *access_state(struct registrar *registrar __attribute__((unused)))
{
    return &current_node()->access;
}

static void apply(const struct revocation *list, size_t count)
{
    struct bytes copy = arena_copy(&world.memory, BYTES(list, count * sizeof *list));

    revocations_apply(&world.memory, &current_node()->access, (const struct revocation *)copy.data, count);
}

static bool adopt(struct registrar *registrar __attribute__((unused)), const struct revocation *list, size_t count)
{
    if (!current_node()->holds_adoptions)
        apply(list, count);
    return !current_node()->holds_adoptions;
}

static struct revocation revocation_for(const char *name, bool is_lifted)
{
    return revocation_of(&(struct access_entry){ACCESS_REVOKED_NAME, .name = bytes_from_string(name)}, is_lifted);
}

void cluster_revoke(const char *name, bool is_lifted)
{
    struct revocation revocation = revocation_for(name, is_lifted);
    uint8_t memory[REVOCATION_SIZE_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    apply(&revocation, 1);
    revocation_write(&out, &revocation);
    if (current_node()->backbone)
        require(relay_queue_revocation(stage.broker, writer_bytes(&out)));
}

bool cluster_has_revoked(size_t node, const char *name)
{
    const struct access_state *state = &cluster.nodes[node].access;
    struct revocation revocation = revocation_for(name, false);

    return access_state_find(state, ACCESS_REVOKED_NAME, revocation_entry(&revocation, state).digest) != NULL;
}

static void create_backbone(void)
{
    static struct registrar registrar = {access_state, adopt};
    struct line *line = &world.lines[world.current];

    memset(line, 0, sizeof *line);
    channel_init_producer(&line->to_carrier, stage.fake.env.heap);
    channel_init_consumer(&line->to_carrier, stage.fake.env.heap);
    channel_init_producer(&line->to_backbone, world.fake.env.heap);
    channel_init_consumer(&line->to_backbone, world.fake.env.heap);
    current_node()->backbone =
        backbone_create(&stage.fake.env, &stage.config.backbone, stage.broker, &registrar, &line->to_carrier);
    require(current_node()->backbone);
}

static void destroy_backbone(void)
{
    backbone_destroy(current_node()->backbone);
    current_node()->backbone = NULL;
    channel_clear(&world.lines[world.current].to_carrier);
    channel_clear(&world.lines[world.current].to_backbone);
}

static bool run_backbone(void)
{
    struct channel *channel = &world.lines[world.current].to_backbone;
    bool has_heard = false;

    channel_flush(channel);
    for (const struct note *note; (note = channel_receive(channel)); has_heard = true)
        backbone_take_note(current_node()->backbone, note);
    backbone_run(current_node()->backbone);
    return has_heard;
}

static struct instant deadline_of_backbone(void)
{
    return backbone_deadline(current_node()->backbone);
}

static const struct stage_company company = {create_backbone, destroy_backbone, run_backbone, deadline_of_backbone,
                                             NULL};

void cluster_start(void)
{
    static const struct bytes filter = {(const uint8_t *)"s/#", 3};

    cluster = (struct cluster){.max_payload = MIB, .max_batch_size = SIZE_MAX};
    fake_env_init(&world.fake, 7);
    world.memory = (struct arena){.heap = world.fake.env.heap};
    world.time_ns = (uint64_t)world.fake.env.unix_time_s * MS_PER_S * NS_PER_MS;
    memset(world.editions, 0, sizeof world.editions);
    for (size_t stream = 0; stream < LINE_STREAMS; stream++) {
        world.streams[stream].count = 0;
        world.streams[stream].edition = 0;
    }
    for (size_t node = 0; node < CLUSTER_NODES; node++) {
        on(node);
        if (node == 0)
            stage_start_durable();
        else
            stage_start();
        stage.fake.random.state += 1000 * node;
        stage.fake.env.now.us += 3600 * (uint64_t)US_PER_S * node;
        stage.config.backbone.filters = (struct bytes_list){&filter, 1};
        stage.company = &company;
        cluster.nodes[node].access.key.words[0] = node;
    }
}

void cluster_stop(void)
{
    for (size_t node = 0; node < CLUSTER_NODES; node++) {
        on(node);
        stage_stop();
    }
    arena_clear(&world.memory);
}

static uint64_t store(enum line_stream id, struct line_note note, struct bytes bytes)
{
    struct stream *stream = &world.streams[id];

    require(stream->count < RECORDS_MAX);
    for (size_t i = 0; id == LINE_STATE && i < stream->count; i++) {
        const struct line_note *old = &stream->records[i].note;

        if (stream->records[i].bytes.data && old->kind == note.kind && memcmp(old->key, note.key, LINE_KEY_SIZE) == 0)
            stream->records[i].bytes = NO_BYTES;
    }
    note.position = (struct line_position){stream->count + 1, ++world.time_ns};
    stream->records[stream->count++] = (struct record){note, bytes};
    return stream->count;
}

void cluster_append(enum line_stream stream, struct bytes record)
{
    store(stream, (struct line_note){0}, arena_copy(&world.memory, record));
}

void cluster_trim_log(void)
{
    for (size_t i = 0; i + 1 < world.streams[LINE_LOG].count; i++)
        world.streams[LINE_LOG].records[i].bytes = NO_BYTES;
}

void cluster_cut_short(enum line_stream stream, size_t count)
{
    world.streams[stream].count = count;
    world.streams[stream].edition++;
}

size_t cluster_visit(enum line_stream stream, void (*visit)(struct bytes record))
{
    size_t count = 0;

    for (size_t i = 0; i < world.streams[stream].count; i++) {
        struct bytes record = world.streams[stream].records[i].bytes;

        count += record.data != NULL;
        if (record.data && visit)
            visit(record);
    }
    return count;
}

static void tell(struct line *line, struct line_note note, struct bytes record)
{
    require(line_send(&line->to_backbone, &note, record));
}

static void take_note(struct line *line, const struct note *heard)
{
    struct line_note note;
    struct bytes record = line_parse(note_body(heard), &note);
    struct lane *lane = &line->lanes[note.stream];

    if (note.type == LINE_APPEND) {
        require(line->parcel_count < PARCELS_MAX && record.size <= cluster.max_payload);
        line->parcels[line->parcel_count++] = (struct record){note, arena_copy(&world.memory, record)};
    } else if (note.type == LINE_TAKEN) {
        require(note.generation == lane->generation && note.amount <= lane->sent_bytes);
        lane->taken_bytes = note.amount;
    } else {
        *lane = (struct lane){
            .is_reading = true,
            .wants_end = note.type == LINE_SEEK_END,
            .generation = note.generation,
            .position = note.position,
        };
    }
}

/* From the last to the first, since the carrier promises no order. */
static void serve_parcels(struct line *line)
{
    size_t left = 0;

    for (size_t i = line->parcel_count; i-- > 0 && !current_node()->holds_appends;) {
        struct line_note *note = &line->parcels[i].note;
        struct bytes bytes = line->parcels[i].bytes;

        if (note->type != LINE_APPEND)
            continue;
        note->type = note->kind == WIRE_BATCH && bytes.size > cluster.max_batch_size ? LINE_TOO_LARGE : LINE_STORED;
        if (note->type == LINE_STORED && note->kind == WIRE_BATCH && cluster.stores_twice)
            store(LINE_LOG, *note, bytes);
        if (note->type == LINE_STORED)
            note->position.sequence = store(line_stream_of(note->kind), *note, bytes);
    }
    for (size_t i = 0; i < line->parcel_count; i++) {
        if (line->parcels[i].note.type == LINE_APPEND || current_node()->holds_answers)
            line->parcels[left++] = line->parcels[i];
        else
            tell(line, line->parcels[i].note, NO_BYTES);
    }
    line->parcel_count = left;
}

static void serve_lane(struct line *line, enum line_stream id)
{
    const struct stream *stream = &world.streams[id];
    unsigned *edition = &world.editions[world.current][id];
    struct lane *lane = &line->lanes[id];
    struct line_note note = {
        .type = LINE_OPENED, .stream = id, .generation = lane->generation, .amount = stream->count};

    if (*edition != stream->edition && lane->position.sequence > 0) {
        note.type = LINE_REPLACED;
        lane->position = (struct line_position){0};
        lane->is_open = false;
    }
    *edition = stream->edition;
    if (lane->wants_end)
        lane->position.sequence = stream->count;
    note.position = lane->position;
    if (!lane->is_open)
        tell(line, note, NO_BYTES);
    lane->is_open = true;
    lane->wants_end = false;

    note.type = LINE_RECORD;
    for (size_t i = lane->position.sequence; i < stream->count && !current_node()->holds_reads[id]; i++) {
        if (!stream->records[i].bytes.data || lane->sent_bytes - lane->taken_bytes >= LINE_WINDOW_BYTES)
            continue;
        note.position = lane->position = stream->records[i].note.position;
        note.amount = cluster.miscounts ? 0 : stream->count - 1 - i + cluster.overcount;
        lane->sent_bytes += sizeof note + stream->records[i].bytes.size;
        tell(line, note, stream->records[i].bytes);
    }
}

/* True if something has moved. */
static bool serve_line(void)
{
    struct line *line = &world.lines[world.current];
    bool has_heard = false;

    channel_flush(&line->to_carrier);
    for (const struct note *note; (note = channel_receive(&line->to_carrier)); has_heard = true)
        take_note(line, note);
    if (line->is_up == current_node()->is_cut_off) {
        line->is_up = !line->is_up;
        tell(line, (struct line_note){.type = line->is_up ? LINE_UP : LINE_DOWN, .amount = cluster.max_payload},
             NO_BYTES);
    }
    if (line->is_up)
        serve_parcels(line);
    for (enum line_stream id = 0; id < LINE_STREAMS && line->is_up; id++) {
        if (line->lanes[id].is_reading)
            serve_lane(line, id);
    }
    return has_heard || channel_has_backlog(&line->to_backbone);
}

static size_t count_records(void)
{
    return world.streams[LINE_LOG].count + world.streams[LINE_STATE].count;
}

void cluster_settle(void)
{
    size_t before = world.current;
    bool has_moved = true;

    for (unsigned rounds = 0; has_moved; rounds++) {
        size_t records = count_records();

        require(rounds < ROUNDS_MAX);
        has_moved = false;
        for (size_t node = 0; node < CLUSTER_NODES; node++) {
            if (!cluster.nodes[node].backbone)
                continue;
            on(node);
            do
                stage_settle();
            while (serve_line() && (has_moved = true));
        }
        has_moved |= records != count_records();
    }
    on(before);
}

void cluster_advance_ms(uint64_t ms)
{
    cluster_settle();
    for (uint64_t step; (step = MIN(ms, (uint64_t)STEP_MS)) > 0; ms -= step) {
        world.time_ns += step * NS_PER_MS;
        for (size_t node = 0; node < CLUSTER_NODES; node++)
            fake_env_advance_ms(node == world.current ? &stage.fake : &world.wings[node].fake, step);
        cluster_settle();
    }
}

void cluster_boot(size_t node)
{
    on(node);
    stage_settle();
    cluster_settle();
}

void cluster_start_all(void)
{
    cluster_start();
    for (size_t node = CLUSTER_NODES; node-- > 0;)
        cluster_boot(node);
}

void cluster_cut_power(size_t node)
{
    on(node);
    stage_cut_power(0);
}

struct backbone_status cluster_status(size_t node)
{
    on(node);
    return backbone_status(cluster.nodes[node].backbone);
}

void publish(struct peer *peer, unsigned flags, const char *topic, const char *payload)
{
    stage_send(peer, "%02x[`%s` %s [] '%s']", 0x30 | flags, topic, flags & 6 ? "0001" : "", payload);
}

static void take_packet(struct peer *peer, struct bytes packet, struct writer *out)
{
    struct mqtt_publish got;
    struct mqtt_header header;

    require(mqtt_read_header(packet, &header) == MQTT_HEADER_COMPLETE);
    if (header.type != MQTT_PUBLISH)
        return;
    require(mqtt_parse_publish(mqtt_body(packet, &header), MQTT_VERSION_5, header.flags, &got) == MQTT_SUCCESS);
    write_format(out, "%s%.*s", out->size > 0 ? " " : "", BYTES_ARG(got.payload));
    if (got.qos == 1)
        stage_write(peer, mqtt_notation("40[%04x]", got.packet_id));
}

const char *collect(struct peer *peer)
{
    static char memory[256 * KIB];
    struct writer out = writer_of(memory, sizeof memory);

    for (bool has_more = true; has_more; stage_settle()) {
        has_more = false;
        for (struct bytes packet; (packet = stage_take(peer)).size > 0; has_more = true)
            take_packet(peer, packet, &out);
    }
    return writer_string(&out);
}

const char *retained_on(size_t node, const char *filter)
{
    struct peer *peer;
    const char *found;

    on(node);
    peer = stage_connect(5, "", false);
    stage_subscribe(peer, 5, filter, 0);
    found = collect(peer);
    stage_drop(peer);
    return found;
}
