#include "net/arp.h"
#include "net/stack.h"

#define FIRST_RETRY_MS    1000u /* RFC 2131 4.1 suggests 4 s, but the broker is unreachable meanwhile */
#define MAX_DOUBLINGS     5u
#define MAX_REQUESTS      4
#define MIN_RENEW_RETRY_S 60 /* RFC 2131 4.4.5 */
#define MIN_LEASE_S       8u

static bool has_lease(const struct dhcp *dhcp)
{
    return dhcp->state == DHCP_BOUND || dhcp->state == DHCP_RENEWING;
}

static void apply(struct net *net, const struct ipv4_setup *setup, const char *origin)
{
    if (!address_equal(&net->interface.addresses[SLOT_IPV4].prefix.address, &setup->address.address))
        interface_remove_address(net, SLOT_IPV4, "a DHCP lease replaces it");
    net->interface.routes4 = setup->routes;
    interface_set_mtu(net, setup->mtu);
    interface_set_address(net, SLOT_IPV4, &setup->address, origin);
    arp_request(net, &setup->address.address, MAC_BROADCAST);
}

/* False if there is none. */
static bool use_static_address(struct net *net)
{
    const struct net_settings *settings = &net->options.settings;
    struct ipv4_setup setup = {.address = settings->address};

    if (address_is_none(&setup.address.address))
        return false;
    routes_add(&setup.routes, setup.address, (struct address){0});
    routes_add_default(&setup.routes, settings->gateway);
    apply(net, &setup, "static");
    return true;
}

static struct instant retry_time(struct net *net, unsigned attempts)
{
    uint32_t wait_ms = FIRST_RETRY_MS << MIN(attempts, MAX_DOUBLINGS);

    return instant_plus_ms(net->env->now, wait_ms + random_u32(net->env->random) % (wait_ms / 4));
}

static void begin_exchange(struct net *net, enum dhcp_state state)
{
    struct dhcp *dhcp = &net->dhcp;

    dhcp->state = state;
    dhcp->transaction = random_u32(net->env->random);
    dhcp->attempts = 0;
    dhcp->began = net->env->now;
    dhcp->send_at = net->env->now;
}

static void lose_lease(struct net *net, const char *reason)
{
    interface_remove_address(net, SLOT_IPV4, reason);
    use_static_address(net);
    net->dhcp.give_up_at = NEVER;
    begin_exchange(net, DHCP_SELECTING);
}

/* RFC 2131 4.4.5: half of the time that is left, but the rebinding starts on time. */
static struct instant renewal_retry_time(const struct dhcp *dhcp, struct instant now)
{
    struct instant end = instant_reached(dhcp->rebind_at, now) ? dhcp->give_up_at : dhcp->rebind_at;
    uint64_t wait_us = MAX(instant_us_between(now, end) / 2, (uint64_t)MIN_RENEW_RETRY_S * US_PER_S);

    return instant_earlier(instant_plus_us(now, wait_us), end);
}

/* RFC 2131 4.3.6 says which message has which fields. */
static void send_request(struct net *net)
{
    struct dhcp *dhcp = &net->dhcp;
    struct instant now = net->env->now;
    struct endpoint to = {address_from_ipv4(UINT32_MAX), DHCP_SERVER_PORT};
    struct address source = address_from_ipv4(0);
    uint8_t message[DHCP_REQUEST_SIZE];
    struct dhcp_request request = {
        .type = dhcp->state == DHCP_SELECTING ? DHCP_DISCOVER : DHCP_REQUEST,
        .transaction = dhcp->transaction,
        .elapsed_s = (uint16_t)MIN(instant_us_between(dhcp->began, now) / US_PER_S, (uint64_t)UINT16_MAX),
        .mac = ethernet_own_mac(net),
    };

    if (dhcp->state == DHCP_REQUESTING) {
        request.wanted_address = dhcp->offered;
        request.server = dhcp->server;
    } else if (dhcp->state == DHCP_RENEWING) {
        source = dhcp->leased.address.address;
        request.own_address = address_ipv4(&source);
        if (!instant_reached(dhcp->rebind_at, now))
            to.address = address_from_ipv4(dhcp->server);
    }
    dhcp_write_request(message, &request);
    udp_send(net, &dhcp->socket, &source, &to, BYTES(message, sizeof message));
    dhcp->asked = now;
    dhcp->send_at = has_lease(dhcp) ? renewal_retry_time(dhcp, now) : retry_time(net, dhcp->attempts);
    dhcp->attempts++;
}

static void take_offer(struct net *net, const struct dhcp_reply *offer)
{
    struct dhcp *dhcp = &net->dhcp;

    dhcp->state = DHCP_REQUESTING;
    dhcp->server = offer->server;
    dhcp->offered = address_ipv4(&offer->setup.address.address);
    dhcp->attempts = 0;
    send_request(net);
}

static bool same_setup(const struct ipv4_setup *a, const struct ipv4_setup *b)
{
    return a->mtu == b->mtu && memcmp(&a->address, &b->address, sizeof a->address) == 0 &&
           routes_equal(&a->routes, &b->routes);
}

