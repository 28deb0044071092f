#include "kernel/drivers/virtio/net_queues.h"

#define CONFIG_MAC 0
#define CONFIG_MTU 10

#define MTU_MIN     68
#define MTU_DEFAULT 1500

#define VLAN_TAG_SIZE 4
#define MAC_GROUP     0x01
#define MAC_LOCAL     0x02

/* For each queue. At the default MTU, that is a buffer for every entry. */
#define BUFFERS_SIZE_MAX (384 * KIB)

/* A further pair is opened only for each this much of memory. */
#define MEMORY_PER_PAIR (16 * MIB)

/* Transmitting raises no interrupt, so a core that found the queue full looks again after this long. */
#define QUEUE_FULL_POLL_US 250

bool virtio_net_take(const struct virtio_net *net, struct virtio_net_queue *base, struct virtio_completion *done)
{
    if (virtio_ring_take(&base->queue.ring, done))
        return true;
    if (UNLIKELY(base->queue.ring.fault) && !atomic_exchange(&base->failed, true))
        log_error(net->log, "virtio-net: queue %u has stopped: the device %s", base->queue.index,
                  base->queue.ring.fault);
    return false;
}

static void flush(struct nic *nic)
{
    struct virtio_net_port *port = virtio_net_port_of(nic);

    virtio_net_transmitter_flush(port);
    if (port->receiver)
        virtio_net_receiver_flush(port->net, port->receiver);
}

struct instant virtio_net_prepare_sleep(struct virtio_net_port *port, struct instant now)
{
    struct instant deadline = port->refused ? instant_plus_us(now, QUEUE_FULL_POLL_US) : NEVER;

    port->refused = false;
    return port->receiver ? instant_earlier(deadline, virtio_net_receiver_arm(port->net, port->receiver, now))
                          : deadline;
}

/* One large frame must not take most of a queue. */
static bool can_segment(const struct virtio_net *net, const struct virtio_net_transmitter *transmitter)
{
    return virtio_has(net->device, NET_FEATURES_SEGMENTATION) &&
           (size_t)transmitter->base.buffer_count * net->buffer_size >= 4 * NET_SEGMENTED_MAX;
}

