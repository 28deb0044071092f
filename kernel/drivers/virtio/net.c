#include "kernel/drivers/virtio/net.h"

#define FEATURE_CHECKSUM       VIRTIO_FEATURE(0)
#define FEATURE_GUEST_CHECKSUM VIRTIO_FEATURE(1)
#define FEATURE_MTU            VIRTIO_FEATURE(3)
#define FEATURE_MAC            VIRTIO_FEATURE(5)
#define FEATURE_ANY_LAYOUT     VIRTIO_FEATURE(27)

#define CONFIG_MAC 0
#define CONFIG_MTU 10

#define RECEIVE_QUEUE  0
#define TRANSMIT_QUEUE 1
#define RECEIVING_CORE 0

#define MTU_MIN     68
#define MTU_DEFAULT 1500

#define ETHERNET_HEADER_SIZE 14
#define VLAN_TAG_SIZE        4
#define MAC_GROUP            0x01
#define MAC_LOCAL            0x02

/* For each queue. At the default MTU, that is a buffer for every entry. */
#define BUFFERS_SIZE_MAX (384 * KIB)

/* Transmitting raises no interrupt, so a core that found the queue full looks again after this long. */
#define QUEUE_FULL_POLL_US 250

/* With no interrupt, polling is brisk for a while after each frame, and otherwise slow. */
#define LIVELY_MS      200
#define LIVELY_POLL_MS 1
#define IDLE_POLL_MS   20

/* Which wire a device pulls is the firmware's word, and it can be wrong. Then we are slow, but not deaf. */
#define WIRE_POLL_MS 200

#define HEADER_NEEDS_CHECKSUM 1u
#define HEADER_DATA_VALID     2u

/* Precedes every frame (5.1.6). */
struct header {
    uint8_t flags;
    uint8_t segmentation;
    uint16_t headers_size;
    uint16_t segment_size;
    uint16_t checksum_start;
    uint16_t checksum_offset;
    uint16_t buffer_count; /* legacy devices lack it */
};

static struct virtio_net_port *port_of(struct nic *nic)
{
    return CONTAINER_OF(nic, struct virtio_net_port, nic);
}

/* A queue has an entry for each of its buffers, so only a broken one refuses. */
static void add_buffer(struct virtio_net_queue *base, uint8_t *buffer, uint32_t size)
{
    struct virtio_buffer piece = {
        .address = base->buffers.address + (uint64_t)(buffer - base->buffers.memory),
        .size = size,
        .device_writes = base->queue.index % 2 == RECEIVE_QUEUE,
    };

    virtio_ring_add(&base->queue.ring, &piece, 1, buffer);
}

static bool take_buffer(struct virtio_net *net, struct virtio_net_queue *base, struct virtio_completion *done)
{
    if (virtio_ring_take(&base->queue.ring, done))
        return true;
    if (UNLIKELY(base->queue.ring.fault) && !atomic_exchange(&base->failed, true))
        log_error(net->log, "virtio-net: queue %u has stopped: the device %s", base->queue.index,
                  base->queue.ring.fault);
    return false;
}

static void return_lent_buffer(struct virtio_net *net, struct virtio_net_receiver *receiver)
{
    if (receiver->lent)
        add_buffer(&receiver->base, receiver->lent, net->buffer_size);
    receiver->lent = NULL;
}

static bool receive(struct nic *nic, struct nic_received *frame)
{
    struct virtio_net *net = port_of(nic)->net;
    struct virtio_net_receiver *receiver = port_of(nic)->receiver;
    struct virtio_completion done;
    uint8_t flags;

    if (!receiver)
        return false;
    virtio_ring_mute(&receiver->base.queue.ring);

    /* Runts are skipped. Their buffers go back only at the next flush, so this ends. */
    do {
        return_lent_buffer(net, receiver);
        if (!take_buffer(net, &receiver->base, &done))
            return false;
        receiver->lent = done.token;
    } while (done.written < net->header_size + ETHERNET_HEADER_SIZE);

    /* A frame that still needs its checksum never left the host (5.1.6.4.1). */
    flags = virtio_has(net->device, FEATURE_GUEST_CHECKSUM) ? receiver->lent[offsetof(struct header, flags)] : 0;
    *frame = (struct nic_received){
        .data = receiver->lent + net->header_size,
        .size = done.written - net->header_size,
        .checksum_verified = (flags & (HEADER_DATA_VALID | HEADER_NEEDS_CHECKSUM)) != 0,
    };
    receiver->saw_frames = true;
    return true;
}

