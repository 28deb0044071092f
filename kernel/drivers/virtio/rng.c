#include "kernel/drivers/virtio/rng.h"

#define REQUEST_QUEUE 0
#define QUEUE_SIZE    2

static void request_more(struct virtio_rng *rng)
{
    struct virtio_buffer buffer = {.address = rng->buffer.address, .size = ENTROPY_READ_SIZE, .device_writes = true};

    virtio_ring_add(&rng->queue.ring, &buffer, 1, rng);
    virtio_queue_flush(rng->device, &rng->queue);
}

static size_t read_entropy(struct entropy_source *source, uint8_t out[ENTROPY_READ_SIZE])
{
    struct virtio_rng *rng = CONTAINER_OF(source, struct virtio_rng, source);
    struct virtio_completion done;

    if (!virtio_ring_take(&rng->queue.ring, &done)) {
        source->fault = rng->queue.ring.fault;
        return 0;
    }
    memcpy(out, rng->buffer.memory, done.written);
    wipe(rng->buffer.memory, ENTROPY_READ_SIZE);
    request_more(rng);
    return done.written;
}

static bool set_up(struct virtio_rng *rng)
{
    struct virtio_device *device = rng->device;

    if (!virtio_begin(device) || !virtio_agree(device, 0) ||
        !virtio_queue_open(device, &rng->queue, REQUEST_QUEUE, QUEUE_SIZE, VIRTIO_NO_CORE))
        return false;

    rng->buffer = device->dma->alloc(device->dma, ENTROPY_READ_SIZE);
    return rng->buffer.memory || virtio_reject(device, "out of memory");
}

bool virtio_rng_init(struct virtio_rng *rng, struct virtio_device *device)
{
    *rng = (struct virtio_rng){
        .source = {.name = "virtio-rng", .read = read_entropy, .bits_per_byte = 8},
        .device = device,
    };
    if (!set_up(rng)) {
        virtio_rng_clear(rng);
        return false;
    }
    virtio_start(device);
    request_more(rng);
    return true;
}

void virtio_rng_clear(struct virtio_rng *rng)
{
    struct virtio_device *device = rng->device;

    if (!virtio_abandon(device))
        return;
    virtio_ring_clear(&rng->queue.ring, device->env->heap, device->dma);
    dma_release(device->dma, &rng->buffer);
}
