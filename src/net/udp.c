#include "net/icmp.h"
#include "net/stack.h"

#define HEADER_SIZE     8u
#define CHECKSUM_OFFSET 6

void udp_open(struct net *net, struct udp_socket *socket)
{
    list_append(&net->udp_sockets, &socket->link);
}

struct udp_socket *udp_find(struct net *net, uint16_t port)
{
    LIST_FOR_EACH (link, &net->udp_sockets) {
        struct udp_socket *socket = CONTAINER_OF(link, struct udp_socket, link);

        if (socket->port == port)
            return socket;
    }
    return NULL;
}

void udp_receive(struct net *net, const struct ip_packet *packet)
{
    struct reader in = reader_of(packet->payload);
    struct endpoint from = {packet->source, read_be16(&in)};
    struct udp_socket *socket = udp_find(net, read_be16(&in));
    uint16_t size = read_be16(&in);
    bool has_checksum = read_be16(&in) != 0 || !address_is_ipv4(&packet->source); /* RFC 8200 8.1 */

    if (in.failed || size != packet->payload.size) {
        net_drop(net, NET_DROP_MALFORMED);
        return;
    }
    if (packet->local_tag == NO_ADDRESS_TAG && !(socket && socket->any_destination)) {
        net_drop(net, NET_DROP_NOT_FOR_US);
        return;
    }
    if (has_checksum && !ip_verify_checksum(net, packet))
        return;

    if (socket) {
        socket->receive(net, socket, &from, read_rest(&in));
    } else {
        net_drop(net, NET_DROP_NO_LISTENER);
        icmp_send_port_unreachable(net, packet);
    }
}

void udp_send(struct net *net, const struct udp_socket *socket, const struct address *source, const struct endpoint *to,
              struct bytes data)
{
    uint8_t header[HEADER_SIZE] = {0};
    struct writer out = writer_of(header, sizeof header);
    struct ip_outgoing packet = {
        .source = source,
        .destination = &to->address,
        .protocol = IP_UDP,
        .header = BYTES(header, sizeof header),
        .checksum_offset = CHECKSUM_OFFSET,
        .payload = {data},
    };

    write_be16(&out, socket->port);
    write_be16(&out, to->port);
    write_be16(&out, (uint16_t)(HEADER_SIZE + data.size));
    ip_send(net, &packet);
}
