#include "tests/unit/net/rig.h"

#include <stdlib.h>

#include "tests/unit/support/test.h"

#define PATTERN_PERIOD 65521u /* a prime, so that it lines up with no buffer */
#define MAX_PATTERN    (1 * MIB)

static const struct mac own_mac = {{0x52, 0x54, 0x00, 0x12, 0x34, 0x56}};

struct rig rig;

struct address rig_address(const char *text)
{
    return rig_prefix(text).address;
}

struct prefix rig_prefix(const char *text)
{
    struct prefix prefix;

    require(prefix_parse(bytes_from_string(text), &prefix));
    return prefix;
}

struct wire_host rig_host(const char *address)
{
    struct wire_host host = {.mac = {{0x02}}, .address = rig_address(address)};

    memcpy(host.mac.bytes + 2, host.address.bytes + 12, 4);
    return host;
}

struct wire_host rig_us(const char *address)
{
    return (struct wire_host){own_mac, rig_address(address)};
}

struct net_settings rig_static_settings(void)
{
    return (struct net_settings){.address = rig_prefix("10.0.0.2/24"), .gateway = rig_address("10.0.0.1")};
}

static struct wire_frame *queue_add(struct rig_queue *queue)
{
    return queue->added - queue->taken < RIG_QUEUE_SIZE ? &queue->frames[queue->added++ % RIG_QUEUE_SIZE] : NULL;
}

static struct wire_frame *queue_take(struct rig_queue *queue)
{
    return queue->taken != queue->added ? &queue->frames[queue->taken++ % RIG_QUEUE_SIZE] : NULL;
}

static bool nic_receive(struct nic *nic, struct nic_received *received)
{
    struct rig_core *core = CONTAINER_OF(nic, struct rig_core, nic);
    struct wire_frame *frame = queue_take(&core->received);

    free(core->lent);
    core->lent = frame ? malloc(MAX(frame->size, (size_t)1)) : NULL;
    if (!core->lent)
        return false;
    *received = (struct nic_received){memcpy(core->lent, frame->data, frame->size), frame->size, false};
    return true;
}

static bool nic_transmit(struct nic *nic, const struct nic_outgoing *outgoing)
{
    unsigned count = wire_frame_count(outgoing);

    require(nic->checksum_offload || outgoing->checksum_start == 0);
    require(count == 1 || outgoing->payload[0].size + outgoing->payload[1].size <= nic->segmented_max);
    if (rig.device_full || rig.sent.added - rig.sent.taken + count > RIG_QUEUE_SIZE)
        return false;
    for (unsigned i = 0; i < count; i++)
        *queue_add(&rig.sent) = wire_frame_at(outgoing, i);
    return true;
}

static void nic_flush(struct nic *nic)
{
    (void)nic;
}

static uint8_t *relay_add(struct net_relay *relay, unsigned to_core, size_t size)
{
    unsigned from_core = CONTAINER_OF(relay, struct rig_core, relay)->index;
    struct rig_queue *queue = &rig.cores[to_core].relayed;
    struct wire_frame *frame = rig.relay_full ? NULL : queue_add(queue);

    require(to_core < rig.core_count && (from_core == 0) != (to_core == 0) && size <= WIRE_MAX_FRAME);
    if (!frame)
        return NULL;
    queue->from_core[frame - queue->frames] = from_core;
    frame->size = size;
    return frame->data;
}

static enum admission handler_admit(struct stream_handler *handler, uint16_t port, const struct endpoint *peer)
{
    (void)handler;
    (void)peer;
    return port == RIG_PORT ? rig.admission : ADMISSION_NO_LISTENER;
}

static bool handler_opened(struct stream_handler *handler, struct stream *stream, uint16_t port,
                           const struct endpoint *peer)
{
    struct rig_stream *record;

    require(port == RIG_PORT);
    if (rig.refuse_open)
        return false;
    record = &rig.streams[MIN(rig.stream_count++, RIG_MAX_STREAMS - 1u)];
    buffer_clear(&record->received, rig.own.env.heap);
    *record =
        (struct rig_stream){.stream = stream, .core = CONTAINER_OF(handler, struct rig_core, handler), .peer = *peer};
    stream->owner = record;
    return true;
}

