#include "kernel/drivers/virtio/device.h"

/* Each read of the status leaves the guest, so this is about a second. */
#define RESET_POLLS 1000000

bool virtio_reject(struct virtio_device *device, const char *reason)
{
    log_warning(device->env->log, "virtio: not using %s: %s", device->name, reason);
    return false;
}

static bool reset(struct virtio_device *device)
{
    device->transport->set_status(device, 0);
    for (unsigned i = 0; i < RESET_POLLS; i++) {
        if (device->transport->status(device) == 0)
            return true;
    }
    return false;
}

static void add_status(struct virtio_device *device, uint8_t status)
{
    device->transport->set_status(device, device->transport->status(device) | status);
}

bool virtio_begin(struct virtio_device *device)
{
    if (!reset(device))
        return virtio_reject(device, "it does not reset");

    add_status(device, VIRTIO_STATUS_ACKNOWLEDGE);
    add_status(device, VIRTIO_STATUS_DRIVER);
    device->features = device->transport->features(device);
    if (device->legacy)
        device->features &= UINT32_MAX;
    else if (!virtio_has(device, VIRTIO_FEATURE_VERSION_1))
        return virtio_reject(device, "it does not offer virtio 1");
    return true;
}

bool virtio_agree(struct virtio_device *device, uint64_t wanted)
{
    /* No IOMMU is ever switched on, so the platform's addresses are the physical ones. */
    device->features &= wanted | VIRTIO_FEATURE_VERSION_1 | VIRTIO_FEATURE_ACCESS_PLATFORM;
    device->transport->set_features(device, device->features);
    if (device->legacy) /* 3.1.2: it has no way to object */
        return true;

    add_status(device, VIRTIO_STATUS_FEATURES_OK);
    if (!(device->transport->status(device) & VIRTIO_STATUS_FEATURES_OK))
        return virtio_reject(device, "it refuses features that it offered");
    return true;
}

bool virtio_queue_open(struct virtio_device *device, struct virtio_queue *queue, uint16_t index, uint16_t size,
                       uint32_t core)
{
    uint32_t size_max = device->transport->queue_size_max(device, index);

    *queue = (struct virtio_queue){.index = index, .core = core};
    if (size_max == 0)
        return virtio_reject(device, "it lacks a queue");
    while (size > size_max)
        size /= 2;

    if (!virtio_ring_init(&queue->ring, size, device->env->heap, device->dma))
        return virtio_reject(device, "out of memory");
    if (virtio_has(device, VIRTIO_FEATURE_EVENT_INDEX))
        virtio_ring_use_event_index(&queue->ring);
    if (!device->transport->enable_queue(device, queue))
        return virtio_reject(device, "a queue cannot be enabled");
    return true;
}

void virtio_start(struct virtio_device *device)
{
    add_status(device, VIRTIO_STATUS_DRIVER_OK);
}

bool virtio_abandon(struct virtio_device *device)
{
    bool stopped = reset(device);

    add_status(device, VIRTIO_STATUS_FAILED);
    return stopped;
}
