#include "kernel/drivers/disk_survey.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/drivers/devices.h"
#include "kernel/drivers/virtio/blk.h"
#include "kernel/drivers/virtio/scsi_disk.h"
#include "kernel/spinlock.h"

struct controller {
    struct link link;
    struct virtio_requests *requests;
    union {
        struct virtio_blk blk;
        struct virtio_scsi scsi;
    };
};

struct entry {
    struct surveyed_disk surveyed;
    struct scsi_disk unit; /* on virtio-scsi */
};

static struct instant tell_time(struct virtio_waiter *waiter)
{
    (void)waiter;
    return clock_now();
}

static void pause_for_disk(struct virtio_waiter *waiter, struct instant deadline)
{
    struct disk_survey *survey = CONTAINER_OF(waiter, struct disk_survey, waiter);

    LIST_FOR_EACH (link, &survey->controllers) {
        struct controller *controller = CONTAINER_OF(link, struct controller, link);

        deadline = instant_earlier(deadline, virtio_requests_prepare_sleep(controller->requests, clock_now()));
    }
    core_sleep(deadline);
    clock_update(survey->env);
}

static void *allocate(struct disk_survey *survey, size_t size)
{
    void *memory = heap_alloc_zeroed(survey->env->heap, size);

    if (!memory) {
        log_warning(survey->env->log, "disk: out of memory, so a disk is left out");
        survey->is_whole = false;
    }
    return memory;
}

static void add_disk(struct disk_survey *survey, struct entry *entry, struct virtio_disk *disk)
{
    entry->surveyed.disk = disk;
    disk->read_serial(disk, entry->surveyed.serial);
    list_append(&survey->disks, &entry->surveyed.link);
}

static bool start_blk(struct disk_survey *survey, struct controller *controller, struct virtio_device *device)
{
    struct entry *entry;

    controller->requests = &controller->blk.requests;
    if (!virtio_blk_init(&controller->blk, device, &survey->waiter))
        return false;
    entry = allocate(survey, sizeof *entry);
    if (entry)
        add_disk(survey, entry, &controller->blk.disk);
    return true;
}

static void add_unit(struct disk_survey *survey, struct virtio_scsi *scsi, struct scsi_address address)
{
    struct entry *entry = allocate(survey, sizeof *entry);
    enum scsi_finding finding = entry ? scsi_disk_init(&entry->unit, scsi, address) : SCSI_FOUND_SILENT;

    survey->is_whole &= finding != SCSI_FOUND_SILENT;
    if (finding == SCSI_FOUND_DISK)
        add_disk(survey, entry, &entry->unit.disk);
    else
        heap_free(survey->env->heap, entry);
}

static bool start_scsi(struct disk_survey *survey, struct controller *controller, struct virtio_device *device)
{
    struct scsi_address units[SCSI_UNITS_MAX];
    unsigned count;
    bool is_whole;

    controller->requests = &controller->scsi.requests;
    if (!virtio_scsi_init(&controller->scsi, device, &survey->waiter))
        return false;
    count = virtio_scsi_scan(&controller->scsi, units, &is_whole);
    survey->is_whole &= is_whole;
    for (unsigned index = 0; index < count; index++)
        add_unit(survey, &controller->scsi, units[index]);
    return true;
}

static void start_controller(struct disk_survey *survey, struct virtio_device *device)
{
    struct controller *controller = allocate(survey, sizeof *controller);

    if (!controller)
        return;
    device->env = survey->env;
    list_append(&survey->controllers, &controller->link);
    if (!(device->type == VIRTIO_TYPE_BLK ? start_blk : start_scsi)(survey, controller, device)) {
        survey->is_whole = false;
        link_remove(&controller->link);
        heap_free(survey->env->heap, controller);
    }
}

static void spin_for_disk(struct virtio_waiter *waiter, struct instant deadline)
{
    (void)deadline;
    spin_pause();
    clock_update(CONTAINER_OF(waiter, struct disk_survey, waiter)->env);
}

static void open_with(struct disk_survey *survey, struct env *env, struct virtio_waiter waiter)
{
    struct virtio_device *device;

    *survey = (struct disk_survey){.env = env, .waiter = waiter, .is_whole = true};
    list_init(&survey->controllers);
    list_init(&survey->disks);
    while ((device = devices_take(VIRTIO_TYPE_BLK)) || (device = devices_take(VIRTIO_TYPE_SCSI)))
        start_controller(survey, device);
}

void disk_survey_open(struct disk_survey *survey, struct env *env)
{
    open_with(survey, env, (struct virtio_waiter){tell_time, pause_for_disk, core_index()});
}

void disk_survey_open_polling(struct disk_survey *survey, struct env *env)
{
    open_with(survey, env, (struct virtio_waiter){tell_time, spin_for_disk, VIRTIO_NO_CORE});
}

void disk_survey_close(struct disk_survey *survey)
{
    LIST_FOR_EACH_SAFE (link, &survey->disks)
        heap_free(survey->env->heap, CONTAINER_OF(link, struct entry, surveyed.link));
    LIST_FOR_EACH_SAFE (link, &survey->controllers) {
        struct controller *controller = CONTAINER_OF(link, struct controller, link);
        struct virtio_device *device = controller->requests->device;

        if (device->type == VIRTIO_TYPE_BLK)
            virtio_blk_clear(&controller->blk);
        else
            virtio_scsi_clear(&controller->scsi);
        devices_give_back(device);
        heap_free(survey->env->heap, controller);
    }
}
