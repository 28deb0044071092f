/* One core's view of an Ethernet device. The platform implements it. */
#pragma once

#include "base/bytes.h"

#define MAC_SIZE 6

struct nic_received {
    uint8_t *data;          /* the stack's to read and overwrite, until the next `receive` or `flush` */
    size_t size;            /* above the MTU, if the device has joined the segments of a TCP flow */
    bool checksum_verified; /* of TCP or UDP; if so, the field itself may hold anything */
};

/* Has the device cut a TCP frame into segments. It goes with checksum offload. */
struct nic_segmentation {
    uint16_t segment_size; /* of each one's payload; 0 for a frame that is sent as it is */
    uint16_t headers_size;
    bool is_ipv6;
};

struct nic_outgoing {
    struct bytes headers;
    struct bytes payload[2]; /* two pieces, so that a segment can span two blocks of a send queue */

    /* With offload, and unless `checksum_start` is 0, the device sums from there to the end and stores
     * the result `checksum_offset` further on. That field holds the pseudo-header's sum. */
    uint16_t checksum_start;
    uint16_t checksum_offset;

    struct nic_segmentation segmentation;
};

#define NIC_STEERING_KEY_SIZE 40
#define NIC_STEERING_ENTRIES  128u

/* Receive-side scaling: the device takes the Toeplitz hash of a TCP frame's addresses and ports, and delivers the
 * frame to `nic_steering_core` of that, if that core has a queue. */
struct nic_steering {
    uint8_t key[NIC_STEERING_KEY_SIZE];
};

static inline unsigned nic_steering_core(uint32_t hash, unsigned core_count)
{
    return hash % NIC_STEERING_ENTRIES % core_count;
}

struct nic {
    uint8_t mac[MAC_SIZE];
    uint16_t mtu; /* the largest that the device and its buffers allow */
    bool checksum_offload;
    uint32_t segmented_max;              /* the most payload that the device cuts into segments, or 0 */
    const struct nic_steering *steering; /* or NULL; the same on every core */

    /* False when nothing is waiting. A core with no receive queue never gets a frame. */
    bool (*receive)(struct nic *nic, struct nic_received *frame);

    /* Copies the frame. False while the queue is full. */
    bool (*transmit)(struct nic *nic, const struct nic_outgoing *frame);

    /* Ends a turn: tells the device about new frames and free buffers. */
    void (*flush)(struct nic *nic);
};
