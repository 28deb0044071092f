/* A disk behind a virtio-scsi controller, which outlives it. The commands are those of SPC-4 and SBC-3. */
#pragma once

#include "kernel/drivers/virtio/disk.h"
#include "kernel/drivers/virtio/scsi.h"

struct scsi_disk {
    struct virtio_disk disk;
    struct virtio_scsi *scsi;
    struct scsi_address address;
    uint32_t changes_seen; /* the controller's count when the size was read */
    uint32_t losses_seen;  /* and at the first write that is not yet flushed */
    bool unflushed;
};

enum scsi_finding {
    SCSI_FOUND_DISK,
    SCSI_FOUND_OTHER,  /* such as a CD drive, or a disk with sectors of an odd size */
    SCSI_FOUND_SILENT, /* it does not tell what it is */
};

/* It only asks, and holds nothing that must be freed. */
MUST_USE enum scsi_finding scsi_disk_init(struct scsi_disk *disk, struct virtio_scsi *scsi,
                                          struct scsi_address address);
