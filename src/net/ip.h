/* IPv4 and IPv6 behind one interface: the layers above see addresses, a protocol and a payload.
 * We are a host, so nothing is forwarded, and we neither make fragments nor join them. */
#pragma once

#include "base/address.h"
#include "net/ethernet.h"

#define IPV4_ADDRESS_SIZE 4
#define IPV4_HEADER_SIZE  20u
#define IPV6_HEADER_SIZE  40u
#define IP_MAX_HOP_LIMIT  255

enum ip_protocol {
    IP_ICMP = 1,
    IP_TCP = 6,
    IP_UDP = 17,
    IP_ICMP6 = 58,
};

struct ip_packet {
    struct address source;
    struct address destination;
    uint8_t protocol;
    uint8_t hop_limit;
    bool fragment;
    size_t missing; /* bytes that the header promises and that are not there, as in an ICMP quotation */
    struct bytes whole;
    struct bytes payload;

    /* Set on reception. */
    const struct nic_received *frame;
    uint8_t local_tag; /* of the destination, if that is one of our own addresses */
};

struct ip_outgoing {
    const struct address *source;
    const struct address *destination;
    uint8_t protocol;
    uint8_t hop_limit;   /* 0: the default */
    bool router_alert;   /* IPv6 only */
    struct bytes header; /* the protocol's, of at most 60 bytes, with zeros for its checksum */
    uint16_t checksum_offset;
    struct bytes payload[2];
    uint16_t segment_size; /* if above 0, the device cuts the payload into pieces of this size */
    const struct mac *to;  /* NULL: as the routes say */
};

static inline struct address read_ipv4(struct reader *in)
{
    return address_from_ipv4(read_be32(in));
}

static inline struct address read_ipv6(struct reader *in)
{
    struct address address;

    read_copy(in, &address, sizeof address);
    return address;
}

static inline void write_ipv6(struct writer *out, const struct address *address)
{
    write_bytes(out, BYTES(address, sizeof *address));
}

static inline unsigned ip_header_size(const struct address *address)
{
    return address_is_ipv4(address) ? IPV4_HEADER_SIZE : IPV6_HEADER_SIZE;
}

MUST_USE bool ip_parse(struct reader *in, enum ethertype type, struct ip_packet *out);
void ip_receive(struct net *net, const struct nic_received *frame, enum ethertype type, struct reader *in);

/* Of the payload. A wrong one is counted. */
MUST_USE bool ip_verify_checksum(struct net *net, const struct ip_packet *packet);

/* Fills in the checksum, and sends. False only while the device's queue is full: a packet that has
 * nowhere to go is counted, and lost as it could be anywhere else on its way. */
bool ip_send(struct net *net, const struct ip_outgoing *packet);
