#include "kernel/drivers/virtio/scsi_disk.h"

#define INQUIRY           0x12
#define MODE_SENSE_6      0x1a
#define READ_CAPACITY_10  0x25
#define SYNCHRONIZE_CACHE 0x35
#define UNMAP             0x42
#define READ_16           0x88
#define WRITE_16          0x8a
#define WRITE_SAME_16     0x93
#define SERVICE_ACTION_IN 0x9e
#define READ_CAPACITY_16  0x10 /* its action */

/* Where the fields are, in a command of 16 bytes and in UNMAP. */
#define FIRST_SECTOR_AT 2
#define COUNT_AT        10
#define UNMAP_SIZE_AT   8

#define ANSWER_SIZE      64
#define CAPACITY_10_SIZE 8
#define CAPACITY_16_SIZE 32
#define MODE_HEADER_SIZE 4
#define UNMAP_HEAD_SIZE  8
#define UNMAP_ENTRY_SIZE 16

#define TYPE_DISK            0x00 /* with the qualifier that says it is connected */
#define INQUIRY_PAGE         0x01
#define PAGE_SERIAL          0x80
#define PAGE_LIMITS          0xb0
#define PAGE_PROVISIONING    0xb2
#define PROVISIONING_UNMAP   0x80
#define PROVISIONING_SAME    0x40
#define PHYSICAL_EXPONENT    0x0f
#define MODE_ALL_PAGES       0x3f
#define MODE_WRITE_PROTECTED 0x80

struct capacity {
    uint64_t size;
    struct disk_geometry geometry;
};

static struct scsi_disk *disk_of(struct virtio_disk *disk)
{
    return CONTAINER_OF(disk, struct scsi_disk, disk);
}

static struct scsi_result execute(struct scsi_disk *disk, const struct scsi_command *command)
{
    return virtio_scsi_execute(disk->scsi, disk->address, command);
}

static struct reader ask(struct scsi_disk *disk, const struct scsi_command *command)
{
    return virtio_scsi_ask(disk->scsi, disk->address, command);
}

/* A unit that lacks the command writes through. A loss is told once, by the first flush after it. */
static const char *flush(struct scsi_disk *disk)
{
    struct scsi_result result = execute(disk, &(struct scsi_command){.block = {SYNCHRONIZE_CACHE}});
    bool lost = disk->unflushed && disk->losses_seen != disk->scsi->losses;

    disk->unflushed = false;
    if (result.problem && !result.unknown)
        return result.problem;
    return lost ? "may have lost writes from its cache" : NULL;
}

/* SBC-3, 5.28 */
static const char *unmap(struct scsi_disk *disk, uint64_t first, uint32_t count)
{
    uint8_t list[UNMAP_HEAD_SIZE + UNMAP_ENTRY_SIZE] = {0, sizeof list - sizeof(uint16_t), 0, UNMAP_ENTRY_SIZE};
    struct scsi_command command = {.block = {UNMAP, [UNMAP_SIZE_AT] = sizeof list}, .out = BYTES(list, sizeof list)};

    store_be64(list + UNMAP_HEAD_SIZE, first);
    store_be32(list + UNMAP_HEAD_SIZE + sizeof first, count);
    return execute(disk, &command).problem;
}

static const char *transfer(struct scsi_disk *disk, const struct disk_request *request, uint64_t first, uint32_t count)
{
    static const uint8_t zeros[4 * KIB];
    struct scsi_command command;
    struct scsi_result result;

    if (request->operation == DISK_READ)
        command = (struct scsi_command){{READ_16}, .in = request->to, .in_size = request->size};
    else if (request->operation == DISK_WRITE)
        command = (struct scsi_command){{WRITE_16}, .out = BYTES(request->from, request->size)};
    else
        command = (struct scsi_command){{WRITE_SAME_16}, .out = BYTES(zeros, disk->disk.disk.sector_size)};
    store_be64(command.block + FIRST_SECTOR_AT, first);
    store_be32(command.block + COUNT_AT, count);

    result = execute(disk, &command);
    if (request->operation != DISK_READ && !disk->unflushed) {
        disk->unflushed = true;
        disk->losses_seen = disk->scsi->losses;
    }
    if (!result.problem && result.moved != command.in_size + command.out.size)
        return "moved only part of the data";
    return result.problem;
}

