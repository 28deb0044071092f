/* Large frames in both directions, event indexes, and several queue pairs. */
#include "kernel/drivers/virtio/net_queues.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define OFFLOADS                                                                                               \
    (NET_FEATURE_CHECKSUM | NET_FEATURE_GUEST_CHECKSUM | NET_FEATURES_COALESCING | NET_FEATURES_SEGMENTATION | \
     NET_FEATURE_MERGEABLE)
#define MULTIQUEUE (NET_FEATURE_CONTROL | NET_FEATURE_MULTIQUEUE)

#define HEADER_SIZE   sizeof(struct virtio_net_header)
#define PAIRS         4
#define CONTROL_QUEUE 8

static struct model model;
static struct model_queue *const incoming = &model.queues[0];
static struct model_queue *const outgoing = &model.queues[1];
static struct virtio_net net;
static struct virtio_net_port port;
static struct nic *const nic = &port.nic;
static struct nic_received received;
static struct model_request request;
static uint8_t large[80 * KIB];

static void start(unsigned core_count)
{
    random_fill(model.fake.env.random, large, sizeof large);
    require(virtio_net_init(&net, &model.device, 0, core_count));
    virtio_net_port_init(&port, &net, 0);
}

static void stop(void)
{
    virtio_net_clear(&net);
    assert_int_equal(model.fake.heap.blocks, 0);
}

/* The header claims `extra` buffers more than there are, and the first is `shortfall` short of full. */
static void deliver(struct bytes frame, int extra, uint32_t shortfall)
{
    size_t count = (HEADER_SIZE + frame.size + shortfall - 1) / net.buffer_size + 1;
    struct virtio_net_header header = {.buffer_count = (uint16_t)((int)count + extra)};

    for (size_t i = 0; i < count; i++) {
        struct writer out;
        struct bytes part;

        require(model_fetch(incoming, &request));
        out = writer_of(request.pieces[0].data, request.pieces[0].size - (i == 0 ? shortfall : 0));
        write_bytes(&out, BYTES(&header, i == 0 ? HEADER_SIZE : 0));
        part = bytes_first(frame, out.capacity - out.size);
        write_bytes(&out, part);
        frame = bytes_after(frame, part.size);
        model_complete(incoming, request.head, (uint32_t)out.size);
    }
}

TEST(merged_frames_are_whole_wherever_they_lie_in_the_ring)
{
    unsigned copied = 0;

    model_init(&model, OFFLOADS);
    start(1);
    for (unsigned i = 0; i < 300; i++) {
        struct bytes frame = BYTES(large + i, i == 0 ? NET_FRAME_MAX : 14 + fake_env_pick(&model.fake, 30000));

        deliver(frame, 0, 0);
        require(nic->receive(nic, &received));
        assert_bytes_equal(BYTES(received.data, received.size), frame);
        copied += received.data == port.receiver->joined;
        nic->flush(nic);
    }
    assert_in_range(copied, 1, 30);
    stop();
}