void virtio_net_port_init(struct virtio_net_port *port, struct virtio_net *net, unsigned core)
{
    struct virtio_net_transmitter *transmitter = &net->pairs[core % net->transmitting_count].transmitter;

    *port = (struct virtio_net_port){
        .nic.mtu = net->mtu,
        .nic.checksum_offload = virtio_has(net->device, NET_FEATURE_CHECKSUM),
        .nic.segmented_max = can_segment(net, transmitter) ? NET_SEGMENTED_MAX : 0,
        .nic.steering = net->has_steering ? &net->steering : NULL,
        .nic.receive = virtio_net_receive,
        .nic.transmit = virtio_net_transmit,
        .nic.flush = flush,
        .net = net,
        .receiver = core < net->receiving_count ? &net->pairs[core].receiver : NULL,
        .transmitter = transmitter,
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
    if (!virtio_has(device, NET_FEATURE_MTU) || !device->transport->read_config(device, CONFIG_MTU, 2, &offered) ||
        offered < MTU_MIN || offered > net->mtu)
        return 0;
    net->mtu = (uint16_t)offered;
    return NET_FEATURE_MTU;
}

static bool read_mac(struct virtio_net *net)
{
    struct virtio_device *device = net->device;

    if (!virtio_has(device, NET_FEATURE_MAC)) {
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

    if (!virtio_queue_open(device, &base->queue, index, NET_QUEUE_SIZE, core))
        return false;
    base->buffer_count = (unsigned)MIN((size_t)base->queue.ring.size, BUFFERS_SIZE_MAX / net->buffer_size);
    base->buffers = device->dma->alloc(device->dma, (size_t)base->buffer_count * net->buffer_size);
    return base->buffers.memory || virtio_reject(device, "out of memory");
}

static bool open_pair(struct virtio_net *net)
{
    struct virtio_device *device = net->device;
    uint16_t index = (uint16_t)net->opened_count++;
    struct virtio_net_pair *pair = &net->pairs[index];

    if (!open_queue(net, &pair->receiver.base, 2 * index, index) ||
        !open_queue(net, &pair->transmitter.base, 2 * index + 1, VIRTIO_NO_CORE))
        return false;
    if (!virtio_has(device, NET_FEATURE_MERGEABLE))
        return true;
    pair->receiver.joined = heap_alloc(device->env->heap, NET_FRAME_MAX);
    return pair->receiver.joined || virtio_reject(device, "out of memory");
}

/* A pair is of use only if it can wake its own core, which takes an MSI-X vector. */
static bool open_pairs(struct virtio_net *net, unsigned wanted)
{
    net->pairs = heap_alloc_zeroed(net->device->env->heap, wanted * sizeof *net->pairs);
    if (!net->pairs) {
        virtio_reject(net->device, "out of memory");
        return false;
    }
    net->receiving_count = 1;
    net->transmitting_count = 1;
    while (net->opened_count < wanted) {
        if (!open_pair(net))
            return false;
        if (net->pairs[net->opened_count - 1].receiver.base.queue.wakeup != VIRTIO_WAKEUP_MESSAGE)
            break;
        net->receiving_count = net->opened_count;
    }
    return true;
}

/* `features` and `needed` are taken together, or the first are left. */
static uint64_t all_or_none(const struct virtio_device *device, uint64_t features, uint64_t needed)
{
    return (~device->features & (features | needed)) == 0 ? features : 0;
}

static uint64_t choose_offloads(struct virtio_device *device)
{
    uint64_t features = NET_FEATURE_CHECKSUM | NET_FEATURE_GUEST_CHECKSUM | VIRTIO_FEATURE_EVENT_INDEX |
                        all_or_none(device, NET_FEATURES_SEGMENTATION, NET_FEATURE_CHECKSUM);

    /* A frame of 64 KiB needs a queue of about 43 buffers. */
    if (device->transport->queue_size_max(device, 0) >= 2 * NET_MERGED_MAX)
        features |= all_or_none(device, NET_FEATURES_COALESCING | NET_FEATURE_MERGEABLE, NET_FEATURE_GUEST_CHECKSUM);
    return features;
}

static bool takes_any_layout(struct virtio_device *device)
{
    return !device->legacy || virtio_has(device, NET_FEATURE_ANY_LAYOUT) ||
           virtio_reject(device, "it wants each header apart from its frame");
}

static bool set_up(struct virtio_net *net, uint16_t wanted_mtu, unsigned core_count)
{
    struct virtio_device *device = net->device;
    unsigned pairs_offered, pairs;
    uint64_t wanted;

    if (!virtio_begin(device) || !takes_any_layout(device))
        return false;
    pairs_offered = virtio_net_pairs_offered(device);
    pairs = (unsigned)MIN((size_t)MIN(pairs_offered, core_count), 1 + device->env->heap->capacity / MEMORY_PER_PAIR);

    wanted = NET_FEATURE_MAC | choose_offloads(device) | choose_mtu(net, wanted_mtu);
    wanted |= device->legacy ? NET_FEATURE_ANY_LAYOUT : 0;
    wanted |= pairs > 1 ? NET_FEATURE_CONTROL | NET_FEATURE_MULTIQUEUE | NET_FEATURE_RSS : 0;
    if (!virtio_agree(device, wanted))
        return false;

    net->header_size = device->legacy && !virtio_has(device, NET_FEATURE_MERGEABLE)
                           ? offsetof(struct virtio_net_header, buffer_count)
                           : sizeof(struct virtio_net_header);
    net->buffer_size = net->header_size + ETHERNET_HEADER_SIZE + VLAN_TAG_SIZE;
    net->buffer_size = ALIGN_UP(net->buffer_size + MAX(net->mtu, (uint16_t)MTU_DEFAULT), CACHE_LINE);
    return read_mac(net) && open_pairs(net, pairs) && (pairs == 1 || virtio_net_open_control(net, pairs_offered));
}

static void log_device(const struct virtio_net *net)
{
    static const char *const wakeups[] = {
        [VIRTIO_WAKEUP_NONE] = "no interrupt",
        [VIRTIO_WAKEUP_WIRE] = "wired interrupt",
        [VIRTIO_WAKEUP_MESSAGE] = "MSI-X",
    };
    enum virtio_wakeup wakeup = net->pairs[0].receiver.base.queue.wakeup;
    const uint8_t *mac = net->mac;

    log_info(net->log, "virtio-net: %s, %s, MAC %02x:%02x:%02x:%02x:%02x:%02x, MTU %u, checksum offload %s%s%s",
             net->device->name, wakeups[wakeup], mac[0], mac[1], mac[2], mac[3], mac[4], mac[5], net->mtu,
             virtio_has(net->device, NET_FEATURE_CHECKSUM) ? "on" : "off",
             can_segment(net, &net->pairs[0].transmitter) ? ", segmentation" : "",
             virtio_has(net->device, NET_FEATURES_COALESCING) ? ", coalescing" : "");
    if (net->transmitting_count > 1)
        log_info(net->log, "virtio-net: %u queue pairs, %s RSS", net->transmitting_count,
                 net->has_steering ? "with" : "without");
    if (wakeup == VIRTIO_WAKEUP_NONE)
        log_warning(net->log, "virtio-net: polling the device, so a frame may wait %u ms", NET_IDLE_POLL_MS);
}

bool virtio_net_init(struct virtio_net *net, struct virtio_device *device, uint16_t wanted_mtu, unsigned core_count)
{
    *net = (struct virtio_net){.device = device, .log = device->env->log};
    if (!set_up(net, wanted_mtu, core_count)) {
        virtio_net_clear(net);
        return false;
    }

    virtio_start(device);
    for (unsigned i = 0; i < net->receiving_count; i++) {
        virtio_net_receiver_start(net, &net->pairs[i].receiver);
        virtio_net_transmitter_start(&net->pairs[i].transmitter);
    }
    if (net->receiving_count > 1)
        virtio_net_spread(net, core_count);
    log_device(net);
    return true;
}

static void clear_queue(struct virtio_device *device, struct virtio_queue *queue, struct dma_block *buffers)
{
    virtio_ring_clear(&queue->ring, device->env->heap, device->dma);
    dma_release(device->dma, buffers);
}

void virtio_net_clear(struct virtio_net *net)
{
    struct virtio_device *device = net->device;

    if (!virtio_abandon(device))
        return;
    for (unsigned i = 0; i < net->opened_count; i++) {
        struct virtio_net_pair *pair = &net->pairs[i];

        clear_queue(device, &pair->receiver.base.queue, &pair->receiver.base.buffers);
        clear_queue(device, &pair->transmitter.base.queue, &pair->transmitter.base.buffers);
        heap_free(device->env->heap, pair->receiver.joined);
    }
    clear_queue(device, &net->control, &net->command);
    heap_free(device->env->heap, net->pairs);
}
