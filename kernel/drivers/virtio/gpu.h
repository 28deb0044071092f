/* virtio-gpu in 2D (virtio 1.2, section 5.7): one picture in our memory, shown on the first display that is on.
 *
 * One command is out at a time, and nothing waits for it: virtio_gpu_run takes its answer and sends the next.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"

/* Each but the first two names the command that is out. */
enum virtio_gpu_stage {
    VIRTIO_GPU_FAILED,
    VIRTIO_GPU_IDLE,
    VIRTIO_GPU_ASKING_SIZE,
    VIRTIO_GPU_CREATING,
    VIRTIO_GPU_ATTACHING,
    VIRTIO_GPU_SHOWING,
    VIRTIO_GPU_TRANSFERRING,
    VIRTIO_GPU_FLUSHING,
};

/* Rows of pixels, from `top` to before `bottom`. */
struct virtio_gpu_band {
    uint32_t top;
    uint32_t bottom;
};

struct virtio_gpu {
    struct virtio_device *device;
    struct virtio_queue queue;
    struct dma_block messages;
    enum virtio_gpu_stage stage;
    struct instant sent_at;
    uint32_t scanout;
    struct virtio_gpu_band changed;
    struct virtio_gpu_band sending;

    /* Final once the stage has first been IDLE. A pixel is 0x00RRGGBB, and rows have no gaps. */
    struct dma_block pixels;
    uint32_t width;
    uint32_t height;
};

/* The picture has the display's size, within these limits. On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_gpu_init(struct virtio_gpu *gpu, struct virtio_device *device, uint32_t width_max,
                              uint32_t height_max);

void virtio_gpu_clear(struct virtio_gpu *gpu);

/* These rows have been drawn on. */
void virtio_gpu_change(struct virtio_gpu *gpu, struct virtio_gpu_band band);

/* Returns when to call it again: NEVER once all changes are shown, or the device has failed. */
struct instant virtio_gpu_run(struct virtio_gpu *gpu);
