#include "tests/unit/net/samples.h"

#include "net/icmp.h"

struct wire_frame samples_dhcp(uint8_t type, uint32_t transaction, const char *address, struct bytes options)
{
    struct wire_host server = rig_host("10.0.0.1");
    struct wire_host client = rig_us(address);
    uint8_t datagram[600];
    struct writer out = writer_of(datagram, sizeof datagram);

    write_bytes(&out, BYTES_OF("\x00\x43\x00\x44\x00\x00\x00\x00\x02\x01\x06\x00"));
    write_be32(&out, transaction);
    write_zeros(&out, 8);
    write_be32(&out, address_ipv4(&client.address));
    write_zeros(&out, 8);
    write_mac(&out, client.mac);
    write_zeros(&out, 10 + 64);
    write_bytes(&out, BYTES_OF("\x1a\x02\x05\x78\xff")); /* an MTU of 1400, if the file name is said to hold options */
    write_zeros(&out, 128 - 5);
    write_bytes(&out, BYTES_OF("\x63\x82\x53\x63\x35\x01"));
    write_u8(&out, type);
    write_bytes(&out, BYTES_OF("\x36\x04\x0a\x00\x00\x01"));
    write_bytes(&out, options);
    store_be16(datagram + 4, (uint16_t)out.size);
    return wire_ip(&server, &client, IP_UDP, writer_bytes(&out));
}

struct wire_host samples_group(const char *address)
{
    struct wire_host group = rig_host(address);

    group.mac.bytes[0] = group.mac.bytes[1] = 0x33;
    return group;
}

struct wire_frame samples_advertisement(struct samples_advertisement advertisement)
{
    struct wire_host router = rig_host(advertisement.router);
    struct wire_host everyone = samples_group("ff02::1");
    uint8_t message[100];
    struct writer out = writer_of(message, sizeof message);

    write_be32(&out, (uint32_t)ICMP6_ROUTER_ADVERTISEMENT << 24);
    write_be32(&out, advertisement.lifetime_s);
    write_zeros(&out, 8);
    write_be32(&out, 0x05010000);
    write_be32(&out, advertisement.mtu);
    if (advertisement.prefix) {
        struct prefix prefix = rig_prefix(advertisement.prefix);

        write_be32(&out, 0x030400c0 | (uint32_t)prefix.length << 8);
        write_be32(&out, advertisement.valid_s);
        write_zeros(&out, 8);
        write_ipv6(&out, &prefix.address);
    }
    return wire_ip(&router, &everyone, IP_ICMP6, writer_bytes(&out));
}

struct wire_frame samples_neighbour(const struct wire_host *from, const struct wire_host *to, uint8_t type,
                                    uint32_t flags, const char *target)
{
    struct address address = rig_address(target);
    uint8_t message[32];
    struct writer out = writer_of(message, sizeof message);

    write_be32(&out, (uint32_t)type << 24);
    write_be32(&out, flags);
    write_ipv6(&out, &address);
    if (!address_is_none(&from->address)) {
        write_be16(&out, type == ICMP6_NEIGHBOUR_SOLICITATION ? 0x0101 : 0x0201);
        write_mac(&out, from->mac);
    }
    return wire_ip(from, to, IP_ICMP6, writer_bytes(&out));
}

struct wire_frame samples_listener_query(unsigned version)
{
    static const uint8_t message[28] = {ICMP6_LISTENER_QUERY, [4] = 1000 >> 8, 1000 & 0xff};
    struct wire_host router = rig_host("fe80::1");
    struct wire_host everyone = samples_group("ff02::1");
    struct wire_frame frame = wire_ip(&router, &everyone, IP_ICMP6, BYTES(message, version == 1 ? 24 : 28));
    uint8_t *header = frame.data + ETHERNET_HEADER_SIZE;

    memmove(header + IPV6_HEADER_SIZE + 8, header + IPV6_HEADER_SIZE, sizeof message);
    bytes_copy(header + IPV6_HEADER_SIZE, BYTES_OF("\x3a\x00\x05\x02\x00\x00\x01\x00"));
    header[5] += 8;
    header[6] = 0;
    header[7] = 1;
    frame.size += 8;
    return frame;
}
