#include <linux/virtio_scsi.h>

#include "tests/unit/support/test.h"
#include "tests/unit/virtio/drive.h"

struct task {
    struct drive *drive;
    const uint8_t *command;
    struct bytes out;
    struct writer in;
    struct virtio_scsi_cmd_resp reply;
};

void drive_configure_scsi(struct drive *drive)
{
    struct virtio_scsi_config config = {
        .num_queues = 1,
        .seg_max = drive->segment_count_max,
        .max_sectors = 200,
        .event_info_size = sizeof(struct virtio_scsi_event),
        .sense_size = VIRTIO_SCSI_SENSE_SIZE,
        .cdb_size = VIRTIO_SCSI_CDB_SIZE,
        .max_target = UINT16_MAX,
        .max_lun = 16383,
    };

    memcpy(drive->model.config, &config, sizeof config);
    drive->model.offered |= drive->is_plain ? 0 : VIRTIO_FEATURE(VIRTIO_SCSI_F_CHANGE);
}

/* A plain drive has the fixed format of sense data, and the other has descriptors. */
static void check_condition(struct task *task, uint8_t key, uint8_t code)
{
    const uint8_t fixed[18] = {0x70, 0, key, [7] = 10, [12] = code};
    const uint8_t descriptors[8] = {0x72, key, code};
    struct bytes sense = task->drive->is_plain ? BYTES(fixed, sizeof fixed) : BYTES(descriptors, sizeof descriptors);

    task->reply.status = 2;
    task->reply.sense_len = (uint32_t)sense.size;
    bytes_copy(task->reply.sense, sense);
}

static void answer_with(struct task *task, const uint8_t *data, size_t size)
{
    write_bytes(&task->in, bytes_first(BYTES(data, size), task->in.capacity));
}

static void report_luns(struct task *task)
{
    uint8_t report[8 + 8 * 200] = {0};
    size_t count = task->drive->has_many_units ? 200 : 3;

    store_be32(report, (uint32_t)(8 * count));
    store_be16(report + 16, 0x4000 | DRIVE_LUN);
    store_be16(report + 24, 0x4000 | DRIVE_LUN);
    for (size_t i = 3; i < count; i++)
        store_be16(report + 8 + 8 * i, (uint16_t)i);
    answer_with(task, report, 8 + 8 * count);
}

static void inquire(struct task *task, bool is_disk)
{
    const struct drive *drive = task->drive;
    uint8_t data[64] = {is_disk ? 0 : 5, task->command[2], 0, sizeof data - 4};

    if (task->command[1] & 1 && drive->is_plain) {
        check_condition(task, 5, 0x24);
        return;
    }
    if (task->command[2] == 0xb0) {
        store_be32(data + 8, 64 * KIB / drive->sector_size);
        store_be32(data + 12, drive->optimal_sectors);
        store_be32(data + 20, drive->extent_max / drive->sector_size);
        store_be64(data + 36, drive->extent_max / drive->sector_size);
    }
    if (task->command[2] == 0xb2 && drive->extent_max > 0)
        data[5] = 0xc0;
    answer_with(task, data, sizeof data);
}

static void tell_capacity(struct task *task, bool is_long)
{
    const struct drive *drive = task->drive;
    uint8_t data[32] = {[13] = drive->physical_exponent};

    store_be64(data, drive->size / drive->sector_size - 1);
    store_be32(data + 8, drive->sector_size);
    if (is_long && drive->is_plain)
        check_condition(task, 5, 0x20);
    else
        answer_with(task, is_long ? data : data + 4, is_long ? 32 : 8);
}

/* `extent` is the first sector in 8 bytes, and the count in 4. */
static void touch_content(struct task *task, const uint8_t *extent)
{
    struct drive *drive = task->drive;
    size_t size = (size_t)load_be32(extent + 8) * drive->sector_size;
    uint8_t *content = drive_span(drive, load_be64(extent) * drive->sector_size, size);
    uint8_t operation = task->command[0];

    require(operation == 0x88 || !drive->read_only);
    require(size <= (operation == 0x88 || operation == 0x8a ? (drive->is_plain ? 100 : 64) * KIB : drive->extent_max));
    if (operation == 0x88) {
        require(size == task->in.capacity);
        answer_with(task, content, size);
    } else if (operation == 0x42) {
        require(task->out.size == load_be16(task->command + 7) && load_be32(task->out.data) == (22 << 16 | 16));
        memset(content, 0xdd, size);
        drive->discarded += size;
    } else {
        require(task->out.size == (operation == 0x8a ? size : drive->sector_size));
        for (size_t done = 0; done < size; done += task->out.size)
            bytes_copy(content + done, task->out);
    }
}

static void serve_disk(struct task *task)
{
    struct drive *drive = task->drive;

    switch (task->command[0]) {
    case 0x00:
        break;
    case 0x1a:
        answer_with(task, (const uint8_t[]){3, 0, drive->read_only ? 0x80 : 0, 0}, 4);
        break;
    case 0x25:
    case 0x9e:
        tell_capacity(task, task->command[0] == 0x9e);
        break;
    case 0x35:
        if (drive->is_plain)
            check_condition(task, 5, 0x20);
        else
            drive->flushes++;
        break;
    case 0x42:
        touch_content(task, task->out.data + 8);
        break;
    default:
        require(task->command[0] == 0x88 || task->command[0] == 0x8a || task->command[0] == 0x93);
        touch_content(task, task->command + 2);
    }
}

static void serve_target(struct task *task, unsigned lun, bool fails)
{
    struct drive *drive = task->drive;

    if (drive->busy_count > 0) {
        drive->busy_count--;
        task->reply.status = 8;
    } else if (fails) {
        check_condition(task, 3, 0x11);
    } else if (task->command[0] == 0xa0) {
        report_luns(task);
    } else if (task->command[0] == 0x12) {
        inquire(task, lun == DRIVE_LUN);
    } else if (drive->attention != 0) {
        check_condition(task, 6, drive->attention);
        drive->attention = 0;
    } else if (drive->lost_a_write) {
        check_condition(task, 3, 0x0c);
        task->reply.sense[0] |= 1; /* deferred */
        drive->lost_a_write = false;
    } else {
        require(lun == DRIVE_LUN || drive->talks_nonsense);
        serve_disk(task);
    }
}

void drive_serve_scsi(struct drive *drive, struct drive_exchange exchange)
{
    struct reader sent = reader_of(exchange.sent);
    struct virtio_scsi_cmd_req request;
    struct task task = {.drive = drive, .command = request.cdb};

    read_copy(&sent, &request, sizeof request);
    task.out = read_rest(&sent);
    require(!sent.failed && exchange.room >= sizeof task.reply && request.lun[0] == 1);
    task.in = writer_of(exchange.received + sizeof task.reply, exchange.room - sizeof task.reply);

    if (request.lun[1] == DRIVE_TARGET)
        serve_target(&task, load_be16(request.lun + 2) & 0x3fff, exchange.fails);
    else
        task.reply.response = VIRTIO_SCSI_S_BAD_TARGET;
    task.reply.resid = (uint32_t)(task.in.capacity - task.in.size) + drive->residual;
    memcpy(exchange.received, &task.reply, sizeof task.reply);
}
