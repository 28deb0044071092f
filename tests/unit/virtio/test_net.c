#include "kernel/drivers/virtio/net.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define CHECKSUM       VIRTIO_FEATURE(0)
#define GUEST_CHECKSUM VIRTIO_FEATURE(1)
#define MTU            VIRTIO_FEATURE(3)
#define MAC            VIRTIO_FEATURE(5)
#define MERGEABLE      VIRTIO_FEATURE(15)
#define ANY_LAYOUT     VIRTIO_FEATURE(27)
#define USUAL          (CHECKSUM | GUEST_CHECKSUM | MAC | MERGEABLE | ANY_LAYOUT)

#define HEADER_SIZE 12
#define FRAME       BYTES_OF("destinsourceTYpayload")

static struct model model;
static struct model_queue *const incoming = &model.queues[0];
static struct model_queue *const outgoing = &model.queues[1];
static struct virtio_net net;
static struct virtio_net_port port;
static struct nic *const nic = &port.nic;
static struct nic_received received;
static struct model_request request;
static const struct instant now = {5000000};

static void start(uint16_t wanted_mtu)
{
    require(virtio_net_init(&net, &model.device, wanted_mtu, 1));
    virtio_net_port_init(&port, &net, 0);
}

static void start_usual(void)
{
    model_init(&model, USUAL);
    start(0);
}

static void stop(void)
{
    virtio_net_clear(&net);
    assert_int_equal(model.fake.heap.blocks, 0);
}

static void deliver(uint8_t flags, struct bytes frame)
{
    uint32_t header_size = model.device.legacy ? 10 : HEADER_SIZE;

    require(model_fetch(incoming, &request) && request.pieces[0].writable);
    require(header_size + frame.size <= request.pieces[0].size);
    request.pieces[0].data[0] = flags;
    bytes_copy(request.pieces[0].data + header_size, frame);
    model_complete(incoming, request.head, header_size + (uint32_t)frame.size);
}

static bool send_frame(void)
{
    return nic->transmit(nic, &(struct nic_outgoing){.headers = FRAME});
}

static struct bytes next_sent(void)
{
    require(model_fetch(outgoing, &request) && request.count == 1 && !request.pieces[0].writable);
    model_complete(outgoing, request.head, 0);
    return BYTES(request.pieces[0].data, request.pieces[0].size);
}

static void expect_rejected(const char *reason)
{
    assert_false(virtio_net_init(&net, &model.device, 0, 1));
    assert_true(fake_env_logged(&model.fake, reason));
    assert_true(model.status & VIRTIO_STATUS_FAILED);
    assert_int_equal(model.fake.heap.blocks, 0);
}

TEST(only_features_that_are_understood_are_taken_and_memory_is_under_a_mebibyte)
{
    start_usual();
    assert_int_equal(model.accepted, CHECKSUM | GUEST_CHECKSUM | MAC | VIRTIO_FEATURE_VERSION_1);
    assert_memory_equal(nic->mac, model.config, MAC_SIZE);
    assert_int_equal(nic->mtu, 1500);
    assert_int_equal(incoming->available->index, 256);
    assert_int_equal(incoming->notifications, 1);
    assert_true(model.dma_size < MIB);
    stop();
}

TEST(frames_arrive_in_order_and_their_buffers_are_given_back)
{
    uint8_t frame[1514] = {0};

    start_usual();
    for (uint32_t i = 0; i < 2000; i++) {
        store_le32(frame + sizeof frame - 4, i);
        deliver(0, BYTES(frame, sizeof frame));
        require(nic->receive(nic, &received));
        assert_bytes_equal(BYTES(received.data, received.size), BYTES(frame, sizeof frame));
        if (i % 200 == 199)
            nic->flush(nic);
    }
    assert_false(nic->receive(nic, &received));
    assert_int_equal((uint16_t)(incoming->available->index - incoming->completed), 256);
    stop();
}

