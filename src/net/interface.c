#include "net/stack.h"

#define DEFAULT_MTU     1500u
#define TAG_SLOTS       8u /* a tag is the slot, plus this many for each address that the slot has had */
#define TAG_GENERATIONS 31u

_Static_assert(SLOT_COUNT <= TAG_SLOTS, "a tag holds its slot");

bool address_is_unicast(const struct address *address)
{
    if (address_is_ipv4(address)) {
        uint8_t first = (uint8_t)(address_ipv4(address) >> 24);

        return first != 0 && first != 127 && (first & 0xf0) != 224 && address_ipv4(address) != UINT32_MAX;
    }
    return load_be64(address->bytes) != 0 && !address_is_multicast6(address);
}

void routes_add(struct routes *routes, struct prefix destination, struct address gateway)
{
    if (routes->count < ROUTES_MAX)
        routes->items[routes->count++] = (struct route){destination, gateway};
}

void routes_add_default(struct routes *routes, struct address gateway)
{
    struct prefix all4 = {address_from_ipv4(0), ADDRESS_IPV4_OFFSET_BITS};

    if (address_is_unicast(&gateway))
        routes_add(routes, address_is_ipv4(&gateway) ? all4 : (struct prefix){0}, gateway);
}

bool routes_equal(const struct routes *a, const struct routes *b)
{
    return a->count == b->count && memcmp(a->items, b->items, a->count * sizeof a->items[0]) == 0;
}

static const struct routes *routes_for(const struct interface *interface, const struct address *address)
{
    return address_is_ipv4(address) ? &interface->routes4 : &interface->routes6;
}

uint8_t interface_tag_of(const struct interface *interface, const struct address *address)
{
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        const struct local_address *local = &interface->addresses[slot];

        if (local->usable && address_equal(&local->prefix.address, address))
            return local->tag;
    }
    return NO_ADDRESS_TAG;
}

const struct address *interface_address_of(const struct interface *interface, uint8_t tag)
{
    const struct local_address *local = &interface->addresses[tag % TAG_SLOTS];

    return local->usable && local->tag == tag ? &local->prefix.address : NULL;
}

const struct address *interface_source6(const struct interface *interface, bool link_local)
{
    const struct address *source = NULL;

    for (unsigned slot = SLOT_LINK_LOCAL; slot < SLOT_COUNT; slot++) {
        if (!interface->addresses[slot].usable)
            continue;
        source = &interface->addresses[slot].prefix.address;
        if (link_local == (slot == SLOT_LINK_LOCAL))
            break;
    }
    return source;
}

const struct address *interface_source(const struct interface *interface, const struct address *peer)
{
    const struct local_address *ipv4 = &interface->addresses[SLOT_IPV4];

    if (address_is_ipv4(peer))
        return ipv4->usable ? &ipv4->prefix.address : NULL;
    return interface_source6(interface, address_is_link_local6(peer));
}

const struct address *interface_next_hop(const struct interface *interface, const struct address *destination)
{
    const struct routes *routes = routes_for(interface, destination);
    const struct route *best = NULL;

    if (address_is_link_local6(destination))
        return destination;
    for (const struct route *route = routes->items; route < routes->items + routes->count; route++) {
        if (address_equal(&route->gateway, destination))
            return destination;
        if ((!best || route->destination.length > best->destination.length) &&
            prefix_contains(&route->destination, destination))
            best = route;
    }
    if (!best)
        return NULL;
    return address_is_none(&best->gateway) ? destination : &best->gateway;
}

bool interface_is_gateway(const struct interface *interface, const struct address *address)
{
    const struct routes *routes = routes_for(interface, address);

    for (unsigned i = 0; i < routes->count; i++) {
        if (address_equal(&routes->items[i].gateway, address))
            return true;
    }
    return false;
}

bool interface_is_broadcast(const struct interface *interface, const struct address *address)
{
    const struct local_address *local = &interface->addresses[SLOT_IPV4];
    unsigned host_bits = 128u - local->prefix.length;

    if (!address_is_ipv4(address))
        return false;
    if (address_ipv4(address) == UINT32_MAX)
        return true;
    if (!local->usable || host_bits < 2) /* RFC 3021: a /31 has no broadcast address */
        return false;
    return address_ipv4(address) == (address_ipv4(&local->prefix.address) | UINT32_MAX >> (32 - host_bits));
}

bool interface_is_up(const struct interface *interface)
{
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (slot != SLOT_LINK_LOCAL && interface->addresses[slot].usable)
            return true;
    }
    return false;
}

uint16_t interface_mtu(const struct interface *interface, const struct address *destination)
{
    if (interface->router_mtu6 == 0 || address_is_ipv4(destination))
        return interface->mtu;
    return MIN(interface->mtu, interface->router_mtu6);
}

void interface_changed(struct net *net)
{
    uint64_t all_cores = UINT64_MAX >> (MAX_CORES - net->options.core_count);

    net->uninformed_cores = all_cores & ~(UINT64_C(1) << CONTROL_CORE);
}

static struct address_text default_gateway_text(const struct routes *routes)
{
    for (const struct route *route = routes->items; route < routes->items + routes->count; route++) {
        unsigned default_length = address_is_ipv4(&route->gateway) ? ADDRESS_IPV4_OFFSET_BITS : 0;

        if (!address_is_none(&route->gateway) && route->destination.length == default_length)
            return address_text(&route->gateway);
    }
    return (struct address_text){"none"};
}

void interface_set_address(struct net *net, enum address_slot slot, const struct prefix *prefix, const char *origin)
{
    struct local_address *local = &net->interface.addresses[slot];

    /* An address that comes back keeps its tag, and so its connections. */
    if (!address_equal(&local->prefix.address, &prefix->address))
        local->tag = (uint8_t)((local->tag / TAG_SLOTS % TAG_GENERATIONS + 1) * TAG_SLOTS + slot);
    local->prefix = *prefix;
    local->usable = true;
    interface_changed(net);
    log_info(net->env->log, "net: address %s (%s), gateway %s, mtu %u", prefix_text(prefix).text, origin,
             default_gateway_text(routes_for(&net->interface, &prefix->address)).text,
             interface_mtu(&net->interface, &prefix->address));
}

void interface_remove_address(struct net *net, enum address_slot slot, const char *reason)
{
    struct local_address *local = &net->interface.addresses[slot];

    if (!local->usable)
        return;
    local->usable = false;
    interface_changed(net);
    log_warning(net->env->log, "net: address %s is given up: %s", prefix_text(&local->prefix).text, reason);
}

void interface_set_mtu(struct net *net, uint16_t offered)
{
    uint32_t mtu = net->options.settings.mtu;

    if (mtu == 0)
        mtu = offered >= IPV4_MIN_MTU ? offered : DEFAULT_MTU;
    net->interface.mtu = (uint16_t)MIN(mtu, (uint32_t)net->options.nic->mtu);
    interface_changed(net);
}
