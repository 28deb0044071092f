/* One core's view of an Ethernet device. The platform implements it. */
#pragma once

#include "base/bytes.h"

#define MAC_SIZE 6

struct nic_received {
    uint8_t *data; /* the stack's to read and overwrite, until the next `receive` or `flush` */
    size_t size;
    bool checksum_verified; /* of TCP or UDP; if so, the field itself may hold anything */
};

struct nic_outgoing {
    struct bytes headers;
    struct bytes payload[2]; /* two pieces, so that a segment can span two blocks of a send queue */

    /* With offload, and unless `checksum_start` is 0, the device sums from there to the end and stores
     * the result `checksum_offset` further on. That field holds the pseudo-header's sum. */
    uint16_t checksum_start;
    uint16_t checksum_offset;
};

struct nic {
    uint8_t mac[MAC_SIZE];
    uint16_t mtu; /* the largest that the device and its buffers allow */
    bool checksum_offload;

    /* False when nothing is waiting. A core with no receive queue never gets a frame. */
    bool (*receive)(struct nic *nic, struct nic_received *frame);

    /* Copies the frame. False while the queue is full. */
    bool (*transmit)(struct nic *nic, const struct nic_outgoing *frame);

    /* Ends a turn: tells the device about new frames and free buffers. */
    void (*flush)(struct nic *nic);
};
