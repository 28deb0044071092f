#include "tests/unit/virtio/drive.h"

#include "tests/unit/support/test.h"

#define EVENT_QUEUE      1
#define CAPACITY_CHANGED 0x2a
#define FEATURE_CHANGE   VIRTIO_FEATURE(2)

struct virtio_requests *drive_requests(struct drive *drive)
{
    return drive->kind == DRIVE_BLK ? &drive->blk.requests : &drive->scsi.requests;
}

uint8_t *drive_span(struct drive *drive, uint64_t offset, uint64_t size)
{
    require(size > 0 && offset % drive->sector_size == 0 && size % drive->sector_size == 0);
    require(offset + size <= drive->size && offset + size <= DRIVE_SIZE);
    return drive->content + offset;
}

/* Checks the limits too. Neither the first piece nor the reply counts as a segment. */
static size_t join(const struct drive *drive, const struct model_request *request, struct writer *sent)
{
    size_t room = 0;

    require(drive->segment_count_max == 0 || request->count - 2 <= drive->segment_count_max);
    for (unsigned i = 0; i < request->count; i++) {
        require(request->pieces[i].size > 0);
        require(drive->segment_size_max == 0 || request->pieces[i].size <= drive->segment_size_max);
        require(request->pieces[i].writable || room == 0);
        if (request->pieces[i].writable)
            room += request->pieces[i].size;
        else
            write_bytes(sent, BYTES(request->pieces[i].data, request->pieces[i].size));
    }
    return room;
}

/* Mostly small numbers, which get further into a parser. */
static void garble(struct drive *drive, uint8_t *data, size_t size)
{
    for (unsigned i = 0; i < 3; i++) {
        uint32_t position = fake_env_pick(&drive->model.fake, (uint32_t)MIN(size, (size_t)160));

        data[position] = (uint8_t)fake_env_pick(&drive->model.fake, i == 0 ? 256 : 9);
    }
}

bool drive_answer(struct drive *drive)
{
    static uint8_t memory[2][MIB];
    struct model_queue *queue = &drive->model.queues[drive_requests(drive)->queue.index];
    struct writer sent = writer_of(memory[0], sizeof memory[0]);
    struct drive_exchange exchange = {.received = memory[1]};
    struct model_request request;
    struct reader received;

    if (!model_fetch(queue, &request))
        return false;
    drive->requests++;
    exchange.room = join(drive, &request, &sent);
    exchange.sent = writer_bytes(&sent);
    exchange.fails = drive->fail_in == 1;
    drive->fail_in -= drive->fail_in > 0;
    memset(exchange.received, 0, exchange.room);
    (drive->kind == DRIVE_BLK ? drive_serve_blk : drive_serve_scsi)(drive, exchange);
    if (drive->talks_nonsense)
        garble(drive, exchange.received, exchange.room);

    received = reader_of(BYTES(exchange.received, exchange.room));
    for (unsigned i = 0; i < request.count; i++) {
        if (request.pieces[i].writable)
            read_copy(&received, request.pieces[i].data, request.pieces[i].size);
    }
    model_complete(queue, request.head, (uint32_t)(exchange.room + sent.size)); /* too much, as in QEMU */
    return true;
}

static struct instant now(struct virtio_waiter *waiter)
{
    return CONTAINER_OF(waiter, struct drive, waiter)->model.fake.env.now;
}

/* As a core does it: with no interrupt, it sleeps for as long as it was told that it may. */
static void pause_driver(struct virtio_waiter *waiter, struct instant deadline)
{
    struct drive *drive = CONTAINER_OF(waiter, struct drive, waiter);
    struct virtio_requests *requests = drive_requests(drive);
    struct model_queue *queue = &drive->model.queues[requests->queue.index];
    unsigned interrupts = queue->interrupts;

    drive->pauses++;
    deadline = instant_earlier(deadline, virtio_requests_prepare_sleep(requests, now(waiter)));
    if (!drive->is_silent)
        drive_answer(drive);
    if (queue->interrupts == interrupts || drive->model.wakeup == VIRTIO_WAKEUP_NONE)
        drive->model.fake.env.now = deadline;
}

void drive_init(struct drive *drive, enum drive_kind kind)
{
    memset(drive, 0, sizeof *drive);
    model_init(&drive->model, 0);
    drive->waiter = (struct virtio_waiter){.now = now, .pause = pause_driver};
    drive->kind = kind;
    drive->sector_size = 512;
    drive->extent_max = MIB;
    drive->size = DRIVE_SIZE;
}

static struct disk *start_scsi(struct drive *drive)
{
    struct scsi_address units[SCSI_UNITS_MAX];
    unsigned count;
    bool whole;

    drive_configure_scsi(drive);
    if (!virtio_scsi_init(&drive->scsi, &drive->model.device, &drive->waiter))
        return NULL;
    count = virtio_scsi_scan(&drive->scsi, units, &whole);
    for (unsigned i = 0; i < count; i++) {
        if (scsi_disk_init(&drive->scsi_disk, &drive->scsi, units[i]) == SCSI_FOUND_DISK)
            return &drive->scsi_disk.disk.disk;
    }
    virtio_scsi_clear(&drive->scsi);
    return NULL;
}

struct disk *drive_start(struct drive *drive)
{
    if (drive->kind == DRIVE_SCSI)
        return start_scsi(drive);
    drive_configure_blk(drive);
    return virtio_blk_init(&drive->blk, &drive->model.device, &drive->waiter) ? &drive->blk.disk.disk : NULL;
}

void drive_stop(struct drive *drive)
{
    if (drive->kind == DRIVE_BLK)
        virtio_blk_clear(&drive->blk);
    else
        virtio_scsi_clear(&drive->scsi);
    assert_int_equal(drive->model.fake.heap.blocks, 0);
}

void drive_resize(struct drive *drive, uint64_t size)
{
    struct model_queue *events = &drive->model.queues[EVENT_QUEUE];
    struct model_request request;

    drive->size = size;
    if (drive->kind == DRIVE_BLK) {
        drive_configure_blk(drive);
        return;
    }
    drive->attention = CAPACITY_CHANGED;
    if (drive->model.accepted & FEATURE_CHANGE) {
        require(model_fetch(events, &request));
        model_complete(events, request.head, 16);
    }
}
