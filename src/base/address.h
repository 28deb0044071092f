/* IP addresses of both families in one type: IPv4 is held as ::ffff:a.b.c.d. All zeros means none. */
#pragma once

#include "base/writer.h"

struct address {
    uint8_t bytes[16];
};

/* An address and how many of its 128 leading bits name the network: an IPv4 /24 has length 120. */
struct prefix {
    struct address address;
    uint8_t length;
};

struct endpoint {
    struct address address;
    uint16_t port;
};

#define ADDRESS_IPV4_OFFSET_BITS 96

/* Holds the longest address, prefix or endpoint. Returned by value, for use as an argument of "%s". */
struct address_text {
    char text[56];
};

static inline struct address address_from_ipv4(uint32_t ipv4)
{
    struct address address = {.bytes = {[10] = 0xff, [11] = 0xff}};

    store_be32(address.bytes + 12, ipv4);
    return address;
}

static inline bool address_is_ipv4(const struct address *address)
{
    return load_be64(address->bytes) == 0 && load_be32(address->bytes + 8) == 0xffff;
}

static inline uint32_t address_ipv4(const struct address *address)
{
    return load_be32(address->bytes + 12);
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static inline bool address_is_none(const struct address *address)
{
    return (load_le64(address->bytes) | load_le64(address->bytes + 8)) == 0;
}

/* A prefix holds only addresses of its own family, so ::/0 holds no IPv4 address. */
bool prefix_contains(const struct prefix *prefix, const struct address *address);

MUST_USE bool address_parse(struct bytes text, struct address *out);

/* "10.0.0.5/24" or "fd00::/8". A bare address is a prefix of full length. Host bits are kept. */
MUST_USE bool prefix_parse(struct bytes text, struct prefix *out);

struct address_text address_text(const struct address *address);
struct address_text prefix_text(const struct prefix *prefix);
struct address_text endpoint_text(const struct endpoint *endpoint);
