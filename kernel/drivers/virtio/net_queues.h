/* What the files of virtio-net share.
 *
 *     net.c           features, setting up, and the ports
 *     net_receive.c   frames in
 *     net_transmit.c  frames out
 *     net_steering.c  spreading flows over the pairs
 */
#pragma once

#include "kernel/drivers/virtio/net.h"

#define NET_FEATURE_CHECKSUM       VIRTIO_FEATURE(0)
#define NET_FEATURE_GUEST_CHECKSUM VIRTIO_FEATURE(1)
#define NET_FEATURE_MTU            VIRTIO_FEATURE(3)
#define NET_FEATURE_MAC            VIRTIO_FEATURE(5)
#define NET_FEATURES_COALESCING    (VIRTIO_FEATURE(7) | VIRTIO_FEATURE(8))   /* GUEST_TSO4 and 6 */
#define NET_FEATURES_SEGMENTATION  (VIRTIO_FEATURE(11) | VIRTIO_FEATURE(12)) /* HOST_TSO4 and 6 */
#define NET_FEATURE_MERGEABLE      VIRTIO_FEATURE(15)
#define NET_FEATURE_CONTROL        VIRTIO_FEATURE(17)
#define NET_FEATURE_MULTIQUEUE     VIRTIO_FEATURE(22)
#define NET_FEATURE_ANY_LAYOUT     VIRTIO_FEATURE(27)
#define NET_FEATURE_RSS            VIRTIO_FEATURE(60)

#define NET_QUEUE_SIZE       256
#define NET_SEGMENTED_MAX    (32 * KIB) /* of payload: two blocks of a send queue */
#define NET_MERGED_MAX       48         /* buffers of one frame */
#define ETHERNET_HEADER_SIZE 14
#define NET_FRAME_MAX        (ETHERNET_HEADER_SIZE + 40 + UINT16_MAX) /* 5.1.6.3.1, for IPv6 */

#define NET_IDLE_POLL_MS 20 /* of a device that has no interrupt */

#define NET_HEADER_NEEDS_CHECKSUM 1u
#define NET_HEADER_DATA_VALID     2u

/* Precedes every frame (5.1.6). */
struct virtio_net_header {
    uint8_t flags;
    uint8_t segmentation;
    uint16_t headers_size;
    uint16_t segment_size;
    uint16_t checksum_start;
    uint16_t checksum_offset;
    uint16_t buffer_count; /* legacy devices lack it, unless buffers are mergeable */
};

/* A queue with a buffer for each entry, or for fewer if the buffers are large. */
struct virtio_net_queue {
    struct virtio_queue queue;
    struct dma_block buffers;
    unsigned buffer_count;
    atomic_bool failed;
};

struct virtio_net_receiver {
    struct virtio_net_queue base;
    bool saw_frames;
    struct instant lively_until;
    uint8_t *joined; /* NET_FRAME_MAX bytes, with mergeable buffers */
    unsigned lent_count;
    uint8_t *lent[NET_MERGED_MAX]; /* the buffers of the frame that the stack is reading */
};

/* A buffer is named by its index. A request's token is its first buffer's member of `next`. */
struct virtio_net_transmitter {
    struct spinlock lock;
    struct virtio_net_queue base;
    unsigned spare_count;
    uint16_t spares[NET_QUEUE_SIZE];
    uint16_t next[NET_QUEUE_SIZE]; /* in its frame; the last names itself */
};

struct virtio_net_pair {
    struct virtio_net_receiver receiver;
    struct virtio_net_transmitter transmitter;
};

static inline struct virtio_net_port *virtio_net_port_of(struct nic *nic)
{
    return CONTAINER_OF(nic, struct virtio_net_port, nic);
}

/* As virtio_ring_take, and logs a lie once. */
bool virtio_net_take(const struct virtio_net *net, struct virtio_net_queue *base, struct virtio_completion *done);

void virtio_net_receiver_start(const struct virtio_net *net, struct virtio_net_receiver *receiver);
bool virtio_net_receive(struct nic *nic, struct nic_received *frame);
void virtio_net_receiver_flush(const struct virtio_net *net, struct virtio_net_receiver *receiver);
struct instant virtio_net_receiver_arm(const struct virtio_net *net, struct virtio_net_receiver *receiver,
                                       struct instant now);

void virtio_net_transmitter_start(struct virtio_net_transmitter *transmitter);
bool virtio_net_transmit(struct nic *nic, const struct nic_outgoing *frame);
void virtio_net_transmitter_flush(struct virtio_net_port *port);

/* How many pairs the device has, by the features that it offers. */
unsigned virtio_net_pairs_offered(struct virtio_device *device);

/* Before the device is started. `pairs_offered` is as above. */
MUST_USE bool virtio_net_open_control(struct virtio_net *net, unsigned pairs_offered);

/* After it is started: has it use all receiving pairs, with our hash if it can. */
void virtio_net_spread(struct virtio_net *net, unsigned core_count);
