/* What virtio devices say: their features, their configuration, their used rings and the buffers that they fill. */
#include "kernel/drivers/virtio/net.h"
#include "kernel/drivers/virtio/vsock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/mqtt/notation.h"
#include "tests/unit/virtio/drive.h"

#define TURNS_MAX 1000

static struct model model;

static void describe_device(struct bytes part)
{
    struct reader in = reader_of(part);
    uint8_t form = read_u8(&in);

    model_init(&model, read_le64(&in));
    model.device.legacy = form & 1;
    model.queue_size_max >>= form >> 4;
    bytes_copy(model.config, bytes_first(read_rest(&in), sizeof model.config));
}

/* A part is a queue, what to add to the head, to the length and to the used index, and then what is written. */
static void complete(struct bytes part)
{
    struct reader in = reader_of(part);
    struct model_queue *queue = &model.queues[read_u8(&in) % MODEL_QUEUES];
    uint8_t head_error = read_u8(&in);
    uint32_t written = read_le32(&in);
    uint8_t index_error = read_u8(&in);
    struct model_request request;

    if (queue->size == 0 || !model_fetch(queue, &request))
        return;
    for (unsigned i = 0; i < request.count; i++) {
        size_t size = request.pieces[i].writable ? MIN(in.left, request.pieces[i].size) : 0;

        read_copy(&in, request.pieces[i].data, size);
        written += (uint32_t)size;
    }
    queue->completed += index_error;
    model_complete(queue, request.head ^ head_error, written);
}

static bool run_net(struct bytes input)
{
    struct virtio_net_port port;
    struct virtio_net net;
    size_t received = 0;

    describe_device(fuzz_take_part(&input));
    if (virtio_net_init(&net, &model.device, 0, 1)) {
        virtio_net_port_init(&port, &net, 0);
        while (input.size > 0) {
            struct bytes part = fuzz_take_part(&input);

            port.nic.transmit(&port.nic, &(struct nic_outgoing){.headers = BYTES_OF("destinsourceTYpayload")});
            complete(part);
            if (part.size % 2) /* Several buffers may wait together. */
                continue;
            for (struct nic_received frame; port.nic.receive(&port.nic, &frame); received++)
                require(fuzz_copy(BYTES(frame.data, frame.size)) && received < TURNS_MAX);
            port.nic.flush(&port.nic);
            virtio_net_prepare_sleep(&port, model.fake.env.now);
        }
        virtio_net_clear(&net);
    }
    require(model.fake.heap.blocks == 0);
    return received > 0;
}

static void sow_net(void)
{
    fuzz_seed(mqtt_notation("00 ab81000800000000 020000000001 0100 0100 dc05 f57e"
                            "00 00 00000000 00 02 00 0000 0000 0000 0000 0100 *61 f57e 01 00 00000000 00 00 f57e"
                            "00 00 00000000 00 01 01 3600 a805 2200 1000 0200 *60 f57e 00 00 00000000 00 *41"));
}

FUZZ_TARGET(virtio_net, sow_net, run_net, 300)

static void write_status(struct writer *out)
{
    write_format(out, "a status\n");
}

static bool run_vsock(struct bytes input)
{
    static struct virtio_vsock vsock;
    static struct log_tail tail;
    bool has_connected = false;

    memset(&tail, 0, sizeof tail);
    log_tail_add(&tail, 0, LOG_INFO, BYTES_OF("a line"));
    describe_device(fuzz_take_part(&input));
    if (virtio_vsock_init(&vsock, &model.device, &tail, write_status)) {
        while (input.size > 0) {
            complete(fuzz_take_part(&input));
            for (unsigned turns = 0; instant_reached(virtio_vsock_run(&vsock), model.fake.env.now); turns++)
                require(turns < TURNS_MAX);
            has_connected |= vsock.connections[VSOCK_CONNECTIONS - 1].state != VSOCK_UNUSED;
        }
        virtio_vsock_clear(&vsock);
    }
    require(model.fake.heap.blocks == 0);
    return has_connected;
}

#define VSOCK_PACKET(port, operation)                                                                         \
    "f57e 00 00 00000000 00 0200000000000000 2a00000000000000 07000000" port "130000 00000000 0100" operation \
    "00 00000000 09000000 00000000"

static void sow_vsock(void)
{
    fuzz_seed(mqtt_notation("00 0000000000000000 2a00000000000000" VSOCK_PACKET("88", "01") VSOCK_PACKET("89", "01")
                                VSOCK_PACKET("88", "06") VSOCK_PACKET("88", "04") "f57e 02 00 00000000 00 00000000"));
}

FUZZ_TARGET(virtio_vsock, sow_vsock, run_vsock, 500)

static struct drive drive;
static struct bytes lies;
static void (*pause_honestly)(struct virtio_waiter *waiter, struct instant deadline);

static void mix_in(struct reader *in, uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size && in->left > 0; i++)
        data[i] ^= read_u8(in);
}

/* Each part of the input flips bits in one reply of the model. */
static void pause_and_lie(struct virtio_waiter *waiter, struct instant deadline)
{
    struct model_queue *queue = &drive.model.queues[drive_requests(&drive)->queue.index];
    struct model_request request;
    bool is_asked = model_fetch(queue, &request);
    struct reader in;

    queue->seen -= is_asked;
    pause_honestly(waiter, deadline);
    in = reader_of(is_asked ? fuzz_take_part(&lies) : NO_BYTES);
    for (unsigned i = 0; is_asked && i < request.count; i++)
        mix_in(&in, request.pieces[i].data, request.pieces[i].writable ? request.pieces[i].size : 0);
}

static void prepare_drive(enum drive_kind kind, struct bytes input)
{
    drive_init(&drive, kind);
    lies = input;
    pause_honestly = drive.waiter.pause;
    drive.waiter.pause = pause_and_lie;
}

/* A disk that is taken keeps the promises of store/disk.h. */
static bool use_disk(struct disk *disk)
{
    uint8_t sector[512];
    bool works;

    if (!disk) {
        require(drive.model.fake.heap.blocks == 0);
        return false;
    }
    require(disk->sector_size == 512 || disk->sector_size == 4096);
    require(disk->physical_size >= disk->sector_size && __builtin_popcount(disk->physical_size) == 1);
    require(disk->size(disk) % disk->sector_size == 0);
    works = disk->sector_size == sizeof sector && disk->size(disk) > 0 && disk->read(disk, 0, sector, sizeof sector) &&
            disk->flush(disk);
    drive_stop(&drive);
    return works;
}

/* Its first part flips bits in the configuration. */
static bool run_blk(struct bytes input)
{
    struct reader config = reader_of(fuzz_take_part(&input));

    prepare_drive(DRIVE_BLK, input);
    drive_configure_blk(&drive);
    mix_in(&config, drive.model.config, sizeof drive.model.config);
    return use_disk(virtio_blk_init(&drive.blk, &drive.model.device, &drive.waiter) ? &drive.blk.disk.disk : NULL);
}

static bool run_scsi(struct bytes input)
{
    prepare_drive(DRIVE_SCSI, input);
    return use_disk(drive_start(&drive));
}

static void sow_honesty(void)
{
    struct writer out = fuzz_writer(FUZZ_INPUT_MAX);

    for (unsigned reply = 0; reply < 16; reply++) {
        write_zeros(&out, 160);
        write_bytes(&out, BYTES_OF(NEXT));
    }
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(virtio_blk, sow_honesty, run_blk, 200)
FUZZ_TARGET(virtio_scsi, sow_honesty, run_scsi, 200)
