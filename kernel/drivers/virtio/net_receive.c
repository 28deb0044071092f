#include "kernel/drivers/virtio/net_queues.h"

/* With no interrupt, polling is brisk for a while after each frame, and otherwise slow. */
#define LIVELY_MS      200
#define LIVELY_POLL_MS 1

/* Which wire a device pulls is the firmware's word, and it can be wrong. Then we are slow, but not deaf. */
#define WIRE_POLL_MS 200

/* The queue has an entry for each of its buffers, so only a broken one refuses. */
static void add_buffer(const struct virtio_net *net, struct virtio_net_queue *base, uint8_t *buffer)
{
    struct virtio_buffer piece = {
        .address = base->buffers.address + (uint64_t)(buffer - base->buffers.memory),
        .size = net->buffer_size,
        .device_writes = true,
    };

    virtio_ring_add(&base->queue.ring, &piece, 1, buffer);
}

void virtio_net_receiver_start(const struct virtio_net *net, struct virtio_net_receiver *receiver)
{
    for (size_t i = 0; i < receiver->base.buffer_count; i++)
        add_buffer(net, &receiver->base, receiver->base.buffers.memory + i * net->buffer_size);
    virtio_queue_flush(net->device, &receiver->base.queue);
}

static void return_lent(const struct virtio_net *net, struct virtio_net_receiver *receiver)
{
    for (unsigned i = 0; i < receiver->lent_count; i++)
        add_buffer(net, &receiver->base, receiver->lent[i]);
    receiver->lent_count = 0;
}

static bool borrow(const struct virtio_net *net, struct virtio_net_receiver *receiver, uint32_t *written)
{
    struct virtio_completion done;

    if (!virtio_net_take(net, &receiver->base, &done))
        return false;
    receiver->lent[receiver->lent_count++] = done.token;
    *written = done.written;
    return true;
}

static void join(const struct virtio_net *net, struct virtio_net_receiver *receiver, struct nic_received *frame)
{
    struct writer out = writer_of(receiver->joined, frame->size);

    for (unsigned i = 0; i < receiver->lent_count; i++) {
        struct bytes part = bytes_after(BYTES(receiver->lent[i], net->buffer_size), i == 0 ? net->header_size : 0);

        write_bytes(&out, bytes_first(part, frame->size - out.size));
    }
    frame->data = receiver->joined;
}

/* All of a frame's buffers come at once, and all but the last are full (5.1.6.4.1). They go round in the order of
 * their addresses, so a frame is in one piece already unless it wraps. False if the device broke those rules. */
static bool merge(const struct virtio_net *net, struct virtio_net_receiver *receiver, unsigned count,
                  struct nic_received *frame)
{
    uint32_t written = (uint32_t)frame->size + net->header_size;
    bool is_in_one_piece = true;

    for (unsigned i = 1; i < count; i++) {
        if (i == NET_MERGED_MAX || written != net->buffer_size || !borrow(net, receiver, &written))
            return false;
        is_in_one_piece &= receiver->lent[i] == receiver->lent[i - 1] + net->buffer_size;
        frame->size += written;
    }
    if (frame->size > NET_FRAME_MAX)
        return false;
    if (!is_in_one_piece)
        join(net, receiver, frame);
    return true;
}

/* False for what is no frame. */
static bool describe(const struct virtio_net *net, struct virtio_net_receiver *receiver, uint32_t written,
                     struct nic_received *frame)
{
    struct virtio_net_header header;

    if (written < net->header_size + ETHERNET_HEADER_SIZE)
        return false;
    memcpy(&header, receiver->lent[0], sizeof header);
    *frame = (struct nic_received){.data = receiver->lent[0] + net->header_size, .size = written - net->header_size};

    /* A frame that still needs its checksum never left the host (5.1.6.4.1). */
    frame->checksum_verified = virtio_has(net->device, NET_FEATURE_GUEST_CHECKSUM) &&
                               (header.flags & (NET_HEADER_DATA_VALID | NET_HEADER_NEEDS_CHECKSUM));
    return !receiver->joined || header.buffer_count <= 1 || merge(net, receiver, header.buffer_count, frame);
}

bool virtio_net_receive(struct nic *nic, struct nic_received *frame)
{
    const struct virtio_net *net = virtio_net_port_of(nic)->net;
    struct virtio_net_receiver *receiver = virtio_net_port_of(nic)->receiver;
    uint32_t written;

    if (!receiver)
        return false;
    virtio_ring_mute(&receiver->base.queue.ring);

    /* The device gets the buffers of what is skipped only at the next flush, so this ends. */
    do {
        return_lent(net, receiver);
        if (!borrow(net, receiver, &written))
            return false;
    } while (!describe(net, receiver, written, frame));

    receiver->saw_frames = true;
    return true;
}

void virtio_net_receiver_flush(const struct virtio_net *net, struct virtio_net_receiver *receiver)
{
    return_lent(net, receiver);
    virtio_queue_flush(net->device, &receiver->base.queue);
}

struct instant virtio_net_receiver_arm(const struct virtio_net *net, struct virtio_net_receiver *receiver,
                                       struct instant now)
{
    struct virtio_queue *queue = &receiver->base.queue;

    /* Before arming, so that a frame after the last look raises the wire again. */
    if (queue->wakeup == VIRTIO_WAKEUP_WIRE)
        net->device->transport->acknowledge(net->device);
    if (!virtio_ring_arm(&queue->ring))
        return now;
    if (queue->wakeup == VIRTIO_WAKEUP_MESSAGE)
        return NEVER;
    if (queue->wakeup == VIRTIO_WAKEUP_WIRE)
        return instant_plus_ms(now, WIRE_POLL_MS);

    if (receiver->saw_frames)
        receiver->lively_until = instant_plus_ms(now, LIVELY_MS);
    receiver->saw_frames = false;
    return instant_plus_ms(now, instant_reached(receiver->lively_until, now) ? NET_IDLE_POLL_MS : LIVELY_POLL_MS);
}
