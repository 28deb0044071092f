/* Frames as another host on the link would make and read them. The checksums are worked out here, the
 * slow way, so that the stack's own are checked against something else. */
#pragma once

#include "net/ip.h"
#include "net/tcp_segment.h"

#define WIRE_MAX_FRAME 1600

struct wire_frame {
    size_t size;
    uint8_t data[WIRE_MAX_FRAME];
};

struct wire_host {
    struct mac mac;
    struct address address;
};

/* What a frame holds. It points into that frame. */
struct wire_view {
    struct mac to;
    struct mac from;
    uint16_t type;
    struct {
        bool is_request;
        struct address sender;
        struct address target;
    } arp;
    struct ip_packet ip;
    struct tcp_segment tcp;
};

/* The field's value, to be stored big-endian, for bytes that hold zeros there. */
uint16_t wire_checksum(struct bytes first, struct bytes second);

struct wire_frame wire_arp(const struct wire_host *from, const struct wire_host *to, bool is_request);

/* Of the hosts' family, with a hop limit of 255. It fills in the payload's checksum. */
struct wire_frame wire_ip(const struct wire_host *from, const struct wire_host *to, uint8_t protocol,
                          struct bytes payload);
struct wire_frame wire_tcp(const struct wire_host *from, const struct wire_host *to, const struct tcp_segment *segment);

/* False if it is malformed, or a checksum is wrong. */
bool wire_parse(struct bytes frame, struct wire_view *view);

/* Joins the pieces, and does what a device with offloads would: that makes one frame, or several. */
unsigned wire_frame_count(const struct nic_outgoing *outgoing);
struct wire_frame wire_frame_at(const struct nic_outgoing *outgoing, unsigned index);

static inline struct bytes wire_bytes(const struct wire_frame *frame)
{
    return BYTES(frame->data, frame->size);
}