/* Sends the port's filled buffers, returns its others, and borrows up to `wanted` anew. */
static void exchange_batch(struct virtio_net_port *port, unsigned wanted)
{
    struct virtio_net_transmitter *transmitter = port->transmitter;
    struct virtio_net_queue *base = &transmitter->base;
    struct virtio_device *device = port->net->device;
    struct virtio_completion done;
    bool must_notify;

    spinlock_acquire(&transmitter->lock);
    for (unsigned i = 0; i < port->filled_count; i++)
        add_buffer(base, port->batch[i].buffer, port->batch[i].size);
    must_notify = virtio_ring_publish(&base->queue.ring);

    for (unsigned i = port->filled_count; i < port->borrowed_count; i++)
        transmitter->spares[transmitter->spare_count++] = port->batch[i].buffer;
    while (wanted > 0 && take_buffer(port->net, base, &done))
        transmitter->spares[transmitter->spare_count++] = done.token;

    port->filled_count = 0;
    port->borrowed_count = MIN(wanted, transmitter->spare_count);
    for (unsigned i = 0; i < port->borrowed_count; i++)
        port->batch[i].buffer = transmitter->spares[--transmitter->spare_count];
    spinlock_release(&transmitter->lock);

    /* Notifying leaves the guest, which takes far too long to keep other cores waiting. */
    if (must_notify)
        device->transport->notify(device, &base->queue);
}

static uint32_t fill_buffer(const struct virtio_net_port *port, uint8_t *buffer, const struct nic_outgoing *frame)
{
    struct writer out = writer_of(buffer, port->net->buffer_size);
    struct header header = {0};

    if (port->nic.checksum_offload && frame->checksum_start != 0) {
        header.flags = HEADER_NEEDS_CHECKSUM;
        header.checksum_start = frame->checksum_start;
        header.checksum_offset = frame->checksum_offset;
    }
    write_bytes(&out, BYTES(&header, port->net->header_size));
    write_bytes(&out, frame->headers);
    write_bytes(&out, frame->payload[0]);
    write_bytes(&out, frame->payload[1]);
    ASSERT(!out.failed);
    return (uint32_t)out.size;
}

static bool transmit(struct nic *nic, const struct nic_outgoing *frame)
{
    struct virtio_net_port *port = port_of(nic);

    if (port->filled_count == port->borrowed_count)
        exchange_batch(port, VIRTIO_NET_BATCH);
    if (port->borrowed_count == 0) {
        /* A queue that has stopped will never have room, so it loses frames as a cut cable would. */
        port->refused = !atomic_load(&port->transmitter->base.failed);
        return !port->refused;
    }

    port->batch[port->filled_count].size = fill_buffer(port, port->batch[port->filled_count].buffer, frame);
    port->filled_count++;
    port->refused = false;
    return true;
}

static void flush(struct nic *nic)
{
    struct virtio_net_port *port = port_of(nic);

    if (port->borrowed_count > 0)
        exchange_batch(port, 0);
    if (port->receiver) {
        return_lent_buffer(port->net, port->receiver);
        virtio_queue_flush(port->net->device, &port->receiver->base.queue);
    }
}

static struct instant arm_receiver(struct virtio_net *net, struct virtio_net_receiver *receiver, struct instant now)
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
    return instant_plus_ms(now, instant_reached(receiver->lively_until, now) ? IDLE_POLL_MS : LIVELY_POLL_MS);
}

struct instant virtio_net_prepare_sleep(struct virtio_net_port *port, struct instant now)
{
    struct instant deadline = port->refused ? instant_plus_us(now, QUEUE_FULL_POLL_US) : NEVER;

    port->refused = false;
    return port->receiver ? instant_earlier(deadline, arm_receiver(port->net, port->receiver, now)) : deadline;
}

void virtio_net_port_init(struct virtio_net_port *port, struct virtio_net *net, unsigned core)
{
    *port = (struct virtio_net_port){
        .nic.mtu = net->mtu,
        .nic.checksum_offload = virtio_has(net->device, FEATURE_CHECKSUM),
        .nic.receive = receive,
        .nic.transmit = transmit,
        .nic.flush = flush,
        .net = net,
        .receiver = core == RECEIVING_CORE ? &net->receiver : NULL,
        .transmitter = &net->transmitter,
    };
    memcpy(port->nic.mac, net->mac, MAC_SIZE);
}

/* Accepting the device's MTU is a promise to take frames that large (5.1.4.2), so a larger one than
 * ours is declined. Returns the feature, if it is accepted. */
static uint64_t choose_mtu(struct virtio_net *net, uint16_t wanted_mtu)
{
    struct virtio_device *device = net->device;
    uint32_t offered;

    net->mtu = MAX(wanted_mtu, (uint16_t)MTU_DEFAULT);
    if (!virtio_has(device, FEATURE_MTU) || !device->transport->read_config(device, CONFIG_MTU, 2, &offered) ||
        offered < MTU_MIN || offered > net->mtu)
        return 0;
    net->mtu = (uint16_t)offered;
    return FEATURE_MTU;
}

