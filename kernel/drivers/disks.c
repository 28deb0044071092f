#include "kernel/drivers/disks.h"

#include "kernel/drivers/devices.h"
#include "kernel/drivers/virtio/blk.h"
#include "kernel/drivers/virtio/scsi_disk.h"
#include "store/store.h"

struct controller {
    struct link link;
    struct virtio_requests *requests;
    union {
        struct virtio_blk blk;
        struct {
            struct virtio_scsi scsi;
            struct scsi_disk ours;
            struct scsi_disk other;
        };
    };
};

struct search {
    struct disks *disks;
    struct writer *refusal;
    bool found_two;
    const char *unread; /* the name of a device that might have ours, for all we could tell */
};

/* True if this is the first of ours. */
static bool consider(struct search *search, struct virtio_disk *disk)
{
    struct disks *disks = search->disks;
    enum store_finding finding = store_probe(disks->env, &disk->disk);

    if (finding == STORE_FOUND_UNREADABLE) {
        search->unread = disk->requests->device->name;
    } else if (finding == STORE_FOUND_BLANK || finding == STORE_FOUND_FOREIGN) {
        log_info(disks->env->log, "disk: leaving %s alone: it %s", disk->name,
                 finding == STORE_FOUND_BLANK ? "is blank" : "has no KeelMQ partition");
    } else if (!disks->ours) {
        disks->ours = disk;
        return true;
    } else if (!search->found_two) {
        search->found_two = true;
        write_format(search->refusal, "two disks have a KeelMQ partition: %s, and %s. Detach one.", disks->ours->name,
                     disk->name);
    }
    return false;
}

/* Returns false. */
static bool give_up_on(struct search *search, const struct virtio_device *device)
{
    search->unread = device->name;
    return false;
}

static bool search_blk(struct search *search, struct controller *controller, struct virtio_device *device)
{
    controller->requests = &controller->blk.requests;
    if (!virtio_blk_init(&controller->blk, device, search->disks->waiter))
        return give_up_on(search, device);
    if (consider(search, &controller->blk.disk))
        return true;
    virtio_blk_clear(&controller->blk);
    return false;
}

static bool search_scsi(struct search *search, struct controller *controller, struct virtio_device *device)
{
    struct scsi_address units[SCSI_UNITS_MAX];
    bool has_ours = false;
    unsigned count;
    bool whole;

    controller->requests = &controller->scsi.requests;
    if (!virtio_scsi_init(&controller->scsi, device, search->disks->waiter))
        return give_up_on(search, device);

    count = virtio_scsi_scan(&controller->scsi, units, &whole);
    for (unsigned index = 0; index < count; index++) {
        struct scsi_disk *disk = has_ours ? &controller->other : &controller->ours;
        enum scsi_finding finding = scsi_disk_init(disk, &controller->scsi, units[index]);

        whole &= finding != SCSI_FOUND_SILENT;
        has_ours |= finding == SCSI_FOUND_DISK && consider(search, &disk->disk);
    }
    if (!whole)
        search->unread = device->name;
    if (!has_ours)
        virtio_scsi_clear(&controller->scsi);
    return has_ours;
}

static void search_device(struct search *search, struct virtio_device *device)
{
    struct disks *disks = search->disks;
    struct controller *controller = HEAP_NEW(disks->env->heap, struct controller);

    device->env = disks->env;
    if (!controller) {
        virtio_reject(device, "out of memory");
        give_up_on(search, device);
        return;
    }
    list_append(&disks->controllers, &controller->link);
    if (!(device->type == VIRTIO_TYPE_BLK ? search_blk : search_scsi)(search, controller, device)) {
        link_remove(&controller->link);
        heap_free(disks->env->heap, controller);
    }
}

bool disks_search(struct disks *disks, struct writer *refusal)
{
    struct search search = {.disks = disks, .refusal = refusal};
    struct virtio_device *device;

    list_init(&disks->controllers);
    while ((device = devices_take(VIRTIO_TYPE_BLK)) || (device = devices_take(VIRTIO_TYPE_SCSI)))
        search_device(&search, device);

    if (search.found_two)
        return false;
    if (disks->ours && disks->ours->read_only) {
        write_format(refusal, "%s has the KeelMQ partition, and is read-only. Attach it writable.", disks->ours->name);
        return false;
    }
    if (!disks->ours && search.unread) {
        write_format(refusal, "a disk on %s cannot be read, and may be KeelMQ's. Repair or detach it.", search.unread);
        return false;
    }
    return true;
}

struct instant disks_prepare_sleep(struct disks *disks, struct instant now)
{
    struct instant deadline = NEVER;

    LIST_FOR_EACH (link, &disks->controllers) {
        struct controller *controller = CONTAINER_OF(link, struct controller, link);

        deadline = instant_earlier(deadline, virtio_requests_prepare_sleep(controller->requests, now));
    }
    return deadline;
}
