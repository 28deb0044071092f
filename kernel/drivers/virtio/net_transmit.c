#include "kernel/drivers/virtio/net_queues.h"

#define USUAL_BATCH 16u

#define SEGMENTATION_TCP4 1
#define SEGMENTATION_TCP6 4

void virtio_net_transmitter_start(struct virtio_net_transmitter *transmitter)
{
    for (unsigned i = 0; i < transmitter->base.buffer_count; i++)
        transmitter->spares[transmitter->spare_count++] = (uint16_t)i;
}

/* Queues the frame that starts there in the batch, and returns where the next does. The queue has an entry for each
 * of its buffers, so only a broken one refuses. */
static unsigned add_frame(const struct virtio_net_port *port, unsigned first)
{
    struct virtio_net_transmitter *transmitter = port->transmitter;
    struct virtio_buffer pieces[VIRTIO_NET_BATCH_MAX];
    uint16_t count = 0;

    for (bool is_last = false; !is_last; count++) {
        unsigned at = first + count;
        uint16_t buffer = port->batch[at].buffer;

        is_last = port->batch[at].ends_frame;
        transmitter->next[buffer] = is_last ? buffer : port->batch[at + 1].buffer;
        pieces[count] = (struct virtio_buffer){
            .address = transmitter->base.buffers.address + (uint64_t)buffer * port->net->buffer_size,
            .size = port->batch[at].size,
        };
    }
    virtio_ring_add(&transmitter->base.queue.ring, pieces, count, &transmitter->next[port->batch[first].buffer]);
    return first + count;
}

static void reclaim(const struct virtio_net *net, struct virtio_net_transmitter *transmitter)
{
    struct virtio_completion done;

    while (virtio_net_take(net, &transmitter->base, &done)) {
        uint16_t buffer = (uint16_t)((uint16_t *)done.token - transmitter->next);

        for (; transmitter->next[buffer] != buffer; buffer = transmitter->next[buffer])
            transmitter->spares[transmitter->spare_count++] = buffer;
        transmitter->spares[transmitter->spare_count++] = buffer;
    }
}

/* Sends the port's filled buffers, returns its others, and borrows up to `wanted` anew. */
static void exchange_batch(struct virtio_net_port *port, unsigned wanted)
{
    struct virtio_net_transmitter *transmitter = port->transmitter;
    struct virtio_device *device = port->net->device;
    bool must_notify;

    spinlock_acquire(&transmitter->lock);
    for (unsigned i = 0; i < port->filled_count;)
        i = add_frame(port, i);
    must_notify = virtio_ring_publish(&transmitter->base.queue.ring);

    for (unsigned i = port->filled_count; i < port->borrowed_count; i++)
        transmitter->spares[transmitter->spare_count++] = port->batch[i].buffer;
    if (wanted > 0)
        reclaim(port->net, transmitter);

    port->filled_count = 0;
    port->borrowed_count = MIN(wanted, transmitter->spare_count);
    for (unsigned i = 0; i < port->borrowed_count; i++)
        port->batch[i].buffer = transmitter->spares[--transmitter->spare_count];
    spinlock_release(&transmitter->lock);

    /* Notifying leaves the guest, which takes far too long to keep other cores waiting. */
    if (must_notify)
        device->transport->notify(device, &transmitter->base.queue);
}

static struct virtio_net_header header_for(const struct nic *nic, const struct nic_outgoing *frame)
{
    struct virtio_net_header header = {0};

    if (nic->checksum_offload && frame->checksum_start != 0) {
        header.flags = NET_HEADER_NEEDS_CHECKSUM;
        header.checksum_start = frame->checksum_start;
        header.checksum_offset = frame->checksum_offset;
    }
    if (frame->segmentation.segment_size > 0) {
        header.segmentation = frame->segmentation.is_ipv6 ? SEGMENTATION_TCP6 : SEGMENTATION_TCP4;
        header.headers_size = frame->segmentation.headers_size;
        header.segment_size = frame->segmentation.segment_size;
    }
    return header;
}

/* Adds to the last buffer that is being filled, and goes on into the next. */
static void fill(struct virtio_net_port *port, struct bytes bytes)
{
    uint32_t capacity = port->net->buffer_size;

    while (bytes.size > 0) {
        __auto_type last = &port->batch[port->filled_count];
        uint8_t *buffer = port->transmitter->base.buffers.memory + (size_t)last->buffer * capacity;
        struct bytes part = bytes_first(bytes, capacity - last->size);

        bytes_copy(buffer + last->size, part);
        last->size += (uint32_t)part.size;
        bytes = bytes_after(bytes, part.size);
        if (bytes.size > 0) {
            last->ends_frame = false;
            port->batch[++port->filled_count].size = 0;
        }
    }
}

bool virtio_net_transmit(struct nic *nic, const struct nic_outgoing *frame)
{
    struct virtio_net_port *port = virtio_net_port_of(nic);
    const struct virtio_net *net = port->net;
    struct virtio_net_header header = header_for(nic, frame);
    size_t size = net->header_size + frame->headers.size + frame->payload[0].size + frame->payload[1].size;
    unsigned needed = size <= net->buffer_size ? 1 : (unsigned)((size - 1) / net->buffer_size + 1);

    ASSERT(needed <= VIRTIO_NET_BATCH_MAX);
    if (port->borrowed_count - port->filled_count < needed)
        exchange_batch(port, MAX(needed, USUAL_BATCH));
    if (port->borrowed_count < needed) {
        /* A queue that has stopped will never have room, so it loses frames as a cut cable would. */
        port->refused = !atomic_load(&port->transmitter->base.failed);
        return !port->refused;
    }

    port->batch[port->filled_count].size = 0;
    fill(port, BYTES(&header, net->header_size));
    fill(port, frame->headers);
    fill(port, frame->payload[0]);
    fill(port, frame->payload[1]);
    port->batch[port->filled_count++].ends_frame = true;
    port->refused = false;
    return true;
}

void virtio_net_transmitter_flush(struct virtio_net_port *port)
{
    if (port->borrowed_count > 0)
        exchange_batch(port, 0);
}
