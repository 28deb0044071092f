#include "net/arp.h"

#include "net/stack.h"

#define HARDWARE_ETHERNET 1
#define MIN_FRAME_SIZE    60

enum arp_operation {
    ARP_REQUEST = 1,
    ARP_REPLY = 2,
};

static void send_message(struct net *net, enum arp_operation operation, const struct address *target, struct mac to)
{
    const struct local_address *own = &net->interface.addresses[SLOT_IPV4];
    uint8_t frame[MIN_FRAME_SIZE] = {0};
    struct writer out = writer_of(frame, sizeof frame);

    if (!own->usable)
        return;
    ethernet_write_header(net, &out, to, ETHERTYPE_ARP);
    write_be16(&out, HARDWARE_ETHERNET);
    write_be16(&out, ETHERTYPE_IPV4);
    write_u8(&out, MAC_SIZE);
    write_u8(&out, IPV4_ADDRESS_SIZE);
    write_be16(&out, (uint16_t)operation);
    write_mac(&out, ethernet_own_mac(net));
    write_be32(&out, address_ipv4(&own->prefix.address));
    write_mac(&out, operation == ARP_REPLY ? to : (struct mac){0});
    write_be32(&out, address_ipv4(target));
    ethernet_transmit(net, &(struct nic_outgoing){.headers = BYTES(frame, sizeof frame)});
}

void arp_request(struct net *net, const struct address *target, struct mac to)
{
    send_message(net, ARP_REQUEST, target, to);
}

static void report_conflict(struct net *net, const struct address *address, struct mac mac)
{
    net_drop(net, NET_DROP_BAD_SOURCE);
    if (log_limit_allows(&net->log_limit, net->env->log, net->env->now))
        log_warning(net->env->log, "net: the host at %02x:%02x:%02x:%02x:%02x:%02x also uses our address %s",
                    mac.bytes[0], mac.bytes[1], mac.bytes[2], mac.bytes[3], mac.bytes[4], mac.bytes[5],
                    address_text(address).text);
}

void arp_receive(struct net *net, struct reader *in)
{
    uint16_t hardware = read_be16(in);
    uint16_t protocol = read_be16(in);
    uint8_t mac_size = read_u8(in);
    uint8_t address_size = read_u8(in);
    uint16_t operation = read_be16(in);
    struct mac mac = read_mac(in);
    struct address sender = read_ipv4(in);
    struct address target;
    bool for_us;

    read_skip(in, MAC_SIZE);
    target = read_ipv4(in);
    if (in->failed || hardware != HARDWARE_ETHERNET || protocol != ETHERTYPE_IPV4 || mac_size != MAC_SIZE ||
        address_size != IPV4_ADDRESS_SIZE || mac_is_group(mac)) {
        net_drop(net, NET_DROP_MALFORMED);
        return;
    }
    if (interface_tag_of(&net->interface, &sender) != NO_ADDRESS_TAG) {
        report_conflict(net, &sender, mac);
        return;
    }

    for_us = interface_tag_of(&net->interface, &target) != NO_ADDRESS_TAG;
    if (for_us && operation == ARP_REQUEST) {
        send_message(net, ARP_REPLY, &sender, mac);
        neighbour_learn(net, &sender, mac, NEIGHBOUR_ASKED_US);
    } else {
        neighbour_learn(net, &sender, mac, for_us && operation == ARP_REPLY ? NEIGHBOUR_ANSWERED : NEIGHBOUR_OVERHEARD);
    }
}
