#include "kernel/drivers/virtio/gpu.h"

#include "base/reader.h"

#define CONTROL_QUEUE 0
#define QUEUE_SIZE    2

/* 5.7.6.7 */
#define COMMAND_GET_DISPLAY_INFO 0x0100
#define COMMAND_CREATE_2D        0x0101
#define COMMAND_SET_SCANOUT      0x0103
#define COMMAND_FLUSH            0x0104
#define COMMAND_TRANSFER_2D      0x0105
#define COMMAND_ATTACH_BACKING   0x0106
#define RESPONSE_OK              0x1100
#define RESPONSE_DISPLAY_INFO    0x1101

#define HEADER_SIZE     24
#define SCANOUTS        16
#define DISPLAY_SIZE    24
#define FORMAT_B8G8R8X8 2
#define RESOURCE        1

#define REQUEST_SIZE  64
#define RESPONSE_SIZE (HEADER_SIZE + SCANOUTS * DISPLAY_SIZE)

#define WIDTH_MIN  640u
#define HEIGHT_MIN 480u

#define POLL_MIN_US UINT64_C(500)
#define POLL_MAX_US UINT64_C(1000000)

static uint32_t picture_size(const struct virtio_gpu *gpu)
{
    return gpu->width * gpu->height * (uint32_t)sizeof(uint32_t);
}

static void write_rectangle(struct writer *out, const struct virtio_gpu *gpu, struct virtio_gpu_band band)
{
    write_le32(out, 0);
    write_le32(out, band.top);
    write_le32(out, gpu->width);
    write_le32(out, band.bottom - band.top);
}

/* Returns the type of the stage's command. Where one ends with padding, the resource's id is written with it. */
static uint32_t write_body(struct writer *out, const struct virtio_gpu *gpu)
{
    switch (gpu->stage) {
    case VIRTIO_GPU_CREATING:
        write_le32(out, RESOURCE);
        write_le32(out, FORMAT_B8G8R8X8);
        write_le32(out, gpu->width);
        write_le32(out, gpu->height);
        return COMMAND_CREATE_2D;
    case VIRTIO_GPU_ATTACHING:
        write_le32(out, RESOURCE);
        write_le32(out, 1); /* piece of memory */
        write_le64(out, gpu->pixels.address);
        write_le64(out, picture_size(gpu));
        return COMMAND_ATTACH_BACKING;
    case VIRTIO_GPU_SHOWING:
        write_rectangle(out, gpu, (struct virtio_gpu_band){0, gpu->height});
        write_le32(out, gpu->scanout);
        write_le32(out, RESOURCE);
        return COMMAND_SET_SCANOUT;
    case VIRTIO_GPU_TRANSFERRING:
        write_rectangle(out, gpu, gpu->sending);
        write_le64(out, (uint64_t)gpu->sending.top * gpu->width * sizeof(uint32_t));
        write_le64(out, RESOURCE);
        return COMMAND_TRANSFER_2D;
    case VIRTIO_GPU_FLUSHING:
        write_rectangle(out, gpu, gpu->sending);
        write_le64(out, RESOURCE);
        return COMMAND_FLUSH;
    default:
        return COMMAND_GET_DISPLAY_INFO;
    }
}

static void enter(struct virtio_gpu *gpu, enum virtio_gpu_stage stage)
{
    struct writer out = writer_of(gpu->messages.memory, REQUEST_SIZE);
    struct virtio_buffer buffers[] = {
        {.address = gpu->messages.address},
        {.address = gpu->messages.address + REQUEST_SIZE, .size = RESPONSE_SIZE, .device_writes = true},
    };

    gpu->stage = stage;
    gpu->sent_at = gpu->device->env->now;
    write_zeros(&out, HEADER_SIZE);
    store_le32(out.data, write_body(&out, gpu));
    buffers[0].size = (uint32_t)out.size;
    virtio_ring_add(&gpu->queue.ring, buffers, ARRAY_SIZE(buffers), gpu);
    virtio_queue_flush(gpu->device, &gpu->queue);
}

/* With no display on, the picture is as large as it may be, and waits on the first. */
static void choose_display(struct virtio_gpu *gpu, struct reader *in)
{
    for (uint32_t scanout = 0; scanout < SCANOUTS; scanout++) {
        uint64_t place __attribute__((unused)) = read_le64(in);
        uint32_t width = read_le32(in);
        uint32_t height = read_le32(in);
        bool is_on = read_le32(in) != 0;

        read_skip(in, sizeof(uint32_t)); /* flags */
        if (is_on) {
            gpu->scanout = scanout;
            gpu->width = MAX(MIN(width, gpu->width), WIDTH_MIN);
            gpu->height = MAX(MIN(height, gpu->height), HEIGHT_MIN);
            return;
        }
    }
}