static const char *perform(struct virtio_disk *base, const struct disk_request *request)
{
    uint64_t first = request->offset / base->disk.sector_size;
    uint32_t count = (uint32_t)(request->size / base->disk.sector_size);

    if (request->operation == DISK_FLUSH)
        return flush(disk_of(base));
    if (request->operation == DISK_DISCARD)
        return unmap(disk_of(base), first, count);
    return transfer(disk_of(base), request, first, count);
}

/* SBC-3, 5.15 and 5.16 */
static bool read_capacity(struct scsi_disk *disk, struct capacity *out)
{
    uint8_t answer[CAPACITY_16_SIZE];
    struct scsi_command command = {{SERVICE_ACTION_IN, READ_CAPACITY_16}, .in = answer, .in_size = sizeof answer};
    struct reader in;
    uint64_t last;

    *out = (struct capacity){0};
    store_be32(command.block + COUNT_AT, sizeof answer);
    in = ask(disk, &command);
    last = read_be64(&in);
    out->geometry.sector_size = read_be32(&in);
    out->geometry.physical_exponent = read_be16(&in) & PHYSICAL_EXPONENT;

    if (in.failed) {
        in = ask(disk, &(struct scsi_command){{READ_CAPACITY_10}, .in = answer, .in_size = CAPACITY_10_SIZE});
        last = read_be32(&in);
        out->geometry.sector_size = read_be32(&in);
        if (last == UINT32_MAX) /* it is too large to say */
            return false;
    }
    return !in.failed && last < UINT64_MAX && !__builtin_mul_overflow(last + 1, out->geometry.sector_size, &out->size);
}

static void measure(struct virtio_disk *base)
{
    struct scsi_disk *disk = disk_of(base);
    struct capacity capacity;

    virtio_scsi_notice_changes(disk->scsi, disk->address);
    if (disk->changes_seen == disk->scsi->changes || !read_capacity(disk, &capacity))
        return;
    disk->changes_seen = disk->scsi->changes;
    if (capacity.geometry.sector_size == base->disk.sector_size)
        base->size = capacity.size;
}

/* What follows a page's header (SPC-4, 7.8). Where the unit has no such page, or a short one, it reads as zeros. */
static struct reader read_page(struct scsi_disk *disk, uint8_t page, uint8_t answer[ANSWER_SIZE])
{
    struct scsi_command command = {{INQUIRY, INQUIRY_PAGE, page, 0, ANSWER_SIZE}, .in = answer, .in_size = ANSWER_SIZE};
    struct reader in = ask(disk, &command);
    bool is_that_page = read_be16(&in) == (TYPE_DISK << 8 | page);
    uint16_t size = read_be16(&in);

    return reader_of(is_that_page ? bytes_first(read_rest(&in), size) : NO_BYTES);
}

static void read_serial(struct virtio_disk *disk, char serial[DISK_SERIAL_MAX + 1])
{
    uint8_t answer[ANSWER_SIZE];
    struct reader in = read_page(disk_of(disk), PAGE_SERIAL, answer);

    virtio_disk_clean_serial(read_rest(&in), serial);
}

static uint8_t read_provisioning(struct scsi_disk *disk)
{
    uint8_t answer[ANSWER_SIZE];
    struct reader in = read_page(disk, PAGE_PROVISIONING, answer);

    read_skip(&in, 1); /* the threshold */
    return read_u8(&in);
}

