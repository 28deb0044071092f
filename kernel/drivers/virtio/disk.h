/* The store's `struct disk`, over a driver that does one request at a time.
 *
 * This checks each call against the disk's size, splits it to the device's limits, and logs failures.
 * A driver embeds `struct virtio_disk`, fills in its first part, and calls virtio_disk_init.
 */
#pragma once

#include "kernel/drivers/virtio/requests.h"
#include "store/disk.h"

#define DISK_SERIAL_MAX 60

enum disk_operation {
    DISK_READ,
    DISK_WRITE,
    DISK_DISCARD,
    DISK_WRITE_ZEROES,
    DISK_FLUSH,
    DISK_OPERATIONS,
};

/* In bytes: whole sectors, within the disk and the operation's limit. A flush has neither offset nor size. */
struct disk_request {
    enum disk_operation operation;
    uint64_t offset;
    uint64_t size;
    const uint8_t *from;
    uint8_t *to;
};

struct virtio_disk {
    /* Returns NULL, or what the device did wrong. */
    const char *(*perform)(struct virtio_disk *disk, const struct disk_request *request);

    /* Brings `size` up to date. */
    void (*measure)(struct virtio_disk *disk);

    /* Asks the device, and leaves an empty text if it has none. */
    void (*read_serial)(struct virtio_disk *disk, char serial[DISK_SERIAL_MAX + 1]);

    struct virtio_requests *requests;
    uint64_t size;
    uint64_t size_max[DISK_OPERATIONS]; /* of one request; 0 if the device cannot do it */
    bool read_only;
    char name[80];

    struct disk disk;
    struct log_limit log_limit;
};

/* As the device tells it, and so not yet checked. */
struct disk_geometry {
    uint32_t sector_size;
    uint32_t physical_exponent; /* a physical block is 2 to this power of sectors */
    uint32_t optimal_sectors;
};

/* False if the disk cannot be used. Either way it is logged. */
MUST_USE bool virtio_disk_init(struct virtio_disk *disk, struct disk_geometry geometry);

/* For `read_serial`: takes off the padding, and puts '?' for what is not printable. */
void virtio_disk_clean_serial(struct bytes given, char serial[DISK_SERIAL_MAX + 1]);