TEST(a_checksum_counts_as_verified_only_if_that_was_agreed)
{
    for (unsigned agreed = 0; agreed <= 1; agreed++) {
        model_init(&model, agreed ? USUAL : MAC);
        start(0);
        for (uint8_t flags = 0; flags <= 2; flags++) {
            deliver(flags, FRAME);
            require(nic->receive(nic, &received));
            assert_int_equal(received.checksum_verified, agreed && flags != 0);
        }
        assert_int_equal(nic->checksum_offload, agreed);
        stop();
    }
}

TEST(a_frame_is_sent_in_one_piece_with_its_checksum_request)
{
    struct nic_outgoing frame = {BYTES_OF("head"), {BYTES_OF("one"), BYTES_OF("two")}, 34, 16, {0}};

    start_usual();
    require(nic->transmit(nic, &frame) && send_frame());
    nic->flush(nic);
    assert_int_equal(outgoing->notifications, 1);
    assert_bytes_equal(next_sent(), BYTES_OF("\1\0\0\0\0\0\42\0\20\0\0\0headonetwo"));
    assert_bytes_equal(next_sent(), BYTES_OF("\0\0\0\0\0\0\0\0\0\0\0\0destinsourceTYpayload"));
    assert_int_equal(outgoing->interrupts, 0);
    stop();
}

TEST(a_legacy_device_has_the_shorter_header)
{
    model_init(&model, USUAL);
    model.device.legacy = true;
    start(0);
    assert_int_equal(model.accepted, CHECKSUM | GUEST_CHECKSUM | MAC | ANY_LAYOUT);

    deliver(0, FRAME);
    require(nic->receive(nic, &received) && send_frame());
    assert_bytes_equal(BYTES(received.data, received.size), FRAME);
    nic->flush(nic);
    assert_bytes_equal(bytes_after(next_sent(), 10), FRAME);
    stop();
}

TEST(a_full_queue_refuses_frames_and_shortens_the_sleep_until_the_device_catches_up)
{
    unsigned sent = 0;

    model_init(&model, USUAL);
    model.queue_size_max = 100;
    start(0);
    while (send_frame())
        sent++;
    nic->flush(nic);
    assert_int_equal(sent, 64);
    assert_in_range(virtio_net_prepare_sleep(&port, now).us, now.us + 1, now.us + US_PER_MS);

    next_sent();
    assert_true(send_frame());
    nic->flush(nic);
    assert_int_equal(virtio_net_prepare_sleep(&port, now).us, NEVER.us);
    stop();
}

TEST(other_cores_send_but_never_receive_and_keep_no_buffer_past_a_flush)
{
    struct virtio_net_port other;
    unsigned sent = 0;

    start_usual();
    virtio_net_port_init(&other, &net, 1);
    deliver(0, FRAME);
    assert_false(other.nic.receive(&other.nic, &received));
    require(other.nic.transmit(&other.nic, &(struct nic_outgoing){.headers = FRAME}));
    other.nic.flush(&other.nic);
    assert_int_equal(virtio_net_prepare_sleep(&other, now).us, NEVER.us);

    while (send_frame())
        sent++;
    assert_int_equal(sent, 255);
    stop();
}

TEST(interrupts_are_on_only_between_preparing_to_sleep_and_the_next_poll)
{
    start_usual();
    deliver(0, FRAME);
    assert_int_equal(incoming->interrupts, 0);
    assert_int_equal(virtio_net_prepare_sleep(&port, now).us, now.us);

    require(nic->receive(nic, &received));
    nic->flush(nic);
    assert_int_equal(virtio_net_prepare_sleep(&port, now).us, NEVER.us);
    deliver(0, FRAME);
    require(nic->receive(nic, &received));
    deliver(0, FRAME);
    assert_int_equal(incoming->interrupts, 1);
    assert_int_equal(model.acknowledgements, 0);
    stop();
}

TEST(a_wire_is_lowered_before_each_sleep)
{
    model_init(&model, USUAL);
    model.wakeup = VIRTIO_WAKEUP_WIRE;
    start(0);
    assert_true(instant_us_between(now, virtio_net_prepare_sleep(&port, now)) >= 100 * US_PER_MS);
    assert_int_equal(model.acknowledgements, 1);
    stop();
}