/* Returns what is wrong with it, or NULL. */
static const char *take_answer(struct virtio_gpu *gpu, struct reader in)
{
    bool is_size = gpu->stage == VIRTIO_GPU_ASKING_SIZE;
    uint32_t type = read_le32(&in);

    read_skip(&in, HEADER_SIZE - sizeof type);
    if (!in.failed && type != (is_size ? RESPONSE_DISPLAY_INFO : RESPONSE_OK))
        return "refused a command";
    if (is_size)
        choose_display(gpu, &in);
    if (in.failed)
        return "gave too short an answer";
    if (is_size) {
        gpu->pixels = gpu->device->dma->alloc(gpu->device->dma, picture_size(gpu));
        if (!gpu->pixels.memory)
            return "needs more memory than there is";
    }

    if (gpu->stage == VIRTIO_GPU_SHOWING || gpu->stage == VIRTIO_GPU_FLUSHING)
        gpu->stage = VIRTIO_GPU_IDLE;
    else
        enter(gpu, gpu->stage + 1);
    return NULL;
}

static void look_for_answer(struct virtio_gpu *gpu)
{
    struct virtio_completion done;
    const char *fault;

    if (virtio_ring_take(&gpu->queue.ring, &done))
        fault = take_answer(gpu, reader_of(BYTES(gpu->messages.memory + REQUEST_SIZE, done.written)));
    else
        fault = gpu->queue.ring.fault;
    if (fault) {
        gpu->stage = VIRTIO_GPU_FAILED;
        log_error(gpu->device->env->log, "virtio-gpu: %s %s, and is no longer used", gpu->device->name, fault);
    }
}

struct instant virtio_gpu_run(struct virtio_gpu *gpu)
{
    struct instant now = gpu->device->env->now;

    if (gpu->stage > VIRTIO_GPU_IDLE)
        look_for_answer(gpu);
    if (gpu->stage == VIRTIO_GPU_IDLE && gpu->changed.bottom > 0) {
        gpu->sending = gpu->changed;
        gpu->changed = (struct virtio_gpu_band){0};
        enter(gpu, VIRTIO_GPU_TRANSFERRING);
    }
    if (gpu->stage <= VIRTIO_GPU_IDLE)
        return NEVER;
    return instant_plus_us(now, MIN(MAX(instant_us_between(gpu->sent_at, now), POLL_MIN_US), POLL_MAX_US));
}

void virtio_gpu_change(struct virtio_gpu *gpu, struct virtio_gpu_band band)
{
    ASSERT(band.top < band.bottom && band.bottom <= gpu->height);
    gpu->changed.top = gpu->changed.bottom > 0 ? MIN(gpu->changed.top, band.top) : band.top;
    gpu->changed.bottom = MAX(gpu->changed.bottom, band.bottom);
}

static bool set_up(struct virtio_gpu *gpu)
{
    struct virtio_device *device = gpu->device;

    if (!virtio_begin(device) || !virtio_agree(device, 0) ||
        !virtio_queue_open(device, &gpu->queue, CONTROL_QUEUE, QUEUE_SIZE, VIRTIO_NO_CORE))
        return false;
    if (gpu->queue.ring.size < QUEUE_SIZE) {
        virtio_reject(device, "its queue is too short");
        return false;
    }
    gpu->messages = device->dma->alloc(device->dma, REQUEST_SIZE + RESPONSE_SIZE);
    if (!gpu->messages.memory)
        virtio_reject(device, "out of memory");
    return gpu->messages.memory;
}

bool virtio_gpu_init(struct virtio_gpu *gpu, struct virtio_device *device, uint32_t width_max, uint32_t height_max)
{
    *gpu = (struct virtio_gpu){.device = device, .width = width_max, .height = height_max};
    if (!set_up(gpu)) {
        virtio_gpu_clear(gpu);
        return false;
    }
    virtio_start(device);
    enter(gpu, VIRTIO_GPU_ASKING_SIZE);
    return true;
}

void virtio_gpu_clear(struct virtio_gpu *gpu)
{
    struct virtio_device *device = gpu->device;

    gpu->stage = VIRTIO_GPU_FAILED;
    if (!virtio_abandon(device))
        return;
    virtio_ring_clear(&gpu->queue.ring, device->env->heap, device->dma);
    dma_release(device->dma, &gpu->messages);
    dma_release(device->dma, &gpu->pixels);
}
