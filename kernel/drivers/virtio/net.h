/* virtio-net (virtio 1.2, section 5.1).
 *
 * Each core reaches the device through a port of its own, which names the queues that it uses. Core n receives on
 * pair n, if there are that many; cores beyond the last pair share the transmit queues. A port borrows transmit
 * buffers by the batch and fills them unlocked, so the lock is held only while descriptors move.
 *
 * A busy core polls, with interrupts off. They are asked for only on the way to sleep.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "kernel/spinlock.h"
#include "net/nic.h"

#define VIRTIO_NET_BATCH_MAX 24 /* buffers: enough for the largest frame that the device is given to cut up */

struct virtio_net_pair;

struct virtio_net {
    struct virtio_device *device;
    struct log *log;
    uint8_t mac[MAC_SIZE];
    uint16_t mtu;
    uint32_t header_size;
    uint32_t buffer_size;

    struct virtio_net_pair *pairs;
    unsigned opened_count;
    unsigned receiving_count;    /* pairs on which the device may deliver */
    unsigned transmitting_count; /* and those that it has agreed to use */

    struct virtio_queue control;
    struct dma_block command;
    bool has_steering;
    struct nic_steering steering;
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
        uint16_t buffer;
        bool ends_frame;
        uint32_t size;
    } batch[VIRTIO_NET_BATCH_MAX];
};

/* Buffers are sized for the larger of `wanted_mtu` and 1500, unless the device's MTU is less.
 * On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_net_init(struct virtio_net *net, struct virtio_device *device, uint16_t wanted_mtu,
                              unsigned core_count);

/* No port may be in use. */
void virtio_net_clear(struct virtio_net *net);

void virtio_net_port_init(struct virtio_net_port *port, struct virtio_net *net, unsigned core);

/* Asks for an interrupt at the next frame, and returns when the core must be awake even without one.
 * That may be now. The port must have been flushed. */
struct instant virtio_net_prepare_sleep(struct virtio_net_port *port, struct instant now);
