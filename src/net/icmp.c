#include "net/icmp.h"

#include "net/stack.h"

#define HEADER_SIZE     8
#define CHECKSUM_OFFSET 2
#define REPLIES_PER_S   1000
#define REPLY_BURST     50
#define QUOTED_SIZE     128 /* enough for the headers, and no use for amplifying a flood */

enum unreachable_code {
    PORT_UNREACHABLE = 3,
    FRAGMENTATION_NEEDED = 4,
    PORT_UNREACHABLE6 = 4,
};

void icmp_send(struct net *net, struct ip_outgoing envelope, const struct icmp_message *message)
{
    uint8_t header[HEADER_SIZE] = {message->type, message->code};

    store_be32(header + 4, message->word);
    envelope.protocol = address_is_ipv4(envelope.destination) ? IP_ICMP : IP_ICMP6;
    envelope.header = BYTES(header, sizeof header);
    envelope.checksum_offset = CHECKSUM_OFFSET;
    envelope.payload[0] = message->body;
    ip_send(net, &envelope);
}

static void reply(struct net *net, const struct ip_packet *cause, const struct icmp_message *message)
{
    if (rate_limit_allows(&net->icmp_limit, net->env->now, REPLIES_PER_S, REPLY_BURST))
        icmp_send(net, (struct ip_outgoing){.source = &cause->destination, .destination = &cause->source}, message);
    else
        net_drop(net, NET_DROP_RATE_LIMITED);
}

void icmp_send_port_unreachable(struct net *net, const struct ip_packet *cause)
{
    bool ipv4 = address_is_ipv4(&cause->source);
    struct icmp_message message = {
        .type = ipv4 ? ICMP_UNREACHABLE : ICMP6_UNREACHABLE,
        .code = ipv4 ? PORT_UNREACHABLE : PORT_UNREACHABLE6,
        .body = bytes_first(cause->whole, QUOTED_SIZE),
    };

    reply(net, cause, &message);
}

static void take_too_big(struct net *net, const struct ip_packet *packet, struct bytes quotation, uint32_t mtu)
{
    enum ethertype type = address_is_ipv4(&packet->source) ? ETHERTYPE_IPV4 : ETHERTYPE_IPV6;
    struct reader in = reader_of(quotation);
    struct ip_packet quoted = {.frame = packet->frame, .local_tag = packet->local_tag};

    if (ip_parse(&in, type, &quoted) && quoted.protocol == IP_TCP &&
        address_equal(&quoted.source, &packet->destination))
        tcp_take_too_big(&net->tcp, &quoted, mtu);
    else
        net_drop(net, NET_DROP_STRAY_ICMP);
}

/* No other error changes anything: they are easy to forge, and often pass (RFC 5927 5.2). */
static void take_unicast(struct net *net, const struct ip_packet *packet, struct icmp_message message)
{
    bool ipv4 = packet->protocol == IP_ICMP;

    if (message.type == (ipv4 ? ICMP_ECHO_REQUEST : ICMP6_ECHO_REQUEST)) {
        message.type = ipv4 ? ICMP_ECHO_REPLY : ICMP6_ECHO_REPLY;
        reply(net, packet, &message);
    } else if (ipv4 && message.type == ICMP_UNREACHABLE && message.code == FRAGMENTATION_NEEDED) {
        take_too_big(net, packet, message.body, message.word & UINT16_MAX);
    } else if (!ipv4 && message.type == ICMP6_PACKET_TOO_BIG) {
        take_too_big(net, packet, message.body, message.word);
    } else {
        net_drop(net, NET_DROP_UNSUPPORTED);
    }
}

static bool is_about_the_link(const struct ip_packet *packet, uint8_t type)
{
    return packet->protocol == IP_ICMP6 &&
           (type == ICMP6_LISTENER_QUERY || type == ICMP6_ROUTER_ADVERTISEMENT ||
            type == ICMP6_NEIGHBOUR_SOLICITATION || type == ICMP6_NEIGHBOUR_ADVERTISEMENT);
}

static void take_link_message(struct net *net, const struct ip_packet *packet, const struct icmp_message *message)
{
    if (!net_is_control_core(net))
        net_hand_over(net, CONTROL_CORE, packet->frame);
    else if (message->type == ICMP6_LISTENER_QUERY)
        mld_take_query(net, packet, message);
    else
        ndp_receive(net, packet, message);
}

void icmp_receive(struct net *net, const struct ip_packet *packet)
{
    struct reader in = reader_of(packet->payload);
    struct icmp_message message;

    message.type = read_u8(&in);
    message.code = read_u8(&in);
    read_skip(&in, 2); /* checksum */
    message.word = read_be32(&in);
    message.body = read_rest(&in);
    if (in.failed) {
        net_drop(net, NET_DROP_MALFORMED);
        return;
    }
    if (!ip_verify_checksum(net, packet))
        return;

    if (packet->local_tag == NO_ADDRESS_TAG && !address_is_multicast6(&packet->destination))
        net_drop(net, NET_DROP_NOT_FOR_US);
    else if (is_about_the_link(packet, message.type))
        take_link_message(net, packet, &message);
    else if (packet->local_tag == NO_ADDRESS_TAG) /* answering a group's ping would amplify floods */
        net_drop(net, NET_DROP_UNSUPPORTED);
    else
        take_unicast(net, packet, message);
}
