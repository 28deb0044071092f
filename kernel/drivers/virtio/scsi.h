/* A virtio-scsi controller (virtio 1.2, section 5.6): it carries commands, and finds the units behind it.
 * What a disk among them understands is in scsi_disk.h. Only the waiter's thread may call it.
 */
#pragma once

#include "base/reader.h"
#include "kernel/drivers/virtio/requests.h"

#define SCSI_COMMAND_SIZE 16
#define SCSI_UNITS_MAX    64

struct scsi_address {
    uint8_t target;
    uint16_t lun;
};

struct virtio_scsi {
    struct virtio_requests requests;
    struct virtio_queue control;
    struct virtio_queue events;
    struct dma_block event_buffers;
    uint32_t data_max; /* of one command */

    /* These only count up. They do not tell units apart, since only one stays in use. */
    uint32_t changes; /* events and unit attentions, any of which may mean a new size */
    uint32_t losses;  /* signs that writes may have gone from a cache, whichever command met them */
};

struct scsi_command {
    uint8_t block[SCSI_COMMAND_SIZE];
    struct bytes out;
    void *in;
    size_t in_size;
};

struct scsi_result {
    const char *problem; /* what the device did wrong, or NULL */
    bool unknown;        /* the problem is that the unit has no such command */
    size_t moved;        /* bytes of data; never more than the command had */
};

/* On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_scsi_init(struct virtio_scsi *scsi, struct virtio_device *device, struct virtio_waiter *waiter);
void virtio_scsi_clear(struct virtio_scsi *scsi);

/* Returns how many units it found. False in `whole` means that there may be more, and the log says why. */
unsigned virtio_scsi_scan(struct virtio_scsi *scsi, struct scsi_address units[SCSI_UNITS_MAX], bool *whole);

/* Repeats the command for a while, if the unit is busy or has something to report first. */
MUST_USE struct scsi_result virtio_scsi_execute(struct virtio_scsi *scsi, struct scsi_address unit,
                                                const struct scsi_command *command);

/* For a command that asks something: a reader of the answer, which has already failed if there is none. */
struct reader virtio_scsi_ask(struct virtio_scsi *scsi, struct scsi_address unit, const struct scsi_command *command);

/* Brings `changes` up to date. */
void virtio_scsi_notice_changes(struct virtio_scsi *scsi, struct scsi_address unit);
