/* virtio-net (virtio 1.2, section 5.1).
 *
 * Each core reaches the device through a port of its own, which names the queues that it uses. There
 * is one pair: core 0 receives, and every core transmits. A port borrows transmit buffers by the
 * batch and fills them unlocked, so the lock is held only while descriptors move.
 *
 * A busy core polls, with interrupts off. They are asked for only on the way to sleep.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "kernel/spinlock.h"
#include "net/nic.h"

#define VIRTIO_NET_QUEUE_SIZE 256
#define VIRTIO_NET_BATCH      16

/* A queue with a buffer for each entry, or for fewer if the buffers are large. */
struct virtio_net_queue {
    struct virtio_queue queue;
    struct dma_block buffers;
    unsigned buffer_count;
    atomic_bool failed;
};

struct virtio_net_receiver {
    _Alignas(CACHE_LINE) struct virtio_net_queue base;
    uint8_t *lent; /* the buffer that the stack is reading */
    bool saw_frames;
    struct instant lively_until;
};

struct virtio_net_transmitter {
    _Alignas(CACHE_LINE) struct spinlock lock;
    struct virtio_net_queue base;
    unsigned spare_count;
    uint8_t *spares[VIRTIO_NET_QUEUE_SIZE];
};

struct virtio_net {
    struct virtio_device *device;
    struct log *log;
    uint8_t mac[MAC_SIZE];
    uint16_t mtu;
    uint32_t header_size;
    uint32_t buffer_size;
    struct virtio_net_receiver receiver;
    struct virtio_net_transmitter transmitter;
};

struct virtio_net_port {
    struct nic nic;
    struct virtio_net *net;
    struct virtio_net_receiver *receiver; /* NULL if this core has none */
    struct virtio_net_transmitter *transmitter;
    bool refused; /* a frame found the queue full */

    /* The borrowed buffers, of which the first are filled. */
    unsigned borrowed_count;
    unsigned filled_count;
    struct {
        uint8_t *buffer;
        uint32_t size;
    } batch[VIRTIO_NET_BATCH];
};

/* Buffers are sized for the larger of `wanted_mtu` and 1500, unless the device's MTU is less.
 * On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_net_init(struct virtio_net *net, struct virtio_device *device, uint16_t wanted_mtu);

/* No port may be in use. */
void virtio_net_clear(struct virtio_net *net);

void virtio_net_port_init(struct virtio_net_port *port, struct virtio_net *net, unsigned core);

/* Asks for an interrupt at the next frame, and returns when the core must be awake even without one.
 * That may be now. The port must have been flushed. */
struct instant virtio_net_prepare_sleep(struct virtio_net_port *port, struct instant now);