static struct rig_stream *record_of(struct stream_handler *handler, struct stream *stream)
{
    struct rig_stream *record = stream->owner;

    require(record->stream == stream && &record->core->handler == handler);
    return record;
}

static void handler_received(struct stream_handler *handler, struct stream *stream, uint8_t *data, size_t size)
{
    struct rig_stream *record = record_of(handler, stream);

    require(!record->ended && size > 0 && buffer_append(&record->received, rig.own.env.heap, BYTES(data, size)));
    memset(data, 0xdd, size); /* as decrypting in place would */
    if (rig.on_received)
        rig.on_received(record);
}

static void handler_drained(struct stream_handler *handler, struct stream *stream)
{
    record_of(handler, stream)->drained++;
    if (rig.on_drained)
        rig.on_drained(stream->owner);
}

static void handler_ended(struct stream_handler *handler, struct stream *stream, enum stream_end why)
{
    struct rig_stream *record = record_of(handler, stream);

    require(!record->ended || why != STREAM_END_OF_INPUT);
    record->ended = true;
    record->why = why;
    if (why != STREAM_END_OF_INPUT)
        record->stream = NULL;
}

static void start_core(unsigned index, struct net_settings settings)
{
    struct rig_core *core = &rig.cores[index];
    struct net_options options = {
        .settings = settings,
        .core = index,
        .core_count = rig.core_count,
        .steering_key = {{1, 2}},
        .nic = &core->nic,
        .relay = &core->relay,
        .handler = &core->handler,
    };

    core->index = index;
    core->received.taken = core->received.added;
    core->relayed.taken = core->relayed.added;
    core->nic = (struct nic){
        .mtu = 1500,
        .checksum_offload = index % 2,
        .segmented_max = index % 2 * 32 * (uint32_t)KIB,
        .receive = nic_receive,
        .transmit = nic_transmit,
        .flush = nic_flush,
    };
    memcpy(core->nic.mac, own_mac.bytes, MAC_SIZE);
    core->relay.add = relay_add;
    core->handler = (struct stream_handler){
        .admit = handler_admit,
        .opened = handler_opened,
        .received = handler_received,
        .drained = handler_drained,
        .ended = handler_ended,
    };
    core->net = net_create(&rig.fake.env, &options);
    require(core->net);
}

void rig_start(uint64_t seed, unsigned core_count, struct net_settings settings)
{
    fake_env_init(&rig.fake, seed);
    fake_env_init(&rig.own, ~seed);
    rig.core_count = core_count;
    rig.stream_count = 0;
    memset(rig.streams, 0, sizeof rig.streams);
    rig.admission = ADMISSION_ACCEPT;
    rig.refuse_open = rig.device_full = rig.relay_full = false;
    rig.on_received = rig.on_drained = NULL;
    rig_discard();
    for (unsigned i = 0; i < core_count; i++)
        start_core(i, settings);
    rig_settle();
}

void rig_stop(void)
{
    for (unsigned i = 0; i < rig.core_count; i++)
        net_destroy(rig.cores[i].net);
    for (unsigned i = 0; i < RIG_MAX_STREAMS; i++)
        buffer_clear(&rig.streams[i].received, rig.own.env.heap);
    assert_int_equal(rig.fake.heap.blocks, 0);
}

static bool turn(struct rig_core *core)
{
    bool busy = net_poll(core->net);

    for (struct wire_frame *frame; (frame = queue_take(&core->relayed)); busy = true)
        net_take_relayed(core->net, core->relayed.from_core[frame - core->relayed.frames], frame->data, frame->size);
    net_flush(core->net);
    return busy || instant_reached(net_deadline(core->net), rig.fake.env.now);
}

