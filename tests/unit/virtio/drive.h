/* A model disk behind virtio-blk or virtio-scsi, with its driver. It takes the layouts from Linux's headers,
 * so that it shares no mistake with the drivers. It answers only while the driver pauses. */
#pragma once

#include "kernel/drivers/virtio/blk.h"
#include "kernel/drivers/virtio/scsi_disk.h"
#include "tests/unit/virtio/model.h"

#define DRIVE_SIZE   (4 * MIB)
#define DRIVE_TARGET 3 /* it has a CD drive at LUN 0 */
#define DRIVE_LUN    300

enum drive_kind {
    DRIVE_BLK,
    DRIVE_SCSI,
};

struct drive {
    struct model model;
    struct virtio_waiter waiter;
    enum drive_kind kind;
    struct virtio_blk blk;
    struct virtio_scsi scsi;
    struct scsi_disk scsi_disk;

    /* For a test to set before drive_start. */
    uint32_t sector_size;
    uint8_t physical_exponent;
    uint32_t optimal_sectors;
    uint32_t segment_size_max; /* virtio-blk only */
    uint32_t segment_count_max;
    uint32_t extent_max; /* bytes, for discard and write-zeroes; 0 if it has neither */
    bool read_only;
    bool is_plain; /* it has nothing that is optional */

    /* And these at any time. */
    uint64_t size;
    bool is_silent;
    bool talks_nonsense;
    unsigned fail_in; /* if above 0, the request that takes it to 0 fails */

    /* virtio-scsi only. */
    uint8_t attention; /* the code of a unit attention that is due */
    bool lost_a_write; /* from its cache, which the next command is told */
    unsigned busy_count;
    uint32_t residual;
    bool has_many_units;

    unsigned requests;
    unsigned pauses;
    unsigned flushes;
    uint64_t discarded;
    uint8_t content[DRIVE_SIZE];
};

void drive_init(struct drive *drive, enum drive_kind kind);

/* Starts the driver. NULL if it takes no disk. */
struct disk *drive_start(struct drive *drive);

/* Checks that nothing is left allocated. */
void drive_stop(struct drive *drive);

struct virtio_requests *drive_requests(struct drive *drive);

/* Answers the request that is waiting, if there is one. */
bool drive_answer(struct drive *drive);

/* As the host does it, with whatever event that brings. */
void drive_resize(struct drive *drive, uint64_t size);

/* Between drive.c and the two protocols. A request's pieces are joined into what it sends and what it receives. */
struct drive_exchange {
    struct bytes sent;
    uint8_t *received;
    size_t room;
    bool fails;
};

/* The content at these sectors, which must be on the disk. */
uint8_t *drive_span(struct drive *drive, uint64_t offset, uint64_t size);

void drive_configure_blk(struct drive *drive);
void drive_serve_blk(struct drive *drive, struct drive_exchange exchange);
void drive_configure_scsi(struct drive *drive);
void drive_serve_scsi(struct drive *drive, struct drive_exchange exchange);