/* SBC-3, 6.6.3. A limit of 0 is none, except that for UNMAP it means that there is no such command. */
static void read_limits(struct scsi_disk *disk, struct disk_geometry *geometry)
{
    uint64_t *size_max = disk->disk.size_max;
    uint64_t sector_size = geometry->sector_size;
    uint8_t provisioning = read_provisioning(disk);
    uint8_t answer[ANSWER_SIZE];
    struct reader in = read_page(disk, PAGE_LIMITS, answer);
    uint64_t transfer_max;
    uint64_t unmap_max;
    uint64_t same_max;

    read_skip(&in, sizeof(uint32_t)); /* flags and granularity */
    transfer_max = read_be32(&in) * sector_size;
    geometry->optimal_sectors = read_be32(&in);
    read_skip(&in, sizeof(uint32_t)); /* prefetching */
    unmap_max = read_be32(&in) * sector_size;
    read_skip(&in, 3 * sizeof(uint32_t)); /* UNMAP's entries, granularity and alignment */
    same_max = MIN(read_be64(&in), UINT32_MAX) * sector_size;

    size_max[DISK_READ] = transfer_max == 0 ? disk->scsi->data_max : MIN(transfer_max, disk->scsi->data_max);
    size_max[DISK_WRITE] = size_max[DISK_READ];
    size_max[DISK_DISCARD] = provisioning & PROVISIONING_UNMAP ? unmap_max : 0;
    size_max[DISK_WRITE_ZEROES] = same_max == 0 && (provisioning & PROVISIONING_SAME) ? UINT64_MAX : same_max;
}

/* SBC-3, 6.5.1 */
static bool is_write_protected(struct scsi_disk *disk)
{
    uint8_t answer[MODE_HEADER_SIZE];
    struct reader in =
        ask(disk, &(struct scsi_command){
                      {MODE_SENSE_6, 0, MODE_ALL_PAGES, 0, sizeof answer}, .in = answer, .in_size = sizeof answer});

    read_skip(&in, 2); /* its length, and the medium's type */
    return read_u8(&in) & MODE_WRITE_PROTECTED;
}

static enum scsi_finding identify(struct scsi_disk *disk)
{
    uint8_t answer[ANSWER_SIZE];
    struct reader in =
        ask(disk, &(struct scsi_command){{INQUIRY, 0, 0, 0, sizeof answer}, .in = answer, .in_size = sizeof answer});

    if (read_u8(&in) != TYPE_DISK)
        return SCSI_FOUND_OTHER;
    return in.failed ? SCSI_FOUND_SILENT : SCSI_FOUND_DISK;
}

enum scsi_finding scsi_disk_init(struct scsi_disk *disk, struct virtio_scsi *scsi, struct scsi_address address)
{
    struct virtio_device *device = scsi->requests.device;
    struct writer name = writer_of(disk->disk.name, sizeof disk->disk.name);
    struct capacity capacity;
    enum scsi_finding finding;

    *disk = (struct scsi_disk){
        .disk = {.perform = perform, .measure = measure, .read_serial = read_serial, .requests = &scsi->requests},
        .scsi = scsi,
        .address = address,
        .changes_seen = scsi->changes,
    };
    write_format(&name, "virtio-scsi unit %u:%u on %s", address.target, address.lun, device->name);
    writer_string(&name);

    finding = identify(disk);
    if (finding == SCSI_FOUND_OTHER)
        return finding;
    if (finding == SCSI_FOUND_SILENT || !read_capacity(disk, &capacity)) {
        log_warning(device->env->log, "disk: not using %s: it does not tell its kind and size", disk->disk.name);
        return SCSI_FOUND_SILENT;
    }

    disk->disk.size = capacity.size;
    disk->disk.read_only = is_write_protected(disk);
    read_limits(disk, &capacity.geometry);
    return virtio_disk_init(&disk->disk, capacity.geometry) ? SCSI_FOUND_DISK : SCSI_FOUND_OTHER;
}
