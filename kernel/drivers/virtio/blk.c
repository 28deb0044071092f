#include "kernel/drivers/virtio/blk.h"

#define FEATURE_SIZE_MAX     VIRTIO_FEATURE(1)
#define FEATURE_SEGMENTS_MAX VIRTIO_FEATURE(2)
#define FEATURE_READ_ONLY    VIRTIO_FEATURE(5)
#define FEATURE_SECTOR_SIZE  VIRTIO_FEATURE(6)
#define FEATURE_FLUSH        VIRTIO_FEATURE(9)
#define FEATURE_TOPOLOGY     VIRTIO_FEATURE(10)
#define FEATURE_DISCARD      VIRTIO_FEATURE(13)
#define FEATURE_WRITE_ZEROES VIRTIO_FEATURE(14)

#define FEATURES_WANTED                                                                                  \
    (FEATURE_SIZE_MAX | FEATURE_SEGMENTS_MAX | FEATURE_READ_ONLY | FEATURE_SECTOR_SIZE | FEATURE_FLUSH | \
     FEATURE_TOPOLOGY | FEATURE_DISCARD | FEATURE_WRITE_ZEROES)

/* 5.2.4 */
#define CONFIG_CAPACITY          0
#define CONFIG_SIZE_MAX          8
#define CONFIG_SEGMENTS_MAX      12
#define CONFIG_SECTOR_SIZE       20
#define CONFIG_PHYSICAL_EXPONENT 24
#define CONFIG_OPTIMAL_SECTORS   28
#define CONFIG_DISCARD_MAX       36
#define CONFIG_WRITE_ZEROES_MAX  48

#define REQUEST_QUEUE  0
#define CAPACITY_TRIES 4
#define ID_SIZE        20

/* The protocol counts in these, whatever the disk's sectors are. */
#define UNIT_SIZE 512

/* 5.2.6 */
enum request_type {
    TYPE_READ = 0,
    TYPE_WRITE = 1,
    TYPE_FLUSH = 4,
    TYPE_GET_ID = 8,
    TYPE_DISCARD = 11,
    TYPE_WRITE_ZEROES = 13,
};

enum status {
    STATUS_OK,
    STATUS_IO_ERROR,
    STATUS_UNSUPPORTED,
};

struct header {
    uint32_t type;
    uint32_t reserved;
    uint64_t first_unit;
};

struct extent {
    uint64_t first_unit;
    uint32_t unit_count;
    uint32_t flags;
};

static const char *describe(uint8_t status)
{
    switch (status) {
    case STATUS_OK:
        return NULL;
    case STATUS_IO_ERROR:
        return "reports an I/O error";
    case STATUS_UNSUPPORTED:
        return "does not support that";
    default:
        return "gives a status that means nothing";
    }
}

static const char *perform(struct virtio_disk *disk, const struct disk_request *wanted)
{
    static const enum request_type types[DISK_OPERATIONS] = {
        [DISK_READ] = TYPE_READ,       [DISK_WRITE] = TYPE_WRITE,
        [DISK_DISCARD] = TYPE_DISCARD, [DISK_WRITE_ZEROES] = TYPE_WRITE_ZEROES,
        [DISK_FLUSH] = TYPE_FLUSH,
    };
    struct extent extent = {wanted->offset / UNIT_SIZE, .unit_count = (uint32_t)(wanted->size / UNIT_SIZE)};
    struct header header = {.type = types[wanted->operation]};
    uint8_t status;
    struct virtio_request request = {BYTES(&header, sizeof header), .reply = &status, .reply_size = sizeof status};
    const char *problem;

    switch (wanted->operation) {
    case DISK_READ:
        header.first_unit = extent.first_unit;
        request.in = wanted->to;
        request.in_size = wanted->size;
        break;
    case DISK_WRITE:
        header.first_unit = extent.first_unit;
        request.out = BYTES(wanted->from, wanted->size);
        break;
    case DISK_FLUSH:
        if (!virtio_has(disk->requests->device, FEATURE_FLUSH)) /* 5.2.5.1: then it writes through */
            return NULL;
        break;
    default:
        request.out = BYTES(&extent, sizeof extent);
    }
    problem = virtio_requests_run(disk->requests, &request);
    return problem ? problem : describe(status);
}

static void read_serial(struct virtio_disk *disk, char serial[DISK_SERIAL_MAX + 1])
{
    struct header header = {.type = TYPE_GET_ID};
    uint8_t id[ID_SIZE];
    uint8_t status;
    struct virtio_request request = {BYTES(&header, sizeof header), .in = id, .in_size = sizeof id, .reply = &status,
                                     .reply_size = sizeof status};
    bool has_one = !virtio_requests_run(disk->requests, &request) && status == STATUS_OK;

    virtio_disk_clean_serial(BYTES(id, has_one ? sizeof id : 0), serial);
}