static bool read_mac(struct virtio_net *net)
{
    struct virtio_device *device = net->device;

    if (!virtio_has(device, FEATURE_MAC)) {
        random_fill(device->env->random, net->mac, MAC_SIZE);
        net->mac[0] = (net->mac[0] & ~MAC_GROUP) | MAC_LOCAL;
        return true;
    }
    for (uint32_t i = 0; i < MAC_SIZE; i++) {
        uint32_t byte;

        if (!device->transport->read_config(device, CONFIG_MAC + i, 1, &byte))
            return virtio_reject(device, "its MAC address cannot be read");
        net->mac[i] = (uint8_t)byte;
    }
    return !(net->mac[0] & MAC_GROUP) || virtio_reject(device, "its MAC address is that of a group");
}

static bool open_queue(struct virtio_net *net, struct virtio_net_queue *base, uint16_t index, uint32_t core)
{
    struct virtio_device *device = net->device;

    if (!virtio_queue_open(device, &base->queue, index, VIRTIO_NET_QUEUE_SIZE, core))
        return false;
    base->buffer_count = (unsigned)MIN((size_t)base->queue.ring.size, BUFFERS_SIZE_MAX / net->buffer_size);
    base->buffers = device->dma->alloc(device->dma, (size_t)base->buffer_count * net->buffer_size);
    return base->buffers.memory || virtio_reject(device, "out of memory");
}

static bool set_up(struct virtio_net *net, uint16_t wanted_mtu)
{
    struct virtio_device *device = net->device;
    uint64_t wanted = FEATURE_CHECKSUM | FEATURE_GUEST_CHECKSUM | FEATURE_MAC;

    if (!virtio_begin(device))
        return false;
    if (device->legacy && !virtio_has(device, FEATURE_ANY_LAYOUT))
        return virtio_reject(device, "it wants each header apart from its frame");
    if (!virtio_agree(device, wanted | choose_mtu(net, wanted_mtu) | (device->legacy ? FEATURE_ANY_LAYOUT : 0)))
        return false;

    net->header_size = device->legacy ? offsetof(struct header, buffer_count) : sizeof(struct header);
    net->buffer_size = net->header_size + ETHERNET_HEADER_SIZE + VLAN_TAG_SIZE;
    net->buffer_size = ALIGN_UP(net->buffer_size + MAX(net->mtu, (uint16_t)MTU_DEFAULT), CACHE_LINE);
    return read_mac(net) && open_queue(net, &net->receiver.base, RECEIVE_QUEUE, RECEIVING_CORE) &&
           open_queue(net, &net->transmitter.base, TRANSMIT_QUEUE, VIRTIO_NO_CORE);
}

static void log_device(const struct virtio_net *net)
{
    static const char *const wakeups[] = {
        [VIRTIO_WAKEUP_NONE] = "no interrupt",
        [VIRTIO_WAKEUP_WIRE] = "wired interrupt",
        [VIRTIO_WAKEUP_MESSAGE] = "MSI-X",
    };
    enum virtio_wakeup wakeup = net->receiver.base.queue.wakeup;
    const uint8_t *mac = net->mac;

    log_info(net->log, "virtio-net: %s, %s, MAC %02x:%02x:%02x:%02x:%02x:%02x, MTU %u, checksum offload %s",
             net->device->name, wakeups[wakeup], mac[0], mac[1], mac[2], mac[3], mac[4], mac[5], net->mtu,
             virtio_has(net->device, FEATURE_CHECKSUM) ? "on" : "off");
    if (wakeup == VIRTIO_WAKEUP_NONE)
        log_warning(net->log, "virtio-net: polling the device, so a frame may wait %u ms", IDLE_POLL_MS);
}

bool virtio_net_init(struct virtio_net *net, struct virtio_device *device, uint16_t wanted_mtu)
{
    struct virtio_net_queue *incoming = &net->receiver.base;
    struct virtio_net_transmitter *transmitter = &net->transmitter;

    *net = (struct virtio_net){.device = device, .log = device->env->log};
    if (!set_up(net, wanted_mtu)) {
        virtio_net_clear(net);
        return false;
    }

    for (size_t i = 0; i < incoming->buffer_count; i++)
        add_buffer(incoming, incoming->buffers.memory + i * net->buffer_size, net->buffer_size);
    for (size_t i = 0; i < transmitter->base.buffer_count; i++)
        transmitter->spares[transmitter->spare_count++] = transmitter->base.buffers.memory + i * net->buffer_size;

    virtio_start(device);
    virtio_queue_flush(device, &incoming->queue);
    log_device(net);
    return true;
}

static void clear_queue(struct virtio_device *device, struct virtio_net_queue *base)
{
    virtio_ring_clear(&base->queue.ring, device->env->heap, device->dma);
    dma_release(device->dma, &base->buffers);
}

void virtio_net_clear(struct virtio_net *net)
{
    if (!virtio_abandon(net->device))
        return;
    clear_queue(net->device, &net->receiver.base);
    clear_queue(net->device, &net->transmitter.base);
}