TEST(an_absurd_merged_frame_is_dropped_and_costs_no_buffer)
{
    static const struct {
        size_t size;
        int extra;
        uint32_t shortfall;
    } cases[] = {{5000, 1, 0}, {5000, 60000, 0}, {5000, 0, 1}, {NET_FRAME_MAX + 1, 0, 0}, {sizeof large, 0, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        model_init(&model, OFFLOADS);
        start(1);
        memset(large, 0, sizeof large); /* so that what is left of it passes for frames of one buffer */
        deliver(BYTES(large, cases[i].size), cases[i].extra, cases[i].shortfall);
        while (nic->receive(nic, &received))
            assert_true(received.size < net.buffer_size);
        nic->flush(nic);
        assert_int_equal((uint16_t)(incoming->available->index - incoming->completed), NET_QUEUE_SIZE);
        stop();
    }
}

TEST(a_large_frame_is_one_chain_and_all_its_buffers_come_back)
{
    static uint8_t sent[sizeof large];

    model_init(&model, OFFLOADS);
    start(1);
    for (unsigned i = 0; i < 200; i++) {
        size_t size = i == 0 ? nic->segmented_max : 2000 + fake_env_pick(&model.fake, 30000);
        struct nic_outgoing frame = {
            BYTES(large, 86), {BYTES(large + 86, 1000), BYTES(large + 1086, size - 1000)}, 54, 16, {1400, 86, true}};
        struct writer out = writer_of(sent, sizeof sent);

        require(nic->transmit(nic, &frame));
        nic->flush(nic);
        require(model_fetch(outgoing, &request));
        for (unsigned piece = 0; piece < request.count; piece++)
            write_bytes(&out, BYTES(request.pieces[piece].data, request.pieces[piece].size));
        assert_bytes_equal(BYTES(sent, HEADER_SIZE), BYTES_OF("\1\4\x56\0\x78\5\x36\0\x10\0\0\0"));
        assert_bytes_equal(bytes_after(writer_bytes(&out), HEADER_SIZE), BYTES(large, 86 + size));
        model_complete(outgoing, request.head, 0);
    }
    stop();
}

TEST(a_small_ring_takes_no_large_frames)
{
    model_init(&model, OFFLOADS);
    model.queue_size_max = 64;
    start(1);
    assert_int_equal(nic->segmented_max, 0);
    assert_int_equal(model.accepted & NET_FEATURES_COALESCING, 0);
    stop();
}

TEST(with_event_indexes_each_side_hears_only_where_it_asked)
{
    uint16_t *interrupt_at, *notify_at;

    model_init(&model, OFFLOADS | VIRTIO_FEATURE_EVENT_INDEX);
    start(1);
    interrupt_at = &incoming->available->heads[incoming->size];
    notify_at = (uint16_t *)&outgoing->used->entries[outgoing->size];

    for (unsigned i = 0; i < 70000; i++) {
        unsigned notifications = outgoing->notifications;
        bool asks = i % 3 == 0;

        *notify_at = (uint16_t)(asks ? outgoing->seen : outgoing->seen - 1);
        require(nic->transmit(nic, &(struct nic_outgoing){.headers = BYTES(large, 60)}));
        nic->flush(nic);
        assert_int_equal(outgoing->notifications - notifications, asks);
        require(model_fetch(outgoing, &request));
        model_complete(outgoing, request.head, 0);

        assert_int_equal(virtio_net_prepare_sleep(&port, (struct instant){1}).us, NEVER.us);
        assert_int_equal(*interrupt_at, incoming->completed);
        deliver(BYTES(large, 60), 0, 0);
        require(nic->receive(nic, &received));
        assert_int_not_equal(*interrupt_at, incoming->completed);
    }
    assert_int_equal(incoming->available->flags, 0);
    stop();
}

static enum {
    OBEYS,
    REFUSES_RSS,
    IS_SILENT
} conduct;
static uint8_t command[512];

static void notify_and_answer(struct virtio_device *device, const struct virtio_queue *queue)
{
    (void)device;
    if (queue->index != CONTROL_QUEUE || conduct == IS_SILENT)
        return;
    require(model_fetch(&model.queues[CONTROL_QUEUE], &request) && request.count == 2);
    memcpy(command, request.pieces[0].data, request.pieces[0].size);
    *request.pieces[1].data = conduct == REFUSES_RSS && command[1] == 1;
    model_complete(&model.queues[CONTROL_QUEUE], request.head, 1);
}

static void offer_pairs(uint64_t features)
{
    static struct virtio_transport answering;

    model_init(&model, features);
    answering = *model.device.transport;
    answering.notify = notify_and_answer;
    model.device.transport = &answering;
    store_le16(model.config + 8, PAIRS);
    model.config[17] = NIC_STEERING_KEY_SIZE;
    store_le16(model.config + 18, NIC_STEERING_ENTRIES);
    store_le32(model.config + 20, 0x1ff);
}

TEST(the_device_is_told_to_deliver_each_flow_to_its_core_or_else_the_first)
{
    const uint8_t *table = command + 10;
    const uint8_t *tail = table + (size_t)2 * NIC_STEERING_ENTRIES;

    conduct = OBEYS;
    offer_pairs(MULTIQUEUE | NET_FEATURE_RSS);
    start(6);
    require(nic->steering);
    for (size_t entry = 0; entry < NIC_STEERING_ENTRIES; entry++)
        assert_int_equal(load_le16(table + 2 * entry), entry % 6 < PAIRS ? entry % 6 : 0);
    assert_int_equal(load_le16(tail), PAIRS);
    assert_memory_equal(tail + 3, nic->steering->key, NIC_STEERING_KEY_SIZE);

    virtio_net_port_init(&port, &net, 5);
    assert_true(!port.receiver && port.transmitter->base.queue.index == 3);
    stop();
}

TEST(a_device_that_falls_short_is_used_as_far_as_it_goes)
{
    conduct = REFUSES_RSS;
    offer_pairs(MULTIQUEUE | NET_FEATURE_RSS);
    start(2);
    assert_true(!nic->steering && net.transmitting_count == 2);
    assert_memory_equal(command, "\4\0\2\0", 4);
    stop();

    conduct = IS_SILENT;
    offer_pairs(MULTIQUEUE | NET_FEATURE_RSS);
    start(2);
    assert_true(!nic->steering && net.transmitting_count == 1 && net.receiving_count == 2);
    stop();

    offer_pairs(MULTIQUEUE);
    model.wakeup = VIRTIO_WAKEUP_WIRE;
    start(2);
    assert_int_equal(net.receiving_count, 1);
    stop();

    offer_pairs(MULTIQUEUE);
    store_le16(model.config + 8, UINT16_MAX);
    start(2);
    assert_int_equal(model.accepted & MULTIQUEUE, 0);
    stop();
}