void rig_settle(void)
{
    for (unsigned rounds = 0, quiet = 0; quiet < 2; rounds++) {
        require(rounds < 10000); /* or some deadline never moves on, and a core would spin */
        quiet++;
        for (unsigned i = 0; i < rig.core_count; i++) {
            if (turn(&rig.cores[i]))
                quiet = 0;
        }
    }
}

void rig_queue_frame(unsigned core, const struct wire_frame *frame)
{
    struct wire_frame *place = queue_add(&rig.cores[core].received);

    require(place);
    *place = *frame;
}

void rig_deliver(struct wire_frame frame)
{
    rig_queue_frame(0, &frame);
    rig_settle();
}

struct instant rig_deadline(void)
{
    struct instant deadline = NEVER;

    for (unsigned i = 0; i < rig.core_count; i++)
        deadline = instant_earlier(deadline, net_deadline(rig.cores[i].net));
    return deadline;
}

void rig_advance_us(uint64_t us)
{
    struct instant end = instant_plus_us(rig.fake.env.now, us);

    rig_settle();
    while (!instant_reached(end, rig.fake.env.now)) {
        rig.fake.env.now = instant_earlier(rig_deadline(), end);
        rig_settle();
    }
}

void rig_advance_ms(uint64_t ms)
{
    rig_advance_us(ms * US_PER_MS);
}

uint64_t rig_await_ms(uint64_t limit_ms)
{
    struct instant start = rig.fake.env.now;

    for (rig_settle(); rig_waiting() == 0; rig_settle()) {
        rig.fake.env.now = rig_deadline();
        require(instant_reached(rig.fake.env.now, instant_plus_ms(start, limit_ms)));
    }
    return instant_us_between(start, rig.fake.env.now) / US_PER_MS;
}

const struct wire_frame *rig_take_frame(void)
{
    return queue_take(&rig.sent);
}

struct wire_view rig_take(void)
{
    const struct wire_frame *frame = rig_take_frame();
    struct wire_view view;

    require(frame && wire_parse(wire_bytes(frame), &view) && mac_equal(view.from, own_mac));
    return view;
}

unsigned rig_waiting(void)
{
    return rig.sent.added - rig.sent.taken;
}

void rig_discard(void)
{
    rig.sent.taken = rig.sent.added;
}

uint64_t rig_drops(enum net_drop cause)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < rig.core_count; i++)
        count += net_counters(rig.cores[i].net)->drops[cause];
    return count;
}

static struct transport *transport_of(struct rig_stream *stream)
{
    require(stream->stream);
    return net_transport(stream->core->net);
}

bool rig_write(struct rig_stream *stream, struct bytes data)
{
    uint8_t *room = transport_of(stream)->extend(transport_of(stream), stream->stream, data.size);

    if (room)
        bytes_copy(room, data);
    return room != NULL;
}

size_t rig_queued(struct rig_stream *stream)
{
    return transport_of(stream)->queued(transport_of(stream), stream->stream);
}

void rig_refuse_input(struct rig_stream *stream)
{
    transport_of(stream)->refuse_input(transport_of(stream), stream->stream);
}

void rig_pause(struct rig_stream *stream, bool paused)
{
    transport_of(stream)->set_paused(transport_of(stream), stream->stream, paused);
}

void rig_close(struct rig_stream *stream)
{
    transport_of(stream)->close(transport_of(stream), stream->stream);
    stream->stream = NULL;
}

void rig_abort(struct rig_stream *stream)
{
    transport_of(stream)->abort(transport_of(stream), stream->stream);
    stream->stream = NULL;
}

struct bytes rig_pattern(size_t offset, size_t size)
{
    static uint8_t pattern[PATTERN_PERIOD + MAX_PATTERN];
    static bool filled;

    for (uint32_t i = 0; !filled && i < sizeof pattern; i++)
        pattern[i] = (uint8_t)((i % PATTERN_PERIOD) * (i % PATTERN_PERIOD + 77) * 2654435761u >> 24);
    filled = true;
    require(size <= MAX_PATTERN);
    return BYTES(pattern + offset % PATTERN_PERIOD, size);
}
