#include "net/arp.h"
#include "net/stack.h"

struct mac ethernet_own_mac(const struct net *net)
{
    struct mac mac;

    memcpy(mac.bytes, net->options.nic->mac, MAC_SIZE);
    return mac;
}

void ethernet_receive(struct net *net, const struct nic_received *frame)
{
    struct reader in = reader_of(BYTES(frame->data, frame->size));
    struct mac to = read_mac(&in);
    struct mac from = read_mac(&in);
    uint16_t type = read_be16(&in);

    if (in.failed)
        net_drop(net, NET_DROP_MALFORMED);
    else if (!mac_is_group(to) && !mac_equal(to, ethernet_own_mac(net)))
        net_drop(net, NET_DROP_NOT_FOR_US);
    else if (mac_is_group(from) || mac_equal(from, ethernet_own_mac(net))) /* some switches send our own back */
        net_drop(net, NET_DROP_BAD_SOURCE);
    else if (type == ETHERTYPE_IPV4 || (type == ETHERTYPE_IPV6 && net->options.settings.ipv6))
        ip_receive(net, frame, type, &in);
    else if (type != ETHERTYPE_ARP)
        net_drop(net, NET_DROP_UNSUPPORTED);
    else if (net_is_control_core(net))
        arp_receive(net, &in);
    else
        net_hand_over(net, CONTROL_CORE, frame);
}

void ethernet_write_header(const struct net *net, struct writer *out, struct mac to, enum ethertype type)
{
    write_mac(out, to);
    write_mac(out, ethernet_own_mac(net));
    write_be16(out, (uint16_t)type);
}

bool ethernet_transmit(struct net *net, const struct nic_outgoing *frame)
{
    if (!net->options.nic->transmit(net->options.nic, frame)) {
        net_drop(net, NET_DROP_DEVICE_FULL);
        return false;
    }
    net->counters.frames_sent++;
    return true;
}
