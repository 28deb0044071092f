#include "net/ndp.h"

#include "net/stack.h"

#define OPTION_UNIT 8u

#define ADVERTISEMENT_SOLICITED 0x40000000u
#define ADVERTISEMENT_OVERRIDE  0x20000000u
#define PREFIX_ON_LINK          0x80
#define PREFIX_AUTONOMOUS       0x40

enum option {
    OPTION_SOURCE_MAC = 1,
    OPTION_TARGET_MAC = 2,
    OPTION_PREFIX = 3,
    OPTION_MTU = 5,
};

struct options {
    struct mac source_mac; /* both are the frame's own, unless an option says otherwise */
    struct mac target_mac;
    struct router_advertisement advertisement;
};

static const struct address unspecified = {0};
static const struct address all_nodes = {{0xff, 0x02, [15] = 1}};
static const struct address all_routers = {{0xff, 0x02, [15] = 2}};

struct address ndp_solicited_group(const struct address *address)
{
    const uint8_t *bytes = address->bytes;

    return (struct address){{0xff, 0x02, [11] = 1, 0xff, bytes[13], bytes[14], bytes[15]}};
}

/* `target` may be NULL. A message from no address carries no link address (RFC 4861 4.3). */
static void send_message(struct net *net, struct ip_outgoing envelope, enum icmp_type type, uint32_t flags,
                         const struct address *target)
{
    uint8_t body[sizeof *target + OPTION_UNIT];
    struct writer out = writer_of(body, sizeof body);

    if (target)
        write_ipv6(&out, target);
    if (!address_is_none(envelope.source)) {
        write_u8(&out, type == ICMP6_NEIGHBOUR_ADVERTISEMENT ? OPTION_TARGET_MAC : OPTION_SOURCE_MAC);
        write_u8(&out, 1);
        write_mac(&out, ethernet_own_mac(net));
    }
    envelope.hop_limit = IP_MAX_HOP_LIMIT;
    icmp_send(net, envelope, &(struct icmp_message){.type = (uint8_t)type, .word = flags, .body = writer_bytes(&out)});
}

void ndp_solicit_neighbour(struct net *net, const struct address *target, const struct mac *known)
{
    struct address group = ndp_solicited_group(target);
    struct ip_outgoing envelope = {
        .source = interface_source6(&net->interface, address_is_link_local6(target)),
        .destination = known ? target : &group,
        .to = known,
    };

    if (envelope.source)
        send_message(net, envelope, ICMP6_NEIGHBOUR_SOLICITATION, 0, target);
}

void ndp_check_duplicate(struct net *net, const struct address *tentative)
{
    struct address group = ndp_solicited_group(tentative);
    struct ip_outgoing envelope = {.source = &unspecified, .destination = &group};

    send_message(net, envelope, ICMP6_NEIGHBOUR_SOLICITATION, 0, tentative);
}

void ndp_solicit_router(struct net *net)
{
    const struct address *source = interface_source6(&net->interface, true);
    struct ip_outgoing envelope = {.source = source ? source : &unspecified, .destination = &all_routers};

    send_message(net, envelope, ICMP6_ROUTER_SOLICITATION, 0, NULL);
}

static void take_prefix(struct reader *in, struct router_advertisement *advertisement)
{
    struct advertised_prefix prefix;
    uint8_t flags;

    prefix.prefix.length = read_u8(in);
    flags = read_u8(in);
    prefix.on_link = flags & PREFIX_ON_LINK;
    prefix.autonomous = flags & PREFIX_AUTONOMOUS;
    prefix.valid_s = read_be32(in);
    prefix.preferred_s = read_be32(in);
    read_skip(in, 4);
    prefix.prefix.address = read_ipv6(in);
    if (prefix.prefix.length <= 128 && advertisement->prefix_count < NDP_MAX_PREFIXES)
        advertisement->prefixes[advertisement->prefix_count++] = prefix;
}

