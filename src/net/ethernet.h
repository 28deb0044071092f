/* Ethernet II framing: the stack's one way in from the device, and its one way out. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "net/nic.h"

#define ETHERNET_HEADER_SIZE 14

struct net;

enum ethertype {
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_ARP = 0x0806,
    ETHERTYPE_IPV6 = 0x86dd,
};

struct mac {
    uint8_t bytes[MAC_SIZE];
};

#define MAC_BROADCAST ((struct mac){{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}})

static inline bool mac_is_group(struct mac mac)
{
    return mac.bytes[0] & 1;
}

static inline bool mac_equal(struct mac a, struct mac b)
{
    return memcmp(a.bytes, b.bytes, MAC_SIZE) == 0;
}

static inline struct mac read_mac(struct reader *in)
{
    struct mac mac;

    read_copy(in, mac.bytes, MAC_SIZE);
    return mac;
}

static inline void write_mac(struct writer *out, struct mac mac)
{
    write_bytes(out, BYTES(mac.bytes, MAC_SIZE));
}

/* Of a frame that `ethernet_receive` has passed on. */
static inline struct mac ethernet_sender(const struct nic_received *frame)
{
    struct reader in = reader_of(bytes_after(BYTES(frame->data, frame->size), MAC_SIZE));

    return read_mac(&in);
}

struct mac ethernet_own_mac(const struct net *net);
void ethernet_receive(struct net *net, const struct nic_received *frame);
void ethernet_write_header(const struct net *net, struct writer *out, struct mac to, enum ethertype type);

/* False while the device's queue is full. */
bool ethernet_transmit(struct net *net, const struct nic_outgoing *frame);