TEST(with_no_interrupt_polling_is_brisk_only_after_a_frame)
{
    struct instant later = instant_plus_s(now, 1);

    model_init(&model, USUAL);
    model.wakeup = VIRTIO_WAKEUP_NONE;
    start(0);
    assert_true(fake_env_logged(&model.fake, "polling the device"));

    deliver(0, FRAME);
    require(nic->receive(nic, &received));
    nic->flush(nic);
    assert_int_equal(virtio_net_prepare_sleep(&port, now).us, instant_plus_ms(now, 1).us);
    assert_int_equal(virtio_net_prepare_sleep(&port, later).us, instant_plus_ms(later, 20).us);
    stop();
}

TEST(the_mtu_is_the_smaller_of_ours_and_a_sane_offer)
{
    static const struct {
        uint16_t offered, wanted, result;
        bool accepted;
    } cases[] = {
        {1460, 0, 1460, true},    {9000, 0, 1500, false}, {9000, 9000, 9000, true},    {8896, 9000, 8896, true},
        {1500, 1280, 1500, true}, {10, 0, 1500, false},   {65535, 65535, 65535, true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        model_init(&model, USUAL | MTU);
        store_le16(model.config + 10, cases[i].offered);
        start(cases[i].wanted);
        assert_int_equal(nic->mtu, cases[i].result);
        assert_int_equal((model.accepted & MTU) != 0, cases[i].accepted);
        require(model_fetch(incoming, &request));
        assert_true(request.pieces[0].size >= HEADER_SIZE + 14u + nic->mtu);
        assert_true(model.dma_size < MIB);
        stop();
    }
}

TEST(a_device_with_no_address_gets_a_local_one)
{
    model_init(&model, 0);
    start(0);
    assert_int_equal(nic->mac[0] & 3, 2);
    stop();
}

TEST(runts_are_skipped)
{
    start_usual();
    require(model_fetch(incoming, &request));
    model_complete(incoming, request.head, 3);
    deliver(0, bytes_first(FRAME, 13));
    deliver(0, FRAME);
    require(nic->receive(nic, &received));
    assert_bytes_equal(BYTES(received.data, received.size), FRAME);
    nic->flush(nic);
    assert_int_equal(incoming->available->index, 256 + 3);
    stop();
}

TEST(a_lie_stops_its_queue_and_the_core_can_still_sleep)
{
    start_usual();
    require(model_fetch(incoming, &request));
    model_complete(incoming, request.head, request.pieces[0].size + 1);
    assert_false(nic->receive(nic, &received));
    assert_true(fake_env_logged(&model.fake, "queue 0 has stopped: the device claims"));

    model_complete(outgoing, 7, 0);
    for (unsigned i = 0; i < 1000; i++)
        assert_true(send_frame());
    nic->flush(nic);
    assert_true(fake_env_logged(&model.fake, "queue 1 has stopped"));
    assert_int_equal(virtio_net_prepare_sleep(&port, now).us, NEVER.us);
    stop();
}

TEST(a_device_that_cannot_be_used_is_rejected_with_the_reason)
{
    model_init(&model, USUAL);
    model.offered = USUAL;
    expect_rejected("does not offer virtio 1");

    model_init(&model, MAC);
    model.device.legacy = true;
    expect_rejected("header apart");

    model_init(&model, USUAL);
    model.refuses_features = true;
    expect_rejected("refuses features");

    model_init(&model, USUAL);
    model.queue_size_max = 0;
    expect_rejected("lacks a queue");

    model_init(&model, USUAL);
    model.refuses_queues = true;
    expect_rejected("cannot be enabled");

    model_init(&model, USUAL);
    model.config_size = 4;
    expect_rejected("cannot be read");

    model_init(&model, USUAL);
    model.config[0] = 0xff;
    expect_rejected("of a group");

    model_init(&model, USUAL);
    model.status = VIRTIO_STATUS_DRIVER_OK;
    model.never_resets = true;
    expect_rejected("does not reset");
}

TEST(every_allocation_can_fail)
{
    for (size_t failing = 1; failing <= 6; failing++) {
        model_init(&model, USUAL);
        model.fake.heap.fail_in = failing;
        expect_rejected("out of memory");
    }
}
