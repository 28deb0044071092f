/* TCP's header and options as a struct, and arithmetic on sequence numbers. */
#pragma once

#include "base/address.h"

#define TCP_HEADER_SIZE     20u
#define TCP_MAX_HEADER_SIZE 60u
#define TCP_CHECKSUM_OFFSET 16
#define TCP_TIMESTAMPS_SIZE 12u /* with padding */
#define TCP_MAX_SACKS       4u  /* one less beside timestamps */
#define TCP_MAX_SHIFT       14

enum tcp_flag {
    TCP_FIN = 0x01,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_PSH = 0x08,
    TCP_ACK = 0x10,
};

struct sequence_range {
    uint32_t start;
    uint32_t end; /* one past the last */
};

struct tcp_segment {
    uint16_t source_port;
    uint16_t destination_port;
    uint32_t sequence;
    uint32_t acknowledgement;
    uint8_t flags;
    uint16_t window;

    uint16_t mss; /* 0 if absent */
    bool has_window_shift;
    uint8_t window_shift;
    bool sack_permitted;
    bool has_timestamps;
    uint32_t timestamp;
    uint32_t timestamp_echo;
    unsigned sack_count;
    struct sequence_range sacks[TCP_MAX_SACKS];

    struct bytes data;
    uint16_t cut_size; /* for sending: if above 0, the device makes several segments with this much data each */
};

/* These also order timestamps, and any other clock that wraps. */
static inline bool sequence_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static inline bool sequence_after(uint32_t a, uint32_t b)
{
    return sequence_before(b, a);
}

/* Both ends are included. */
static inline bool sequence_within(uint32_t value, uint32_t first, uint32_t last)
{
    return value - first <= last - first;
}

/* SYN and FIN take a sequence number each. */
static inline uint32_t tcp_segment_end(const struct tcp_segment *segment)
{
    return segment->sequence + (uint32_t)segment->data.size + !!(segment->flags & TCP_SYN) +
           !!(segment->flags & TCP_FIN);
}

MUST_USE bool tcp_segment_parse(struct bytes bytes, struct tcp_segment *out);

/* Writes the header, with zeros for its checksum, and returns it. */
struct bytes tcp_segment_write_header(const struct tcp_segment *segment, uint8_t header[TCP_MAX_HEADER_SIZE]);
