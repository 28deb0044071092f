#include "kernel/drivers/virtio/vsock.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define CID 42

enum operation {
    REQUEST = 1,
    RESPONSE,
    RESET,
    SHUTDOWN,
    DATA,
    CREDIT_UPDATE,
};

struct PACKED packet {
    uint64_t source_cid, target_cid;
    uint32_t source_port, target_port, size;
    uint16_t type, operation;
    uint32_t flags, room, consumed;
};

#define PACKET(from, to, ...) \
    ((struct packet){         \
        .source_cid = 2, .target_cid = CID, .source_port = from, .target_port = to, .type = 1, __VA_ARGS__})

static struct model model;
static struct virtio_vsock vsock;
static struct log_tail tail;

static void write_status(struct writer *out)
{
    write_format(out, "state: fine\n");
}

static bool init(uint32_t cid, size_t failing)
{
    model_init(&model, 0);
    model.fake.heap.fail_in = failing;
    store_le64(model.config, cid);
    memset(&tail, 0, sizeof tail);
    log_tail_add(&tail, 0, LOG_ANNOUNCEMENT, BYTES_OF("first line"));
    return virtio_vsock_init(&vsock, &model.device, &tail, write_status);
}

static void settle(void)
{
    while (instant_reached(virtio_vsock_run(&vsock), model.fake.env.now))
        continue;
}

static void deliver(unsigned queue, struct bytes bytes, size_t size)
{
    struct model_request request;

    require(model_fetch(&model.queues[queue], &request));
    bytes_copy(request.pieces[0].data, bytes);
    model_complete(&model.queues[queue], request.head, (uint32_t)size);
    settle();
}

static void send(struct packet packet)
{
    deliver(0, BYTES(&packet, sizeof packet), sizeof packet + packet.size);
}

static struct packet expect(uint32_t port, enum operation operation, struct bytes payload)
{
    struct model_request request;
    struct packet packet;

    require(model_fetch(&model.queues[1], &request));
    memcpy(&packet, request.pieces[0].data, sizeof packet);
    assert_true(packet.source_cid == CID && packet.target_cid == 2 && packet.target_port == port);
    assert_int_equal(packet.operation, operation);
    assert_int_equal(request.pieces[0].size, sizeof packet + packet.size);
    assert_bytes_equal(BYTES(request.pieces[0].data + sizeof packet, packet.size), payload);
    model_complete(&model.queues[1], request.head, 0);
    return packet;
}

static void finish(void)
{
    struct model_request request;

    assert_false(model_fetch(&model.queues[1], &request));
    virtio_vsock_clear(&vsock);
    assert_int_equal(model.fake.heap.blocks, 0);
}

static void connect_to_log(uint32_t port)
{
    send(PACKET(port, VSOCK_PORT_LOG, .operation = REQUEST));
    expect(port, RESPONSE, NO_BYTES);
}

TEST(each_connection_keeps_within_its_own_credit)
{
    require(init(CID, 0));
    connect_to_log(1);
    send(PACKET(2, VSOCK_PORT_STATUS, .operation = REQUEST, .room = 7));
    expect(2, RESPONSE, NO_BYTES);
    expect(2, DATA, BYTES_OF("state: "));
    send(PACKET(2, VSOCK_PORT_STATUS, .operation = CREDIT_UPDATE, .room = 3));
    send(PACKET(2, VSOCK_PORT_STATUS, .operation = CREDIT_UPDATE, .room = UINT32_MAX, .consumed = 1000));
    send(PACKET(1, VSOCK_PORT_LOG, .operation = CREDIT_UPDATE, .room = 5));
    expect(1, DATA, BYTES_OF("first"));
    send(PACKET(2, VSOCK_PORT_STATUS, .operation = CREDIT_UPDATE, .room = 7, .consumed = 7));
    expect(2, DATA, BYTES_OF("fine\n"));
    expect(2, SHUTDOWN, NO_BYTES);
    finish();
}

TEST(what_the_host_sends_is_dropped_and_it_may_stop_sending_and_still_read)
{
    require(init(CID, 0));
    connect_to_log(1);
    send(PACKET(1, VSOCK_PORT_LOG, .operation = DATA, .size = 100));
    assert_int_equal(expect(1, CREDIT_UPDATE, NO_BYTES).consumed, 100);
    send(PACKET(1, VSOCK_PORT_LOG, .operation = SHUTDOWN, .flags = 2, .room = 100));
    expect(1, DATA, BYTES_OF("first line\n"));
    send(PACKET(1, VSOCK_PORT_LOG, .operation = SHUTDOWN, .flags = 3, .room = 100));
    expect(1, RESET, NO_BYTES);
    finish();
}

TEST(places_are_limited_and_come_free_with_a_reset_or_a_migration)
{
    require(init(CID, 0));
    for (uint32_t port = 0; port < VSOCK_CONNECTIONS; port++)
        connect_to_log(port);
    send(PACKET(99, VSOCK_PORT_LOG, .operation = REQUEST));
    expect(99, RESET, NO_BYTES);
    send(PACKET(0, VSOCK_PORT_LOG, .operation = RESET));
    connect_to_log(99);
    deliver(2, BYTES_OF("\0\0\0\0"), 4);
    connect_to_log(100);
    finish();
}

TEST(short_and_absurd_packets_are_dropped_or_reset)
{
    struct packet packet = PACKET(1, VSOCK_PORT_LOG, .operation = REQUEST);

    require(init(CID, 0));
    for (size_t size = 0; size < sizeof packet; size++)
        deliver(0, BYTES(&packet, size), size);
    packet.size = UINT32_MAX;
    deliver(0, BYTES(&packet, sizeof packet), sizeof packet);
    assert_true(fake_env_logged(&model.fake, "cut short"));
    packet.size = 0;
    packet.target_cid |= UINT64_C(1) << 32;
    send(packet);

    packet.target_cid = CID;
    packet.type = 2;
    send(packet);
    expect(1, RESET, NO_BYTES);
    send(PACKET(1, VSOCK_PORT_LOG, .operation = DATA));
    expect(1, RESET, NO_BYTES);
    send(PACKET(1, VSOCK_PORT_LOG, .operation = RESET));
    connect_to_log(1);
    send(PACKET(1, VSOCK_PORT_LOG, .operation = 999));
    expect(1, RESET, NO_BYTES);
    finish();
}

TEST(a_reserved_address_or_a_lack_of_memory_leaves_it_stopped)
{
    assert_false(init(2, 0));
    for (size_t failing = 1; failing <= 9; failing++) {
        assert_false(init(CID, failing));
        assert_int_equal(model.fake.heap.blocks, 0);
    }
}