/* RFC 2131 4.3.1 obliges a server to repeat no more than the address and the time. Taken at its word,
 * such a renewal would leave us with no route at all. */
static bool only_extends(const struct dhcp *dhcp, const struct dhcp_reply *ack)
{
    return has_lease(dhcp) && !ack->has_routing &&
           address_equal(&ack->setup.address.address, &dhcp->leased.address.address);
}

/* An infinite lease is written as 136 years, and is treated as that. */
static void take_lease(struct net *net, const struct dhcp_reply *ack)
{
    struct dhcp *dhcp = &net->dhcp;
    struct ipv4_setup setup = only_extends(dhcp, ack) ? dhcp->leased : ack->setup;
    uint32_t lease_s = MAX(ack->lease_s, MIN_LEASE_S);
    uint32_t rebind_s = ack->rebind_s > 1 && ack->rebind_s < lease_s ? ack->rebind_s : lease_s - lease_s / 8;
    uint32_t renew_s = ack->renew_s > 0 && ack->renew_s < rebind_s ? ack->renew_s : MIN(lease_s / 2, rebind_s);

    if (!has_lease(dhcp) || !same_setup(&dhcp->leased, &setup))
        apply(net, &setup, "dhcp");
    dhcp->state = DHCP_BOUND;
    dhcp->leased = setup;
    dhcp->server = ack->server;
    dhcp->refusals = 0;
    dhcp->send_at = instant_plus_s(dhcp->asked, renew_s);
    dhcp->rebind_at = instant_plus_s(dhcp->asked, rebind_s);
    dhcp->give_up_at = instant_plus_s(dhcp->asked, lease_s);
}

static void take_refusal(struct net *net)
{
    struct dhcp *dhcp = &net->dhcp;

    if (has_lease(dhcp)) {
        lose_lease(net, "the DHCP server refused to renew it");
    } else { /* a server that offers and then refuses must not keep us busy */
        begin_exchange(net, DHCP_SELECTING);
        dhcp->send_at = retry_time(net, dhcp->refusals++);
    }
}

static void receive(struct net *net, struct udp_socket *socket, const struct endpoint *from, struct bytes data)
{
    struct dhcp *dhcp = CONTAINER_OF(socket, struct dhcp, socket);
    struct dhcp_reply reply;
    bool awaited;
    bool usable;

    if (!dhcp_parse_reply(data, &reply)) {
        net_drop(net, NET_DROP_MALFORMED);
        return;
    }
    if (from->port != DHCP_SERVER_PORT || !address_is_ipv4(&from->address) || reply.transaction != dhcp->transaction ||
        !mac_equal(reply.mac, ethernet_own_mac(net))) {
        net_drop(net, NET_DROP_NOT_FOR_US);
        return;
    }
    if (reply.server == 0)
        reply.server = address_ipv4(&from->address);

    awaited = dhcp->state == DHCP_RENEWING || (dhcp->state == DHCP_REQUESTING && reply.server == dhcp->server);
    usable = address_is_unicast(&reply.setup.address.address);
    if (reply.type == DHCP_OFFER && dhcp->state == DHCP_SELECTING && usable)
        take_offer(net, &reply);
    else if (reply.type == DHCP_ACK && awaited && usable && reply.lease_s > 0)
        take_lease(net, &reply);
    else if (reply.type == DHCP_NAK && awaited)
        take_refusal(net);
}

void dhcp_start(struct net *net)
{
    const struct net_settings *settings = &net->options.settings;
    struct dhcp *dhcp = &net->dhcp;

    interface_set_mtu(net, 0);
    if (!settings->use_dhcp) {
        dhcp->send_at = NEVER;
        dhcp->give_up_at = NEVER;
        use_static_address(net);
        return;
    }
    dhcp->socket = (struct udp_socket){.port = DHCP_CLIENT_PORT, .any_destination = true, .receive = receive};
    udp_open(net, &dhcp->socket);
    dhcp->give_up_at = instant_plus_s(net->env->now, settings->dhcp_timeout_s);
    begin_exchange(net, DHCP_SELECTING);
}

static void give_up(struct net *net)
{
    if (has_lease(&net->dhcp)) {
        lose_lease(net, "its DHCP lease has run out");
        return;
    }
    net->dhcp.give_up_at = NEVER;
    log_warning(net->env->log, "net: no DHCP lease after %u s; still asking", net->options.settings.dhcp_timeout_s);
    if (!use_static_address(net))
        log_warning(net->env->log, "net: if this network has no DHCP, set network.address and network.gateway");
}

void dhcp_run_timers(struct net *net)
{
    struct dhcp *dhcp = &net->dhcp;

    if (instant_reached(dhcp->give_up_at, net->env->now))
        give_up(net);
    if (!instant_reached(dhcp->send_at, net->env->now))
        return;
    if (dhcp->state == DHCP_BOUND)
        begin_exchange(net, DHCP_RENEWING);
    else if (dhcp->state == DHCP_REQUESTING && dhcp->attempts == MAX_REQUESTS)
        begin_exchange(net, DHCP_SELECTING);
    send_request(net);
}
