#include "tests/unit/virtio/model.h"

#include <stdlib.h>

#include "tests/unit/support/test.h"

/* So that a driver that hands the device a pointer is caught. */
#define ADDRESS_OFFSET (UINT64_C(1) << 60)

static struct model *model_of(struct virtio_device *device)
{
    return CONTAINER_OF(device, struct model, device);
}

static void *memory_at(uint64_t address)
{
    require(address > ADDRESS_OFFSET);
    return (void *)(uintptr_t)(address - ADDRESS_OFFSET);
}

static struct dma_block alloc_dma(struct dma *dma, size_t size)
{
    struct model *model = CONTAINER_OF(dma, struct model, dma);
    void *permission = heap_alloc(model->fake.env.heap, 1);
    void *memory = NULL;

    if (!permission)
        return (struct dma_block){0};
    heap_free(model->fake.env.heap, permission);
    require(posix_memalign(&memory, DMA_ALIGNMENT, size) == 0);
    model->fake.heap.blocks++;
    model->dma_size += size;
    return (struct dma_block){memset(memory, 0, size), (uintptr_t)memory + ADDRESS_OFFSET, size};
}

static void free_dma(struct dma *dma, struct dma_block block)
{
    struct model *model = CONTAINER_OF(dma, struct model, dma);

    require(!(model->status & VIRTIO_STATUS_DRIVER_OK));
    model->fake.heap.blocks--;
    model->dma_size -= block.size;
    free(block.memory);
}

static uint8_t get_status(struct virtio_device *device)
{
    return model_of(device)->status;
}

static void set_status(struct virtio_device *device, uint8_t status)
{
    struct model *model = model_of(device);

    require(status == 0 || (status & model->status) == model->status);
    if (status == 0 && model->never_resets)
        return;
    model->status = model->refuses_features ? status & ~VIRTIO_STATUS_FEATURES_OK : status;
}

static uint64_t get_features(struct virtio_device *device)
{
    require(model_of(device)->status & VIRTIO_STATUS_DRIVER);
    return model_of(device)->offered;
}

static void set_features(struct virtio_device *device, uint64_t features)
{
    require((features & ~model_of(device)->offered) == 0);
    model_of(device)->accepted = features;
}

static bool read_config(struct virtio_device *device, uint32_t offset, uint32_t size, uint32_t *value)
{
    *value = 0;
    if (offset + size > model_of(device)->config_size)
        return false;
    memcpy(value, model_of(device)->config + offset, size);
    return true;
}

static void write_config(struct virtio_device *device, uint32_t offset, uint32_t value)
{
    require(offset + sizeof value <= model_of(device)->config_size);
    store_le32(model_of(device)->config + offset, value);
}

static uint32_t queue_size_max(struct virtio_device *device, uint16_t index)
{
    return index < MODEL_QUEUES ? model_of(device)->queue_size_max : 0;
}

/* The layout is the legacy one, of section 2.7.2. */
static bool enable_queue(struct virtio_device *device, struct virtio_queue *queue)
{
    struct model *model = model_of(device);
    size_t size = queue->ring.size;
    uint8_t *start = memory_at(virtio_ring_address(&queue->ring, queue->ring.descriptors));
    struct model_queue *own = &model->queues[queue->index];

    require(device->legacy == !(model->status & VIRTIO_STATUS_FEATURES_OK));
    require(size <= model->queue_size_max);
    *own = (struct model_queue){
        .size = queue->ring.size,
        .descriptors = (void *)start,
        .available = (void *)(start + 16 * size),
        .used = (void *)(start + ALIGN_UP(16 * size + 2 * (3 + size), 4096)),
    };
    require(own->available == memory_at(virtio_ring_address(&queue->ring, queue->ring.available)));
    require(own->used == memory_at(virtio_ring_address(&queue->ring, queue->ring.used)));
    queue->wakeup = queue->core == VIRTIO_NO_CORE ? VIRTIO_WAKEUP_NONE : model->wakeup;
    return !model->refuses_queues;
}

static void acknowledge(struct virtio_device *device)
{
    model_of(device)->acknowledgements++;
}

static void notify(struct virtio_device *device, const struct virtio_queue *queue)
{
    require(model_of(device)->status & VIRTIO_STATUS_DRIVER_OK);
    model_of(device)->queues[queue->index].notifications++;
}

void model_init(struct model *model, uint64_t offered)
{
    static const struct virtio_transport transport = {
        get_status,     set_status,   get_features, set_features, read_config,
        queue_size_max, enable_queue, acknowledge,  notify,       write_config,
    };

    *model = (struct model){
        .device = {.transport = &transport, .env = &model->fake.env, .dma = &model->dma, .name = "the model"},
        .dma = {alloc_dma, free_dma},
        .offered = offered | VIRTIO_FEATURE_VERSION_1,
        .config = {0x52, 0x54, 0, 1, 2, 3},
        .config_size = sizeof model->config,
        .queue_size_max = 1024,
        .wakeup = VIRTIO_WAKEUP_MESSAGE,
    };
    fake_env_init(&model->fake, 1);
}

bool model_fetch(struct model_queue *queue, struct model_request *request)
{
    const struct virtio_descriptor *descriptor;
    uint16_t index;

    if (atomic_load(&queue->available->index) == queue->seen)
        return false;
    index = queue->available->heads[queue->seen++ % queue->size];
    *request = (struct model_request){.head = index};
    do {
        require(index < queue->size && request->count < MODEL_CHAIN_MAX);
        descriptor = &queue->descriptors[index];
        request->pieces[request->count].data = memory_at(descriptor->address);
        request->pieces[request->count].size = descriptor->size;
        request->pieces[request->count++].writable = descriptor->flags & VIRTIO_DESCRIPTOR_WRITE;
        index = descriptor->next;
    } while (descriptor->flags & VIRTIO_DESCRIPTOR_NEXT);
    return true;
}

void model_complete(struct model_queue *queue, uint32_t head, uint32_t written)
{
    queue->used->entries[queue->completed % queue->size].head = head;
    queue->used->entries[queue->completed % queue->size].written = written;
    queue->used->index = ++queue->completed;
    if (!(queue->available->flags & VIRTIO_AVAILABLE_NO_INTERRUPT))
        queue->interrupts++;
}