static bool take_option(uint8_t type, struct bytes value, struct options *options)
{
    struct reader in = reader_of(value);

    switch (type) {
    case OPTION_SOURCE_MAC:
        options->source_mac = read_mac(&in);
        break;
    case OPTION_TARGET_MAC:
        options->target_mac = read_mac(&in);
        break;
    case OPTION_PREFIX:
        take_prefix(&in, &options->advertisement);
        break;
    case OPTION_MTU:
        read_skip(&in, 2);
        options->advertisement.mtu = read_be32(&in);
        break;
    }
    return !in.failed;
}

static bool take_options(struct reader *in, struct options *options)
{
    while (in->left > 0) {
        uint8_t type = read_u8(in);
        uint8_t units = read_u8(in);

        if (units == 0 || !take_option(type, read_bytes(in, units * OPTION_UNIT - 2), options))
            return false;
    }
    return !in->failed && !mac_is_group(options->source_mac) && !mac_is_group(options->target_mac);
}

/* RFC 4861 7.2.3 and 7.2.4 */
static void take_solicitation(struct net *net, const struct ip_packet *packet, const struct address *target,
                              struct mac sender)
{
    struct ip_outgoing envelope = {.source = target, .destination = &packet->source, .to = &sender};
    bool checking = address_is_none(&packet->source);

    if (interface_tag_of(&net->interface, target) == NO_ADDRESS_TAG) {
        if (checking)
            autoconf_take_claim(net, target);
    } else if (checking) {
        envelope = (struct ip_outgoing){.source = target, .destination = &all_nodes};
        send_message(net, envelope, ICMP6_NEIGHBOUR_ADVERTISEMENT, ADVERTISEMENT_OVERRIDE, target);
    } else {
        send_message(net, envelope, ICMP6_NEIGHBOUR_ADVERTISEMENT, ADVERTISEMENT_SOLICITED | ADVERTISEMENT_OVERRIDE,
                     target);
        neighbour_learn(net, &packet->source, sender, NEIGHBOUR_ASKED_US);
    }
}

static void take_advertisement(struct net *net, const struct ip_packet *packet, const struct address *target,
                               struct mac mac, uint32_t flags)
{
    bool answer = (flags & ADVERTISEMENT_SOLICITED) && packet->local_tag != NO_ADDRESS_TAG;

    autoconf_take_claim(net, target);
    if (answer || (flags & ADVERTISEMENT_OVERRIDE))
        neighbour_learn(net, target, mac, answer ? NEIGHBOUR_ANSWERED : NEIGHBOUR_OVERHEARD);
}

void ndp_receive(struct net *net, const struct ip_packet *packet, const struct icmp_message *message)
{
    struct mac sender = ethernet_sender(packet->frame);
    struct options options = {sender, sender, {.router = packet->source, .lifetime_s = (uint16_t)message->word}};
    bool from_router = message->type == ICMP6_ROUTER_ADVERTISEMENT;
    struct reader in = reader_of(message->body);
    struct address target = {0};

    if (from_router)
        read_skip(&in, 8); /* its suggestions for our timers */
    else
        target = read_ipv6(&in);

    /* RFC 4861 6.1.2 and 7.1. The hop limit shows that no router has forwarded it. */
    if (!take_options(&in, &options) || message->code != 0 ||
        (!from_router && (!address_is_unicast(&target) || address_is_ipv4(&target)))) {
        net_drop(net, NET_DROP_MALFORMED);
    } else if (packet->hop_limit != IP_MAX_HOP_LIMIT || (from_router && !address_is_link_local6(&packet->source))) {
        net_drop(net, NET_DROP_BAD_SOURCE);
    } else if (from_router) {
        autoconf_take_advertisement(net, &options.advertisement);
        neighbour_learn(net, &packet->source, options.source_mac, NEIGHBOUR_ASKED_US);
    } else if (message->type == ICMP6_NEIGHBOUR_SOLICITATION) {
        take_solicitation(net, packet, &target, options.source_mac);
    } else {
        take_advertisement(net, packet, &target, options.target_mac, message->word);
    }
}
