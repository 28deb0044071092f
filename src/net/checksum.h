/* The Internet checksum (RFC 1071), over any number of pieces. A zeroed checksum is empty.
 *
 * The sum does not depend on byte order, so it is kept as the CPU loads it: store it with store_le16.
 */
#pragma once

#include "base/address.h"

struct checksum {
    uint64_t sum;
    bool odd; /* an odd number of bytes so far */
};

void checksum_add(struct checksum *checksum, struct bytes bytes);

/* The start of a TCP, UDP or ICMPv6 checksum, for either family. */
struct checksum checksum_pseudo_header(const struct address *source, const struct address *destination,
                                       uint8_t protocol, size_t size);

/* The sum itself, which is what a device with offload starts from. */
uint16_t checksum_fold(struct checksum checksum);

/* Adds the last piece, and returns the value for the field: 0 if the bytes held a right one. */
static inline uint16_t checksum_finish(struct checksum checksum, struct bytes last)
{
    checksum_add(&checksum, last);
    return (uint16_t)~checksum_fold(checksum);
}

static inline uint16_t checksum_of(struct bytes bytes)
{
    return checksum_finish((struct checksum){0}, bytes);
}
