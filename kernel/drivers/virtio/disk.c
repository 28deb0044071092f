#include "kernel/drivers/virtio/disk.h"

#include <inttypes.h>

#include "base/text.h"

#define SECTOR_SIZE_SMALL 512
#define SECTOR_SIZE_LARGE 4096

/* What is beyond these is taken for nonsense. */
#define PHYSICAL_SIZE_MAX (64 * KIB)
#define OPTIMAL_SIZE_MAX  (64 * MIB)

/* So that a device which really writes the zeros can meet the deadline. */
#define REQUEST_SIZE_MAX ((uint64_t)(64 * MIB))

static struct virtio_disk *disk_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct virtio_disk, disk);
}

static struct log *log_of(const struct virtio_disk *disk)
{
    return disk->requests->device->env->log;
}

/* True if there is no problem. */
static bool conclude(struct virtio_disk *disk, const struct disk_request *request, const char *problem)
{
    static const char *const names[DISK_OPERATIONS] = {"read", "write", "discard", "write of zeros", "flush"};
    struct virtio_waiter *waiter = disk->requests->waiter;

    if (!problem || !log_limit_allows(&disk->log_limit, log_of(disk), waiter->now(waiter)))
        return !problem;

    if (request->operation == DISK_FLUSH)
        log_error(log_of(disk), "disk: %s: a flush failed: the device %s", disk->name, problem);
    else
        log_error(log_of(disk), "disk: %s: a %s at byte %" PRIu64 " failed: the device %s", disk->name,
                  names[request->operation], request->offset, problem);
    return false;
}

static const char *check(const struct virtio_disk *disk, const struct disk_request *request)
{
    if (disk->read_only && request->operation != DISK_READ)
        return "is read-only";
    if ((request->offset | request->size) % disk->disk.sector_size != 0)
        return "takes only whole sectors";
    if (request->offset > disk->size || request->size > disk->size - request->offset)
        return "is too small";
    return NULL;
}

static bool perform_in_parts(struct disk *lent, struct disk_request whole)
{
    struct virtio_disk *disk = disk_of(lent);
    struct disk_request part = whole;
    const char *problem = check(disk, &whole);

    for (uint64_t done = 0; done < whole.size && !problem; done += part.size) {
        part.offset = whole.offset + done;
        part.size = MIN(whole.size - done, disk->size_max[whole.operation]);
        part.from = whole.from ? whole.from + done : NULL;
        part.to = whole.to ? whole.to + done : NULL;
        problem = disk->perform(disk, &part);
    }
    return conclude(disk, &part, problem);
}

static bool read_disk(struct disk *disk, uint64_t offset, void *to, size_t size)
{
    return perform_in_parts(disk, (struct disk_request){DISK_READ, offset, size, .to = to});
}

static bool write_disk(struct disk *disk, uint64_t offset, const void *from, size_t size)
{
    return perform_in_parts(disk, (struct disk_request){DISK_WRITE, offset, size, .from = from});
}

static bool discard(struct disk *disk, uint64_t offset, uint64_t size)
{
    return perform_in_parts(disk, (struct disk_request){DISK_DISCARD, offset, .size = size});
}

static bool write_zeroes(struct disk *disk, uint64_t offset, uint64_t size)
{
    return perform_in_parts(disk, (struct disk_request){DISK_WRITE_ZEROES, offset, .size = size});
}

static bool flush(struct disk *lent)
{
    static const struct disk_request request = {.operation = DISK_FLUSH};
    struct virtio_disk *disk = disk_of(lent);

    return disk->read_only || conclude(disk, &request, disk->perform(disk, &request));
}

static uint64_t current_size(struct disk *lent)
{
    struct virtio_disk *disk = disk_of(lent);

    disk->measure(disk);
    return ALIGN_DOWN(disk->size, lent->sector_size);
}

static void take_geometry(struct disk *disk, struct disk_geometry geometry)
{
    uint64_t optimal_size = (uint64_t)geometry.optimal_sectors * geometry.sector_size;

    disk->sector_size = geometry.sector_size;
    disk->physical_size = geometry.sector_size;
    for (uint32_t step = 0; step < geometry.physical_exponent && disk->physical_size < PHYSICAL_SIZE_MAX; step++)
        disk->physical_size *= 2;
    if (optimal_size <= OPTIMAL_SIZE_MAX && optimal_size % disk->physical_size == 0)
        disk->optimal_io_size = (uint32_t)optimal_size;
}

/* Where it can be helped, a split does not fall inside a physical block. */
static void round_limits(struct virtio_disk *disk)
{
    for (unsigned operation = 0; operation < DISK_OPERATIONS; operation++) {
        uint64_t size = MIN(disk->size_max[operation], REQUEST_SIZE_MAX);
        uint32_t unit = size >= disk->disk.physical_size ? disk->disk.physical_size : disk->disk.sector_size;

        disk->size_max[operation] = ALIGN_DOWN(size, unit);
    }
}

static bool reject(const struct virtio_disk *disk, const char *reason)
{
    log_warning(log_of(disk), "disk: not using %s: %s", disk->name, reason);
    return false;
}

bool virtio_disk_init(struct virtio_disk *disk, struct disk_geometry geometry)
{
    static const char *const wakeups[] = {
        [VIRTIO_WAKEUP_NONE] = "no interrupt",
        [VIRTIO_WAKEUP_WIRE] = "wired interrupt",
        [VIRTIO_WAKEUP_MESSAGE] = "MSI-X",
    };
    struct disk *lent = &disk->disk;

    if (geometry.sector_size != SECTOR_SIZE_SMALL && geometry.sector_size != SECTOR_SIZE_LARGE)
        return reject(disk, "its sectors are neither 512 nor 4096 bytes");

    *lent = (struct disk){read_disk, write_disk, flush, .size = current_size, .name = disk->name};
    take_geometry(lent, geometry);
    round_limits(disk);
    if (disk->size_max[DISK_READ] == 0 || disk->size_max[DISK_WRITE] == 0)
        return reject(disk, "it cannot take a sector in one request");
    lent->discard = disk->size_max[DISK_DISCARD] > 0 ? discard : NULL;
    lent->write_zeroes = disk->size_max[DISK_WRITE_ZEROES] > 0 ? write_zeroes : NULL;

    log_info(log_of(disk), "disk: %s, %s, %" PRIu64 " MiB, sectors of %u bytes (%u physical)%s%s%s", disk->name,
             wakeups[disk->requests->queue.wakeup], disk->size / MIB, lent->sector_size, lent->physical_size,
             lent->discard ? ", discard" : "", lent->write_zeroes ? ", write-zeroes" : "",
             disk->read_only ? ", read-only" : "");
    return true;
}

void virtio_disk_clean_serial(struct bytes given, char serial[DISK_SERIAL_MAX + 1])
{
    struct bytes text = bytes_first(text_trim(bytes_split(&given, '\0')), DISK_SERIAL_MAX);

    for (size_t i = 0; i < text.size; i++)
        serial[i] = (char)(text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');
    serial[text.size] = '\0';
}
