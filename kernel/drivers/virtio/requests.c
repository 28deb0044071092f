#include "kernel/drivers/virtio/requests.h"

#define QUEUE_SIZE   128
#define SEGMENTS_MAX 64u
#define DATA_MIN     (4 * KIB)

/* The buffer holds the command, the reply and then the data. Each has descriptors of its own, as legacy
 * devices need (5.2.6.4, 5.6.6.4). */
#define REPLY_OFFSET      (DMA_ALIGNMENT / 2)
#define DATA_OFFSET       DMA_ALIGNMENT
#define OTHER_DESCRIPTORS 2u

/* Only while a request is out. Which wire a device pulls is the firmware's word, and it can be wrong. */
#define NO_INTERRUPT_POLL_US 500
#define WIRE_POLL_MS         20

struct chain {
    uint16_t count;
    struct virtio_buffer buffers[SEGMENTS_MAX + OTHER_DESCRIPTORS];
};

uint32_t virtio_requests_config(struct virtio_device *device, uint32_t offset, uint32_t size)
{
    uint32_t value;

    return device->transport->read_config(device, offset, size, &value) ? value : 0;
}

static uint32_t within(uint32_t own_limit, uint32_t device_limit)
{
    return device_limit == 0 ? own_limit : MIN(own_limit, device_limit);
}

bool virtio_requests_open(struct virtio_requests *requests, uint16_t index, uint32_t segment_size_max,
                          uint32_t segment_count_max)
{
    struct virtio_device *device = requests->device;
    struct virtio_ring *ring = &requests->queue.ring;
    uint32_t segments;

    if (!virtio_queue_open(device, &requests->queue, index, QUEUE_SIZE, requests->waiter->core))
        return false;
    if (ring->size <= OTHER_DESCRIPTORS)
        return virtio_reject(device, "its queue is too short");

    /* Disks disagree on what to count there: QEMU's virtio-scsi adds the data that it read. */
    ring->ignores_written = true;

    segments = within(MIN(SEGMENTS_MAX, ring->size - OTHER_DESCRIPTORS), segment_count_max);
    requests->segment_size = within(VIRTIO_REQUEST_DATA_MAX, segment_size_max);
    requests->data_max = MIN(segments * requests->segment_size, VIRTIO_REQUEST_DATA_MAX);
    if (requests->data_max < DATA_MIN)
        return virtio_reject(device, "it cannot take 4 KiB in one request");

    requests->buffer = device->dma->alloc(device->dma, DATA_OFFSET + requests->data_max);
    return requests->buffer.memory || virtio_reject(device, "out of memory");
}

void virtio_requests_clear(struct virtio_requests *requests)
{
    struct virtio_device *device = requests->device;

    virtio_ring_clear(&requests->queue.ring, device->env->heap, device->dma);
    dma_release(device->dma, &requests->buffer);
}

static void add_piece(struct chain *chain, uint64_t address, size_t size, bool device_writes)
{
    chain->buffers[chain->count++] = (struct virtio_buffer){address, (uint32_t)size, device_writes};
}

static void add_data(struct chain *chain, const struct virtio_requests *requests, size_t size, bool device_writes)
{
    for (size_t done = 0; done < size; done += requests->segment_size)
        add_piece(chain, requests->buffer.address + DATA_OFFSET + done, MIN(size - done, requests->segment_size),
                  device_writes);
}

static void submit(struct virtio_requests *requests, const struct virtio_request *request)
{
    struct dma_block buffer = requests->buffer;
    struct chain chain = {0};

    ASSERT(request->out.size == 0 || request->in_size == 0);
    ASSERT(request->out.size + request->in_size <= requests->data_max);
    bytes_copy(buffer.memory, request->command);
    bytes_copy(buffer.memory + DATA_OFFSET, request->out);
    memset(buffer.memory + REPLY_OFFSET, UINT8_MAX, request->reply_size);

    add_piece(&chain, buffer.address, request->command.size, false);
    add_data(&chain, requests, request->out.size, false);
    if (!request->reply_precedes_data)
        add_data(&chain, requests, request->in_size, true);
    add_piece(&chain, buffer.address + REPLY_OFFSET, request->reply_size, true);
    if (request->reply_precedes_data)
        add_data(&chain, requests, request->in_size, true);

    virtio_ring_add(&requests->queue.ring, chain.buffers, chain.count, requests);
    virtio_queue_flush(requests->device, &requests->queue);
}

/* NULL if the answer is there. */
static const char *collect(struct virtio_requests *requests)
{
    struct virtio_ring *ring = &requests->queue.ring;
    struct virtio_completion done;

    if (virtio_ring_take(ring, &done))
        return NULL;
    return ring->fault ? ring->fault : "does not answer";
}

static const char *await(struct virtio_requests *requests)
{
    struct virtio_waiter *waiter = requests->waiter;
    struct instant deadline = instant_plus_s(waiter->now(waiter), VIRTIO_REQUEST_TIMEOUT_S);
    const char *problem = collect(requests);

    requests->waiting = true;
    while (problem && !requests->queue.ring.fault && !instant_reached(deadline, waiter->now(waiter))) {
        waiter->pause(waiter, deadline);
        problem = collect(requests);
    }
    requests->waiting = false;
    virtio_ring_mute(&requests->queue.ring);
    return problem;
}

const char *virtio_requests_run(struct virtio_requests *requests, const struct virtio_request *request)
{
    const char *problem = requests->overdue ? collect(requests) : NULL;

    if (problem)
        return problem;

    submit(requests, request);
    problem = await(requests);
    requests->overdue = problem != NULL;
    if (problem)
        return problem;

    memcpy(request->reply, requests->buffer.memory + REPLY_OFFSET, request->reply_size);
    bytes_copy(request->in, BYTES(requests->buffer.memory + DATA_OFFSET, request->in_size));
    return NULL;
}

struct instant virtio_requests_prepare_sleep(struct virtio_requests *requests, struct instant now)
{
    struct virtio_queue *queue = &requests->queue;

    /* With no request out too, since a change of size also raises the wire. */
    if (queue->wakeup == VIRTIO_WAKEUP_WIRE)
        requests->device->transport->acknowledge(requests->device);
    if (!requests->waiting)
        return NEVER;

    if (!virtio_ring_arm(&queue->ring))
        return now;
    if (queue->wakeup == VIRTIO_WAKEUP_MESSAGE)
        return NEVER;
    return queue->wakeup == VIRTIO_WAKEUP_WIRE ? instant_plus_ms(now, WIRE_POLL_MS)
                                               : instant_plus_us(now, NO_INTERRUPT_POLL_US);
}