static uint64_t read_capacity(struct virtio_device *device)
{
    uint32_t low = virtio_requests_config(device, CONFIG_CAPACITY, sizeof low);

    return (uint64_t)virtio_requests_config(device, CONFIG_CAPACITY + sizeof low, sizeof low) << 32 | low;
}

/* The configuration shows a change at once, so its interrupt is not needed. The two halves may be of different
 * sizes, so a new value counts only when it has been read twice (2.5.4). */
static void measure(struct virtio_disk *disk)
{
    uint64_t previous = disk->size / UNIT_SIZE;

    for (unsigned attempt = 0; attempt < CAPACITY_TRIES; attempt++) {
        uint64_t units = read_capacity(disk->requests->device);

        if (units == previous && units <= UINT64_MAX / UNIT_SIZE) {
            disk->size = units * UNIT_SIZE;
            return;
        }
        previous = units;
    }
}

/* 0 without the feature. */
static uint32_t read_optional(struct virtio_device *device, uint64_t feature, uint32_t offset, uint32_t size)
{
    return virtio_has(device, feature) ? virtio_requests_config(device, offset, size) : 0;
}

static uint64_t read_limit(struct virtio_device *device, uint64_t feature, uint32_t offset)
{
    return (uint64_t)read_optional(device, feature, offset, sizeof(uint32_t)) * UNIT_SIZE;
}

static bool describe_disk(struct virtio_blk *blk)
{
    struct virtio_device *device = blk->requests.device;
    struct virtio_disk *disk = &blk->disk;
    struct writer name = writer_of(disk->name, sizeof disk->name);
    struct disk_geometry geometry = {
        .sector_size = read_optional(device, FEATURE_SECTOR_SIZE, CONFIG_SECTOR_SIZE, sizeof(uint32_t)),
        .physical_exponent = read_optional(device, FEATURE_TOPOLOGY, CONFIG_PHYSICAL_EXPONENT, sizeof(uint8_t)),
        .optimal_sectors = read_optional(device, FEATURE_TOPOLOGY, CONFIG_OPTIMAL_SECTORS, sizeof(uint32_t)),
    };

    if (!virtio_has(device, FEATURE_SECTOR_SIZE))
        geometry.sector_size = UNIT_SIZE;
    *disk = (struct virtio_disk){
        .perform = perform,
        .measure = measure,
        .read_serial = read_serial,
        .requests = &blk->requests,
        .size_max[DISK_READ] = blk->requests.data_max,
        .size_max[DISK_WRITE] = blk->requests.data_max,
        .size_max[DISK_DISCARD] = read_limit(device, FEATURE_DISCARD, CONFIG_DISCARD_MAX),
        .size_max[DISK_WRITE_ZEROES] = read_limit(device, FEATURE_WRITE_ZEROES, CONFIG_WRITE_ZEROES_MAX),
        .read_only = virtio_has(device, FEATURE_READ_ONLY),
    };
    write_format(&name, "virtio-blk on %s", device->name);
    writer_string(&name);
    measure(disk);
    return virtio_disk_init(disk, geometry);
}

static bool set_up(struct virtio_blk *blk)
{
    struct virtio_device *device = blk->requests.device;

    return virtio_begin(device) && virtio_agree(device, FEATURES_WANTED) &&
           virtio_requests_open(&blk->requests, REQUEST_QUEUE,
                                read_optional(device, FEATURE_SIZE_MAX, CONFIG_SIZE_MAX, sizeof(uint32_t)),
                                read_optional(device, FEATURE_SEGMENTS_MAX, CONFIG_SEGMENTS_MAX, sizeof(uint32_t))) &&
           describe_disk(blk);
}

bool virtio_blk_init(struct virtio_blk *blk, struct virtio_device *device, struct virtio_waiter *waiter)
{
    *blk = (struct virtio_blk){.requests = {.device = device, .waiter = waiter}};
    if (!set_up(blk)) {
        virtio_blk_clear(blk);
        return false;
    }
    virtio_start(device);

    /* 5.2.6.2 lets such a device keep writes in a cache all the same, and some hosts do. */
    if (!virtio_has(device, FEATURE_FLUSH) && !blk->disk.read_only)
        log_warning(device->env->log, "disk: %s takes no flush: a power cut is safe only if its host writes through",
                    blk->disk.name);
    return true;
}

void virtio_blk_clear(struct virtio_blk *blk)
{
    if (virtio_abandon(blk->requests.device))
        virtio_requests_clear(&blk->requests);
}
